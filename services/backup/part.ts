/** Copies the objects of one part, a bucket or the folder of a database, into the vault or out of it. */
import { isDeepStrictEqual } from "node:util";
import type { LeftOut } from "../../model/face/backup/left-out.ts";
import type { Part } from "../../model/face/backup/manifest.ts";
import { keysOf, nameOf, withInventory, type Inventory } from "./inventory.ts";
import { copierOf, loadReusable, writeListing, type Base } from "./listing.ts";
import { IS_NEEDED, replaceParts, type Destination, type ReplaceOptions } from "./replace.ts";
import { isRemote } from "./storage.ts";
import type { Vault } from "./vault.ts";

export interface Tree {
  /** The part's name. */
  name: string;
  /** As rclone names it. */
  path: string;
  /** The rclone path of this tree under the login that may delete. */
  deleting?: string;
}

const IS_UNLISTED = "key NOT IN (SELECT key FROM entries)";

/** Only what differs from the previous backup is uploaded. */
export function savePart(vault: Vault, tree: Tree, id: string, base: Base): Promise<Part> {
  const { rclone } = vault;
  const { name, path } = tree;
  return withInventory(async (inventory) => {
    const [exists, earlier] = await Promise.all([
      listTree(vault, tree, inventory, "live"),
      loadReusable(vault, inventory, name, base),
    ]);
    if (!exists && base.isStrict && earlier?.objects)
      throw new Error(
        `${name} has gone, though the last backup has ${earlier.objects} objects of it. Restore it, or make it anew if that is meant.`,
      );
    inventory.run("DELETE FROM entries WHERE version IS NOT (SELECT version FROM live WHERE live.key = entries.key)");

    const folder = vault.dataOf(name, id);
    const { objects, bytes } = inventory.total("live", IS_UNLISTED);
    const copy = copierOf(vault, name, bytes, isRemote(path));
    for (const batch of inventory.batches("live", IS_UNLISTED)) await copy(path, folder, batch);
    // What the vault has counts, since an object may have changed since it was listed.
    inventory.run("DELETE FROM stored");
    if (objects > 0) await rclone.list(folder, inventory.into("stored"));
    inventory.run(
      `INSERT INTO entries (key, size, md5, version, holder)
       SELECT key, stored.size, stored.md5, live.version, ? FROM live JOIN stored USING (key) WHERE ${IS_UNLISTED}`,
      id,
    );
    for (const batch of inventory.batches("entries", "md5 = ''"))
      for (const [key, md5] of await rclone.hash(folder, keysOf(batch)))
        inventory.run("UPDATE entries SET md5 = ? WHERE key = ?", md5, key);
    await refuseOmissions(vault, tree, inventory);
    return writeListing(vault, inventory, name, id);
  });
}

/** A copy passes over an object that it does not find. That is right only for one that has been deleted meanwhile. */
async function refuseOmissions(vault: Vault, tree: Tree, inventory: Inventory): Promise<void> {
  if (inventory.total("live", IS_UNLISTED).objects === 0) return;
  await listTree(vault, tree, inventory, "stored");
  const [omitted] = inventory.first(
    1,
    "live",
    `${IS_UNLISTED} AND version IN (SELECT version FROM stored WHERE stored.key = live.key)`,
  );
  if (omitted)
    throw new Error(
      `${tree.name}: ${nameOf(omitted)} is listed, but no copy of it has arrived. If that happens again, rename or delete it.`,
    );
}

/** Makes `tree` hold exactly what the part of backup `id` has. */
export function restorePart(
  vault: Vault,
  tree: Tree,
  id: string,
  part: Part,
  options: ReplaceOptions = {},
): Promise<LeftOut> {
  return replaceParts(vault, id, [[part, new TreeDestination(vault, tree)]], options);
}

export class TreeDestination implements Destination {
  readonly #vault: Vault;
  readonly #tree: Tree;
  #exists = false;

