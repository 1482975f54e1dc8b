/** A one-off pod runs a short check from where a workload runs. No Service or controller selects it. */
import type { V1Container, V1PodTemplateSpec } from "@kubernetes/client-node";
import { compact, type Manifest } from "../kube/manifest.ts";
import { APP_LABEL, buildDeployment, INSTANCE_LABEL } from "../kube/objects.ts";
import { literals } from "./env.ts";
import { confined, runAs, sized } from "./hardening.ts";
import { withHouseRules } from "./house-rules.ts";
import type { HouseRules } from "./house-schema.ts";
import { templateOf } from "./inspect.ts";

export const ONE_OFF_LABEL = "runink.org/errand";
const NAME = "facectl";

/** This deadline ends the pod even if the command that made it is killed. */
export const ONE_OFF_SECONDS = 120;

/** The pod gets the workload's labels, except those of its selector, so that the same network policies apply. */
export function buildOneOffPod(
  workload: Manifest,
  containers: V1Container[],
  rules?: HouseRules,
  nodeName?: string,
): Manifest {
  const { metadata, spec } = templateOf(workload) ?? {};
  const { nodeSelector, tolerations, imagePullSecrets, dnsPolicy, dnsConfig, hostAliases } = spec ?? {};
  const pod = {
    nodeName,
    nodeSelector,
    tolerations,
    imagePullSecrets,
    dnsPolicy,
    dnsConfig,
    hostAliases,
    containers: containers.map((container) => ({
      ...container,
      resources: sized(["10m", "32Mi"], ["500m", "128Mi"]),
      securityContext: confined({ readOnlyRootFilesystem: true }),
    })),
    securityContext: runAs(1000),
  };
  const { template } = withHouseRules(buildDeployment({ app: NAME, name: NAME, namespace: "" }, pod, {}), rules).spec;
  const {
    [APP_LABEL]: app,
    [INSTANCE_LABEL]: instance,
    ...labels
  } = { ...template.metadata.labels, ...metadata?.labels };
  return oneOffPodOf({ ...template, metadata: { ...template.metadata, labels } }, `${NAME}-`);
}

/** A pod that runs once. `seconds` is how long its work may take, if that is more than a moment. */
export function oneOffPodOf({ metadata, spec }: V1PodTemplateSpec, generateName: string, seconds = 0): Manifest {
  const labels = { ...metadata?.labels, [ONE_OFF_LABEL]: "true" };
  // The pull of someone else's image may take minutes.
  const activeDeadlineSeconds = seconds > 0 ? 5 * ONE_OFF_SECONDS + seconds : ONE_OFF_SECONDS;
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: compact({ name: "", generateName, labels, annotations: metadata?.annotations }),
    spec: { ...spec, restartPolicy: "Never", terminationGracePeriodSeconds: 0, activeDeadlineSeconds },
  };
}

/** A network plugin may admit a new pod's traffic only after a moment, so a failure is tried again. */
const DIAL = `
const ask = (url) => new Promise((done) => (url.startsWith("https:") ? https : http)
  .get(url, { signal: AbortSignal.timeout(3000) }, ({ statusCode }) => done(statusCode < 500 ? "" : "HTTP " + statusCode))
  .on("error", ({ code, message }) => done(code === "ABORT_ERR" ? "it timed out" : message.slice(0, 200) || code)));
const insist = async (url, tries) => {
  const failure = await ask(url).catch(({ message }) => message);
  return failure && tries > 1 ? new Promise((done) => setTimeout(done, 1000)).then(() => insist(url, tries - 1)) : failure;
};
const urls = Object.keys(process.env).filter((name) => name.startsWith("DIAL_")).sort().map((name) => process.env[name]);
Promise.all(urls.map((url) => insist(url, 3))).then((failures) => {
  fs.writeFileSync("/dev/termination-log", JSON.stringify(failures));
  process.exit();
});`;

/** The container's termination message is a JSON list: for each URL, why it did not answer, or an empty text. */
export function buildDialler(
  urls: readonly string[],
  image: Pick<V1Container, "image" | "imagePullPolicy">,
): V1Container {
  const env = literals(Object.fromEntries(urls.map((url, index) => [`DIAL_${String(index).padStart(2, "0")}`, url])));
  return { name: "dial", ...image, command: ["node", "-e", DIAL], env };
}
