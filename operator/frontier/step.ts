/** How one step of the reconcile writes, and how it fails. */
import type { KubeObject } from "../../lib/kube/client.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { describeFault } from "../../model/frontier/faults.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import type { Problem } from "../../model/values/problem.ts";
import { describeRefusal, isRejection } from "../runtime/begin.ts";
import { ensure, findConflict } from "../runtime/ownership.ts";
import type { Resource, View } from "./view.ts";

/** A failure's `reason` is that of its event. */
export type Report = { message: string } & ({ phase: "Pending" | "Running" } | { phase: "Failed"; reason: string });

/** Ends a step. Its message says what is wrong and the fix, and goes into the status. */
export class StepFailure extends Error {}

/** Runs a step, and turns its failure into a report. It gives undefined when the step is complete. */
export async function attempt(reason: string, step: () => Promise<Report | undefined>): Promise<Report | undefined> {
  try {
    return await step();
  } catch (error) {
    if (error instanceof StepFailure) return { phase: "Failed", reason, message: error.message };
    if (!isRejection(error)) throw error;
    return { phase: "Failed", reason, message: describeRefusal(error) };
  }
}

export function failOn([fault]: Iterable<Problem>): void {
  if (fault) throw new StepFailure(`${describeFault(fault)}. ${fault.fix}`);
}

export function failIfTaken(cache: Pick<WatchCache, "get">, desired: Manifest, owner: Resource): void {
  const conflict = findConflict(cache.get(desired.metadata.name), desired, owner);
  if (conflict) throw new StepFailure(conflict.message);
}

/** It works like `ensure`, but fails the step if someone else's object has the name. */
export function keep<T extends KubeObject>(
  cache: WatchCache<T>,
  desired: Manifest,
  owner: Resource,
  { manager }: View,
): Promise<T> {
  failIfTaken(cache, desired, owner);
  return ensure(manager.client, { cache, desired }, owner);
}