  constructor(vault: Vault, tree: Tree) {
    this.#vault = vault;
    this.#tree = tree;
  }

  async compare(inventory: Inventory): Promise<void> {
    const { rclone } = this.#vault;
    const { name, path } = this.#tree;
    this.#exists = await listTree(this.#vault, this.#tree, inventory, "live");
    inventory.run(`UPDATE entries SET state = ifnull(
      (SELECT iif(live.version = entries.version, 'same', 'differs') FROM live WHERE live.key = entries.key), 'absent')`);

    // An object that was written again with the same bytes, as by a restore that was cut short, may need no copy.
    const hasSameBytes = "state = 'differs' AND md5 = (SELECT md5 FROM live WHERE live.key = entries.key)";
    for (const [holder, entries] of inventory.batchesByHolder(hasSameBytes)) {
      const keys = keysOf(entries);
      const [saved, live] = await Promise.all([
        rclone.metadata(this.#vault.dataOf(name, holder), keys),
        rclone.metadata(path, keys),
      ]);
      for (const [key, metadata] of saved)
        if (isDeepStrictEqual(metadata, live.get(key))) inventory.setState(key, "same");
    }
  }

  async copy(inventory: Inventory): Promise<void> {
    const { rclone } = this.#vault;
    const { name, path } = this.#tree;
    if (!this.#exists && isRemote(path)) await rclone.makeBucket(path);
    const { objects, bytes } = inventory.total("entries", IS_NEEDED);
    if (objects === 0) return;

    // Some stores keep objects in folders, and so cannot have both `a` and `a/b`.
    const isBelow = (inner: string, outer: string): string =>
      `${inner}.key > ${outer}.key || '/' AND ${inner}.key < ${outer}.key || '0'`;
    await this.#delete(
      inventory,
      `EXISTS (SELECT 1 FROM entries WHERE entries.state = 'absent' AND ${isBelow("entries", "live")})
      OR key IN (SELECT below.key FROM entries CROSS JOIN live AS below WHERE entries.state = 'absent' AND ${isBelow("below", "entries")})`,
    );
    const copy = copierOf(this.#vault, name, bytes, isRemote(path));
    for (const [holder, entries] of inventory.batchesByHolder(IS_NEEDED))
      await copy(this.#vault.dataOf(name, holder), path, entries);

    await listTree(this.#vault, this.#tree, inventory, "live");
    const isUnconfirmed = `${IS_NEEDED} AND md5 IS NOT (SELECT md5 FROM live WHERE live.key = entries.key)`;
    for (const entries of inventory.batches("entries", isUnconfirmed)) {
      const hashes = await rclone.hash(path, keysOf(entries));
      const wrong = entries.filter(({ key, md5 }) => hashes.get(key) !== md5);
      await rclone.delete(this.#tree.deleting ?? path, keysOf(wrong.filter(({ state }) => state === "absent")));
      for (const { key } of wrong) inventory.setState(key, "failed");
    }
  }

  deleteRest(inventory: Inventory): Promise<void> {
    return this.#delete(inventory, "1");
  }

  async #delete(inventory: Inventory, where: string): Promise<void> {
    const { path, deleting = path } = this.#tree;
    for (const batch of inventory.batches("live", `${IS_UNLISTED} AND (${where})`))
      await this.#vault.rclone.delete(deleting, keysOf(batch));
  }
}

/** Replaces the rows of `table`. False if there is no such bucket or folder. */
function listTree({ rclone }: Vault, { path }: Tree, inventory: Inventory, table: "live" | "stored"): Promise<boolean> {
  inventory.run(`DELETE FROM ${table}`);
  const add = inventory.into(table);
  // In a bucket, only the time shows that an object has new metadata for the same bytes.
  return rclone.list(path, ({ key, size, md5, modified }) =>
    add({ key, size, md5, version: isRemote(path) ? `${md5 || size} ${modified}` : md5 }),
  );
}
