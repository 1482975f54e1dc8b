/** Finds the data that a Plan would delete or leave behind, by comparing it with the workloads that run now. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { idOf, type Manifest } from "../kube/manifest.ts";
import { valueAt } from "../values/problem.ts";
import type { Plan, Running, System } from "./types.ts";

export interface Abandoned {
  /** `Kind/name`, as `face:abandon` takes it. */
  resource: string;
  loses: string[];
  /** It is set if `face:abandon` cannot allow the change, and says what to do instead. */
  withheld?: string;
}

export function claimsOf(pod: V1PodSpec | undefined): string[] {
  return (pod?.volumes ?? []).flatMap(({ persistentVolumeClaim: claim }) =>
    claim ? `the claim ${claim.claimName}` : [],
  );
}

export function holdsData(system: System, plan: Plan): boolean {
  return plan.pods.some(({ object }) => system.dataLocationsOf?.({ workload: object }).length);
}

/** `plan` must be the Plan of `system` alone. */
export function findAbandoned(system: System, running: readonly Running[], plan: Plan): Abandoned[] {
  const planned = new Map(plan.pods.map((entry) => [idOf(entry.object), entry]));
  return running.flatMap(({ workload, owner }): Abandoned[] => {
    const next = planned.get(idOf(workload));
    const kept = (next && system.dataLocationsOf?.({ workload: next.object })) ?? [];
    const loses = (system.dataLocationsOf?.({ workload, owner }) ?? []).filter((holding) => !kept.includes(holding));
    if (loses.length === 0) return [];
    const resource = idOf(owner ?? workload);
    if (!next || !owner) return [{ resource, loses }];
    const withheld = system.whyHeld?.({ object: workload, origin: { object: owner } }, next, plan);
    return withheld ? [{ resource, loses, withheld }] : [];
  });
}

/** Refuses a new storage class. Pulumi cannot replace a claim that a pod uses, so `face:abandon` cannot allow it. */
export function findReplacedClaim(declared: Manifest, deployedClass: unknown): Abandoned[] {
  if (valueAt(declared, ["spec", "storageClassName"]) === deployedClass) return [];
  const withheld =
    "a new storageClassName would replace this claim with an empty one. Take the change back or, to give up what is " +
    "on it, delete the claim and its Deployment yourself, and update with --refresh.";
  return [{ resource: idOf(declared), loses: [], withheld }];
}

export function describeAbandoned({ resource, loses, withheld }: Abandoned): string {
  if (withheld) return `${resource}: ${withheld}`;
  return (
    `${resource}: this update would delete or leave behind ${loses.join(", and ")}. ` +
    `Take the change back or, to give that up, list ${resource} under face:abandon.`
  );
}
