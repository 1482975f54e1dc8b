/** Chooses the backup for a restore, a rollback with data or a rehearsal. Each list is oldest first. */
import { isSameImage } from "../../config/release.ts";
import { belongsTo, type Installation } from "./installation.ts";
import type { Backup } from "./manifest.ts";

export interface Wanted {
  /** The backup must have ended by this time. */
  time?: string;
  /** Whether a damaged or archived backup may be chosen. */
  takesDamaged?: boolean;
}

/**
 * Finds the installation's newest backup or, if it has none, that of another with the same tenant. It skips
 * `before-restore` backups, or a second restore would undo the first.
 */
export function findNewest(
  backups: readonly Backup[],
  installation: Installation & { tenant: string },
  { time, takesDamaged }: Wanted,
): Backup | undefined {
  const candidates = backups.filter(
    ({ state, manifest }) =>
      state !== "unfinished" &&
      manifest?.kind !== "before-restore" &&
      (!time || Date.parse(manifest?.endedAt ?? "") <= Date.parse(time)),
  );
  const ofInstallation = candidates.filter((backup) => belongsTo(backup, installation));
  const ofTenant = candidates.filter(({ manifest }) => manifest?.tenant === installation.tenant);
  const pool = [ofInstallation, ofTenant].find((some) => some.length > 0) ?? candidates;
  return pool.findLast(({ state }) => takesDamaged === true || state === "good");
}

/** Finds the checkpoint that was made when the stack left the release `image`, last verified at `since`. */
export function findCheckpoint(
  backups: readonly Backup[],
  installation: Installation,
  image: string,
  since: string,
): Backup | undefined {
  let found: Backup | undefined;
  let mayBeMigrated = false;
  for (const backup of backups.filter((candidate) => belongsTo(candidate, installation))) {
    const { manifest } = backup;
    // A checkpoint from before `since` would lose more rows than the user expects.
    if (manifest?.kind !== "checkpoint" || manifest.startedAt <= since) continue;
    // A release that was deployed again and crashed may have run on data that a later release had migrated.
    mayBeMigrated = !isSameImage(manifest.image, image) || (mayBeMigrated && manifest.wasFailing === true);
    if (!mayBeMigrated) found = backup;
  }
  return found;
}
