/** Moves files between the vault and the scratch folder, where they are encrypted and decrypted, some at a time. */
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { inParallel } from "../../lib/parallel.ts";
import { hashFile } from "./chunks.ts";
import { copierOf, groupBySize } from "./copier.ts";
import { nameOf } from "./entry.ts";
import { IS_UNLISTED, type Inventory, type Row } from "./inventory.ts";
import type { Source } from "./keyring.ts";
import type { Vault } from "./vault.ts";

/** While one group is being encrypted, another is being copied. */
const GROUPS_AT_ONCE = 2;

/** An entry of `live`, with the local file that has its bytes. */
export type Fetched = Row & { source: Source };

/** An entry whose original bytes are in the file `staged`, and have been checked. */
export type Staged = Row & { staged: string };

/**
 * Encrypts and uploads the files of `live` that `entries` lacks, and adds them there. `fetch` may use `folder`. A file
 * that has gone by the time that it is read is left out.
 */
export async function uploadSealed(
  vault: Vault,
  inventory: Inventory,
  name: string,
  id: string,
  fetch: (files: Row[], folder: string) => Promise<Fetched[]>,
): Promise<void> {
  const { objects, bytes } = inventory.total("live", IS_UNLISTED);
  if (objects === 0) return;
  const add = inventory.into("entries");
  const copy = copierOf(vault, name, bytes);
  let batches = 0;
  for (const batch of inventory.batches("live", IS_UNLISTED)) {
    // Each batch has a folder in the vault, since rclone holds a folder's whole listing in memory.
    const prefix = `${batches++}/`;
    await inParallel([...groupBySize(batch)], GROUPS_AT_ONCE, async (files) => {
      const folder = vault.temporary();
      const sealed: Row[] = [];
      for (const { source, ...file } of await fetch(files, join(folder, "plain"))) {
        try {
          sealed.push({ ...file, ...(await vault.keyring.sealFile(source, folder, prefix)), holder: id });
        } catch (error) {
          if (!isGone(error)) throw error;
        }
      }
      await copy(folder, vault.dataOf(name, id), sealed);
      sealed.forEach(add);
      rmSync(folder, { recursive: true, force: true });
    });
  }

  // The store has checked each upload against the hash that was sent with it.
  inventory.run("DELETE FROM stored");
  await vault.rclone.list(vault.dataOf(name, id), inventory.into("stored"));
  const ofUpload = "FROM stored WHERE stored.key = entries.upload AND stored.size = entries.size";
  const [lost] = inventory.first(1, "entries", `holder = ? AND NOT EXISTS (SELECT 1 ${ofUpload})`, id);
  if (lost) throw new Error(`No copy of ${nameOf(name, lost)} has arrived.`);
  inventory.run(`UPDATE entries SET etag = (SELECT nullif(stored.md5, entries.md5) ${ofUpload}) WHERE holder = ?`, id);
}

/** Downloads the entries for which `where` holds. Each group has one holder, and its files last until `use` has ended. */
export async function download(
  vault: Vault,
  inventory: Inventory,
  name: string,
  where: string,
  use: (files: Staged[]) => Promise<void>,
): Promise<void> {
  for (const [holder, batch] of inventory.batchesByHolder(where)) {
    await inParallel([...groupBySize(batch)], GROUPS_AT_ONCE, async (entries) => {
      const folder = vault.temporary();
      const moves = entries.map(({ upload }, index) => ({ from: upload, to: String(index) }));
      await vault.rclone.copyEach(vault.dataOf(name, holder), folder, moves);
      const whole: Staged[] = [];
      for (const [index, entry] of entries.entries()) {
        const staged = join(folder, String(index));
        if (await openDownload(vault, entry, staged)) whole.push({ ...entry, staged });
        else inventory.setState(entry.key, "failed");
      }
      await use(whole);
      rmSync(folder, { recursive: true, force: true });
    });
  }
}

/** Checks a downloaded file, and decrypts it if it is sealed. The cipher's own check is stronger than the hash. */
async function openDownload({ keyring }: Vault, { upload, sealedWith, md5 }: Row, file: string): Promise<boolean> {
  if (!existsSync(file)) return false;
  return sealedWith ? keyring.openFile(file, upload, sealedWith) : (await hashFile("md5", file)) === md5;
}

/** FACE may delete a file or a folder at any moment of a regular backup. */
export function isGone(error: unknown): boolean {
  return ["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "");
}
