/**
 * The vault: the folder of the second store that holds an installation's backups.
 *
 *     backups/<id>/started              written first; it names the installation
 *     backups/<id>/<part>.jsonl.gz      each object of a part, and the backup that holds its bytes
 *     backups/<id>/manifest.json        written last
 *     backups/<id>/damaged*.json        the objects that a download has shown to be bad
 *     data/<part>/<id>/<upload>         the bytes that backup <id> uploaded
 */
import { hash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { BackupManifest, Part } from "../../model/face/backup/manifest.ts";
import { hashFile } from "./chunks.ts";
import { parseLine } from "./entry.ts";
import type { Inventory } from "./inventory.ts";
import { Keyring } from "./keyring.ts";
import { progress as logProgress } from "./report.ts";
import { unlessDenied, type Storage } from "./storage.ts";

export const STARTED = "started";
export const MANIFEST = "manifest.json";
export const DAMAGE_NOTE = /^damaged.*\.json$/;

/** The folder that `probe` writes to. No backup has this id. */
const PROBE = "probe";

export class Vault {
  readonly rclone: Storage;
  /** The vault's rclone path, such as `vault:bucket/prefix`. */
  readonly root: string;
  /** Tells whoever follows the run how far it is. */
  readonly progress: (message: string) => void;
  /** The keyring is empty except in a helper. */
  readonly keyring: Keyring;
  readonly #scratch: string;

  constructor(
    rclone: Storage,
    root: string,
    scratch: string,
    { progress = logProgress, keyring = new Keyring([]) } = {},
  ) {
    this.keyring = keyring;
    this.rclone = rclone;
    this.root = root;
    this.progress = progress;
    this.#scratch = scratch;
  }

  get backups(): string {
    return `${this.root}/backups`;
  }

  dataOf(part?: string, holder?: string): string {
    return [this.root, "data", part, holder].filter(Boolean).join("/");
  }

  /** Gives a path in the scratch folder that nothing has yet. */
  temporary(): string {
    return join(this.#scratch, randomUUID());
  }

  write(id: string, name: string, text: string): Promise<void> {
    return this.upload(id, name, (file) => writeFileSync(file, text));
  }

  /** Uploads the file that `fill` writes, and gives what `fill` gives. */
  async upload<T>(id: string, name: string, fill: (file: string) => T | Promise<T>): Promise<T> {
    const folder = this.temporary();
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const result = await fill(join(folder, name));
    await this.rclone.copy(folder, `${this.backups}/${id}`, [name]);
    return result;
  }

  /** Downloads a part's listing into `entries`. It gives false if the listing is missing or altered. */
  async loadListing(inventory: Inventory, id: string, part: Part): Promise<boolean> {
    const folder = this.temporary();
    await this.rclone.copy(`${this.backups}/${id}`, folder, [listingOf(part.name)]);
    return this.readListing(inventory, folder, part);
  }

  /** Loads a part's listing from `folder`, which has the files of its backup. */
  readListing(inventory: Inventory, folder: string, { name, sha256 }: Part): Promise<boolean> {
    return inventory.load(join(folder, listingOf(name)), sha256, (line) => parseLine(line, name, this.keyring));
  }

  /** Reads a backup's manifest and listings back, and names one that is not as it was written. */
  async findLostFile({ id, parts }: BackupManifest, manifestText: string): Promise<string | undefined> {
    const hashes = new Map(parts.map(({ name, sha256 }) => [listingOf(name), sha256]));
    hashes.set(MANIFEST, hash("sha256", manifestText));
    const folder = this.temporary();
    await this.rclone.copy(`${this.backups}/${id}`, folder, [...hashes.keys()]);
    for (const [name, sha256] of hashes) {
      const file = join(folder, name);
      if (!existsSync(file) || (await hashFile("sha256", file)) !== sha256) return name;
    }
    return undefined;
  }

  /** Records damaged objects, given as `<part>/<holder>/<upload>`, so that no backup uses them again. */
  async noteDamage(id: string, objects: readonly string[]): Promise<void> {
    if (objects.length > 0) await this.write(id, `damaged-${randomUUID()}.json`, JSON.stringify(objects));
  }

  /** Writes an object, reads it back, and deletes it if the store allows that. It rejects if it cannot write or read. */
  async probe(): Promise<void> {
    const name = randomUUID();
    const folder = `${this.backups}/${PROBE}`;
    await this.write(PROBE, name, "");
    const hashes = await this.rclone
      .hash(folder, [name])
      .finally(() => this.rclone.delete(folder, [name]).catch(() => undefined));
    if (!hashes.has(name)) throw new Error(`The store takes an object in ${this.root}, but does not give it back.`);
  }

  /** It gives false only if the store denies the write. Any other failure rejects. */
  isWritable(): Promise<boolean> {
    return this.probe().then(() => true, unlessDenied);
  }

  /** Fills the table `stored` with the objects of a part, but for those that are known to be `damaged`. */
  async listStored(inventory: Inventory, part: string, damaged: readonly string[]): Promise<void> {
    const add = inventory.into("stored");
    await this.rclone.list(this.dataOf(part), ({ key, size, md5, isArchived }) =>
      add({ key, size, md5, state: isArchived ? "archived" : undefined }),
    );
    for (const path of damaged.filter((object) => object.startsWith(`${part}/`)))
      inventory.run("DELETE FROM stored WHERE key = ?", path.slice(part.length + 1));
  }
}

export function listingOf(part: string): string {
  return `${part}.jsonl.gz`;
}
