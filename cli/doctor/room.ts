/** Whether the pods that a Plan still lacks would be admitted, and would find room. */
import type { V1Node, V1PodSpec, V1ResourceQuota, V1Taint } from "@kubernetes/client-node";
import type { KubeObject } from "../../lib/kube/client.ts";
import { isAlive, type LivePod } from "../../lib/kube/rollout.ts";
import { PODS } from "../../lib/kube/types.ts";
import { covers } from "../../model/kube/covers.ts";
import { idOf, type Manifest } from "../../model/kube/manifest.ts";
import { claimSizeOf } from "../../model/kube/objects.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import type { Plan } from "../../model/plan/types.ts";
import { replicasOf, templateOf } from "../../model/pod/inspect.ts";
import { usageOf } from "../../model/pod/successor.ts";
import { parseQuantity } from "../../model/values/quantity.ts";
import { ifAllowed } from "../cluster/workloads.ts";
import { checkNewPod } from "../cluster/successor.ts";
import { hasNamespace, type Check, type Finding, type DoctorContext, type Unchecked } from "./check.ts";

/** Gives one entry for each pod that a workload lacks. Only the pods for which `counts` is true count as present. */
function missingPods({ plan, workloads }: DoctorContext, counts: (pod: LivePod) => unknown = isAlive): Plan["pods"] {
  return plan.pods.flatMap((entry) => {
    const { name, namespace } = entry.object.metadata;
    const pods = workloads.find((workload) => workload.name === name && workload.namespace === namespace)?.pods;
    const count = pods ? replicasOf(entry.object) - pods.filter(counts).length : 0;
    return Array.from({ length: Math.max(0, count) }, () => entry);
  });
}

function sum(amounts: readonly number[]): number {
  return amounts.reduce((a, b) => a + b, 0);
}

/** Formats a quantity, which `amount` gives in thousandths. */
function describeAmount(resource: string, amount: number): string {
  if (/memory|storage$/.test(resource)) return `${Math.ceil(amount / 1000 / 2 ** 20)}Mi`;
  return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
}

