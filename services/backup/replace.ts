/**
 * Puts the parts of a backup in the place of live data. It first reads whatever will overwrite something, then copies,
 * and deletes last. Each step is safe to repeat.
 */
import { inParallel } from "../../lib/parallel.ts";
import { NOT_WHOLE, type Part } from "../../model/face/backup/manifest.ts";
import { joinLeftOut, NAMES_LEFT_OUT, type LeftOut } from "../../model/face/backup/left-out.ts";
import { nameOf } from "./entry.ts";
import { Inventory, IS_READABLE } from "./inventory.ts";
import { findAltered, PARTS_AT_ONCE } from "./listing.ts";
import type { Vault } from "./vault.ts";

/** Where one part goes. Its listing is in the table `entries`. */
export interface Destination {
  /** Fills `live`, and gives each entry its state. It changes nothing. */
  compare(inventory: Inventory): Promise<void>;
  /** Brings back the entries that differ or are absent. One that does not arrive whole is marked as failed. */
  copy(inventory: Inventory): Promise<void>;
  /** Deletes what is live and has no entry. */
  deleteRest(inventory: Inventory): Promise<void>;
}

export interface ReplaceOptions {
  /** The objects that are known to be damaged, as `<part>/<holder>/<upload>`. */
  damaged?: readonly string[];
  /** Leaves the live counterpart of a damaged object as it is. Without this, such an object is a failure. */
  skipDamaged?: boolean;
  /** Reads all that would be copied, and changes nothing. */
  onlyRead?: boolean;
}

export const IS_NEEDED = "state IN ('differs', 'absent')";

interface Step {
  part: Part;
  destination: Destination;
  inventory: Inventory;
}

export async function replaceParts(
  vault: Vault,
  id: string,
  parts: readonly [Part, Destination][],
  { damaged = [], skipDamaged = false, onlyRead = false }: ReplaceOptions,
): Promise<LeftOut> {
  const all = parts.map(([part, destination]): Step => ({ part, destination, inventory: new Inventory() }));
  const notWhole = (what: string): Error => new Error(`Backup ${id} is damaged. ${what}`, { cause: NOT_WHOLE });
  const refuseDamage = ({ part: { name }, inventory }: Step): void => {
    const [entry] = skipDamaged ? [] : inventory.first(1, "entries", "state = 'damaged'");
    if (entry) throw notWhole(`${nameOf(name, entry)} cannot be read as it was saved.`);
  };
  const read = async (step: Step, where: string): Promise<void> => {
    const altered = await findAltered(vault, step.inventory, step.part.name, where, skipDamaged);
    // A rehearsal's login cannot write the note, and the damage must still be reported.
    await vault.noteDamage(id, altered).catch(() => undefined);
    refuseDamage(step);
  };

  /** Compares a part with what is live, and reads what would overwrite that. It gives false if its listing is lost. */
  const prepare = async (step: Step): Promise<boolean> => {
    const { part, destination, inventory } = step;
    const [isLoaded] = await Promise.all([
      vault.loadListing(inventory, id, part),
      vault.listStored(inventory, part.name, damaged),
    ]);
    if (!isLoaded && skipDamaged) return false;
    if (!isLoaded) throw notWhole(`The listing of ${part.name} is missing or altered.`);
    const [unopened] = inventory.first(1, "entries", "plainMd5 IS NULL");
    if (unopened && !onlyRead)
      throw new Error(
        `Backup ${id} is sealed with the key ${unopened.sealedWith ?? ""}, which the stack does not have.`,
      );
    // Another installation's key comes only with the deploy that stops the writers. Until then nothing can be compared.
    if (unopened) inventory.run("UPDATE entries SET state = 'absent'");
    else await destination.compare(inventory);
    // Ignoring ETags is safe here, since each object is read below. A copy of the vault may have other ETags.
    if (skipDamaged) inventory.run("UPDATE stored SET md5 = ''");
    inventory.run(`UPDATE entries SET state = 'damaged' WHERE ${IS_NEEDED} AND NOT ${IS_READABLE}`);
    // An object that overwrites nothing is checked where it arrives, which saves an empty cluster a second download.
    await read(step, onlyRead || skipDamaged ? IS_NEEDED : "state = 'differs'");
    return true;
  };

  try {
    const hasListing = await inParallel(all, PARTS_AT_ONCE, prepare);
    const steps = all.filter((_step, index) => hasListing[index]);
    const withoutListing = all.filter((_step, index) => !hasListing[index]);
    if (!onlyRead) {
      await inParallel(steps, PARTS_AT_ONCE, async (step) => {
        await step.destination.copy(step.inventory);
        await read(step, "state = 'failed'");
        const [failed] = step.inventory.first(1, "entries", "state = 'failed'");
        if (failed) throw new Error(`${nameOf(step.part.name, failed)} is whole in the backup, but did not arrive so.`);
      });
      for (const { part, destination, inventory } of steps) {
        await destination.deleteRest(inventory);
        const { objects } = inventory.total("entries", "holder <> '' AND state <> 'damaged'");
        vault.progress(`${part.name}: ${objects} objects are as the backup has them.`);
      }
    }
    return joinLeftOut([
      ...withoutListing.map(({ part }) => ({ count: 1, names: [`all of ${part.name}`] })),
      ...steps.map(leftOutOf),
    ]);
  } finally {
    for (const { inventory } of all) inventory.close();
  }
}

function leftOutOf({ part: { name }, inventory }: Step): LeftOut {
  return {
    count: inventory.total("entries", "state = 'damaged'").objects,
    names: inventory.first(NAMES_LEFT_OUT, "entries", "state = 'damaged'").map((entry) => nameOf(name, entry)),
  };
}
