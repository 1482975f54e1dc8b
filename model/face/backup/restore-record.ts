/**
 * The record of a restore, and the only function that changes it. The command, the Job and `resume` each update it on
 * the backups' Lease by compare-and-swap, and the keeper reads it. This file is part of the keeper's bundle.
 */
import type { LeftOut } from "./left-out.ts";

/**
 * - `stopping`: the user has agreed, and the writers are being stopped.
 * - `saving`: the Job backs up what it is about to replace.
 * - `replacing`: the data is neither the old nor the new.
 * - `replaced`: the data is the backup's, and the writers are yet to be verified.
 */
export type Phase = "stopping" | "saving" | "replacing" | "replaced";

/** What the user has agreed to. */
export interface RestoreIntent {
  backup: string;
  save: boolean;
  skipDamaged: boolean;
  /** It is set if `rollback --with-data` began the restore. `to` is the history entry to go back to. */
  rollback?: { to?: number };
}

export interface RestoreRecord extends RestoreIntent {
  /** Tells this restore from any other, so that the Job of one that was given up changes nothing. */
  id: string;
  phase: Phase;
  /** The id of the backup that holds the data which the restore replaces. */
  saved?: string;
  leftOut?: LeftOut;
  /** The parts of the backup that belong to workloads which the stack does not have. */
  skipped?: string[];
}

export type RestoreEvent =
  | { type: "begin"; id: string; intent: RestoreIntent }
  | { type: "save"; id: string }
  | { type: "replace"; id: string; saved?: string }
  | { type: "replaced"; id: string; leftOut?: LeftOut; skipped?: string[] }
  | { type: "finish"; id: string }
  | { type: "resume" };

/** The error for an event that the restore's record does not allow. */
export class RestoreRefusal extends Error {}

export const GIVEN_UP = "The restore was given up, or another has taken its place.";

/** Gives the record after `event`, or undefined if the restore is over. */
export function advance(record: RestoreRecord | undefined, event: RestoreEvent): RestoreRecord | undefined {
  if (event.type === "begin") return begin(record, event.id, event.intent);
  if (event.type === "finish") return record?.id === event.id && record.phase === "replaced" ? undefined : record;
  if (event.type === "resume") {
    if (record?.phase === "replacing") throw new RestoreRefusal(describeRestore(record));
    return record?.phase === "replaced" ? record : undefined;
  }

  if (record?.id !== event.id) throw new RestoreRefusal(GIVEN_UP);
  const { phase } = record;
  if (event.type === "save" && (phase === "stopping" || phase === "saving")) return { ...record, phase: "saving" };
  if (event.type === "replace" && phase === "saving" && (event.saved !== undefined || !record.save))
    return { ...record, phase: "replacing", saved: event.saved };
  if (event.type === "replaced" && phase === "replacing")
    return { ...record, phase: "replaced", leftOut: event.leftOut, skipped: event.skipped };
  throw new RestoreRefusal(`A restore that is ${phase} cannot take the step ${event.type}.`);
}

function begin(record: RestoreRecord | undefined, id: string, intent: RestoreIntent): RestoreRecord {
  if (record?.backup === intent.backup) {
    if (record.phase === "replaced") return record;
    return { ...record, save: record.save && intent.save, skipDamaged: record.skipDamaged || intent.skipDamaged };
  }
  // Half-replaced data is not worth saving, and the first save holds what was there before.
  if (record?.phase === "replacing") return { ...intent, id, phase: "replacing", saved: record.saved };
  return { ...intent, id, phase: "stopping" };
}

/** While this is true, no keeper lets FACE start. A save therefore has all that any writer has written. */
export function holdsWriters({ phase }: RestoreRecord): boolean {
  return phase === "saving" || phase === "replacing";
}

/** Says where a restore stands, and how to go on. */
export function describeRestore({ backup, phase }: RestoreRecord, stack?: string): string {
  const command = (name: string): string => ["facectl", name, stack].filter(Boolean).join(" ");
  const restore = `The restore of backup ${backup}`;
  if (phase === "replaced")
    return `${restore} has replaced the data, but the writers were not verified. To finish it: ${command("restore")}`;
  if (phase === "replacing")
    return `${restore} has replaced only some of the data, so the writers stay stopped. To go on: ${command("restore")}`;
  return `${restore} has changed no data yet. To go on: ${command("restore")}. To give it up: ${command("resume")}`;
}
