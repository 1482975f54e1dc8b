/** Saves a bucket in the vault, as it is or encrypted. Only what differs from the previous backup is uploaded. */
import { join } from "node:path";
import type { LeftOut } from "../../model/face/backup/left-out.ts";
import type { Part } from "../../model/face/backup/manifest.ts";
import { copierOf, downloadObjects } from "./copier.ts";
import { nameOf } from "./entry.ts";
import { IS_UNLISTED, keysOf, withInventory, type Inventory, type Row } from "./inventory.ts";
import { loadReusable, writeListing, type Base } from "./listing.ts";
import { replaceParts, type ReplaceOptions } from "./replace.ts";
import { uploadSealed, type Fetched } from "./staging.ts";
import { SINGLE_UPLOAD_BYTES } from "./storage.ts";
import { listTree, TreeDestination, type Tree } from "./tree.ts";
import type { Vault } from "./vault.ts";

/** Saves a bucket that FACE encrypts itself. Objects go from store to store, with their names and metadata. */
export function savePart(vault: Vault, tree: Tree, id: string, base: Base): Promise<Part> {
  const { rclone } = vault;
  const { name, path } = tree;
  return saveTree(vault, tree, id, base, "sealedWith IS NULL", async (inventory) => {
    const folder = vault.dataOf(name, id);
    const { objects, bytes } = inventory.total("live", IS_UNLISTED);
    if (objects === 0) return;
    const copy = copierOf(vault, name, bytes);
    for (const batch of inventory.batches("live", IS_UNLISTED)) await copy(path, folder, batch);

    // The listing records what the vault has, since an object may have changed after it was listed. An ETag counts as
    // an MD5 only if both stores give the same one. Any other upload is read back once.
    inventory.run("DELETE FROM stored");
    await rclone.list(folder, inventory.into("stored"));
    inventory.run(
      `INSERT INTO entries (key, holder, upload, size, md5, version)
       SELECT key, ?, key, stored.size, iif(stored.md5 = live.md5 AND stored.size < ?, stored.md5, ''), live.version
       FROM live JOIN stored USING (key) WHERE ${IS_UNLISTED}`,
      id,
      SINGLE_UPLOAD_BYTES,
    );
    const listedHash = "(SELECT md5 FROM stored WHERE stored.key = entries.key)";
    for (const batch of inventory.batches("entries", "md5 = ''"))
      for (const [key, md5] of await rclone.hash(folder, keysOf(batch)))
        inventory.run(`UPDATE entries SET md5 = ?, etag = nullif(${listedHash}, ?) WHERE key = ?`, md5, md5, key);
    inventory.run("DELETE FROM entries WHERE md5 = ''");
  });
}

/** Saves any other bucket, encrypted. The vault learns none of its names, bytes or metadata. */
export function saveSealedPart(vault: Vault, tree: Tree, id: string, base: Base): Promise<Part> {
  const fetch = async (objects: Row[], folder: string): Promise<Fetched[]> =>
    (await downloadObjects(vault, tree.path, objects, folder)).map(({ object, file, metadata }) => ({
      ...object,
      path: join(folder, file),
      isCopy: true,
      metadata: JSON.stringify(metadata),
    }));
  return saveTree(vault, tree, id, base, "sealedWith IS NOT NULL", (inventory) =>
    uploadSealed(vault, inventory, tree.name, id, fetch),
  );
}

/** `upload` adds what `live` has and `entries` lacks. Only earlier entries for which `isOfKind` holds are used again. */
function saveTree(
  vault: Vault,
  tree: Tree,
  id: string,
  base: Base,
  isOfKind: string,
  upload: (inventory: Inventory) => Promise<void>,
): Promise<Part> {
  const { name } = tree;
  return withInventory(async (inventory) => {
    const [exists, earlier] = await Promise.all([
      listTree(vault, tree, inventory, "live"),
      loadReusable(vault, inventory, name, base),
    ]);
    if (!exists && base.isStrict && earlier?.objects)
      throw new Error(
        `${name} has gone, though the last backup has ${earlier.objects} objects of it. Restore it, or make it anew if that is meant.`,
      );
    inventory.run(
      `DELETE FROM entries WHERE NOT ${isOfKind} OR version IS NOT (SELECT version FROM live WHERE live.key = entries.key)`,
    );
    await upload(inventory);
    await refuseOmissions(vault, tree, inventory);
    const reused = inventory.total("entries", "holder <> ?", id).objects;
    const isUnchanged = reused === earlier?.objects && reused === inventory.total("entries", "1").objects;
    return writeListing(vault, inventory, name, id, isUnchanged ? inventory.loadedFile : undefined);
  }, base.preloaded?.get(name));
}

/** Fails if a live object was not copied. A copy skips what it cannot find, which is right only if it was deleted. */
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
      `${nameOf(tree.name, omitted)} is listed, but no copy of it has arrived. If that happens again, rename or delete it.`,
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
