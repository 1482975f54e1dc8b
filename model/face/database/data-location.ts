import type { V1EnvVar, V1PodSpec } from "@kubernetes/client-node";
import { canonicalJson, digestOf } from "../../values/digest.ts";
import { buildOf, DEFAULT_BUILD, type FaceBuild } from "../build.ts";
import { APPFS_BUCKET, DEFAULT_RECORDS_BUCKET, DEFAULT_TENANT, NAMES, PATHS } from "../contract.ts";
import type { DataLocation } from "../specs.ts";

export function backendEnvOf(pod: V1PodSpec): V1EnvVar[] | undefined {
  return pod.containers.find(({ name }) => name === NAMES.backend)?.env;
}

export function backendImageOf(pod: V1PodSpec | undefined): string | undefined {
  return pod?.containers.find(({ name }) => name === NAMES.backend)?.image;
}

export function buildOfPod(pod: V1PodSpec): FaceBuild {
  return buildOf(backendEnvOf(pod));
}

/** Whether FACE's state is on host paths. A host path that is mounted anywhere else does not count. */
export function isOnHostPaths({ containers, volumes = [] }: V1PodSpec): boolean {
  const state: string[] = [PATHS.data, PATHS.raft, PATHS.connections];
  const mounts = containers.flatMap(({ volumeMounts = [] }) =>
    volumeMounts.filter((mount) => state.includes(mount.mountPath)),
  );
  return volumes.some(({ name, hostPath }) => hostPath && mounts.some((mount) => mount.name === name));
}

/** Reads the location from the built pod, so that an override in `env` counts like the field that it overrides. */
export function dataLocationOf(pod: V1PodSpec): DataLocation {
  const env = backendEnvOf(pod) ?? [];
  const build = buildOf(env);
  return {
    tenant: read(env, "FACE_TENANT") ?? DEFAULT_TENANT,
    objectStoreBucket: read(env, "OBJECTSTORE_BUCKET") ?? DEFAULT_RECORDS_BUCKET,
    ...replicaLocationOf(env),
    storage: isOnHostPaths(pod) ? "hostPath" : "claim",
    ...(build.namesBuckets && {
      appfsBucket: read(env, "FACE_APPFS_BUCKET") ?? APPFS_BUCKET,
      documentsBucket: read(env, "FACE_DOCUMENTS_BUCKET") ?? build.documentsBucket,
    }),
  };
}

type ReplicaLocation = Pick<DataLocation, "objectStoreEndpoint" | "litestreamBucket" | "build">;

export function replicaLocationOf(env: readonly V1EnvVar[]): ReplicaLocation {
  const endpoints = [read(env, "OBJECTSTORE_ENDPOINT")?.replace(/^https:\/\//, ""), read(env, "MINIO_ENDPOINT")];
  const build = buildOf(env);
  return {
    objectStoreEndpoint: [...new Set(endpoints.filter(Boolean))].join(","),
    litestreamBucket: read(env, "MINIO_BUCKET") ?? "",
    ...(build !== DEFAULT_BUILD && { build: build.name }),
  };
}

/** Names the database's folder. Each replica has its own, so after a move the old file is left alone. */
export function folderOf({ objectStoreEndpoint, litestreamBucket }: ReplicaLocation): string {
  return digestOf([objectStoreEndpoint, litestreamBucket], 12);
}

/** Names a place in the ledger. The builds share a folder, but not what is known of its database. */
export function placeIdOf(location: ReplicaLocation): string {
  return folderOf(location) + (location.build ? `-${location.build}` : "");
}

function read(env: readonly V1EnvVar[], name: string): string | undefined {
  const variable = env.find((candidate) => candidate.name === name);
  return variable?.valueFrom ? canonicalJson(variable.valueFrom) : variable?.value;
}

/** What the parts mean that a location of the default build leaves out. */
const IMPLIED = { build: DEFAULT_BUILD.name, appfsBucket: APPFS_BUCKET, documentsBucket: "" };

/**
 * Describes the parts of `after` that differ from `before` and that no acknowledgement repeats, if any. Another build,
 * with the bucket that only one of them has, is for `findMoveBlocker` to judge.
 */
export function describeUnacknowledged(
  before: DataLocation,
  after: DataLocation,
  acknowledgements: readonly (Partial<DataLocation> | undefined)[],
): string | undefined {
  const recorded = { ...IMPLIED, ...before };
  const { build, documentsBucket } = recorded;
  const next = { ...IMPLIED, ...after, ...(before.build !== after.build && { build, documentsBucket }) };
  const parts = (Object.keys(next) as (keyof DataLocation)[]).filter(
    (part) => recorded[part] !== next[part] && !acknowledgements.some((given) => given?.[part] === next[part]),
  );
  if (parts.length === 0) return undefined;
  const changes = parts.map((part) => `${part} from "${recorded[part]}" to "${next[part]}"`).join(" and ");
  const acknowledgement = JSON.stringify(Object.fromEntries(parts.map((part) => [part, next[part]])));

  return (
    `Changing ${changes} would start FACE on other data, or on none, so the pods are not rolled. ` +
    `Undo the change, or move the data and then set spec.acknowledge to ${acknowledgement}`
  );
}

/** The buckets that FACE keeps its own data in. */
export function bucketsAt({ objectStoreBucket, appfsBucket = APPFS_BUCKET, documentsBucket }: DataLocation): string[] {
  return [objectStoreBucket, appfsBucket, ...(documentsBucket ? [documentsBucket] : [])];
}
