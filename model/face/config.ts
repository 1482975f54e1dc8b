/** FACE's part of the stack config. Its sections take the fields of the custom resources, so a spec pastes in. */
import type { V1NetworkPolicyEgressRule, V1NetworkPolicyPeer, V1NetworkPolicySpec } from "@kubernetes/client-node";
import * as z from "zod";
import { existingSecrets, type BaseConfig } from "../config/base.ts";
import { externalSecrets } from "../config/external-secrets.ts";
import type { Path, Problem } from "../values/problem.ts";
import { isInCluster, qualifyEndpoint } from "../values/endpoint.ts";
import { describeLackOfReader } from "./backup/identity.ts";
import { backupSection } from "./backup/settings.ts";
import { buildNamed, DEFAULT_BUILD } from "./build.ts";
import { checksSection } from "./checks.ts";
import {
  DEFAULT_ADMIN_EMAIL,
  DEFAULT_OBJECT_STORE,
  NAMES,
  RESERVED_VARIABLES,
  runnerName,
  SECRETS,
} from "./contract.ts";
import { edgeSection } from "./edge.ts";
import { MAX_INSTANCE_NAME } from "./kinds.ts";
import { notifySection } from "./notify/settings.ts";
import { clientInstanceSpec, controlPlaneSpec, faceInstanceSpec, tenant } from "./specs.ts";
import { ssoSection } from "./sso.ts";
import * as field from "../values/fields.ts";

/** Run as one process, SeaweedFS 4.12 to 4.20 can spin on a whole core while idle. */
const DEFAULT_STORE_IMAGE = "docker.io/chrislusf/seaweedfs:4.09";

const DATABASE_FIELDS = ["restoreFrom", "ephemeralDatabase"];

const { shape } = controlPlaneSpec;
const { placement } = field;

const controlPlane = controlPlaneSpec.omit({ revision: true, pods: true, build: true, buckets: true }).extend({
  name: field.serviceName.default(NAMES.controlPlane).describe("Also names its Deployment, Service and admin Secret."),
  image: shape.image.optional().describe("Overrides face:images.backend."),
  objectStoreEndpoint: field.endpointOrEmpty.optional().describe("The same as face:objectStore.endpoint."),
});

const runner = faceInstanceSpec.omit({ revision: true, pods: true, build: true }).extend({
  tenant: tenant.optional().describe("face:tenant if unset."),
  image: shape.image.optional().describe("The control plane's image if unset."),
  controlPlaneRef: faceInstanceSpec.shape.controlPlaneRef.unwrap().optional().describe("This stack's if unset."),
});
export type RunnerConfig = z.output<typeof runner>;

const runnerKey = z
  .string()
  .max(MAX_INSTANCE_NAME, `Use at most ${MAX_INSTANCE_NAME} characters: ${runnerName("<name>")} names a Service.`)
  .regex(field.LABEL_PATTERN, "Use lower-case letters, digits and dashes.");

const sleeve = z.object({
  replicas: z.int().min(0).max(100).default(1).describe("The pod count."),
  podAnnotations: shape.podAnnotations,
  ...placement,
});

const objectStore = z.object({
  endpoint: field.endpointOrEmpty.optional().describe("Your store as host:port. Empty means none."),
  tls: z.boolean().optional().describe("FACE and Litestream reach the store over HTTPS."),
  buckets: shape.buckets,
  bundled: z.boolean().optional().describe("Deploys a small S3 store. The default in dev, unless you name another."),
  image: field.image.default(DEFAULT_STORE_IMAGE).describe("The bundled store's SeaweedFS image."),
  size: field.bytes.default("5Gi").describe("The size of the bundled store's claim."),
  storageClassName: field.objectName.optional().describe("The class of the bundled store's claim."),
  resources: placement.resources,
});

const envelopeKey = z.object({
  generation: z.int().min(1).max(100).default(1).describe("Raise it to rotate the key. It can never be lowered."),
  escrowed: z
    .object({
      generation: z.int().min(1).describe("The generation that was exported."),
      fingerprint: z
        .string()
        .regex(/^sha256:[0-9a-f]{32}$/, "Use what facectl key export prints.")
        .describe("Its fingerprint."),
    })
    .optional()
    .describe("Records that a copy of the keys is kept elsewhere; facectl key export prints it."),
});

const peers = z.array(field.embedded<V1NetworkPolicyPeer>("NetworkPolicyPeer")).min(1).optional();

