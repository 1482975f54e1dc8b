/**
 * Which encrypted files share an upload. A request costs far more than a small file's bytes, so many small files go in
 * one upload, which is called a pack.
 */
import { groupsOf } from "../../lib/groups.ts";
import { idAt } from "../../model/face/backup/manifest.ts";
import type { Inventory } from "./inventory.ts";
import { TAG_BYTES } from "./keyring.ts";

/** A damaged pack loses all its files, so fewer files than this, which take only seconds, each get their own upload. */
const PACKS_FROM_FILES = 1000;
const SMALL_FILE_BYTES = 512 * 2 ** 10;
const PACK_BYTES = 2 * 2 ** 20;
const PACK_FILES = 64;

const REPACK_AFTER_MS = 30 * 86_400_000;

/** Gives the files of each upload. `newFiles` is the number of files that the backup has to upload of this part. */
export function groupByUpload<File extends { size: number }>(files: readonly File[], newFiles: number): File[][] {
  const isPacked = ({ size }: File): boolean => newFiles >= PACKS_FROM_FILES && size < SMALL_FILE_BYTES;
  const alone = files.filter((file) => !isPacked(file)).map((file) => [file]);
  const packs = groupsOf(files.filter(isPacked), PACK_BYTES, ({ size }) => Math.max(size, PACK_BYTES / PACK_FILES));
  return [...alone, ...packs];
}

/**
 * Removes the entries of each old pack that also has bytes which no entry needs, so that they are uploaded again.
 * A deleted file would otherwise stay in the vault for as long as its neighbours do.
 */
export function forgetOutdatedPacks(inventory: Inventory): void {
  inventory.run(
    `DELETE FROM entries WHERE upload IN (
      SELECT upload FROM entries WHERE holder <> '' AND holder < ?
      GROUP BY upload HAVING sum(size) + ${TAG_BYTES} < max(uploadSize))`,
    idAt(new Date(Date.now() - REPACK_AFTER_MS), ""),
  );
}