/** The names under which a quota may count an object, such as `services` and `count/deployments.apps`. */
function quotaNamesOf({ apiVersion, kind }: Manifest): string[] {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s`;
  const group = apiVersion.split("/").at(-2);
  return group ? [`count/${plural}.${group}`] : [plural, `count/${plural}`];
}

export const checkQuota: Check = async (context) => {
  const { installation, plan, objects } = context;
  const findings: Finding[] = [];
  for (const namespace of installation.namespaces) {
    const type = { apiVersion: "v1", plural: "resourcequotas", namespace };
    const pods = missingPods(context).filter(({ object }) => namespaceOf(object) === namespace);
    const missing = new Set(
      objects.flatMap((object) =>
        object.state === "Missing" && object.namespace === namespace ? object.resource : [],
      ),
    );
    const made = plan.entries.flatMap(({ object }) =>
      namespaceOf(object) === namespace && missing.has(idOf(object)) ? object : [],
    );
    const needOf = (resource: string): number => {
      const claims = made.filter(({ kind }) => kind === "PersistentVolumeClaim");
      if (resource === "requests.storage") return sum(claims.map((claim) => parseQuantity(claimSizeOf(claim))));
      const counted = made.filter((object) => quotaNamesOf(object).includes(resource));
      return counted.length * 1000 + sum(pods.map(({ pod }) => usageOf(pod, resource)));
    };
    for (const { metadata, spec, status } of await installation.list<KubeObject & V1ResourceQuota>(type)) {
      // Only admission knows which pods a scoped quota covers, and `checkAdmission` asks it.
      if (spec?.scopes ?? spec?.scopeSelector) continue;
      for (const [resource, hard] of Object.entries(spec?.hard ?? {})) {
        const need = needOf(resource);
        const left = parseQuantity(hard) - parseQuantity(status?.used?.[resource] ?? "0");
        if (need <= Math.max(0, left)) continue;
        const [needs, has] = [need, Math.max(0, left)].map((amount) => describeAmount(resource, amount));
        const what = `ResourceQuota ${metadata.name} has ${has} of ${resource} left, and the stack needs ${needs} more.`;
        findings.push({ what, fix: "Have the quota raised, or ask for less." });
      }
    }
  }
  return findings;
};

export const checkCapacity: Check = async (context) => {
  const { installation } = context;
  const unplaced = missingPods(context, (pod) => isAlive(pod) && pod.spec?.nodeName);
  if (unplaced.length === 0) return [];
  const nodes = await installation.list<KubeObject & V1Node>({ apiVersion: "v1", plural: "nodes" });
  const query = { fieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed" };
  const placed = await ifAllowed(installation.list<LivePod>(PODS, query));
  const onNode = Map.groupBy(placed?.flatMap(({ spec }) => spec ?? []) ?? [], ({ nodeName }) => nodeName);

  const findings = new Map<string, Finding>();
  for (const { object, pod } of unplaced) {
    const { name } = object.metadata;
    const resources = new Set([
      "pods",
      ...pod.containers.flatMap((container) => Object.keys(container.resources?.requests ?? {})),
    ]);
    const shortOn = ({ metadata, status }: V1Node): string[] =>
      [...resources].filter((resource) => {
        const used = sum([pod, ...(onNode.get(metadata?.name) ?? [])].map((placedPod) => usageOf(placedPod, resource)));
        return used > parseQuantity(status?.allocatable?.[resource] ?? "0");
      });
    const open = nodes.filter((node) => admits(node, pod));
    const [best] = open.toSorted((a, b) => shortOn(a).length - shortOn(b).length);
    const short = (best ? shortOn(best) : []).map(
      (resource) => `${describeAmount(resource, usageOf(pod, resource))} of ${resource}`,
    );
    if (!best) {
      const what = `No node takes ${name}: each is cordoned, lacks the labels of its nodeSelector, or has a taint that it does not tolerate.`;
      findings.set(name, { what, fix: "Correct its nodeSelector and tolerations, or add such a node." });
    } else if (short.length > 0) {
      const what = `No node has room for ${name}, which requests ${short.join(" and ")}.`;
      findings.set(name, { what, fix: "Make it smaller, or add a node, unless an autoscaler will." });
    } else onNode.set(best.metadata.name, [pod, ...(onNode.get(best.metadata.name) ?? [])]);
  }
  const unchecked = "You may not list all pods, so the nodes were taken to be empty.";
  return [...findings.values(), ...(placed ? [] : [{ unchecked }])];
};

function admits({ metadata, spec }: V1Node, { nodeSelector = {}, tolerations = [] }: V1PodSpec): boolean {
  const isTolerated = (taint: V1Taint): boolean =>
    taint.effect === "PreferNoSchedule" ||
    tolerations.some(
      ({ key = taint.key, effect = taint.effect, operator, value }) =>
        key === taint.key && effect === taint.effect && (operator === "Exists" || value === taint.value),
    );
  return !spec?.unschedulable && covers(metadata?.labels, nodeSelector) && (spec?.taints ?? []).every(isTolerated);
}

export const checkAdmission: Check = async (context) => {
  const { installation, plan } = context;
  const results = [...new Set(missingPods(context))].map(async ({ object, pod }): Promise<(Finding | Unchecked)[]> => {
    const namespace = namespaceOf(object);
    if (!hasNamespace(context, namespace)) return [{ unchecked: `The namespace ${namespace} does not exist yet.` }];
    // The ServiceAccount may not exist yet, and the classes have a check of their own.
    const spec = { ...pod, serviceAccountName: undefined, priorityClassName: undefined, runtimeClassName: undefined };
    const failure = await checkNewPod(installation, { ...templateOf(object), spec }, namespace, [], plan);
    return failure ? [{ what: `${object.metadata.name}: ${failure.message}` }] : [];
  });
  return (await Promise.all(results)).flat();
};
