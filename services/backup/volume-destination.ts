/** Makes a workload's volume what a backup has: its files, folders, symbolic links and modes. */
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  copyFileSync,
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
import { nameOf } from "./entry.ts";
import { IS_UNLISTED, uploadsOf, type Inventory } from "./inventory.ts";
import { IS_NEEDED, type Destination } from "./replace.ts";
import { download } from "./staging.ts";
import type { Vault } from "./vault.ts";
import { listVolume, locate, type Volume } from "./volume.ts";

export class VolumeDestination implements Destination {
  readonly #vault: Vault;
  readonly #volume: Volume;

  constructor(vault: Vault, volume: Volume) {
    this.#vault = vault;
    this.#volume = volume;
  }

  async compare(inventory: Inventory): Promise<void> {
    addFolders(inventory);
    const mounts = readdirSync(this.#volume.root);
    for (const entry of inventory.rows("entries", "1")) {
      const steps = entry.key.split("/");
      if (steps.some((step) => ["", ".", ".."].includes(step)))
        throw new Error(`${nameOf(this.#volume.name, entry)} is not a path on the volume.`);
      // With ephemeralDatabase, the helper has no /data, and what was in it has nowhere to go.
      if (mounts.includes(steps[0] ?? "")) continue;
      if (steps.length > 1) inventory.setState(entry.key, "damaged");
      else inventory.run("DELETE FROM entries WHERE key = ?", entry.key);
    }
    await listVolume(this.#volume, inventory);
    const isSame = "live.type IS entries.type AND live.plainMd5 = entries.plainMd5 AND live.target IS entries.target";
    inventory.run(`UPDATE entries SET state = ifnull(
      (SELECT iif(${isSame}, 'same', 'differs') FROM live WHERE live.key = entries.key), 'absent') WHERE state IS NULL`);
  }

  async copy(inventory: Inventory): Promise<void> {
    const vault = this.#vault;
    const { name } = this.#volume;
    for (const { key, mode = 0 } of inventory.rows("live", "type = 'folder'"))
      if ((mode & 0o700) !== 0o700) chmodSync(this.#locate(key), mode | 0o700);
    // A folder comes before what is in it, so nothing is written through a symbolic link that stands in its place.
    for (const { key } of inventory.rows("entries", `type = 'folder' AND ${IS_NEEDED}`)) {
      await rm(this.#locate(key), { force: true });
      mkdirSync(this.#locate(key));
    }

    await download(vault, inventory, name, IS_NEEDED, async (files) => {
      // Backup format 1 has a file's mode, in octal, and its time in the object's metadata, and not in the listing.
      const plain = files.filter(({ sealedWith }) => !sealedWith);
      const metadata = await vault.rclone.metadata(vault.dataOf(name, files[0]?.holder), uploadsOf(plain));
      for (const file of files) {
        await this.#put(file.key, (draft) => {
          copyFileSync(file.staged, draft);
          const mode = metadata.get(file.upload)?.mode;
          if (mode) chmodSync(draft, parseInt(mode, 8) & 0o7777);
          utimesSync(draft, new Date(), statSync(file.staged).mtime);
        });
      }
    });
    for (const { key, target = "" } of inventory.rows("entries", `type = 'link' AND ${IS_NEEDED}`))
      await this.#put(key, (draft) => symlinkSync(Buffer.from(target, "latin1"), draft));
  }

  async deleteRest(inventory: Inventory): Promise<void> {
    // What was in a folder that has become a file or a link has gone with that folder.
    const isInFolder = (path: string): boolean =>
      inventory.first(1, "entries", "key = ? AND type = 'folder'", dirname(path)).length > 0;
    const isMount = (path: string): boolean => !path.includes("/");
    for (const { key } of inventory.rows("live", IS_UNLISTED)) {
      if (isMount(key) || this.#volume.database?.startsWith(`${key}/`)) continue;
      if (isMount(dirname(key)) || isInFolder(key)) await rm(this.#locate(key), { recursive: true, force: true });
    }
    // Modes are set last, since a folder's mode may forbid any change in it.
    for (const { key, mode, modified } of inventory.rows("entries", "mode IS NOT NULL AND state <> 'damaged'")) {
      const stats = lstatSync(this.#locate(key));
      if (mode !== undefined && (stats.mode & 0o7777) !== mode) chmodSync(this.#locate(key), mode);
      if (modified !== undefined && Math.round(stats.mtimeMs) !== modified)
        utimesSync(this.#locate(key), new Date(), new Date(modified));
    }
  }

  /** Writes a draft and renames it, so that `path` never holds a partial file. */
  async #put(path: string, make: (draft: Buffer) => void): Promise<void> {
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

  #locate(path: string): Buffer {
    return locate(this.#volume, path);
  }
}

/** Adds the folders to a listing of backup format 1, which has only files. */
function addFolders(inventory: Inventory): void {
  const add = inventory.into("entries");
  for (const { key } of inventory.rows("entries", "sealedWith IS NULL AND type IS NULL"))
    for (let folder = dirname(key); folder !== "." && folder !== "/"; folder = dirname(folder))
      add({ key: folder, holder: "", size: 0, plainMd5: "", type: "folder" });
}
