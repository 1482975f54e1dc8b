/** Applies `face:pods`, the house rules, to an object. The program and every controller call this. */
import type { V1Container, V1EnvVar, V1PodSpec } from "@kubernetes/client-node";
import { compact, type Manifest } from "../kube/manifest.ts";
import { APP_LABEL, type Deployment } from "../kube/objects.ts";
import { canonicalJson } from "../values/digest.ts";
import { isRecord } from "../values/json.ts";
import { literals } from "./env.ts";
import type { HouseRules } from "./house-schema.ts";
import { mirrored } from "./image.ts";
import { containersOf } from "./inspect.ts";

/** This annotation marks a pod that a patch has changed. */
export const PATCHED_ANNOTATION = "runink.org/patched";

const CA = { name: "ca-bundle", mountPath: "/etc/ca-bundle", readOnly: true };

/** Go reads every file in these folders besides the image's own bundle. */
const CA_ENV = literals({
  NODE_EXTRA_CA_CERTS: `${CA.mountPath}/ca.crt`,
  SSL_CERT_DIR: `/etc/ssl/certs:${CA.mountPath}`,
});

/** The keys under which `patches` may name a workload, the more general first. */
export function patchKeysOf({ metadata: { name, labels } }: Manifest): string[] {
  return [...new Set([labels?.[APP_LABEL] ?? name, name])];
}

/** `near` names Services to reach without the proxy, besides those that the pod's variables name. */
export function withHouseRules(deployment: Deployment, rules: HouseRules | undefined, near: string[] = []): Deployment {
  if (!rules) return deployment;
  const { metadata, spec: pod } = deployment.spec.template;
  const { caBundle, proxy } = rules;
  const env = [...(caBundle ? CA_ENV : []), ...(proxy ? proxyEnvOf(proxy, pod, near) : [])];
  const caVolume = caBundle && {
    name: CA.name,
    configMap: { name: caBundle.configMap, items: [{ key: caBundle.key ?? "ca.crt", path: "ca.crt" }] },
  };
  const secure = <Context extends object>(context: Context | undefined): Context | undefined =>
    context && rules.assignedUser
      ? compact({ ...context, runAsUser: undefined, runAsGroup: undefined, fsGroup: undefined })
      : context;
  const adapt = (container: V1Container, mounts: HouseRules["volumeMounts"] = []): V1Container =>
    compact({
      ...container,
      // In a preview the image may be unknown.
      image: typeof container.image === "string" ? mirrored(container.image, rules.registryMirror) : container.image,
      env: [
        ...env.filter(({ name }) => !container.env?.some((existing) => isSameName(existing.name, name))),
        ...(container.env ?? []),
      ],
      volumeMounts: [...(container.volumeMounts ?? []), ...(caBundle ? [CA] : []), ...mounts],
      securityContext: secure(container.securityContext),
    });
  const tolerations = [...(pod.tolerations ?? []), ...(rules.tolerations ?? [])];
  const template = {
    metadata: compact({
      labels: { ...rules.labels, ...metadata.labels },
      annotations: { ...rules.annotations, ...metadata.annotations },
    }),
    spec: compact({
      ...pod,
      initContainers: pod.initContainers?.map((container) => adapt(container)),
      containers: pod.containers.map((container) => adapt(container, rules.volumeMounts)),
      volumes: [...(pod.volumes ?? []), ...(caVolume ? [caVolume] : []), ...(rules.volumes ?? [])],
      securityContext: secure(pod.securityContext),
      nodeSelector: { ...rules.nodeSelector, ...pod.nodeSelector },
      tolerations: [...new Map(tolerations.map((toleration) => [canonicalJson(toleration), toleration])).values()],
      priorityClassName: pod.priorityClassName ?? rules.priorityClassName,
    }),
  };
  const patches = patchKeysOf(deployment).flatMap((key) => valueOf(rules.patches, key) ?? []);
  // A patch cannot change the pod's own labels, since Services, policies and controllers select by them.
  const mark = { metadata: { labels: metadata.labels, annotations: { [PATCHED_ANNOTATION]: "true" } } };
  const patched = [...patches, ...(patches.length > 0 ? [mark] : [])].reduce<unknown>(merge, template);
  return { ...deployment, spec: { ...deployment.spec, template: patched as typeof template } };
}

function valueOf(patches: HouseRules["patches"] = {}, key: string): object | undefined {
  return Object.hasOwn(patches, key) && Object.keys(patches[key] ?? {}).length > 0 ? patches[key] : undefined;
}

/** Programs differ in which spelling of a proxy variable they prefer. */
function isSameName(a: string, b: string): boolean {
  return a.toUpperCase() === b.toUpperCase();
}

function proxyEnvOf(
  { url, noProxy = [] }: NonNullable<HouseRules["proxy"]>,
  pod: V1PodSpec,
  near: string[],
): V1EnvVar[] {
  const values = containersOf(pod).flatMap(({ env = [] }) => env.map(({ value }) => value));
  const services = values.flatMap((value) =>
    typeof value === "string" ? (/^(?:https?:\/\/)?([a-z][-a-z0-9]*):\d+(?:\/|$)/.exec(value)?.[1] ?? []) : [],
  );
  const inCluster = ["localhost", "127.0.0.1", "$(KUBERNETES_SERVICE_HOST)", ".svc", ".cluster.local"];
  const direct = [...new Set([...inCluster, ...near, ...services, ...noProxy])].join();
  const variables = [...literals({ HTTP_PROXY: url, HTTPS_PROXY: url }), { name: "NO_PROXY", value: direct }];
  return [
    ...variables.flatMap((variable) => [variable, { ...variable, name: variable.name.toLowerCase() }]),
    ...literals({ NODE_USE_ENV_PROXY: 1 }),
  ];
}

/** Sections merge, and so do lists of named entries, by name. Anything else is replaced. */
function merge(base: unknown, patch: unknown): unknown {
  if (isRecord(base) && isRecord(patch)) {
    // A variable has either `value` or `valueFrom`, so a patch of one drops the other.
    const kept = "value" in patch || "valueFrom" in patch ? { name: base.name } : base;
    return {
      ...kept,
      ...Object.fromEntries(Object.entries(patch).map(([key, inner]) => [key, merge(base[key], inner)])),
    };
  }
  if (!isNamedList(base) || !isNamedList(patch)) return patch;
  // Mounts are matched by path, since one volume may be mounted several times.
  const idOf = (entry: Record<string, unknown>): unknown => entry.mountPath ?? entry.name;
  const merged = new Map<unknown, unknown>(base.map((entry) => [idOf(entry), entry]));
  for (const entry of patch) merged.set(idOf(entry), merge(merged.get(idOf(entry)), entry));
  return [...merged.values()];
}

function isNamedList(value: unknown): value is Record<string, unknown>[] {
  return Array.isArray(value) && value.every((entry) => isRecord(entry) && "name" in entry);
}
