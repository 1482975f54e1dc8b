/** Removes backups from the vault, with the uploads that no other backup uses. */
import type { Backup, Removal } from "../../model/face/backup/manifest.ts";
import { listBackupFiles, type Catalog } from "./catalog.ts";
import { keysOf, withInventory, type Inventory } from "./inventory.ts";
import { unlessDenied } from "./storage.ts";
import { MANIFEST, STARTED, type Vault } from "./vault.ts";

/** The manifest is deleted first, so an interruption leaves no backup that seems whole. A locked backup stays. */
export async function removeBackups(vault: Vault, catalog: Catalog, ids: readonly string[]): Promise<Removal> {
  const removal: Removal = { removed: [], locked: [] };
  for (const id of ids) {
    const why = await removeManifest(vault, id, catalog.files.get(id) ?? []);
    if (why) removal.locked.push({ id, why });
    else removal.removed.push(id);
  }
  if (removal.removed.length > 0) await removeRest(vault, catalog, removal.removed);
  return removal;
}

/**
 * Says why the backup has to stay, if it does. A bucket with Object Lock would take the deletion, and only hide the object,
 * so the lock is asked for first. The manifest is written last, and so its lock is the last to end.
 */
async function removeManifest(
  { rclone, backups }: Vault,
  id: string,
  files: readonly string[],
): Promise<string | undefined> {
  const last = `${id}/${files.includes(MANIFEST) ? MANIFEST : STARTED}`;
  const lock = await rclone.lockOf(backups, last);
  if (lock) return `Object Lock keeps it, by ${lock}`;
  const isDeleted = await rclone.delete(backups, [last]).then(() => true, unlessDenied);
  return isDeleted ? undefined : "the store refuses to delete it";
}

async function removeRest(vault: Vault, catalog: Catalog, ids: readonly string[]): Promise<void> {
  const { rclone } = vault;
  const kept = catalog.backups.filter(({ id }) => !ids.includes(id));
  await withInventory(async (inventory) => {
    const add = inventory.into("stored");
    await rclone.list(vault.dataOf(), ({ key }) => add({ key, holder: key.split("/")[2] }));
    await catalog.fetchListings(kept);
    for (const backup of kept) {
      // A backup that is unfinished or unreadable may use any object that was there when it began.
      if (!(await spareListed(inventory, catalog, backup)))
        inventory.run("DELETE FROM stored WHERE holder <= ?", backup.id);
    }
    // Another installation may have begun a backup meanwhile. It wrote its first file before any upload that was listed.
    for (const id of (await listBackupFiles(vault)).keys())
      if (!catalog.files.has(id)) inventory.run("DELETE FROM stored WHERE holder = ?", id);

    // A damage note must last as long as its object, so the notes move to a backup that stays.
    const isSwept = (object: string): boolean => inventory.first(1, "stored", "key = ?", object).length > 0;
    const newestKept = kept.findLast(({ manifest }) => manifest);
    if (newestKept)
      await vault.noteDamage(
        newestKept.id,
        catalog.damaged.filter((object) => !isSwept(object)),
      );
    for (const batch of inventory.batches("stored", "holder IS NOT NULL"))
      await rclone.delete(vault.dataOf(), keysOf(batch));
  });
  const ownFiles = ids.flatMap((id) => catalog.files.get(id)?.map((name) => `${id}/${name}`) ?? []);
  await rclone.delete(vault.backups, ownFiles);
}

/** Removes the objects that `backup` lists from the table `stored`. It gives false if a listing is unreadable. */
async function spareListed(inventory: Inventory, catalog: Catalog, backup: Backup): Promise<boolean> {
  for (const part of backup.manifest?.parts ?? []) {
    if (!(await catalog.load(inventory, backup, part))) return false;
    inventory.run(
      "DELETE FROM stored WHERE key IN (SELECT ? || '/' || holder || '/' || upload FROM entries)",
      part.name,
    );
  }
  return backup.manifest !== undefined;
}
