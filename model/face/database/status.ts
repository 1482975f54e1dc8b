/** Derives a `DatabaseStatus` from a workload's ledger, for the operator and `facectl` alike. */
import type { Manifest } from "../../kube/manifest.ts";
import type { Cause } from "../../kube/status.ts";
import { valueAt } from "../../values/problem.ts";
import { describeGivingUp, ledgerOn, lossTokenOf } from "./ledger.ts";

/** The condition that holds while the replica is not known to be a whole and current copy. */
export const REPLICA_BEHIND = "ReplicaBehind";
/** The condition that holds while the last pod is known to have started on other data than its predecessor left. */
export const DATABASE_REPLACED = "DatabaseReplaced";
/** The conditions that hold while the state claim is being deleted or is lost, and while it cannot be changed. */
export const CLAIM_AT_RISK = "ClaimAtRisk";
export const CLAIM_UNCHANGED = "ClaimUnchanged";

/** The condition that holds while the pod has older sidecars than its next restart will give it. */
export const SIDECARS_WAITING = {
  reason: "SidecarsWaiting",
  message: "New sidecars wait for its next restart. To bring that about now, run facectl restart.",
};

/** A keeper reports every 10 s, and a check of a silent store takes 12 s more. */
const SILENT_AFTER_MS = 45_000;

export interface DatabaseStatus {
  /** Why the keeper does not let FACE start. */
  hold?: Cause;
  warnings: { [REPLICA_BEHIND]?: Cause; [DATABASE_REPLACED]?: Cause };
  /** It is set while stopping the pod would lose rows: its database is an emptyDir, and the replica is behind. */
  onlyCopy?: Cause & { token: string };
  /** When the keeper will count as silent, unless it reports again. */
  silentAt?: number;
}

export function databaseStatusOf(
  lease: Manifest | undefined,
  pods: readonly { metadata: { uid: string } }[],
  now: Date,
): DatabaseStatus {
  const { places, current = "", hold } = ledgerOn(lease);
  const place = places[current];
  const isThere = (run: string | undefined): boolean => pods.some(({ metadata }) => metadata.uid === run);
  const isWatched = place?.hasData && !place.closed && isThere(place.run);
  const renewed = String(valueAt(lease, ["spec", "renewTime"]));
  const silentAt = isWatched ? Date.parse(renewed) + SILENT_AFTER_MS : undefined;
  const silence = {
    reason: "KeeperSilent",
    message: `The replica has not been checked since ${renewed}. Read the log of the pod's container keeper.`,
  };
  const lag = place?.lag ?? (silentAt !== undefined && now.getTime() >= silentAt ? silence : undefined);
  const token = lossTokenOf(current, place);
  return {
    hold: hold && isThere(hold.run) ? { reason: hold.reason, message: hold.message } : undefined,
    warnings: { [REPLICA_BEHIND]: lag, [DATABASE_REPLACED]: place?.notice },
    onlyCopy:
      lag && isWatched && place.volume === "emptyDir"
        ? {
            token,
            reason: "WaitingForReplica",
            message: `The pod has rows that only it holds, so it is not stopped until the replica has them. ${lag.message} ${describeGivingUp(token)}`,
          }
        : undefined,
    silentAt,
  };
}
