/** Reads a workload's volume, and saves it. A file's name may be any bytes, so a path here has one character for each byte. */
import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Part } from "../../model/face/backup/manifest.ts";
import { hashFile } from "./chunks.ts";
import { withInventory, type Inventory, type Row } from "./inventory.ts";
import { loadReusable, writeListing, type Base } from "./listing.ts";
import { isGone, uploadSealed } from "./staging.ts";
import type { Vault } from "./vault.ts";

export interface Volume {
  /** The part's name. */
  name: string;
  /** The folder that has a subfolder for each mount. */
  root: string;
  /** The path of the database below the root. It and the keeper's files beside it are no part of the volume. */
  database?: string;
}

/** Only the files whose bytes differ from the previous backup's are uploaded. */
export function saveVolume(vault: Vault, volume: Volume, id: string, base: Base): Promise<Part> {
  const { name } = volume;
  return withInventory(async (inventory) => {
    await loadReusable(vault, inventory, name, base);
    inventory.run("DELETE FROM entries WHERE sealedWith IS NULL OR type IS NOT NULL");
    await listVolume(volume, inventory);
    inventory.run("DELETE FROM entries WHERE plainMd5 IS NOT (SELECT plainMd5 FROM live WHERE live.key = entries.key)");
    inventory.run(
      "UPDATE entries SET (mode, modified) = (SELECT mode, modified FROM live WHERE live.key = entries.key)",
    );
    // A folder or a link has no upload, but its line needs a name that reveals nothing.
    inventory.run(
      `INSERT INTO entries (key, holder, upload, size, md5, sealedWith, plainMd5, type, mode, target)
       SELECT key, '', lower(hex(randomblob(16))), 0, '', ?, '', type, mode, target FROM live WHERE type IS NOT NULL`,
      vault.keyring.current,
    );
    await uploadSealed(vault, inventory, name, id, (files) =>
      Promise.resolve(files.map((file) => ({ ...file, path: locate(volume, file.key) }))),
    );
    return writeListing(vault, inventory, name, id);
  }, base.preloaded?.get(name));
}

/** Fills `live`. A file is hashed only if `entries` has one of its path and size, since any other is known to differ. */
export async function listVolume(volume: Volume, inventory: Inventory): Promise<void> {
  const add = inventory.into("live");
  for (const file of walk(volume, "")) add(file);
  const mayBeSame = "type IS NULL AND size IN (SELECT size FROM entries WHERE entries.key = live.key)";
  for (const { key } of inventory.rows("live", mayBeSame)) {
    // A file that cannot be read differs. If it has to be read, that fails later.
    const md5 = await hashFile("md5", locate(volume, key)).catch(() => null);
    inventory.run("UPDATE live SET plainMd5 = ? WHERE key = ?", md5, key);
  }
}

/** Sockets, pipes and devices hold no data, and are passed over. */
function* walk(volume: Volume, folder: string): Generator<Partial<Row>> {
  const names = unlessGone(() => readdirSync(locate(volume, folder), "latin1"));
  for (const name of names ?? []) {
    const path = join(folder, name);
    const stats = isDatabaseFile(volume, path) ? undefined : unlessGone(() => lstatSync(locate(volume, path)));
    if (!stats) continue;
    const entry = { key: path, size: 0, plainMd5: "" };
    const mode = stats.mode & 0o7777;
    if (stats.isFile()) yield { key: path, size: stats.size, mode, modified: Math.round(stats.mtimeMs) };
    else if (stats.isSymbolicLink()) {
      const target = unlessGone(() => readlinkSync(locate(volume, path), "latin1"));
      if (target !== undefined) yield { ...entry, type: "link", target };
    } else if (stats.isDirectory()) {
      yield { ...entry, type: "folder", mode };
      yield* walk(volume, path);
    }
  }
}

/** It lists the suffixes one by one, so that a file such as `face.db-export` still belongs to the volume. */
function isDatabaseFile({ database }: Volume, path: string): boolean {
  if (!database || dirname(path) !== dirname(database)) return false;
  const name = basename(path);
  const stem = basename(database);
  return (
    name === "set-aside" ||
    name.startsWith(`.${stem}-`) ||
    ["", "-wal", "-shm", "-journal"].some((suffix) => name === stem + suffix)
  );
}

export function locate({ root }: Volume, path: string): Buffer {
  return Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isGone(error)) return undefined;
    throw error;
  }
}
