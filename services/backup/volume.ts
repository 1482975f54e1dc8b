/**
 * Reads a workload's volume, and saves it. A file's name may be any bytes, so a path here has one character for each
 * byte, and a file is stored under the hash of its path.
 */
import { createHash } from "node:crypto";
import { copyFileSync, lstatSync, readdirSync, readlinkSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Part } from "../../model/face/backup/manifest.ts";
import { hashFile, IS_READABLE, nameOf, withInventory, type Inventory, type Row } from "./inventory.ts";
import { copierOf, loadReusable, writeListing, type Base } from "./listing.ts";
import type { Vault } from "./vault.ts";

export interface Volume {
  /** The part's name. */
  name: string;
  /** Has a folder for each mount. */
  root: string;
  /** The path of the database below the root. It and the keeper's files beside it are no part of the volume. */
  database: string;
}

/** Files pass through the scratch folder, about this much at a time. */
const STAGED_BYTES = 256 * 2 ** 20;

export function saveVolume(vault: Vault, volume: Volume, id: string, base: Base): Promise<Part> {
  const { name } = volume;
  return withInventory(async (inventory) => {
    await loadReusable(vault, inventory, name, base);
    await listVolume(volume, inventory);
    inventory.run(`UPDATE live SET holder = ifnull(
      (SELECT holder FROM entries WHERE entries.key = live.key AND entries.md5 = live.md5), '')`);
    inventory.run("DELETE FROM entries");
    inventory.run("INSERT INTO entries SELECT * FROM live WHERE type IS NOT NULL OR holder <> ''");

    const isNew = "type IS NULL AND holder = ''";
    const add = inventory.into("entries");
    const copy = copierOf(vault, name, inventory.total("live", isNew).bytes);
    for (const batch of inventory.batches("live", isNew)) {
      for (const files of groupBySize(batch)) {
        const folder = vault.temporary();
        const staged = await stage(volume, files, folder);
        await copy(folder, vault.dataOf(name, id), staged);
        for (const file of staged) add({ ...file, holder: id });
        rmSync(folder, { recursive: true });
      }
    }

    inventory.run("DELETE FROM stored");
    const addStored = inventory.into("stored");
    if (inventory.total("entries", "holder = ?", id).objects > 0)
      await vault.rclone.list(vault.dataOf(name, id), ({ key, size, md5 }) =>
        addStored({ key: `${id}/${key}`, size, md5 }),
      );
    const [lost] = inventory.first(1, "entries", `holder = ? AND NOT ${IS_READABLE}`, id);
    if (lost) throw new Error(`${name}: no copy of ${nameOf(lost)} has arrived.`);
    return writeListing(vault, inventory, name, id);
  });
}

/** Copies files into `folder`, where they hold still while FACE goes on writing. One that has gone is left out. */
async function stage(volume: Volume, files: readonly Row[], folder: string): Promise<Row[]> {
  const staged: Row[] = [];
  for (const file of files) {
    const copy = join(folder, file.key);
    if (unlessGone(() => copyFileSync(locate(volume, file.path), copy)) !== GONE)
      staged.push({ ...file, size: statSync(copy).size, md5: await hashFile("md5", copy) });
  }
  return staged;
}

/** Fills `live`. A file is hashed only if `entries` has one of its path and size, since any other is known to differ. */
export async function listVolume(volume: Volume, inventory: Inventory): Promise<void> {
  const add = inventory.into("live");
  for (const file of walk(volume, "")) add(file);
  for (const table of ["entries", "live"]) inventory.run(`CREATE INDEX ${table}_path ON ${table} (path)`);
  const mayBeSame = "type IS NULL AND size IN (SELECT size FROM entries WHERE entries.path = live.path)";
  for (const { key, path } of inventory.rows("live", mayBeSame)) {
    // A file that cannot be read differs. If it has to be read, that fails later.
    const md5 = await hashFile("md5", locate(volume, path)).catch(() => "");
    inventory.run("UPDATE live SET md5 = ? WHERE key = ?", md5, key);
  }
}

/** Sockets, pipes and devices hold no data, and are passed over. */
function* walk(volume: Volume, folder: string): Generator<Row> {
  const names = unlessGone(() => readdirSync(locate(volume, folder), "latin1"));
  for (const name of names === GONE ? [] : names) {
    const path = join(folder, name);
    const stats = isDatabaseFile(volume, path) ? GONE : unlessGone(() => lstatSync(locate(volume, path)));
    if (stats === GONE) continue;
    const entry = { key: keyOf(path), size: 0, md5: "", version: "", holder: "", path };
    const mode = stats.mode & 0o7777;
    if (stats.isFile()) yield { ...entry, size: stats.size, mode, modified: Math.round(stats.mtimeMs) };
    else if (stats.isSymbolicLink()) {
      const target = unlessGone(() => readlinkSync(locate(volume, path), "latin1"));
      if (target !== GONE) yield { ...entry, type: "link", target };
    } else if (stats.isDirectory()) {
      yield { ...entry, type: "folder", mode };
      yield* walk(volume, path);
    }
  }
}

/** It names the files of SQLite and of the keeper one by one, so that `face.db-export` is still a part of the volume. */
function isDatabaseFile({ database }: Volume, path: string): boolean {
  if (dirname(path) !== dirname(database)) return false;
  const name = basename(path);
  const stem = basename(database);
  return (
    name === "set-aside" ||
    name.startsWith(`.${stem}-`) ||
    ["", "-wal", "-shm", "-journal"].some((suffix) => name === stem + suffix)
  );
}

export function keyOf(path: string): string {
  return createHash("sha256").update(path, "latin1").digest("hex");
}

export function locate({ root }: Volume, path = ""): Buffer {
  return Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
}

export function* groupBySize(files: readonly Row[]): Generator<Row[]> {
  let group: Row[] = [];
  let bytes = 0;
  for (const file of files) {
    group.push(file);
    bytes += file.size;
    if (bytes < STAGED_BYTES) continue;
    yield group;
    group = [];
    bytes = 0;
  }
  if (group.length > 0) yield group;
}

const GONE = Symbol("gone");

/** FACE may delete a file or a folder at any moment of a regular backup. */
function unlessGone<T>(read: () => T): T | typeof GONE {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return GONE;
    throw error;
  }
}
