/** Decides whether the data allows a backend's pod to be replaced. The operator and the preview both ask here. */
import type { Cause } from "../../kube/status.ts";
import type { WorkloadSpec } from "../specs.ts";
import type { ClaimVerdict } from "./claim.ts";
import type { DatabaseStatus } from "./status.ts";

export interface Storage {
  claim: ClaimVerdict;
  database: DatabaseStatus;
  acknowledge: WorkloadSpec["acknowledge"];
}

/** Says what would be lost if the pod stopped now, unless the spec gives that up. */
export function findLossOnStop({ claim, database: { onlyCopy }, acknowledge }: Storage): Cause | undefined {
  if (claim.deleting && !claim.isGivenUp) return claim.deleting;
  return onlyCopy?.token === acknowledge?.lostRows ? undefined : onlyCopy;
}

export function findRolloutBlocker(storage: Storage, change: { stopsPod: boolean; runs: boolean }): Cause | undefined {
  const loss = findLossOnStop(storage);
  // While a claim is being deleted, even a change that keeps the pod must not make the claim anew.
  if (loss && (change.stopsPod || loss === storage.claim.deleting)) return loss;
  return change.runs ? storage.claim.lost : undefined;
}
