/** Copies the objects of one part under their own names, and reports progress. */
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { groupsOf } from "../../lib/groups.ts";
import { describeBytes } from "../../model/values/quantity.ts";
import { uploadsOf, type Row } from "./inventory.ts";
import { ChecksumRefused, isRemote } from "./storage.ts";
import type { Vault } from "./vault.ts";

/**
 * Files go through the scratch folder in groups of about this size, or alone if they are larger. The page cache counts
 * against a container's memory limit, so larger groups would be written to the disk and read back.
 */
const STAGED_BYTES = 48 * 2 ** 20;

export type Copier = (from: string, to: string, objects: readonly Row[]) => Promise<void>;

/** In a copy between two stores, each object keeps its metadata. */
export function copierOf(vault: Vault, name: string, totalBytes: number): Copier {
  let doneBytes = 0;
  let isDirect = true;
  const onBytes = (bytes: number): void => {
    if (doneBytes + bytes < totalBytes)
      vault.progress(`${name}: ${describeBytes(doneBytes + bytes)} of ${describeBytes(totalBytes)}.`);
  };
  const count = (objects: readonly Row[]): void => {
    for (const { size } of objects) doneBytes += size;
  };
  return async (from, to, objects) => {
    const isBetweenStores = isRemote(from) && isRemote(to);
    try {
      if (isDirect) await vault.rclone.copy(from, to, uploadsOf(objects), { withMetadata: isBetweenStores, onBytes });
    } catch (error) {
      if (!(error instanceof ChecksumRefused) || !isBetweenStores) throw error;
      isDirect = false;
    }
    if (isDirect) count(objects);
    // If the store refuses a checksum, the objects go through the scratch folder, where their MD5 is known.
    for (const group of isDirect ? [] : groupBySize(objects)) {
      const folder = vault.temporary();
      const downloaded = await downloadObjects(vault, from, group, folder);
      const moves = downloaded.map(({ object, file, metadata }) => ({ from: file, to: object.upload, metadata }));
      await vault.rclone.copyEach(folder, to, moves);
      rmSync(folder, { recursive: true, force: true });
      count(group);
      onBytes(0);
    }
  };
}

/** Downloads to numbered files in `folder`, since a key may not be a valid path. A deleted object is left out. */
export async function downloadObjects(
  { rclone }: Vault,
  path: string,
  objects: readonly Row[],
  folder: string,
): Promise<{ object: Row; file: string; metadata: Record<string, string> }[]> {
  const moves = objects.map(({ upload }, index) => ({ from: upload, to: String(index) }));
  await rclone.copyEach(path, folder, moves);
  const all = await rclone.metadata(path, uploadsOf(objects));
  return objects.flatMap((object, index) => {
    const file = String(index);
    const metadata = all.get(object.upload);
    return metadata && existsSync(join(folder, file)) ? { object, file, metadata } : [];
  });
}

export function groupBySize(files: readonly Row[]): Iterable<Row[]> {
  return groupsOf(files, STAGED_BYTES, ({ size, uploadSize = size }) => uploadSize);
}
