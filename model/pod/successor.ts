/** Checks, without creating it, whether the pod that is to replace another could be created. */
import type { V1Container, V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import type { Cause } from "../kube/status.ts";
import { parseQuantity } from "../values/quantity.ts";
import { containersOf } from "./inspect.ts";
import { PROGRAM_VOLUME } from "./program.ts";

/** The two questions that the check asks of the cluster. */
export interface Admission {
  /** Creates the pod as a dry run, and gives the API server's message if it refuses. */
  refusalOf: (pod: Manifest) => Promise<string | undefined>;
  /** Gives undefined if there is no such ConfigMap. */
  keysOfConfigMap: (name: string) => Promise<readonly string[] | undefined>;
}

/** The smallest memory limit that container runtimes accept. */
const LEAST_MEMORY = "6Mi";

/** Kubernetes takes `512m`, which is half a byte, and the container then cannot start. */
export function findTinyMemory(pod: V1PodSpec): { what: string; fix: string } | undefined {
  for (const { name, resources } of containersOf(pod)) {
    const request = resources?.requests?.memory;
    const limit = resources?.limits?.memory;
    const tiny = limit && parseQuantity(limit) < parseQuantity(LEAST_MEMORY) ? limit : request?.match(/.*\dm$/)?.[0];
    if (!tiny) continue;
    const what = `container ${name} has ${tiny} of memory, ${tiny.endsWith("m") ? "in thousandths of a byte" : "too little to start"}`;
    return { what, fix: "Write an amount such as 512Mi." };
  }
  return undefined;
}

/** `predecessors` are the pods that will stop first, and so give their share of a quota back. */
export async function checkSuccessor(
  { metadata, spec: pod }: V1PodTemplateSpec & { spec: V1PodSpec },
  predecessors: readonly V1PodSpec[],
  admission: Admission,
): Promise<Cause | undefined> {
  const references: { name?: string; key?: string; optional?: boolean }[] = [
    ...containersOf(pod).flatMap(({ env = [] }) => env.flatMap(({ valueFrom }) => valueFrom?.configMapKeyRef ?? [])),
    // The operator copies our own programs just before it needs them.
    ...(pod.volumes ?? []).flatMap(({ name, configMap }) =>
      configMap && !name.endsWith(PROGRAM_VOLUME)
        ? (configMap.items ?? [{}]).map((item) => ({ ...configMap, ...item }))
        : [],
    ),
  ];
  const required = references.filter(({ optional }) => !optional);
  for (const [name, uses] of Map.groupBy(required, (reference) => reference.name ?? "")) {
    const keys = await admission.keysOfConfigMap(name);
    const lacking = uses.find(({ key }) => !keys || (key !== undefined && !keys.includes(key)));
    if (!lacking) continue;
    const what = keys ? `lacks the key ${lacking.key ?? ""}` : "does not exist";
    return {
      reason: "ConfigMapMissing",
      message: `ConfigMap ${name} ${what}. Create what is missing, or correct what names it.`,
    };
  }
  const refusal = await admission.refusalOf({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { ...metadata, name: "successor" },
    spec: pod,
  });
  if (refusal === undefined || fitsOnceFreed(refusal, predecessors)) return undefined;
  const why = refusal.replace(/^pods "successor" is forbidden: /, "");
  return {
    reason: "PodRefused",
    message: `The cluster would refuse the new pod: ${why}. Change the spec, or the rule that refuses it.`,
  };
}

export function isOverQuota(refusal: string): boolean {
  return refusal.includes("exceeded quota: ");
}

/** Whether the pod fits its quota once `predecessors` stop. Admission checks quotas last, so all else has passed. */
function fitsOnceFreed(refusal: string, predecessors: readonly V1PodSpec[]): boolean {
  const [, ...lists] = /exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)/.exec(refusal) ?? [];
  const [requested, used, limited] = lists.map(
    (list) => new Map(list.split(",").map((pair) => pair.split("=") as [string, string])),
  );
  if (!requested) return false;
  return [...requested].every(([resource, amount]) => {
    const freed = predecessors.reduce((sum, pod) => sum + usageOf(pod, resource), 0);
    return (
      parseQuantity(amount) + parseQuantity(used?.get(resource) ?? "") - freed <=
      parseQuantity(limited?.get(resource) ?? "")
    );
  });
}

/** A pod's use of a quota, in thousandths: its containers and sidecars, or its largest init step if that is more. */
export function usageOf(pod: V1PodSpec, resource: string): number {
  if (resource === "pods" || resource === "count/pods") return parseQuantity("1");
  const side = resource.startsWith("limits.") ? "limits" : "requests";
  const name = resource.replace(/^(limits|requests)\./, "");
  const amountOf = ({ resources }: V1Container): number => parseQuantity(resources?.[side]?.[name] ?? "0");
  let sidecars = 0;
  let peak = 0;
  for (const step of pod.initContainers ?? []) {
    peak = Math.max(peak, sidecars + amountOf(step));
    if (step.restartPolicy === "Always") sidecars += amountOf(step);
  }
  return Math.max(
    peak,
    pod.containers.reduce((sum, container) => sum + amountOf(container), sidecars),
  );
}
