/** A bucket, or the folder that a database is restored into: how it is listed, and how a part takes its place. */

import { basename, dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { copierOf } from "./copier.ts";
import { IS_UNLISTED, keysOf, uploadsOf, type Inventory, type Row } from "./inventory.ts";
import { IS_NEEDED, type Destination } from "./replace.ts";
import { download } from "./staging.ts";
import { isRemote, SINGLE_UPLOAD_BYTES } from "./storage.ts";
import type { Vault } from "./vault.ts";

export interface Tree {
  /** The part's name. */
  name: string;
  /** The rclone path of this tree. */
  path: string;
  /** The rclone path of this tree under the login that may delete. */
  deleting?: string;
}

/** Lists the tree into `table`, replacing its rows. It gives false if there is no such bucket or folder. */
export function listTree(
  { rclone }: Vault,
  { path }: Tree,
  inventory: Inventory,
  table: "live" | "stored",
): Promise<boolean> {
  inventory.run(`DELETE FROM ${table}`);
  const add = inventory.into(table);
  // In a bucket, only the time shows that an object has new metadata for the same bytes.
  return rclone.list(path, ({ key, size, md5, modified }) =>
    add({ key, upload: key, size, md5, version: isRemote(path) ? `${md5 || size} ${modified}` : md5 }),
  );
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
    const hasSameBytes = "state = 'differs' AND plainMd5 = (SELECT md5 FROM live WHERE live.key = entries.key)";
    for (const [holder, entries] of inventory.batchesByHolder(hasSameBytes)) {
      const plain = entries.filter(({ sealedWith }) => !sealedWith);
      const [saved, live] = await Promise.all([
        rclone.metadata(this.#vault.dataOf(name, holder), uploadsOf(plain)),
        rclone.metadata(path, keysOf(entries)),
      ]);
      for (const entry of entries) {
        const metadata = metadataOf(entry) ?? saved.get(entry.upload);
        if (metadata && isDeepStrictEqual(metadata, live.get(entry.key))) inventory.setState(entry.key, "same");
      }
    }
  }

  async copy(inventory: Inventory): Promise<void> {
    const vault = this.#vault;
    const { name, path } = this.#tree;
    if (!this.#exists && isRemote(path)) await vault.rclone.makeBucket(path);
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
    const copy = copierOf(vault, name, bytes);
    for (const [holder, entries] of inventory.batchesByHolder(`${IS_NEEDED} AND sealedWith IS NULL`))
      await copy(vault.dataOf(name, holder), path, entries);
    await download(vault, inventory, name, `${IS_NEEDED} AND sealedWith IS NOT NULL`, async (files) => {
      const moves = files.map((file) => ({ from: basename(file.staged), to: file.key, metadata: metadataOf(file) }));
      if (files[0]) await vault.rclone.copyEach(dirname(files[0].staged), path, moves);
    });
    await this.#confirm(inventory);
  }

  deleteRest(inventory: Inventory): Promise<void> {
    return this.#delete(inventory, "1");
  }

  /** Checks the copies. An object that the store lists with another hash, or with none, is read back. */
  async #confirm(inventory: Inventory): Promise<void> {
    const { rclone } = this.#vault;
    const { path, deleting = path } = this.#tree;
    await listTree(this.#vault, this.#tree, inventory, "live");
    const listedHash = `(SELECT md5 FROM live WHERE live.key = entries.key AND live.size < ${SINGLE_UPLOAD_BYTES})`;
    for (const entries of inventory.batches("entries", `${IS_NEEDED} AND plainMd5 IS NOT ${listedHash}`)) {
      const hashes = await rclone.hash(path, keysOf(entries));
      const wrong = entries.filter(({ key, plainMd5 }) => hashes.get(key) !== plainMd5);
      await rclone.delete(deleting, keysOf(wrong.filter(({ state }) => state === "absent")));
      for (const { key } of wrong) inventory.setState(key, "failed");
    }
  }

  async #delete(inventory: Inventory, where: string): Promise<void> {
    const { path, deleting = path } = this.#tree;
    for (const batch of inventory.batches("live", `${IS_UNLISTED} AND (${where})`))
      await this.#vault.rclone.delete(deleting, keysOf(batch));
  }
}

function metadataOf({ metadata }: Row): Record<string, string> | undefined {
  return metadata === undefined ? undefined : (JSON.parse(metadata) as Record<string, string>);
}
