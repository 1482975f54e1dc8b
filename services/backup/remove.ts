/** Removes backups from the vault, with the uploads that no other backup counts on. */
import type { Backup } from "../../model/face/backup/manifest.ts";
import { listBackupFiles, type Catalog } from "./catalog.ts";
import { keysOf, withInventory, type Inventory } from "./inventory.ts";
import { MANIFEST, type Vault } from "./vault.ts";

/** A backup loses its manifest before anything else, so an interruption leaves no false one. */
export async function removeBackups(vault: Vault, catalog: Catalog, ids: readonly string[]): Promise<void> {
  if (ids.length === 0) return;
  const { rclone } = vault;
  const kept = catalog.backups.filter(({ id }) => !ids.includes(id));
  await rclone.delete(
    vault.backups,
    ids.map((id) => `${id}/${MANIFEST}`),
  );

  await withInventory(async (inventory) => {
    const add = inventory.into("stored");
    await rclone.list(vault.dataOf(), ({ key }) => add({ key, holder: key.split("/")[2] }));
    await catalog.fetchListings(kept);
    for (const backup of kept) {
      // One that is being written, or cannot be read, may count on any object that was there when it began.
      if (!(await spareListed(inventory, catalog, backup)))
        inventory.run("DELETE FROM stored WHERE holder <= ?", backup.id);
    }
    // Another installation may have begun a backup meanwhile. It wrote its first file before any upload that was listed.
    for (const id of (await listBackupFiles(vault)).keys())
      if (!catalog.files.has(id)) inventory.run("DELETE FROM stored WHERE holder = ?", id);

    // A note of damage must last as long as its object does, and may be in the folder of a backup that goes.
    const isSwept = (object: string): boolean => inventory.first(1, "stored", "key = ?", object).length > 0;
    const heir = kept.findLast(({ manifest }) => manifest);
    if (heir)
      await vault.noteDamage(
        heir.id,
        catalog.damaged.filter((object) => !isSwept(object)),
      );
    for (const batch of inventory.batches("stored", "holder IS NOT NULL"))
      await rclone.delete(vault.dataOf(), keysOf(batch));
  });
  await rclone.delete(
    vault.backups,
    ids.flatMap((id) => catalog.files.get(id)?.map((name) => `${id}/${name}`) ?? []),
  );
}

/** Takes the objects that `backup` lists out of the table `stored`. False unless all its listings can be read. */
async function spareListed(inventory: Inventory, catalog: Catalog, backup: Backup): Promise<boolean> {
  for (const part of backup.manifest?.parts ?? []) {
    if (!(await catalog.load(inventory, backup, part))) return false;
    inventory.run("DELETE FROM stored WHERE key IN (SELECT ? || '/' || holder || '/' || key FROM entries)", part.name);
  }
  return backup.manifest !== undefined;
}
