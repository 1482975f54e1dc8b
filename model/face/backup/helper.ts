/** A helper is the pod that copies one workload's data. It has that workload's volume and store keys. */
import type { V1Container, V1EnvVar, V1PodSpec, V1PodTemplateSpec, V1Volume } from "@kubernetes/client-node";
import { compact, type Manifest } from "../../kube/manifest.ts";
import { fromField, literalOf, literals, mergeEnv } from "../../pod/env.ts";
import { containersOf } from "../../pod/inspect.ts";
import { APPFS_BUCKET, DEFAULT_RECORDS_BUCKET, NAMES, PATHS, SECRETS } from "../contract.ts";
import { backendEnvOf, buildOfPod } from "../database/data-location.ts";
import { requireNode } from "../database/files-node.ts";
import { COPY_STEP } from "../database/keeper.ts";
import { KEEPER_FILES, type Place } from "../database/ledger.ts";
import type { Installation } from "./installation.ts";
import type { LeftOut } from "./left-out.ts";
import type { Part } from "./manifest.ts";
import { parsePartName } from "./part-name.ts";

export const HELPER_LABEL = "runink.org/backup-of";

/** A helper mounts the workload's folders below this path, under their own names. */
export const VOLUME_ROOT = "/volume";

const STATE_PATHS: string[] = [PATHS.data, PATHS.raft, PATHS.connections];
const STORE_VARIABLE = /^(OBJECTSTORE_|MINIO_|LITESTREAM_|SQLITE_PATH$)/;

export interface SaveTask {
  do: "save";
  workload: string;
  /** The id of the new backup. */
  id: string;
  installation: Installation;
  /** The buckets to copy. The list is empty except for the control plane's helper. */
  buckets: string[];
  /** The buckets that are copied as they are. Any other is encrypted. */
  plainBuckets: string[];
  /** The fingerprints of the keys that the data is sealed with. */
  keys: string[];
  placeId: string;
  /** What the ledger says of the database. */
  place?: Place;
  /** True if no pod has the database open, so that the file on the volume can be copied. */
  mayReadVolume: boolean;
  /** Whether the save fails if a bucket is gone that had objects in the previous backup. */
  isStrict: boolean;
}

export interface RestoreTask {
  /** `read` only reads what `restore` would need. */
  do: "read" | "restore";
  workload: string;
  /** The id of the backup. */
  id: string;
  parts: Part[];
  skipDamaged: boolean;
}

/** The helper reads the previous backup while FACE still serves, and then waits for a `SaveTask` in its annotation. */
export type StandbyTask = { do: "standby" } & Pick<SaveTask, "workload" | "installation" | "buckets">;

export type Task = SaveTask | RestoreTask | StandbyTask;

/** A helper has no access to the API server, so the kubelet shows it this annotation in a file. */
export const TASK_ANNOTATION = "runink.org/task";
export const TASK_FILE = "/task/task.json";
const TASK_MOUNT = { name: "task", mountPath: "/task" };
const TASK_VOLUME: V1Volume = {
  name: TASK_MOUNT.name,
  downwardAPI: {
    items: [{ path: "task.json", fieldRef: { fieldPath: `metadata.annotations['${TASK_ANNOTATION}']` } }],
  },
};

export interface Saved {
  parts: Part[];
  /** The fingerprints of the envelope keys that the helper had. */
  keys: string[];
  escrow?: string;
}

export interface Restored {
  /** The node that the helper ran on. */
  node?: string;
  leftOut: LeftOut;
  /** It is absent if the database was left as it is. If it has no `txid`, the workload now has no database. */
  database?: { txid?: number };
}

export function isControlPlane(pod: V1PodSpec): boolean {
  return literalOf(backendEnvOf(pod), "SERVICE_ROLE") === "server";
}

/** The parts of a backup that are restored to one workload. */
export function partsFor(workload: string, pod: V1PodSpec, parts: readonly Part[]): Part[] {
  return parts.filter(({ name }) => {
    const { kind, subject } = parsePartName(name);
    return kind === "bucket" ? isControlPlane(pod) : subject === workload;
  });
}

/** The buckets whose objects FACE encrypts itself. FACE binds each object to its bucket's name and its key. */
export function encryptedByFace(pod: V1PodSpec): string[] {
  const appfs = buildOfPod(pod).namesBuckets ? bucketIn(pod, "FACE_APPFS_BUCKET") : undefined;
  return [bucketIn(pod, "OBJECTSTORE_BUCKET") ?? DEFAULT_RECORDS_BUCKET, appfs ?? APPFS_BUCKET];
}

/** The buckets to back up. Litestream's are left out, since a backup keeps each database as one file. */
export function bucketsOf(pod: V1PodSpec, more: readonly string[]): string[] {
  return [...new Set([encryptedByFace(pod), bucketIn(pod, "FACE_DOCUMENTS_BUCKET") ?? [], more].flat())];
}

function bucketIn(pod: V1PodSpec, variable: string): string | undefined {
  const env = backendEnvOf(pod);
  if (env?.some(({ name, valueFrom }) => name === variable && valueFrom))
    throw new Error(`${variable} comes from a Secret or a ConfigMap, so its bucket is not known. Write it out in env.`);
  return literalOf(env, variable);
}

