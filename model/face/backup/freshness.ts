/** Judges the freshness of the last good backup, for the status, the doctor and the alert alike. */
import type { Manifest } from "../../kube/manifest.ts";
import type { Remark } from "../../plan/types.ts";
import { valueAt } from "../../values/problem.ts";
import { describeRestore } from "./restore-record.ts";
import { stateOn } from "./state.ts";

/** Pulumi writes these two annotations on the backups' Lease. */
export const LATE_ANNOTATION = "runink.org/late-after-hours";
export const CHECKPOINTS_ANNOTATION = "runink.org/checkpoints";

/** Until there is a good backup, the age counts from when backups were switched on. */
export function isBackupLate(lease: Manifest, now: Date): boolean {
  const since = stateOn(lease).lastGood?.at ?? String(valueAt(lease, ["metadata", "creationTimestamp"]));
  return now.getTime() - Date.parse(since) > Number(lease.metadata.annotations?.[LATE_ANNOTATION]) * 3_600_000;
}

export function describeBackups(lease: Manifest, now: Date): Remark {
  const { restore, lastGood, failure } = stateOn(lease);
  const isLate = isBackupLate(lease, now);
  const backup = { lastGoodAt: lastGood?.at, isLate };
  if (restore)
    return {
      reason: "RestoreUnfinished",
      message: describeRestore(restore),
      isFault: true,
      isUnfinished: true,
      backup,
    };
  const sentences = [
    lastGood ? `The last good backup is ${lastGood.id}.` : "There is no good backup yet.",
    failure && `The last try failed: ${failure.message}`,
    isLate && "Make one with facectl backup create, which shows what stands in the way.",
  ];
  const message = sentences.filter(Boolean).join(" ");
  return {
    reason: isLate ? "BackupLate" : "Backup",
    message,
    isFault: isLate,
    isUnrelatedToPod: true,
    at: lastGood?.at,
    backup,
  };
}
