/**
 * The state of the backups, kept on one Lease that is also their lock. Keepers read it, so raise
 * `KEEPER_PROTOCOL` if an older one could not follow a change here.
 */
import type { Manifest } from "../../kube/manifest.ts";
import type { RestoreRecord } from "./restore-record.ts";

export const BACKUP_LEASE = "face.backup";

/** The Jobs and `facectl` write a `BackupState` into this annotation, as JSON. */
export const STATE_ANNOTATION = "runink.org/backups";

/** While a checkpoint has a hold, no keeper lets FACE start. */
export interface Hold {
  /** The uid of the Job that set it. */
  by: string;
  /** The hold lapses at this time unless it is renewed, so the old release comes back if the Job is killed. */
  until?: string;
  /** The id of the checkpoint, once that is good. */
  backup?: string;
}

export interface BackupState {
  hold?: Hold;
  restore?: RestoreRecord;
  lastGood?: { id: string; at: string };
  /** The error of the last attempt at a backup, if that failed. */
  failure?: { by: string; message: string };
}

/** Stored format 2 kept a restore that is replacing data inside `hold`. */
type StoredState = BackupState & { hold?: { restore?: { id: string; saved?: string } } };

export function stateOn(lease: Manifest | undefined): BackupState {
  const stored = JSON.parse(lease?.metadata.annotations?.[STATE_ANNOTATION] ?? "{}") as StoredState;
  const { hold, ...state } = stored;
  if (!hold?.restore) return stored;
  const { id: backup, saved } = hold.restore;
  return { ...state, restore: { id: hold.by, backup, saved, phase: "replacing", save: true, skipDamaged: false } };
}

/** The fields that put `state` on the Lease, for `replaceFields`. */
export function fieldsWithState(lease: Manifest, state: BackupState): Record<string, unknown> {
  return { "/metadata/annotations": { ...lease.metadata.annotations, [STATE_ANNOTATION]: JSON.stringify(state) } };
}

export function holdOn(lease: Manifest | undefined, now: number): Hold | undefined {
  const { hold } = stateOn(lease);
  return hold?.until !== undefined && Date.parse(hold.until) <= now ? undefined : hold;
}
