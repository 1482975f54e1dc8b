/**
 * The specs of FACE's custom resources. A field that the vendor's CRDs lack has no schema default, so the program
 * writes it only if the stack sets it.
 */
import * as z from "zod";
import { podsField } from "../pod/house-schema.ts";
import * as field from "../values/fields.ts";
import { BUILD_NAMES } from "./build.ts";
import { APP, DEFAULT_OBJECT_STORE, NAMES } from "./contract.ts";

const TENANT = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?";
const TENANT_FIX = "Use letters, digits, dashes, underscores and dots: the tenant is also a label.";

export const tenant = z
  .string()
  .max(63)
  .regex(new RegExp(`^${TENANT}$`), TENANT_FIX);

const urlPath = z.string().regex(/^\/\S*$/, "Write a path that starts with /.");

const probes = z.object({
  path: urlPath.default("/auth/config").describe("The startup probe's path, and the fallback for the other two."),
  readinessPath: urlPath.optional().describe("The readiness probe's path; /readyz is a good one."),
  livenessPath: urlPath.optional().describe("The liveness probe's path; /livez is a good one."),
  startupSeconds: z.int().min(1).max(86400).default(900).describe("How long a boot may take."),
  readinessFailureThreshold: z
    .int()
    .min(1)
    .max(1000)
    .default(3)
    .describe("Tens of seconds of failure before traffic stops."),
  livenessFailureThreshold: z.int().min(1).max(1000).default(6).describe("Failures before a restart."),
  timeoutSeconds: z.int().min(1).max(600).default(5).describe("The time limit of one probe."),
  disabled: z.boolean().default(false).describe("Leaves out all three probes."),
});

const storage = z.object({
  size: field.bytes.default("5Gi").describe("The claim's size. It can grow, but not shrink."),
  storageClassName: field.objectName.optional().describe("The claim's class; the cluster's default if unset."),
});

/** Where a workload's data is. Changing any part points FACE at other data. */
export const dataLocation = z.object({
  tenant: z.string().describe("FACE_TENANT."),
  objectStoreEndpoint: z.string().describe("The store, as host:port."),
  objectStoreBucket: z.string().describe("The bucket of records, OBJECTSTORE_BUCKET."),
  litestreamBucket: z.string().describe("The bucket of the database's replica."),
  storage: z.enum(["hostPath", "claim"]).describe("Where /data, /raft and /connections are."),
  build: z.enum(BUILD_NAMES).optional().describe("FACE's build; core if unset."),
  appfsBucket: z.string().optional().describe("The bucket of accounts and sessions; face if unset."),
  documentsBucket: z.string().optional().describe("The bucket of documents, for the build tide."),
});
export type DataLocation = z.output<typeof dataLocation>;

const acknowledge = dataLocation.partial().extend({
  lostKeys: z.array(z.string()).optional().describe("Fingerprints of envelope keys whose data you give up."),
  lostRows: z.string().optional().describe("Gives up rows that cannot be found. The status names the value to use."),
  lostVolume: z.string().optional().describe("Gives up the volume of a deleted claim, by the name in the status."),
});

const ambassador = z.object({
  enabled: z.boolean().default(false).describe("Adds the sidecar, and takes the plain port off the Service."),
  mode: z.enum(["terminate"]).optional().describe("Always terminate here; the sleeve's sidecar originates."),
  listenPort: z.int().min(1024).max(65535).optional().describe("The mTLS port; 8443 if unset."),
  image: field.image.optional().describe("Another image for the sidecar, which gets the same variables."),
});

const restoreFrom = z.object({
  bucket: field.bucket.describe("The bucket of the replica to read."),
  timestamp: z.iso
    .datetime({ offset: true, error: "Write a time such as 2027-01-31T10:00:00Z." })
    .optional()
    .describe("The point in time; the newest if unset."),
});

const workloadFields = {
  image: field.image.describe("The FACE backend image."),
  build: z.enum(BUILD_NAMES).optional().describe("The build of FACE that the image is; core if unset."),
  embeddingUrl: field.httpUrl.optional().describe("Becomes EMBEDDING_URL."),
  env: z.array(field.envVar).max(500).optional().describe("More variables. One overrides the operator's of that name."),
  probes: probes.prefault({}).describe("Tunes the backend's probes."),
  ambassador: ambassador.optional().describe("The mTLS sidecar."),
  ...field.placement,
  podAnnotations: field.annotations.optional().describe("Annotations on the pod. A change restarts it."),
  resources: field.resources.optional().describe("Overrides the backend's requests and limits, amount by amount."),
  helperResources: field.resources.optional().describe("The same for each other container of the pod."),
  storage: storage.optional().describe("Keeps /data, /raft and /connections on a volume claim instead of host paths."),
  ephemeralDatabase: z
    .boolean()
    .optional()
    .describe("Makes /data an emptyDir, so that the replica is the only copy that outlives the pod."),
  litestreamBucket: field.bucket.optional().describe("The replica's bucket; <namespace>-<workload>-<hash> if unset."),
  restoreFrom: restoreFrom.optional().describe("Fills a new litestreamBucket from another replica, once."),
  terminationGracePeriodSeconds: z
    .int()
    .min(1)
    .max(3600)
    .optional()
    .describe("Time for the backend's drain and then Litestream's last sync; 90 if unset."),
  imagePullSecrets: z
    .array(z.object({ name: field.objectName }))
    .optional()
    .describe("Registry Secrets."),
  acknowledge: acknowledge
    .optional()
    .describe("Allows a move to other data, by repeating the new values, or a loss, by naming it."),
  fence: z
    .enum(["antiAffinity", "keeper"])
    .optional()
    .describe("What holds a new pod back until the old one has stopped; antiAffinity if unset."),
  pods: podsField,
  revision: z.string().optional().describe("Written by the Pulumi program, so that it waits for each rollout."),
};

