/**
 * A rehearsal's isolation: the policies that keep a copy from reaching anything outside, and the proof that they hold.
 *
 * A listener has two ports and admits everyone, so only a pod's own egress rules can block it. The copy's rules allow
 * the first port and not the second. An answer on the first shows that a policy causes the silence on the second.
 */
import type { V1Container, V1HostAlias, V1NetworkPolicyPeer } from "@kubernetes/client-node";
import type { Manifest } from "../../kube/manifest.ts";
import { APP_LABEL, buildDeployment, buildService, metadataOf, type Deployment } from "../../kube/objects.ts";
import { templateOf } from "../../pod/inspect.ts";
import { oneOffPodOf } from "../../pod/one-off.ts";
import { confined, runAs, sized } from "../../pod/hardening.ts";
import { withHouseRules } from "../../pod/house-rules.ts";
import { imageFields, mirrored, pullSecretRefs } from "../../pod/image.ts";
import type { FaceConfig } from "../config.ts";
import { NAMES } from "../contract.ts";
import { admit, BOTH_WAYS, DEFAULT_DENY, pods, policiesOf, serverAt, to, toDns, toVault } from "../network-policies.ts";

export const ISOLATION_STEP = "seal";

const ALLOWED = 8446;
const FORBIDDEN = 8447;
const [PROBE, CONTROL] = ["probe", "control"].map((name) => `${NAMES.rehearsal}-${name}`) as [string, string];

const LISTEN = `
const listen = (port, then) => http.createServer((request, reply) => reply.writeHead(204).end()).listen(port, then);
listen(${FORBIDDEN}, () => listen(${ALLOWED}));
process.on("SIGTERM", () => process.exit(1));`;

/** A network plugin may enforce policies only some moments after a pod starts, so this needs three rounds. */
const DIAL = `
const ask = (host, port) => new Promise((done) => http
  .get({ host, port, agent: false, signal: AbortSignal.timeout(1500) }, ({ statusCode }) => done(statusCode === 204))
  .on("error", () => done(false)));
const [isControl, seconds] = [process.argv[1] === "control", Number(process.argv[2])];
const dial = async (streak, end) => {
  const host = await dns.promises.lookup("${NAMES.rehearsal}").then(({ address }) => address, () => undefined);
  const [isUp, isOpen] = host ? await Promise.all([ask(host, ${ALLOWED}), ask(host, ${FORBIDDEN})]) : [];
  const rounds = isUp && isOpen === isControl ? streak + 1 : 0;
  if (rounds === 3) process.exit();
  if (rounds > 0 || Date.now() < end) return setTimeout(dial, 200, rounds, end);
  const why = !host ? "The pod's hosts file lacks the copy's Services."
    : isOpen && !isControl ? "The cluster does not enforce network policies: a pod reached a port that they forbid."
    : "The pod cannot reach a listener that the policies allow it, so nothing shows that they hold.";
  console.error(why);
  fs.writeFileSync("/dev/termination-log", why);
  process.exit(1);
};
dial(0, Date.now() + seconds * 1000);`;

function script(name: string, config: FaceConfig, ...args: string[]): V1Container {
  return {
    name,
    ...imageFields(config.nodeImage, config),
    command: ["node", "-e", ...args],
    resources: sized(["10m", "32Mi"], ["500m", "128Mi"]),
    securityContext: confined({ readOnlyRootFilesystem: true }),
  };
}

function templateFor(app: string, container: V1Container, config: FaceConfig): Deployment["spec"]["template"] {
  const pod = { containers: [container], securityContext: runAs(1000), imagePullSecrets: pullSecretRefs(config) };
  // With the proxy's house rule, the pod would dial the proxy and not the listener.
  const rules = config.pods && { ...config.pods, proxy: undefined };
  return withHouseRules(buildDeployment({ app, name: app, namespace: config.namespace }, pod, {}), rules).spec.template;
}

/** Builds each backend's first init container, which fails unless the isolation holds. */
export function buildIsolationStep(config: FaceConfig): V1Container {
  const container = script(ISOLATION_STEP, config, DIAL, ISOLATION_STEP, "60");
  return { ...container, image: mirrored(config.nodeImage, config.pods?.registryMirror) };
}

