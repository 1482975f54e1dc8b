/** Makes a workload's volume what a backup has: its files, folders, symbolic links and modes. */
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  statSync,
  symlinkSync,
  utimesSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { hashFile, keysOf, nameOf, type Inventory, type Row } from "./inventory.ts";
import { copierOf } from "./listing.ts";
import { IS_NEEDED, type Destination } from "./replace.ts";
import type { Vault } from "./vault.ts";
import { groupBySize, keyOf, listVolume, locate, type Volume } from "./volume.ts";

const LIVE = "FROM live WHERE live.path = entries.path";

export class VolumeDestination implements Destination {
  readonly #vault: Vault;
  readonly #volume: Volume;

  constructor(vault: Vault, volume: Volume) {
    this.#vault = vault;
    this.#volume = volume;
  }

  async compare(inventory: Inventory): Promise<void> {
    addPaths(inventory);
    const mounts = readdirSync(this.#volume.root);
    for (const entry of inventory.rows("entries", "1")) {
      const steps = entry.path?.split("/") ?? [];
      if (steps.some((step) => ["", ".", ".."].includes(step)))
        throw new Error(`${this.#volume.name}: ${nameOf(entry)} is not a path on the volume.`);
      // With ephemeralDatabase, /data does not outlive the helper.
      if (!mounts.includes(steps[0] ?? "")) inventory.setState(entry.key, "damaged");
    }
    await listVolume(this.#volume, inventory);
    const isSame = "live.type IS entries.type AND live.md5 = entries.md5 AND live.target IS entries.target";
    inventory.run(
      `UPDATE entries SET state = ifnull((SELECT iif(${isSame}, 'same', 'differs') ${LIVE}), 'absent') WHERE state IS NULL`,
    );
  }

  async copy(inventory: Inventory): Promise<void> {
    const { name } = this.#volume;
    for (const { path, mode = 0 } of inventory.rows("live", "type = 'folder' AND mode & 448 <> 448"))
      chmodSync(this.#locate(path), mode | 0o700);
    // All that stands where a folder is to be goes first, so that no later step writes through a symbolic link.
    for (const { path } of inventory.rows("entries", "type = 'folder' AND state = 'differs'"))
      await rm(this.#locate(path));
    for (const { path } of inventory.rows("entries", `type = 'folder' AND ${IS_NEEDED}`))
      mkdirSync(this.#locate(path), { recursive: true });

    const copy = copierOf(this.#vault, name, inventory.total("entries", IS_NEEDED).bytes);
    for (const [holder, batch] of inventory.batchesByHolder(IS_NEEDED)) {
      const source = this.#vault.dataOf(name, holder);
      const metadata = await this.#vault.rclone.metadata(
        source,
        keysOf(batch.filter(({ mode }) => mode === undefined)),
      );
      for (const files of groupBySize(batch)) {
        const folder = this.#vault.temporary();
        await copy(source, folder, files);
        for (const file of files) {
          const staged = join(folder, decodeKey(file.key));
          if (existsSync(staged) && (await hashFile("md5", staged)) === file.md5)
            await this.#putFile(file, staged, metadata.get(file.key)?.mode);
          else inventory.setState(file.key, "failed");
        }
        await rm(folder, { recursive: true });
      }
    }
    for (const { path, target = "" } of inventory.rows("entries", `type = 'link' AND ${IS_NEEDED}`))
      await this.#put(path, (draft) => symlinkSync(Buffer.from(target, "latin1"), draft));
  }

  async deleteRest(inventory: Inventory): Promise<void> {
    // What was in a folder that has become a file or a link has gone with that folder.
    const isInFolder = (path: string): boolean =>
      inventory.first(1, "entries", "path = ? AND type = 'folder'", dirname(path)).length > 0;
    const isMount = (path: string): boolean => !path.includes("/");
    for (const { path = "" } of inventory.rows("live", "path NOT IN (SELECT path FROM entries)")) {
      if (isMount(path) || this.#volume.database.startsWith(`${path}/`)) continue;
      if (isMount(dirname(path)) || isInFolder(path)) await rm(this.#locate(path), { recursive: true, force: true });
    }
    // Last, since a folder's mode may forbid any change in it.
    for (const { path, mode, modified } of inventory.rows("entries", "mode IS NOT NULL AND state <> 'damaged'")) {
      const stats = lstatSync(this.#locate(path));
      if (mode !== undefined && (stats.mode & 0o7777) !== mode) chmodSync(this.#locate(path), mode);
      if (modified !== undefined && Math.round(stats.mtimeMs) !== modified)
        utimesSync(this.#locate(path), new Date(), new Date(modified));
    }
  }

  /** Stored format 2 has a file's mode, in octal, and its time in the object's metadata, and not in the listing. */
  #putFile({ path }: Row, staged: string, storedMode: string | undefined): Promise<void> {
    return this.#put(path, (draft) => {
      copyFileSync(staged, draft);
      utimesSync(draft, new Date(), statSync(staged).mtime);
      if (storedMode) chmodSync(draft, parseInt(storedMode, 8) & 0o7777);
    });
  }

  /** A rename puts it in place, so the path has the old or the new, and never a part of either. */
  async #put(path = "", make: (draft: Buffer) => void): Promise<void> {
    const draft = this.#locate(join(dirname(path), `.restoring-${randomUUID()}`));
    try {
      make(draft);
    } catch (error) {
      await rm(draft, { force: true });
      throw error;
    }
    if (lstatSync(this.#locate(path), { throwIfNoEntry: false })?.isDirectory())
      await rm(this.#locate(path), { recursive: true });
    renameSync(draft, this.#locate(path));
  }

  #locate(path: string | undefined): Buffer {
    return locate(this.#volume, path);
  }
}

/** A listing of stored format 2 has only files, each under rclone's spelling of its path. */
function addPaths(inventory: Inventory): void {
  const add = inventory.into("entries");
  for (const file of inventory.rows("entries", "path IS NULL")) {
    const path = Buffer.from(decodeKey(file.key)).toString("latin1");
    add({ ...file, path });
    for (let folder = dirname(path); folder !== "." && folder !== "/"; folder = dirname(folder))
      add({ key: keyOf(folder), size: 0, md5: "", version: "", holder: "", path: folder, type: "folder" });
  }
}

/** rclone spells a control character as its symbol, such as ␊. */
function decodeKey(key: string): string {
  return key.replace(/[␁-␟␡]/g, (symbol) =>
    symbol === "␡" ? "\x7f" : String.fromCharCode(symbol.charCodeAt(0) - 0x2400),
  );
}