const buckets = z.object({
  records: field.bucket.optional().describe("Becomes OBJECTSTORE_BUCKET; core if unset."),
  appfs: field.bucket.optional().describe("Becomes FACE_APPFS_BUCKET; face if unset."),
  documents: field.bucket.optional().describe("Becomes FACE_DOCUMENTS_BUCKET; face-documents if unset."),
});

export const controlPlaneSpec = z.object({
  buckets: buckets.optional().describe("Names its buckets, which only the build tide follows."),
  tenant: z
    .string()
    .max(63)
    .regex(new RegExp(`^(${TENANT})?$`), TENANT_FIX)
    .optional()
    .describe("Becomes FACE_TENANT. If empty, the one tenant that the control plane's runners name."),
  replicas: z.int().min(0).max(100).default(1).describe("The pod count. More than one is unsafe."),
  raftNodeId: z.int().min(1).default(1).describe("Becomes RAFT_NODE_ID."),
  objectStoreEndpoint: field.endpointOrEmpty
    .default(DEFAULT_OBJECT_STORE)
    .describe("The object store as host:port. Empty means none, and no Litestream."),
  objectStoreTls: z.boolean().optional().describe("Makes FACE and Litestream reach the store over HTTPS."),
  managedRunnerEndpoint: field.endpoint.optional().describe("The host:port that fetches are forwarded to."),
  scheduleExecuteFetch: z.boolean().default(false).describe("Makes schedules fetch, instead of running dry."),
  ...workloadFields,
});
export type ControlPlaneSpec = z.output<typeof controlPlaneSpec>;

const VENDOR_FIELDS = ["image", "embeddingUrl", "env", "probes", "ambassador", "nodeSelector"];

/** The fields that this project has added. */
export const OWN_FIELDS = [
  ...Object.keys(workloadFields).filter((name) => !VENDOR_FIELDS.includes(name)),
  "objectStoreTls",
  "buckets",
];

export const DEPRECATED_INFERENCE_FIELDS = ["gpuLayers", "contextSize", "parallel", "threads", "batch"] as const;
const deprecated = z.int().optional().meta({ deprecated: true, description: "Deprecated: it has no effect." });

export const faceInstanceSpec = z.object({
  tenant: tenant.describe("Becomes FACE_TENANT. It must equal the control plane's."),
  controlPlaneRef: z
    .object({ name: field.serviceName.default(NAMES.controlPlane).describe("Its name.") })
    .prefault({})
    .describe("The ControlPlane, in the same namespace, whose mesh this runner joins."),
  computeUnits: z.int().min(1).max(256).default(1).describe("Each requests 250m and 512Mi, limited to 1 CPU and 1Gi."),
  tier: z.enum(["managed", "local"]).default("managed").describe("A local runner is always one unit."),
  gpu: z.boolean().default(false).describe("Requests one GPU."),
  inference: z
    .object({
      model: z.string().optional().describe("Becomes INFERENCE_MODEL."),
      gpuLayers: deprecated,
      contextSize: deprecated,
      parallel: deprecated,
      threads: deprecated,
      batch: deprecated,
    })
    .optional()
    .describe("Hints for inference."),
  suspend: z.boolean().default(false).describe("Scales the runner to zero."),
  ...workloadFields,
});
export type FaceInstanceSpec = z.output<typeof faceInstanceSpec>;

/** The fields that both kinds have. */
export type WorkloadSpec = Pick<FaceInstanceSpec, keyof typeof workloadFields>;

const user = z.object({
  email: field.email.describe("The user's address."),
  role: z.enum(["admin", "writer", "reader"]).default("reader").describe("What the user may do."),
  phone: z.string().optional().describe("Kept for the platform; FACE does not get it."),
  expiresAt: z.string().optional().describe("An RFC 3339 time after which the user is no longer seeded."),
});

const subscription = z.object({
  tier: z.enum(["lite", "dedicated", "enterprise"]).optional().describe("Becomes SUBSCRIPTION_TIER."),
  seats: z.int().min(0).optional().describe("Becomes SUBSCRIPTION_SEATS."),
  status: z.enum(["active", "suspended", "past_due"]).optional().describe("Becomes SUBSCRIPTION_STATUS."),
});

const PLATFORM = "Read by the vendor's platform operator only.";

export const clientInstanceSpec = z.object({
  app: z.string().default(APP).describe("FACE uses those whose app is face."),
  tenant: tenant.describe("Pods of this tenant get the users and the subscription."),
  users: z.array(user).optional().describe("Becomes AUTH_SEED_USERS."),
  subscription: subscription.optional().describe("The tenant's plan."),
  image: field.image.optional().describe(PLATFORM),
  role: z.enum(["controlplane", "runner"]).optional().describe(PLATFORM),
  port: z.int().min(1).max(65535).optional().describe(PLATFORM),
  replicas: z.int().min(0).optional().describe(PLATFORM),
  suspend: z.boolean().optional().describe(PLATFORM),
  computeUnits: z.int().min(0).optional().describe(PLATFORM),
  tags: field.stringMap.optional().describe(PLATFORM),
  placement: field.embedded<object>("part of PodSpec").optional().describe(PLATFORM),
  env: z.array(field.embedded<object>("EnvVar")).optional().describe(PLATFORM),
});
export type ClientInstanceSpec = z.output<typeof clientInstanceSpec>;
