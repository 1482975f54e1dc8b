/** Chooses the backup for a restore, a rollback with data or a rehearsal. Each list is oldest first. */
import { isSameImage } from "../../config/release.ts";
import { belongsTo, type Installation } from "./installation.ts";
import type { Backup } from "./manifest.ts";

export interface Wanted {
  /** It must have ended by then. */
  time?: string;
  /** Whether one that is not good will do. */
  takesDamaged?: boolean;
}

/**
 * The newest one of the installation or, if that has none, of another with the same tenant. What a restore has saved is
 * taken only by its id, or a second restore would undo the first.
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

/** The checkpoint that was made when the release `image`, last verified at `since`, was left. */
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
    // An earlier one would lose more rows than the user expects.
    if (manifest?.kind !== "checkpoint" || manifest.startedAt <= since) continue;
    // A release that came back and crashed may have done so on what a later one had left.
    mayBeMigrated = !isSameImage(manifest.image, image) || (mayBeMigrated && manifest.wasFailing === true);
    if (!mayBeMigrated) found = backup;
  }
  return found;
}