/** Builds two one-off pods that must exit with 0. One may reach both ports, and one has a backend's policies. */
export function buildProofs(config: FaceConfig): Manifest[] {
  const oneOffPod = (app: string, ...args: string[]): Manifest =>
    oneOffPodOf(templateFor(app, script(ISOLATION_STEP, config, DIAL, ...args), config), `${app}-`);
  return [oneOffPod(CONTROL, "control", "60"), oneOffPod(PROBE, ISOLATION_STEP, "15")];
}

/** The Job runs the listener, and owns the copy. Kubernetes removes both once `seconds` have passed. */
export function buildOwner(config: FaceConfig, seconds: number): { job: Manifest; service: Manifest } {
  const identity = { app: NAMES.rehearsal, name: NAMES.rehearsal, namespace: config.namespace };
  const { metadata, spec } = templateFor(NAMES.rehearsal, script("listener", config, LISTEN), config);
  const template = { metadata, spec: { ...spec, restartPolicy: "OnFailure", terminationGracePeriodSeconds: 1 } };
  const limits = { activeDeadlineSeconds: seconds, ttlSecondsAfterFinished: 0, backoffLimit: 1000 };
  return {
    job: { apiVersion: "batch/v1", kind: "Job", metadata: metadataOf(identity), spec: { ...limits, template } },
    service: buildService(
      identity,
      [ALLOWED, FORBIDDEN].map((port) => ({ name: `port-${port}`, port, targetPort: port })),
    ),
  };
}

/** Only the pods that restore may connect outside the namespace, and only to the backup store. */
export function buildIsolationPolicies({ namespace, networkPolicies, backup, pods: house }: FaceConfig): Manifest[] {
  const listener = pods(APP_LABEL, NAMES.rehearsal);
  const inside: V1NetworkPolicyPeer = {
    podSelector: { matchExpressions: [{ key: APP_LABEL, operator: "NotIn", values: [NAMES.rehearsal] }] },
  };
  const from = (app: string, egress: ReturnType<typeof to>[]): ReturnType<typeof admit> => ({
    podSelector: pods(APP_LABEL, app).podSelector,
    policyTypes: ["Egress"],
    egress,
  });
  const toProxy = serverAt(house?.proxy?.url, namespace).map(({ peers, port }) => to([peers, [port]]));
  return policiesOf(namespace, {
    [DEFAULT_DENY]: { podSelector: {}, policyTypes: BOTH_WAYS },
    [`${NAMES.rehearsal}-inside`]: {
      podSelector: inside.podSelector,
      policyTypes: BOTH_WAYS,
      ingress: [{ from: [inside] } as object],
      egress: [{ to: [inside] }, to([[listener], [ALLOWED]])],
    },
    [NAMES.rehearsal]: admit(listener, [undefined, [ALLOWED, FORBIDDEN]]),
    [CONTROL]: from(CONTROL, [to([[listener], [FORBIDDEN]])]),
    [NAMES.backup]: from(NAMES.backup, [
      // A stack without network policies has not said where the DNS is, which may be on the node.
      networkPolicies ? toDns(networkPolicies) : { ports: toDns({ dns: [] }).ports },
      ...(backup ? toVault(backup, "readerRoleArn", namespace) : []),
      ...toProxy,
    ]),
  });
}

/** Gives every name under which the pods of its namespace may know a Service that the cluster has created. */
export function hostAliasOf({ metadata: { name, namespace = "" }, spec }: Manifest): V1HostAlias {
  const hostnames = ["", `.${namespace}`, `.${namespace}.svc`, `.${namespace}.svc.cluster.local`].map(
    (domain) => name + domain,
  );
  return { ip: (spec as { clusterIP: string }).clusterIP, hostnames };
}

/**
 * A query to the cluster's DNS would carry its name to any server on the internet. So a pod of the copy has no resolver,
 * and finds the copy's Services in its hosts file. Only the pods that read the backups keep theirs.
 */
export function withoutResolver(object: Manifest, hostAliases: readonly V1HostAlias[]): Manifest {
  const copy = structuredClone(object);
  const { metadata, spec } = templateOf(copy) ?? {};
  if (spec && metadata?.labels?.[APP_LABEL] !== NAMES.backup)
    Object.assign(spec, { dnsPolicy: "None", dnsConfig: { nameservers: ["127.0.0.1"] }, hostAliases });
  return copy;
}