/** Where a helper is to run. */
export interface Placement {
  /** Without one, the claim or the node selector picks the node. */
  node?: string;
  /** Whether the volume there is known to belong to the backend's user, so that no step has to give it to that user. */
  isPrepared?: boolean;
  /** Whether it asks for no CPU and no memory, so that it fits on a node that is full. */
  hasNoRequests?: boolean;
}

/** The `cause` of a helper's error if it may not write to the volume, as on a node that was wiped. */
export const NOT_PREPARED = "not-prepared";

/** The data of a node that is cordoned must still be saved. */
const CORDONED = { key: "node.kubernetes.io/unschedulable", operator: "Exists", effect: "NoSchedule" };

/** Builds a helper from the CronJob's `template` and the workload's `pod`. */
export function buildHelper(
  template: V1PodTemplateSpec,
  pod: V1PodSpec,
  task: Task,
  owner: object,
  { node, isPrepared = false, hasNoRequests = false }: Placement = {},
): Manifest {
  const { containers, initContainers = [], volumes = [], ...templateSpec } = template.spec ?? pod;
  const backend = pod.containers.find(({ name }) => name === NAMES.backend);
  const isPersistent = (name: string): boolean =>
    pod.volumes?.some((volume) => volume.name === name && !volume.emptyDir) ?? false;
  const state = (backend?.volumeMounts ?? [])
    .filter(({ name, mountPath }) => STATE_PATHS.includes(mountPath) && isPersistent(name))
    .map((mount) => ({ ...mount, mountPath: VOLUME_ROOT + mount.mountPath, readOnly: task.do !== "restore" }));
  const steps = [
    ...(isPrepared ? [] : joinOwnershipSteps(pod)),
    ...(pod.initContainers ?? []).filter(({ name }) => name === COPY_STEP && task.do !== "read"),
  ];
  const { envelope } = buildOfPod(pod);
  const keys = new Map([
    [envelope.key, SECRETS.envelope.key],
    [envelope.retired, SECRETS.envelope.retired],
  ]);
  const env = (backend?.env ?? [])
    .filter(({ name }) => STORE_VARIABLE.test(name) || keys.has(name))
    .map((variable): V1EnvVar => ({ ...variable, name: keys.get(variable.name) ?? variable.name }));
  const main = containers
    .filter(({ name }) => name === NAMES.backup)
    .map((container) => ({
      ...container,
      env: mergeEnv(container.env ?? [], env, literals({ BACKUP_TASK: JSON.stringify(task) }), [
        fromField("NODE_NAME", "spec.nodeName"),
      ]),
      volumeMounts: [
        ...(container.volumeMounts ?? []),
        ...state,
        ...(task.do === "standby" ? [TASK_MOUNT] : []),
        { name: NAMES.keeper, mountPath: KEEPER_FILES.directory },
      ],
    }));
  const sized = (container: V1Container): V1Container =>
    hasNoRequests
      ? { ...container, resources: { ...container.resources, requests: { cpu: "0", memory: "0" } } }
      : container;
  const spec = { initContainers: [...initContainers, ...steps].map(sized), containers: main.map(sized) };
  const mounted = new Set(containersOf(spec).flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)));
  const all = new Map([...(pod.volumes ?? []), ...volumes, TASK_VOLUME].map((volume) => [volume.name, volume]));
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: compact({
      name: "",
      generateName: `${task.do}-${task.workload}-`,
      labels: { ...template.metadata?.labels, [HELPER_LABEL]: task.workload },
      annotations: template.metadata?.annotations,
      ownerReferences: [owner],
    }),
    spec: compact({
      ...templateSpec,
      ...spec,
      volumes: [...all.values()].filter(({ name }) => mounted.has(name)),
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 1,
      securityContext: pod.securityContext,
      ...placeHelper(task, node),
      nodeSelector: pod.nodeSelector,
      tolerations: [...(pod.tolerations ?? []), CORDONED],
      imagePullSecrets: [
        ...new Map(
          [...(templateSpec.imagePullSecrets ?? []), ...(pod.imagePullSecrets ?? [])].map((one) => [one.name, one]),
        ).values(),
      ],
    }),
  };
}

/** The `-perms` steps give a new volume to the backend's user. They become one, since each takes a second to start. */
function joinOwnershipSteps({ initContainers = [] }: V1PodSpec): V1Container[] {
  const steps = initContainers.filter(({ name }) => name.endsWith("-perms"));
  const [first] = steps;
  if (!first) return [];
  const script = steps.map(({ command }) => command?.at(-1)).join(" && ");
  const mounts = new Map(steps.flatMap(({ volumeMounts = [] }) => volumeMounts).map((mount) => [mount.name, mount]));
  return [{ ...first, command: ["sh", "-c", script], volumeMounts: [...mounts.values()] }];
}

function placeHelper(task: Task, node: string | undefined): Partial<V1PodSpec> {
  if (node === undefined) return {};
  // One on standby goes beside the pod that serves, and is given up at once if it does not fit there. It must have no
  // anti-affinity: the scheduler of Kubernetes 1.34 retries a pod that such a rule has refused only after five minutes.
  if (task.do === "standby") return { nodeName: node };
  return { affinity: requireNode(node) };
}