const networkPolicies = z.object({
  edge: peers.describe(
    "Who may reach the sleeve, and the control plane directly. If unset: anyone, and only the sleeve.",
  ),
  metrics: peers.describe("Who may scrape the operator; the namespace monitoring if unset."),
  dns: peers.describe("The cluster's DNS; the namespace kube-system if unset."),
  apiServer: peers.describe("The API server's addresses; any, on ports 443 and 6443, if unset."),
  dataSources: z
    .array(field.embedded<V1NetworkPolicyEgressRule>("NetworkPolicyEgressRule"))
    .optional()
    .describe("Egress rules for fetches. If unset: anywhere but the cloud's metadata service."),
  extra: z
    .record(field.dnsLabel, field.embedded<V1NetworkPolicySpec>("NetworkPolicySpec"))
    .optional()
    .describe("By name, the specs of more policies."),
});
export type NetworkPoliciesConfig = z.output<typeof networkPolicies>;

const monitoring = z.object({
  labels: field.labels.optional().describe("Labels by which your Prometheus selects the two objects."),
  meshCaWarningDays: z.int().min(1).default(30).describe("How long before the mesh CA's end to alert."),
});
export type MonitoringConfig = z.output<typeof monitoring>;

const operator = z.object({
  ambassador: z
    .boolean()
    .optional()
    .describe("Gives it the ambassador to hand out. If unset: when a spec in this stack needs it."),
  install: z.boolean().default(true).describe("False if you run the vendor's operator."),
  image: field.image.optional().describe("An image built from the Dockerfile, instead of a bundle on face:nodeImage."),
  ...placement,
});

export const images = {
  backend: field.image.describe("The image of the control plane and the runners."),
  frontend: field.image.describe("The image of the sleeve."),
};

export const faceSettings = {
  tenant: tenant.describe("The tenant that this installation serves. It switches FACE on."),
  namespace: field.dnsLabel.describe("FACE's namespace."),
  build: shape.build.describe("The build of FACE that face:images.backend is; core if unset."),
  existingSecrets,
  externalSecrets,
  inferenceUrl: field.httpUrl
    .refine((url) => !/\/v1\/?$/.test(url), "Leave out /v1: FACE adds it.")
    .optional()
    .describe("The base URL of the model server. FACE does not boot without one."),
  adminEmail: field.email.default(DEFAULT_ADMIN_EMAIL).describe("The login of the break-glass admin."),
  suspended: z.boolean().optional().describe("Stops the control plane and every runner. facectl suspend sets it."),
  restoring: z
    .boolean()
    .optional()
    .describe("The same, and it pauses the backups. facectl restore sets and removes it."),
  controlPlane: controlPlane.prefault({}).describe("Any field of a ControlPlane's spec."),
  runners: z.record(runnerKey, runner).default({}).describe("By name, any field of a FaceInstance's spec."),
  staticRunner: runner
    .omit({ controlPlaneRef: true, ephemeralDatabase: true })
    .extend({
      acknowledge: shape.acknowledge
        .unwrap()
        .pick({ lostRows: true })
        .optional()
        .describe("Allows a loss, by naming it."),
    })
    .optional()
    .describe("Deploys face-runner, which no operator watches, from the fields of a FaceInstance's spec."),
  sleeve: sleeve.prefault({}).describe("The frontend."),
  objectStore: objectStore.prefault({}).describe("Where FACE keeps its data. No two installations may share a bucket."),
  edge: edgeSection.optional().describe("Deploys an Ingress or a route in front of the sleeve."),
  sso: ssoSection.optional().describe("Turns single sign-on on."),
  operator: operator.prefault({}).describe("The operator that builds the control plane and the runners."),
  envelopeKey: envelopeKey.prefault({}).describe("The key that seals all data."),
  networkPolicies: networkPolicies.optional().describe("Denies all traffic but FACE's own flows."),
  monitoring: monitoring.optional().describe("Deploys a PodMonitor and a PrometheusRule."),
  backup: backupSection.optional().describe("Backs the installation up to a second store."),
  notify: notifySection.optional().describe("Tells Slack, Teams or a webhook what has happened."),
  checks: checksSection.optional().describe("Your own containers, which must pass after each deploy by facectl."),
  rehearsal: z
    .object({
      storageClassName: field.objectName
        .optional()
        .describe("The class of its claims; the cluster's default if unset."),
    })
    .optional()
    .describe("The copy that facectl rehearse makes."),
  clientInstance: clientInstanceSpec
    .extend({ tenant: tenant.optional().describe("face:tenant if unset.") })
    .optional()
    .describe("Deploys a ClientInstance, from the fields of its spec."),
};

export type FaceConfig = BaseConfig &
  z.output<z.ZodObject<typeof faceSettings & { images: z.ZodObject<typeof images> }>>;

/** The section of each backend, with its place in the config. */
export function backendSectionsOf(config: Partial<FaceConfig>): [Path, { image?: string } | undefined][] {
  return [
    [["controlPlane"], config.controlPlane],
    [["staticRunner"], config.staticRunner],
    ...Object.entries(config.runners ?? {}).map(([name, runner]): [Path, RunnerConfig] => [["runners", name], runner]),
  ];
}

