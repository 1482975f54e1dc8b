/** The manifest of a backup, and the requests and results that pass between `facectl` and the Jobs. */
import * as z from "zod";
import { parsePartName, PART_NAME } from "./part-name.ts";
import type { RestoreRecord } from "./restore-record.ts";

/** Format 2 encrypts every part that FACE does not. */
export const BACKUP_FORMAT = "2";
export const BACKUP_FORMATS = ["1", BACKUP_FORMAT] as const;

/** A `checkpoint` is made before a new backend image boots. `before-restore` holds what a restore replaced. */
export const KINDS = ["regular", "checkpoint", "before-restore"] as const;
export type Kind = (typeof KINDS)[number];

/** Backup ids sort by time. */
export const ID_PATTERN = /^\d{8}-\d{6}-[0-9a-f]{4}$/;

const part = z.object({
  name: z.string().regex(PART_NAME),
  objects: z.int(),
  bytes: z.int(),
  /** The bytes that this backup uploaded. Earlier backups hold the rest. */
  copiedBytes: z.int(),
  /** The hash of the file that lists the part's objects. */
  sha256: z.string(),
});
export type Part = z.output<typeof part>;

export const backupManifest = z.object({
  format: z.enum(BACKUP_FORMATS),
  id: z.string().regex(ID_PATTERN),
  kind: z.enum(KINDS),
  /** The id of the installation that made the backup. A backup of format 1 may have none. */
  installation: z.string().optional(),
  /** The backup has all that was written before this time. */
  startedAt: z.string(),
  endedAt: z.string(),
  /** The parts are consistent with each other only if this is true. */
  writersStopped: z.boolean(),
  /** The backend image that the control plane had. */
  image: z.string(),
  /** It is true for a checkpoint that was made while the old release had no ready pod. */
  wasFailing: z.boolean().optional(),
  release: z.record(z.string(), z.string()).optional(),
  /** The settings of the last deploy by facectl, without secrets. */
  settings: z.unknown().optional(),
  tenant: z.string(),
  /** FACE's build, unless that is the default. */
  build: z.string().optional(),
  /** The fingerprints of the envelope keys. */
  keys: z.array(z.string()),
  /** The keys themselves, joined by commas, as an age file in base64. */
  escrow: z.string().optional(),
  parts: z.array(part),
});
export type BackupManifest = z.output<typeof backupManifest>;

export interface Backup {
  id: string;
  /**
   * `good`: every object is there, with its size and its hash, and no download has shown otherwise.
   * `archived`: every object is there, but some are in a storage class that cannot be read.
   */
  state: "good" | "archived" | "damaged" | "unfinished";
  /** The id of the installation that made it, if the backup says. */
  installation?: string;
  manifest?: BackupManifest;
  /** The first few things that are wrong. Each names its object. */
  problems: string[];
}

/** What a Job is asked to do. */
export type Request =
  | { do: "create" }
  /** `successor` is the next backend image. It is set if the current image does not run, and so may not pull. */
  | { do: "checkpoint"; successor?: string; isFailing?: boolean }
  /** With `readOnly`, the Job fails if its login can write. */
  | { do: "list"; readOnly?: true }
  /** Tries the login to the second store. */
  | { do: "probe" }
  | { do: "verify"; id?: string }
  | { do: "delete"; ids: string[] }
  /** Reads what a restore of the backup would need, and changes nothing of FACE's. */
  | { do: "read"; id: string; skipDamaged: boolean }
  /** `record` is the id of the restore's record, which holds the other options. */
  | { do: "restore"; record: string };

export interface Removal {
  removed: string[];
  /** The backups that have to stay for now. `why` follows the word "since". */
  locked: { id: string; why: string }[];
}

export interface Results {
  create: { backup: BackupManifest; pruned: string[]; locked: Removal["locked"] };
  probe: { hasBucket: boolean };
  checkpoint: { backup: BackupManifest };
  list: { backups: Backup[] };
  verify: { backup: Backup };
  delete: Removal;
  read: { id: string };
  restore: RestoreRecord;
}

export function idAt(time: Date, random: string): string {
  return `${time.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${random}`;
}

export function timeOfId(id: string): number {
  return Date.parse(id.replace(/^(....)(..)(..)-(..)(..)(..).*/, "$1-$2-$3T$4:$5:$6Z"));
}

export function totalOf({ parts }: BackupManifest, amount: "objects" | "bytes" | "copiedBytes"): number {
  return parts.reduce((sum, part) => sum + part[amount], 0);
}

export function bucketsIn({ parts }: BackupManifest): string[] {
  return parts
    .map(({ name }) => parsePartName(name))
    .flatMap(({ kind, subject }) => (kind === "bucket" ? subject : []));
}

/** The `cause` of an error that says that a backup is not whole, so that the command can offer to restore the rest. */
export const NOT_WHOLE = "not-whole";
