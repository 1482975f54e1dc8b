/** Reads pods out of objects, whoever wrote them. */
import type { V1Container, V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { valueAt, type Path } from "../values/problem.ts";

const TEMPLATE_PATHS: Record<string, Path> = {
  Pod: [],
  Deployment: ["spec", "template"],
  StatefulSet: ["spec", "template"],
  DaemonSet: ["spec", "template"],
  ReplicaSet: ["spec", "template"],
  Job: ["spec", "template"],
  CronJob: ["spec", "jobTemplate", "spec", "template"],
};

export function hasPods(object: Manifest): boolean {
  return Object.hasOwn(TEMPLATE_PATHS, object.kind);
}

export function templateOf(object: Manifest): V1PodTemplateSpec | undefined {
  const path = TEMPLATE_PATHS[object.kind];
  return path && (valueAt(object, path) as V1PodTemplateSpec | undefined);
}

export function podOf(object: Manifest): V1PodSpec | undefined {
  return templateOf(object)?.spec;
}

export function replicasOf(object: Manifest): number {
  const replicas = valueAt(object, ["spec", "replicas"]);
  return typeof replicas === "number" ? replicas : 1;
}

export function containersOf(pod: V1PodSpec): V1Container[] {
  return [...(pod.initContainers ?? []), ...pod.containers];
}

export interface SecretReference {
  name: string;
  /** It is undefined when the whole Secret is used. */
  key?: string;
  optional: boolean;
  /** It is false for a registry Secret, which only the kubelet reads. */
  reachesContainer: boolean;
}

/** Every use of a Secret by a pod, each once. */
export function secretReferencesOf(pod: V1PodSpec): SecretReference[] {
  const found = new Map<string, SecretReference>();
  const add = (ref: { name?: string; key?: string; optional?: boolean } | undefined, reachesContainer = true): void => {
    if (!ref?.name) return;
    const id = `${ref.name}/${ref.key ?? ""}`;
    const optional = (ref.optional ?? false) && (found.get(id)?.optional ?? true);
    found.set(id, { name: ref.name, key: ref.key, optional, reachesContainer });
  };
  for (const ref of pod.imagePullSecrets ?? []) add(ref, false);
  for (const container of containersOf(pod)) {
    for (const variable of container.env ?? []) add(variable.valueFrom?.secretKeyRef);
    for (const source of container.envFrom ?? []) add(source.secretRef);
  }
  for (const { secret, projected } of pod.volumes ?? []) {
    const mounted = [
      secret && { ...secret, name: secret.secretName },
      ...(projected?.sources ?? []).map((s) => s.secret),
    ];
    for (const source of mounted) {
      if (source?.items) for (const { key } of source.items) add({ ...source, key });
      else add(source);
    }
  }
  return [...found.values()];
}

export interface SecretGap {
  name: string;
  /** It is true when the Secret is there but lacks `keys`. */
  exists: boolean;
  keys: string[];
}

/** The required Secrets and keys that `keysOf` does not have. */
export function secretGaps(
  references: readonly SecretReference[],
  keysOf: (name: string) => readonly string[] | undefined,
): SecretGap[] {
  const required = references.filter((reference) => !reference.optional);
  return [...Map.groupBy(required, (reference) => reference.name)].flatMap(([name, uses]) => {
    const present = keysOf(name);
    const keys = uses.flatMap(({ key }) => (key === undefined || present?.includes(key) ? [] : [key]));
    return present && keys.length === 0 ? [] : [{ name, exists: present !== undefined, keys }];
  });
}

export function describeGap({ name, exists, keys }: SecretGap): string {
  const listed = `${keys.length === 1 ? "key" : "keys"} ${keys.join(", ")}`;
  if (exists) return `Secret ${name} lacks the ${listed}`;
  return `Secret ${name}${keys.length > 0 ? ` (${listed})` : ""} does not exist`;
}

/** This pod annotation holds a hash of `secretValuesUsedBy`. */
export const SECRETS_ANNOTATION = "runink.org/secrets";

/** The parts of the Secrets that reach a pod's containers. A pod must restart when they change. */
export function secretValuesUsedBy<Value>(
  pod: V1PodSpec,
  dataOf: (name: string) => Readonly<Record<string, Value>> | undefined,
): Record<string, unknown> {
  const used = secretReferencesOf(pod).filter((reference) => reference.reachesContainer);
  return Object.fromEntries(
    used.map(({ name, key }) => [`${name}/${key ?? ""}`, key === undefined ? dataOf(name) : dataOf(name)?.[key]]),
  );
}
