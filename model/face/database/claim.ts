/** Judges a workload's state claim, so that it is never replaced unnoticed. */
import type { V1PersistentVolumeClaimSpec } from "@kubernetes/client-node";
import type { Manifest } from "../../kube/manifest.ts";
import type { Cause } from "../../kube/status.ts";
import { valueAt } from "../../values/problem.ts";

export interface ClaimVerdict {
  /** It is set if the claim is being deleted, and so goes once its pod stops. */
  deleting?: Cause;
  /** It is set if the claim is gone, or is bound to another volume. */
  lost?: Cause;
  /** Whether the spec gives that volume up. */
  isGivenUp?: boolean;
  /** The volume that holds the data from here on. */
  volume?: string;
}

/** A claim is identified by its volume, so a claim that is recreated for the same volume counts as the same. */
export function judgeClaim(
  name: string,
  live: Manifest | undefined,
  remembered: string | undefined,
  lostVolume: string | undefined,
): ClaimVerdict {
  const bound = (live?.spec as V1PersistentVolumeClaimSpec | undefined)?.volumeName;
  const volume = remembered ?? bound;
  const isGivenUp = volume === undefined || volume === lostVolume;
  const giveUp = `To go on with an empty one, set acknowledge.lostVolume to ${volume ?? ""}`;
  if (valueAt(live, ["metadata", "deletionTimestamp"])) {
    const fix = isGivenUp
      ? "Delete the pod to let it go."
      : `To keep the files, set the volume's persistentVolumeReclaimPolicy to Retain, delete the pod, and make the claim again for that volume. ${giveUp}`;
    const message = `Claim ${name} is being deleted, and goes with its files once the pod stops. ${fix}`;
    return { deleting: { reason: "ClaimDeleting", message }, isGivenUp, volume };
  }
  if (isGivenUp || bound === volume) return { volume: bound };
  const message = `Claim ${name} no longer has the volume ${volume}, which holds the workload's files. Make the claim again for that volume, with the labels of the workload's Service. ${giveUp}`;
  return { lost: { reason: "ClaimLost", message }, volume };
}
