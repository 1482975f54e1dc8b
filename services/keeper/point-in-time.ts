/** Chooses the transaction that a `restoreFrom` goes back to, or refuses. It is pure. */
import type { Cause } from "../../model/kube/status.ts";
import { chainOf, type LtxFile } from "./chain.ts";

/** `moment` is the time of the file's last transaction, or the later one at which a snapshot was taken. */
export type DatedFile = LtxFile & { moment: Date };

export interface Source {
  bucket: string;
  files: readonly DatedFile[];
  /** The transactions whose times `noteBeginnings` has kept, since their own files may have been merged. */
  beginnings: readonly DatedFile[];
  /** Whether the ledger says that the database had rows which the replica never got. */
  isBehind: boolean;
}

export type Point = { txid: number; notice: Cause; hold?: undefined } | { hold: Cause };

/** With a `timestamp`, it gives only a state that the database is known to have had at that very time. */
export function choosePoint(source: Source, timestamp: string | undefined, now: Date): Point {
  const { bucket, files, beginnings, isBehind } = source;
  const refuse = (what: string, fix: string): Point => ({
    hold: { reason: "RestoreFoundNothing", message: `Bucket ${bucket} ${what}. ${fix}` },
  });
  const asked = timestamp === undefined ? undefined : new Date(timestamp);
  const usable = files.filter(({ moment }) => !asked || moment <= asked);
  const { reach, newest } = chainOf(usable);
  const [earliest] = timesOf(files.filter(({ min }) => min === 1));
  if (!earliest) return refuse("has no replica to restore", "Correct restoreFrom.bucket.");
  if (reach === 0) return refuse(`has nothing from before ${earliest}`, "Ask for that time, or a later one.");
  if (!asked && reach < newest) return refuse("has a gap", "Set restoreFrom.timestamp to a time.");
  if (asked && asked > now) return refuse(`has nothing from after ${now.toISOString()}`, "Ask for a time in the past.");

  const reached = timesOf(usable.filter(({ max }) => max === reach)).at(-1) ?? "";
  const [following] = timesOf(files.filter(({ min, max }) => min <= reach + 1 && max > reach));
  const isLast = !isBehind && files.every(({ max }) => max <= reach);
  const lastedUntil = ({ max, moment }: DatedFile, time: Date): boolean =>
    (max === reach && moment >= time) || (max === reach + 1 && moment > time);
  // A snapshot may be taken long after its last transaction, so it does not say when that was.
  const witnesses = [...files, ...beginnings].filter(({ min, max }) => max === reach || (min === max && min > 1));
  if (asked && !isLast && !witnesses.some((file) => lastedUntil(file, asked))) {
    const times = following ? `${reached} or ${following}` : reached;
    const what = following
      ? "has merged the writes around that time"
      : "lacks writes that may be from before that time";
    return refuse(`${what}, so it cannot give the database exactly as it was then`, `Ask for ${times}.`);
  }
  const message = [
    `The database is as it was at ${reached}, from bucket ${bucket}.`,
    asked && "It did not change between then and the time asked for.",
    following && `The next state that the bucket has is from ${following}.`,
  ];
  return { txid: reach, notice: { reason: "Restored", message: message.filter(Boolean).join(" ") } };
}

/** The files' times, earliest first. */
function timesOf(files: readonly DatedFile[]): string[] {
  return files.map(({ moment }) => moment.toISOString()).sort();
}
