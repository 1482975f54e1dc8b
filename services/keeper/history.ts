/**
 * Keeps the replica's history: all that a restore to any time of the last day needs, and little more. Litestream would
 * delete a snapshot by its age alone, though after an idle spell the last day still builds on a far older one.
 */
import { newestOf, SNAPSHOT_LEVEL, type LtxFile } from "./chain.ts";
import type { LocalDatabase } from "./local.ts";
import type { Inventory, Replica } from "./replica.ts";

/** The most deletions in one check. Deleting a whole day's files at once could make the keeper seem silent. */
const DELETIONS_AT_ONCE = 32;

/**
 * Level 1 merges transactions, and keeps only the time of the last. This notes the time of the first. Until that time,
 * the database is known to have been as the previous file left it.
 */
export async function noteBeginnings(
  replica: Replica,
  local: LocalDatabase,
  { files, beginnings }: Inventory,
): Promise<void> {
  const firsts = new Set(files.flatMap(({ level, max }) => (level === 1 ? max + 1 : [])));
  for (const { max } of beginnings) firsts.delete(max);
  for (const transaction of local.transactions().filter(({ max }) => firsts.has(max)))
    await replica.noteBeginning(transaction, local.pathOf(transaction));
}

/** Deletes some of what no restore to `since` or later needs; the next call goes on. Level 0 is left to Litestream. */
export async function prune(replica: Replica, { files, beginnings }: Inventory, since: Date): Promise<void> {
  const base = await findBase(replica, files, since);
  // Litestream merges onward from the newest file of each level.
  const isNewestOfLevel = (file: LtxFile): boolean =>
    file.max === newestOf(files.filter(({ level }) => level === file.level));
  const expired = [...files, ...beginnings].filter(
    (file) => file.level > 0 && file.max < base && !isNewestOfLevel(file),
  );
  await Promise.all(expired.slice(0, DELETIONS_AT_ONCE).map((file) => replica.delete(file)));
}

/** The last transaction of the newest snapshot from `since` or before, or 0 if there is none. */
async function findBase(replica: Replica, files: readonly LtxFile[], since: Date): Promise<number> {
  let base = 0;
  for (const snapshot of files.filter(({ level }) => level === SNAPSHOT_LEVEL).sort((a, b) => a.max - b.max)) {
    const isOldEnough = (await replica.momentOf(snapshot)) <= since;
    if (!isOldEnough) break;
    base = snapshot.max;
  }
  return base;
}
