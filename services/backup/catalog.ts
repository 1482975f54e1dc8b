/** The backups that a vault has, and which of them are good. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inParallel } from "../../lib/parallel.ts";
import {
  BACKUP_FORMATS,
  backupManifest,
  ID_PATTERN,
  type Backup,
  type Part,
} from "../../model/face/backup/manifest.ts";
import { valueAt } from "../../model/values/problem.ts";
import { nameOf } from "./entry.ts";
import { IS_ARCHIVED, IS_READABLE, withInventory, type Inventory } from "./inventory.ts";
import { findAltered, PARTS_AT_ONCE } from "./listing.ts";
import { DAMAGE_NOTE, listingOf, MANIFEST, STARTED, type Vault } from "./vault.ts";

const NAMED = 5;

export class Catalog {
  /** The backups, oldest first. One that has a manifest is `damaged` until `check` has found it good. */
  readonly backups: Backup[];
  /** The objects that are known to be damaged, as `<part>/<holder>/<upload>`. */
  readonly damaged: string[];
  /** The names of each backup's own files, by its id. */
  readonly files: ReadonlyMap<string, string[]>;
  readonly #vault: Vault;
  readonly #folder: string;
  readonly #fetchedListings = new Set<string>();

  private constructor(vault: Vault, folder: string, files: Map<string, string[]>) {
    this.#vault = vault;
    this.#folder = folder;
    this.files = files;
    this.backups = [...files.keys()].sort().map((id) => this.#read(id));
    const notes = [...files].flatMap(([id, names]) =>
      names.filter((name) => DAMAGE_NOTE.test(name)).map((name) => readJson(join(folder, id, name)) ?? []),
    );
    this.damaged = [...new Set(notes.flat() as string[])];
  }

  /** Reads the catalog, which is empty if there is no bucket. The large listings are fetched only on demand. */
  static async fetch(vault: Vault): Promise<Catalog> {
    const files = await listBackupFiles(vault);
    const folder = vault.temporary();
    const small = [...files].flatMap(([id, names]) =>
      names.filter((name) => !name.endsWith(".gz")).map((name) => `${id}/${name}`),
    );
    await vault.rclone.copy(vault.backups, folder, small);
    return new Catalog(vault, folder, files);
  }

  /** Gives the backup `id` or, without an id, the newest that has a manifest. It throws if there is none. */
  require(id?: string): Backup {
    const backup = this.backups.findLast((candidate) => (id ? candidate.id === id : candidate.manifest));
    if (!backup) throw new Error(`There is no backup ${id ?? "yet"} in ${this.#vault.root}. See facectl backup list.`);
    return backup;
  }

  /** Compares each listing with the store's list of objects, and downloads no data. */
  async check(backups: readonly Backup[] = this.backups): Promise<void> {
    const finished = backups.filter(({ manifest }) => manifest);
    const damaged = new Set<Backup>();
    for (const backup of finished) backup.problems = [];
    await this.#eachListing(finished, (inventory, backup, { name }, isLoaded) => {
      const lost = inventory.first(NAMED, "entries", `NOT ${IS_READABLE} AND NOT ${IS_ARCHIVED}`);
      const archived = inventory.first(1, "entries", IS_ARCHIVED);
      if (!isLoaded || lost.length > 0) damaged.add(backup);
      if (!isLoaded) backup.problems.push(`The listing of ${name} is missing or altered.`);
      backup.problems.push(
        ...lost.map((entry) => `${nameOf(name, entry)} is missing or altered.`),
        ...archived.map((entry) => `${nameOf(name, entry)} is archived, and cannot be read.`),
      );
    });
    for (const backup of finished) {
      backup.problems.sort();
      if (damaged.has(backup)) backup.state = "damaged";
      else backup.state = backup.problems.length > 0 ? "archived" : "good";
    }
  }

  /** Downloads every object of a backup. A bad object is noted in the vault, so that no backup uses it again. */
  async verify(backup: Backup): Promise<void> {
    const vault = this.#vault;
    await this.#eachListing([backup], async (inventory, { id }, { name, objects }) => {
      const altered = await findAltered(vault, inventory, name, IS_READABLE);
      await vault.noteDamage(id, altered);
      for (const object of altered) this.damaged.push(object);
      vault.progress(`${name}: read ${objects} objects.`);
    });
    await this.check([backup]);
  }

  /** Calls `use` for each part of each backup, with its listing in `entries` and the vault's objects in `stored`. */
  async #eachListing(
    backups: readonly Backup[],
    use: (inventory: Inventory, backup: Backup, part: Part, isLoaded: boolean) => Promise<void> | void,
  ): Promise<void> {
    await this.fetchListings(backups);
    const all = backups.flatMap((backup) => (backup.manifest?.parts ?? []).map((part) => ({ backup, part })));
    await inParallel([...Map.groupBy(all, ({ part }) => part.name)], PARTS_AT_ONCE, ([name, users]) =>
      withInventory(async (inventory) => {
        await this.#vault.listStored(inventory, name, this.damaged);
        for (const { backup, part } of users)
          await use(inventory, backup, part, await this.load(inventory, backup, part));
      }),
    );
  }

  async fetchListings(backups: readonly Backup[]): Promise<void> {
    const listings = backups
      .flatMap(({ id, manifest }) => manifest?.parts.map(({ name }) => `${id}/${listingOf(name)}`) ?? [])
      .filter((listing) => !this.#fetchedListings.has(listing));
    await this.#vault.rclone.copy(this.#vault.backups, this.#folder, listings);
    for (const listing of listings) this.#fetchedListings.add(listing);
  }

  /** Puts a fetched listing into `entries`. It gives false if the listing is missing or altered. */
  load(inventory: Inventory, { id }: Backup, part: Part): Promise<boolean> {
    return this.#vault.readListing(inventory, join(this.#folder, id), part);
  }

  #read(id: string): Backup {
    const started = valueAt(readJson(join(this.#folder, id, STARTED)), ["installation"]);
    const installation = typeof started === "string" ? started : undefined;
    if (!this.files.get(id)?.includes(MANIFEST))
      return { id, installation, state: "unfinished", problems: ["It has no manifest."] };
    const json = readJson(join(this.#folder, id, MANIFEST));
    const format = valueAt(json, ["format"]);
    if (typeof format === "string" && !BACKUP_FORMATS.some((known) => known === format))
      throw new Error(`Backup ${id} has the format ${format}, which this version does not know. Upgrade face-infra.`);
    const manifest = backupManifest.safeParse(json).data;
    return manifest?.id === id
      ? { id, installation: manifest.installation, state: "damaged", manifest, problems: [] }
      : { id, installation, state: "damaged", problems: [`Its ${MANIFEST} cannot be read.`] };
  }
}

/** Lists the names of each backup's own files, by its id. */
export async function listBackupFiles(vault: Vault): Promise<Map<string, string[]>> {
  const files = new Map<string, string[]>();
  await vault.rclone.list(vault.backups, ({ key }) => {
    const [id = "", ...name] = key.split("/");
    if (ID_PATTERN.test(id)) files.set(id, [...new Set(files.get(id)).add(name.join("/"))]);
  });
  return files;
}

function readJson(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch {
    return undefined;
  }
}
