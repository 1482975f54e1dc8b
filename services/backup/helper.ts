/** What a helper does: it saves or restores one workload's database and volume, and the control plane's the buckets too. */
import { join, relative } from "node:path";
import { Encrypter } from "age-encryption";
import type { Restored, RestoreTask, Saved, SaveTask, Task } from "../../model/face/backup/helper.ts";
import { belongsTo } from "../../model/face/backup/installation.ts";
import { joinLeftOut } from "../../model/face/backup/left-out.ts";
import type { Part } from "../../model/face/backup/manifest.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { LocalDatabase } from "../keeper/local.ts";
import { Catalog } from "./catalog.ts";
import { fetchDatabase, replaceDatabase, type Database, type DatabaseReplica } from "./database.ts";
import { restorePart, savePart, saveSealedPart } from "./part.ts";
import { replaceParts, type Destination } from "./replace.ts";
import { TreeDestination, type Tree } from "./tree.ts";
import type { Vault } from "./vault.ts";
import { VolumeDestination } from "./volume-destination.ts";
import { saveVolume, type Volume } from "./volume.ts";

export interface HelperContext {
  vault: Vault;
  /** Has the workload's folders, under their own names. */
  volumeRoot: string;
  /** As the backend names it. */
  databasePath: string;
  openReplica: () => DatabaseReplica;
  /** The keys of the envelope's Secret, which the vault's keyring has too. */
  envelopeKeys: readonly string[];
  escrowTo: readonly string[];
}

export function runTask(context: HelperContext, task: Task): Promise<Saved | Restored> {
  return task.do === "save" ? save(context, task) : restore(context, task);
}

async function save(context: HelperContext, task: SaveTask): Promise<Saved> {
  const { vault } = context;
  const { workload, id, buckets, installation, isStrict } = task;
  const keys = await describeKeys(context, task);
  const folder = vault.temporary();
  // The database goes first, so that the objects which its rows name are there by the time that the buckets are listed.
  const [catalog, hasDatabase] = await Promise.all([
    Catalog.fetch(vault),
    fetchDatabase(databaseOf(context), task, vault.temporary(), folder),
  ]);
  // What a restore has saved may be nothing at all.
  const previous = catalog.backups.findLast(
    (backup) => backup.manifest && backup.manifest.kind !== "before-restore" && belongsTo(backup, installation),
  )?.manifest;
  const base = { previous, damaged: catalog.damaged, isStrict };
  const parts: Part[] = [];
  if (hasDatabase) parts.push(await saveVolume(vault, { name: `database/${workload}`, root: folder }, id, base));
  parts.push(await saveVolume(vault, volumeOf(context, workload), id, base));
  for (const bucket of buckets)
    parts.push(
      await (task.plainBuckets.includes(bucket) ? savePart : saveSealedPart)(vault, bucketOf(bucket), id, base),
    );
  return { parts, ...keys };
}

/** Only the control plane's helper puts the keys in escrow. */
async function describeKeys(
  { vault, envelopeKeys, escrowTo }: HelperContext,
  { keys: needed, buckets }: SaveTask,
): Promise<Omit<Saved, "parts">> {
  const keys = vault.keyring.fingerprints;
  const lost = needed.filter((fingerprint) => !keys.includes(fingerprint));
  if (lost.length > 0)
    throw new Error(
      `The data is sealed with the key ${lost.join(" and ")}, which Secret ${SECRETS.envelope.name} no longer holds. Put it back with facectl up --refresh, or from your copy of the key.`,
    );
  if (escrowTo.length === 0 || buckets.length === 0) return { keys };
  const encrypter = new Encrypter();
  for (const recipient of escrowTo) encrypter.addRecipient(recipient);
  return { keys, escrow: Buffer.from(await encrypter.encrypt(envelopeKeys.join())).toString("base64") };
}

async function restore(context: HelperContext, task: RestoreTask): Promise<Restored> {
  const { vault } = context;
  const { workload, id, parts, skipDamaged } = task;
  const options = { damaged: (await Catalog.fetch(vault)).damaged, skipDamaged, onlyRead: task.do === "read" };
  const volume = volumeOf(context, workload);
  const database = { name: `database/${workload}`, path: vault.temporary() };
  const databasePart = parts.find(({ name }) => name === database.name);
  const destinationOf = ({ name }: Part): Destination =>
    name === volume.name
      ? new VolumeDestination(vault, volume)
      : new TreeDestination(vault, bucketOf(relative("bucket", name)));

  // The database waits in the scratch folder, and takes the live one's place once all else has come back.
  const ofDatabase = databasePart ? await restorePart(vault, database, id, databasePart, options) : joinLeftOut([]);
  const others = parts
    .filter((part) => part !== databasePart)
    .map((part): [Part, Destination] => [part, destinationOf(part)]);
  const leftOut = joinLeftOut([ofDatabase, await replaceParts(vault, id, others, options)]);
  if (options.onlyRead || ofDatabase.count > 0) return { leftOut };
  return { leftOut, database: await replaceDatabase(databaseOf(context), workload, database.path) };
}

function databaseOf({ volumeRoot, databasePath, openReplica }: HelperContext): Database {
  return { local: new LocalDatabase(join(volumeRoot, databasePath)), replica: openReplica() };
}

function volumeOf({ volumeRoot, databasePath }: HelperContext, workload: string): Volume {
  const database = Buffer.from(relative("/", databasePath)).toString("latin1");
  return { name: `volume/${workload}`, root: volumeRoot, database };
}

function bucketOf(name: string): Tree {
  return { name: `bucket/${name}`, path: `store:${name}`, deleting: `vacuum:${name}` };
}