/** Finds the settings that the stack's build cannot follow. */
function* findUnsupported(config: Partial<FaceConfig>): Iterable<Problem> {
  const build = buildNamed(config.build);
  const buckets = config.objectStore?.buckets;
  // A stack may name its bucket of documents ahead of a move.
  if ((buckets?.records ?? buckets?.appfs) && !build.namesBuckets) {
    const what = `the build ${build.name} cannot name its buckets`;
    yield { path: ["objectStore", "buckets"], what, fix: "Remove it, or set face:build to tide." };
  }
  if (build !== DEFAULT_BUILD && config.operator?.install === false)
    yield { path: ["build"], what: "it needs this project's operator", fix: "Install the operator." };
  if (build.hasDatabase) return;
  for (const [path, section = {}] of backendSectionsOf(config))
    for (const key of DATABASE_FIELDS.filter((candidate) => candidate in section))
      yield { path: [...path, key], what: `the build ${build.name} has no database`, fix: "Remove it." };
}

export function* crossCheckFace(config: Partial<FaceConfig>): Iterable<Problem> {
  const { controlPlane, objectStore, runners = {} } = config;
  if (!controlPlane || !objectStore) return;
  yield* findUnsupported(config);
  const endpoint = objectStore.endpoint ?? controlPlane.objectStoreEndpoint;
  if ((controlPlane.objectStoreEndpoint ?? endpoint) !== endpoint) {
    const what = "it differs from face:controlPlane.objectStoreEndpoint";
    yield { path: ["objectStore", "endpoint"], what, fix: "Keep one of the two." };
  }
  if (objectStore.bundled && ((endpoint ?? DEFAULT_OBJECT_STORE) !== DEFAULT_OBJECT_STORE || objectStore.tls)) {
    const what = `the bundled store is plain HTTP at ${DEFAULT_OBJECT_STORE}, but another endpoint or TLS is set`;
    yield { path: ["objectStore", "bundled"], what, fix: "Keep either the bundled store or your own." };
  }
  if ((config.envelopeKey?.generation ?? 1) > 1 && config.existingSecrets?.includes(SECRETS.envelope.name)) {
    const what = `${SECRETS.envelope.name} is not this stack's to rotate`;
    yield { path: ["envelopeKey", "generation"], what, fix: "Remove it, and rotate the key in that Secret by hand." };
  }
  if (config.backup && (endpoint === "" || config.operator?.install === false)) {
    const what = "backups need an object store, and this project's operator";
    yield { path: ["backup"], what, fix: "Give the stack both, or remove it." };
  }
  if (config.promotion?.rehearse && !config.backup)
    yield { path: ["promotion", "rehearse"], what: "a rehearsal restores a backup", fix: "Set face:backup." };
  const lack = config.promotion?.rehearse && config.backup && describeLackOfReader(config);
  if (lack) yield { path: ["promotion", "rehearse"], what: "a rehearsal needs a reader of the backups", fix: lack };
  const vault = config.backup?.url.replace(/\/$/, "") ?? "";
  const qualify = (address: string): string => qualifyEndpoint(address, config.namespace ?? "");
  if (isInCluster(vault) && qualify(vault) === qualify(endpoint ?? DEFAULT_OBJECT_STORE)) {
    const what = "it is FACE's own store, so the backups would be lost with the data";
    yield { path: ["backup", "url"], what, fix: "Name a second store." };
  }
  if (config.externalSecrets?.[SECRETS.envelope.name]) {
    const what = "a change in the store would replace the key that seals all data";
    yield { path: ["externalSecrets", SECRETS.envelope.name], what, fix: "Remove it, and let the stack make the key." };
  }
  for (const setting of (config.sso && config.givenSecrets?.filter((setting) => setting.startsWith("oauth"))) ?? [])
    yield { path: [setting], what: "face:sso sets this too", fix: "Remove it." };
  if (config.pods?.assignedUser && !controlPlane.storage) {
    const what = "host paths need a step that runs as root";
    yield { path: ["pods", "assignedUser"], what, fix: "Set face:controlPlane.storage." };
  }
  if (config.monitoring && config.operator?.install === false) {
    const what = "the alerts read the metrics of this project's operator";
    yield { path: ["monitoring"], what, fix: "Remove it, or install the operator." };
  }
  // The static runner has no custom resource for the rules to read, and its pod omits reserved variables.
  for (const { name } of config.staticRunner?.env ?? []) {
    if (!RESERVED_VARIABLES.includes(name)) continue;
    yield { path: ["staticRunner", "env", name], what: "it is reserved, and would have no effect", fix: "Remove it." };
  }
  const taken = [
    NAMES.sleeve,
    NAMES.objectStore,
    NAMES.operator,
    NAMES.backup,
    NAMES.staticRunner,
    ...Object.keys(runners).map(runnerName),
  ];
  if (taken.includes(controlPlane.name))
    yield { path: ["controlPlane", "name"], what: "another workload has this name", fix: "Choose another." };
}
