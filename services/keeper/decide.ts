/** Chooses the database that FACE starts on, or refuses. It is pure: all that it knows is in `Facts`. */
import {
  describeGivingUp,
  describeLeavingFiles,
  describeSkippedRestore,
  FILES_ON_OTHER_NODE,
  lossTokenOf,
  restoreIdOf,
  type Ledger,
} from "../../model/face/database/ledger.ts";
import type { Cause } from "../../model/kube/status.ts";
import { isWhole, type Chain } from "./chain.ts";
import type { Mark } from "./local.ts";
import type { Settings } from "./settings.ts";

export interface Facts {
  settings: Pick<Settings, "placeId" | "store" | "restoreFrom" | "lostRows" | "keys" | "hasFilesOnNode"> &
    Partial<Pick<Settings, "node">>;
  ledger: Ledger;
  /** Whether the operator has seen a control plane run in this place. */
  hasServed: boolean;
  /** The file on the volume. One that someone else put there has no id. */
  local?: Partial<Mark> & Pick<Mark, "txid">;
  replica: Chain;
}

/**
 * - `keep`: go on with the local file. `adopt`: the same, though its history is not the replica's.
 * - `restore`: from the workload's replica. `seed`: from `restoreFrom`.
 */
export type Start = "keep" | "adopt" | "restore" | "seed" | "begin";
export type Decision = { start: Start; notice?: Cause; hold?: undefined } | { hold: Cause };

export function decide(facts: Facts): Decision {
  const { settings, ledger, replica } = facts;
  // A host path outlives a destroyed stack, and the next stack of that name has a new key.
  const sealedWith = settings.keys.length > 0 ? (facts.local?.keys ?? []) : [];
  const isUnreadable = sealedWith.length > 0 && !sealedWith.some((key) => settings.keys.includes(key));
  const local = isUnreadable ? undefined : facts.local;
  const place = ledger.places[settings.placeId];
  // A file is stale once another has replaced it. A `fresh` file is from a start that did not finish.
  const isStale =
    local?.id !== undefined && local.id !== place?.file && (place !== undefined || local.state === "fresh");
  const usable = isStale ? undefined : local;
  const hadData = (place?.hasData ?? facts.hasServed) || replica.newest > 0 || usable !== undefined;

  const wanted = settings.restoreFrom && restoreIdOf(settings.restoreFrom);
  if (wanted && settings.store && wanted !== place?.restore) {
    if (!hadData) return { start: "seed" };
    // With no ledger, as on a new cluster, the data is assumed to be the result of that restore.
    if (ledger.current !== undefined)
      return { hold: { reason: "RestoreSkipped", message: describeSkippedRestore(wanted, settings.store.bucket) } };
  }

  const token = lossTokenOf(settings.placeId, place);
  const leftBehind = usable ? undefined : describeFilesLeft(facts);
  if (leftBehind && settings.lostRows !== token)
    return { hold: { reason: FILES_ON_OTHER_NODE, message: `${leftBehind} ${describeLeavingFiles(token)}` } };

  if (!hadData) return { start: "begin", notice: isUnreadable ? SET_ASIDE : undefined };
  if (usable && usable.txid >= Math.max(replica.newest, place?.txid ?? 0)) return { start: "keep" };

  const loss = findLoss(facts, usable);
  const acknowledged = (what: string): Cause => ({
    reason: "LossAcknowledged",
    message: `${what} It started all the same, as the spec allows.`,
  });
  const abruptStop = place && !place.closed && place.hasData ? ABRUPT_STOP : undefined;
  if (!loss) return { start: "restore", notice: leftBehind ? acknowledged(leftBehind) : abruptStop };
  if (settings.lostRows !== token)
    return { hold: { reason: loss.reason, message: `${loss.what} ${loss.fix} ${describeGivingUp(token)}` } };

  const notice = acknowledged([leftBehind, loss.what].filter(Boolean).join(" "));
  const isReplicaBest = local ? isWhole(replica) && replica.newest > (usable?.txid ?? 0) : replica.reach > 0;
  return { start: isReplicaBest ? "restore" : local ? "adopt" : "begin", notice };
}

const SET_ASIDE: Cause = {
  reason: "EarlierDatabaseSetAside",
  message: "The volume had a database that is sealed with another envelope key. It is now under /data/set-aside.",
};

const ABRUPT_STOP: Cause = {
  reason: "AbruptStop",
  message:
    "The pod before this one was not seen to finish its last sync, and its database went with it. Rows of its last " +
    "seconds may be lost. Remove ephemeralDatabase to keep them in future.",
};

/** Says what the last pod has left on another node, if it has. */
function describeFilesLeft({ settings, ledger }: Facts): string | undefined {
  const last = ledger.places[ledger.current ?? ""];
  if (!settings.hasFilesOnNode || !last?.node || last.volume === "claim" || last.node === settings.node)
    return undefined;
  return `Its connections and its other files are on node ${last.node}, and its new pod is on ${settings.node ?? ""}.`;
}

/** Says why starting on the replica might lose committed rows, if it might. */
function findLoss(
  { settings: { placeId, store }, ledger, replica }: Facts,
  usable: Facts["local"],
): { reason: string; what: string; fix: string } | undefined {
  const place = ledger.places[placeId];
  const bucket = `bucket ${store?.bucket ?? ""}`;
  const outlivesPod = place !== undefined && place.volume !== "emptyDir";
  const bringBack = outlivesPod ? `Bring back the volume that it last had, on node ${place.node}` : undefined;
  const ways = (...all: (string | undefined)[]): string =>
    `${all.filter(Boolean).join(", or ")}.`.replace(/^./, (first) => first.toUpperCase());

  if (usable && usable.state !== "closed" && replica.newest > Math.max(usable.txid, place?.txid ?? 0)) {
    return {
      reason: "DatabaseDiverged",
      what: `Something else has written to the replica in ${bucket}, and the file on the volume may have rows that the replica lacks.`,
      fix: "To go on with the file, move the replica's objects out of the bucket.",
    };
  }
  if (!store) {
    return {
      reason: "DatabaseMissing",
      what: "It has had a database, which a new pod does not find on its volume, and without a store it has no replica.",
      fix: ways(bringBack, "copy the database onto the volume"),
    };
  }
  if (!isWhole(replica) || replica.reach < (place?.txid ?? 0)) {
    const state = replica.newest === 0 ? "is empty" : isWhole(replica) ? "has lost its newest files" : "has a gap";
    return {
      reason: "DatabaseMissing",
      what: `It has had a database, whose newest state a new pod does not find on its volume, and the replica in ${bucket} ${state}.`,
      fix: ways(bringBack, "put the replica's objects back"),
    };
  }
  if (place?.hasData && !place.closed && (outlivesPod || place.lag)) {
    return {
      reason: "RowsNotReplicated",
      what: `The pod before this one stopped with rows that may never have reached ${bucket}, and its file is not here.`,
      fix: bringBack ? ways(bringBack) : "That file went with its pod.",
    };
  }
  return undefined;
}
