/** The steps that every kind of part shares, on its way into the vault and out of it. */
import { copyFileSync } from "node:fs";
import type { Part } from "../../model/face/backup/manifest.ts";
import { describeBytes } from "../../model/values/quantity.ts";
import { hashFile } from "./chunks.ts";
import { formatLine } from "./entry.ts";
import { Inventory, IS_READABLE, uploadsOf } from "./inventory.ts";
import { listingOf, type Vault } from "./vault.ts";

/** While one part is being encrypted or listed, another is being copied. */
export const PARTS_AT_ONCE = 2;

/** What the vault has of an installation. */
export interface History {
  previous?: { id: string; parts: readonly Part[] };
  /** The objects that are known to be damaged, as `<part>/<holder>/<upload>`. */
  damaged: readonly string[];
  /** The inventories that `loadReusable` has filled ahead of time, by part. */
  preloaded?: ReadonlyMap<string, Inventory>;
}

/** What a new backup builds on. */
export interface Base extends History {
  /** Whether the save fails if a bucket is gone that had objects in `previous`. */
  isStrict: boolean;
}

/** Fills `entries` with what the previous backup has of a part and the vault can still give. Gives that backup's part. */
export async function loadReusable(
  vault: Vault,
  inventory: Inventory,
  name: string,
  { previous, damaged, preloaded }: History,
): Promise<Part | undefined> {
  const earlier = previous?.parts.find((part) => part.name === name);
  if (!previous || !earlier?.objects || preloaded?.has(name)) return earlier;
  await Promise.all([vault.loadListing(inventory, previous.id, earlier), vault.listStored(inventory, name, damaged)]);
  inventory.run(`DELETE FROM entries WHERE plainMd5 IS NULL OR NOT ${IS_READABLE}`);
  return earlier;
}

export async function preload(vault: Vault, names: readonly string[], history: History): Promise<History> {
  const preloaded = new Map(names.map((name) => [name, new Inventory()]));
  for (const [name, inventory] of preloaded) await loadReusable(vault, inventory, name, history);
  return { ...history, preloaded };
}

/** Uploads `entries` as the listing of a part of backup `id`. `sameAs` is a file that has that listing already. */
export async function writeListing(
  vault: Vault,
  inventory: Inventory,
  name: string,
  id: string,
  sameAs?: string,
): Promise<Part> {
  const sha256 = await vault.upload(id, listingOf(name), (file) => {
    if (sameAs) copyFileSync(sameAs, file);
    else inventory.save(file, (entry) => formatLine(entry, vault.keyring));
    return hashFile("sha256", file);
  });
  const { objects, bytes } = inventory.total("entries", "holder <> ''");
  const copiedBytes = inventory.total("entries", "holder = ?", id).bytes;
  vault.progress(
    `${name}: ${objects} objects, ${describeBytes(bytes)}, of which ${describeBytes(copiedBytes)} are new.`,
  );
  return { name, objects, bytes, copiedBytes, sha256 };
}

/**
 * Downloads the entries for which `where` holds, and marks as damaged those that do not have their hash. It gives them
 * as `<part>/<holder>/<upload>`. With `skipUnreadable`, one that the store lists and fails to give is marked too, but is
 * not given, since it may be readable tomorrow.
 */
export async function findAltered(
  vault: Vault,
  inventory: Inventory,
  name: string,
  where: string,
  skipUnreadable = false,
): Promise<string[]> {
  const altered = new Set<string>();
  for (const [holder, entries] of inventory.batchesByHolder(where)) {
    const hashes = await vault.rclone.hash(vault.dataOf(name, holder), uploadsOf(entries), skipUnreadable);
    for (const { key, upload } of entries.filter((entry) => hashes.get(entry.upload) !== entry.md5)) {
      inventory.setState(key, "damaged");
      if (hashes.has(upload) || !skipUnreadable) altered.add(`${name}/${holder}/${upload}`);
    }
  }
  return [...altered];
}
