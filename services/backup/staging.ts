/** Moves files between the vault and the scratch folder, where they are encrypted and decrypted, some at a time. */
import { createHash, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { inParallel } from "../../lib/parallel.ts";
import { hashFile, overwrite, readChunks } from "./chunks.ts";
import { copierOf, groupBySize } from "./copier.ts";
import { nameOf } from "./entry.ts";
import { IS_UNLISTED, type Inventory, type Row } from "./inventory.ts";
import { forgetOutdatedPacks, groupByUpload } from "./packs.ts";
import type { Vault } from "./vault.ts";

/** While one group is being encrypted, another is being copied. */
const GROUPS_AT_ONCE = 2;

/** An entry of `live`, with the local file that has its bytes. */
export type Fetched = Row & {
  path: string | Buffer;
  /** Whether the file is a copy in the scratch folder. It is then encrypted in place or deleted, to save room. */
  isCopy?: boolean;
};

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
  forgetOutdatedPacks(inventory);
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
      for (const together of groupByUpload(await fetch(files, join(folder, "plain")), objects)) {
        const upload = prefix + randomBytes(16).toString("hex");
        for (const entry of await sealUpload(vault, together, folder, upload)) sealed.push({ ...entry, holder: id });
      }
      await copy(folder, vault.dataOf(name, id), sealed);
      sealed.forEach(add);
      rmSync(folder, { recursive: true, force: true });
    });
  }

  // The store has checked each upload against the hash that was sent with it.
  inventory.run("DELETE FROM stored");
  await vault.rclone.list(vault.dataOf(name, id), inventory.into("stored"));
  const ofUpload = "FROM stored WHERE stored.key = entries.upload AND stored.size = entries.uploadSize";
  const [lost] = inventory.first(1, "entries", `holder = ? AND NOT EXISTS (SELECT 1 ${ofUpload})`, id);
  if (lost) throw new Error(`No copy of ${nameOf(name, lost)} has arrived.`);
  inventory.run(`UPDATE entries SET etag = (SELECT nullif(stored.md5, entries.md5) ${ofUpload}) WHERE holder = ?`, id);
}

/**
 * Encrypts `files` into the file `upload` of `folder`, and gives their entries. A file that grows meanwhile is cut at the
 * size that it had when it was opened.
 */
async function sealUpload({ keyring }: Vault, files: Fetched[], folder: string, upload: string): Promise<Row[]> {
  const target = join(folder, upload);
  mkdirSync(dirname(target), { recursive: true });
  const movedFile = files[0]?.isCopy ? files[0].path : undefined;
  if (movedFile) renameSync(movedFile, target);

  const entries: Row[] = [];
  async function* readAll(): AsyncGenerator<Buffer> {
    let position = 0;
    for (const file of files) {
      const offset = position;
      const hash = createHash("md5");
      try {
        for await (const chunk of readChunks(file.path === movedFile ? target : file.path)) {
          hash.update(chunk);
          position += chunk.length;
          yield chunk;
        }
        entries.push({ ...file, offset, size: position - offset, plainMd5: hash.digest("hex") });
        if (file.isCopy) rmSync(file.path, { force: true });
      } catch (error) {
        if (!isGone(error)) throw error;
      }
    }
  }
  const sealed = await keyring.sealFile(target, upload, readAll());
  return entries.map((entry) => ({ ...entry, ...sealed }));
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
    const entriesOf = Map.groupBy(batch, ({ upload }) => upload);
    const uploads = [...entriesOf.values()].flatMap((entries) => entries.slice(0, 1));
    await inParallel([...groupBySize(uploads)], GROUPS_AT_ONCE, async (group) => {
      const folder = vault.temporary();
      const moves = group.map(({ upload }, index) => ({ from: upload, to: String(index) }));
      await vault.rclone.copyEach(vault.dataOf(name, holder), folder, moves);
      const whole: Staged[] = [];
      for (const [index, first] of group.entries()) {
        const file = join(folder, String(index));
        const entries = entriesOf.get(first.upload) ?? [];
        if (await openDownload(vault, first, file)) whole.push(...(await unpack(file, entries)));
        else for (const { key } of entries) inventory.setState(key, "failed");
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

/** Gives each entry a file of its own, beside `file`, which is their decrypted upload. */
async function unpack(file: string, entries: readonly Row[]): Promise<Staged[]> {
  const uploadSize = statSync(file).size;
  const unpacked: Staged[] = [];
  for (const [index, entry] of entries.entries()) {
    const { offset = 0, size } = entry;
    const staged = size === uploadSize ? file : `${file}-${index}`;
    if (staged !== file) await overwrite(staged, readChunks(file, offset, offset + size), (chunk) => chunk);
    unpacked.push({ ...entry, staged });
  }
  return unpacked;
}

/** FACE may delete a file or a folder at any moment of a regular backup. */
export function isGone(error: unknown): boolean {
  return ["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "");
}
