/** What an update does to data: to its keys, its storage, its buckets, or its point in time. */
import { idOf, keyOf, type Manifest } from "../kube/manifest.ts";
import { claimSizeOf } from "../kube/objects.ts";
import { valueAt } from "../values/problem.ts";
import type { Plan, SecretChanges } from "./types.ts";

export interface DataChange {
  /** A workload's name, or a claim as `Kind/name`. */
  subject: string;
  message: string;
}

/** A workload that is scaled to zero counts too. A new workload or claim does not, since it has no data yet. */
export function dataChangesOf(before: Plan, after: Plan, secrets: SecretChanges): DataChange[] {
  const workloads = new Map(after.pods.map((workload) => [keyOf(workload.object), workload]));
  const objects = new Map(after.entries.map(({ object }) => [keyOf(object), object]));
  const ofWorkloads = before.pods.flatMap((old) => {
    const next = workloads.get(keyOf(old.object));
    const holdings = before.systems.flatMap((system) => system.dataLocationsOf?.({ workload: old.object }) ?? []);
    const messages = next
      ? after.systems.map((system) => system.describeDataChange?.(old, next, secrets))
      : [holdings.length > 0 && `It is removed, and no longer serves ${holdings.join(", or ")}.`];
    return messages.flatMap((message) => (message ? { subject: old.object.metadata.name, message } : []));
  });
  const ofClaims = before.entries.flatMap(({ object, pattern }) => {
    const message = object.kind === "PersistentVolumeClaim" && describeClaim(object, objects.get(keyOf(object)));
    return message ? { subject: idOf(object) + (pattern ? ", for new ones only" : ""), message } : [];
  });
  return [...ofWorkloads, ...ofClaims];
}

function describeClaim(old: Manifest, next: Manifest | undefined): string {
  if (!next) return "The stack no longer declares it.";
  const classOf = (claim: Manifest): string =>
    (valueAt(claim, ["spec", "storageClassName"]) as string | undefined) ?? "the default";
  return Object.entries({ size: claimSizeOf, class: classOf })
    .flatMap(([what, read]) => (read(old) === read(next) ? [] : `Its ${what} goes from ${read(old)} to ${read(next)}.`))
    .join(" ");
}
