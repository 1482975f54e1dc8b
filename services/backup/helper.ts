/** A helper saves or restores one workload's database and volume. The control plane's also does the buckets. */
import { accessSync, constants, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { Encrypter } from "age-encryption";
import { inParallel } from "../../lib/parallel.ts";

import {
  NOT_PREPARED,
  type Restored,
  type RestoreTask,
  type Saved,
  type SaveTask,
  type StandbyTask,
  type Task,
} from "../../model/face/backup/helper.ts";
import { belongsTo } from "../../model/face/backup/installation.ts";
import { joinLeftOut } from "../../model/face/backup/left-out.ts";
import type { Part } from "../../model/face/backup/manifest.ts";
import { parsePartName, partName } from "../../model/face/backup/part-name.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { LocalDatabase } from "../keeper/local.ts";
import { Catalog } from "./catalog.ts";
import { fetchDatabase, replaceDatabase, type Database, type DatabaseReplica } from "./database.ts";
import { PARTS_AT_ONCE, preload, type History } from "./listing.ts";
import { restorePart, savePart, saveSealedPart } from "./part.ts";
import { replaceParts, type Destination } from "./replace.ts";
import { TreeDestination, type Tree } from "./tree.ts";
import type { Vault } from "./vault.ts";
import { VolumeDestination } from "./volume-destination.ts";
import { saveVolume, type Volume } from "./volume.ts";

export interface HelperContext {
  vault: Vault;
  /** The folder that has the workload's folders, under their own names. */
  volumeRoot: string;
  /** The database's path as the backend sees it. */
  databasePath: string;
  node?: string;
  /** It is undefined for a build that has no database. */
  openReplica?: () => DatabaseReplica;
  /** The keys of the envelope's Secret, which the vault's keyring has too. */
  envelopeKeys: readonly string[];
  escrowTo: readonly string[];
  /** A helper that stands by calls this once it is ready. */
  awaitTask: () => Promise<SaveTask | undefined>;
}

export function runTask(context: HelperContext, task: Task): Promise<Saved | Restored | null> {
  if (task.do === "standby") return standBy(context, task);
  return task.do === "save" ? save(context, task) : restore(context, task);
}

/** Gives null if no task has come. The Job then starts another helper. */
async function standBy(context: HelperContext, task: StandbyTask): Promise<Saved | null> {
  const { workload, buckets } = task;
  const names = [
    partName("database", workload),
    partName("volume", workload),
    ...buckets.map((bucket) => bucketOf(bucket).name),
  ];
  const history = await preload(context.vault, names, await readHistory(context.vault, task));
  const assigned = await context.awaitTask();
  return assigned ? save(context, assigned, history) : null;
}

async function readHistory(vault: Vault, { installation }: SaveTask | StandbyTask): Promise<History> {
  const catalog = await Catalog.fetch(vault);
  // A `before-restore` backup may be empty, so no backup builds on one.
  const previous = catalog.backups.findLast(
    (backup) => backup.manifest && backup.manifest.kind !== "before-restore" && belongsTo(backup, installation),
  )?.manifest;
  return { previous, damaged: catalog.damaged };
}

async function save(context: HelperContext, task: SaveTask, preloaded?: History): Promise<Saved> {
  const { vault } = context;
  const { workload, id, buckets, plainBuckets, isStrict } = task;
  const keys = await describeKeys(context, task);
  if (isStrict) refuseOtherVolume(context, task);
  const folder = vault.temporary();
  const database = databaseOf(context);
  // The database goes first, so that the objects which its rows name are there by the time that the buckets are listed.
  const [history, hasDatabase] = await Promise.all([
    preloaded ?? readHistory(vault, task),
    database && fetchDatabase(database, task, vault.temporary(), folder),
  ]);
  const base = { ...history, isStrict };
  const volumes = [volumeOf(context, workload)];
  if (hasDatabase) volumes.unshift({ name: partName("database", workload), root: folder });
  // The buckets begin first, since they take longest.
  const savers = [
    ...buckets.map(
      (bucket) => () => (plainBuckets.includes(bucket) ? savePart : saveSealedPart)(vault, bucketOf(bucket), id, base),
    ),
    ...volumes.map((volume) => () => saveVolume(vault, volume, id, base)),
  ];
  return { parts: await inParallel(savers, PARTS_AT_ONCE, (saver) => saver()), ...keys };
}

/** A host path is made anew if it is absent, as on a node that was replaced. Saving that would pass for a good backup. */
function refuseOtherVolume({ volumeRoot, databasePath }: HelperContext, { workload, place, buckets }: SaveTask): void {
  // No pod has run since a restore, which leaves no database on the volume.
  if (place?.volume !== "hostPath" || place.run === "" || place.importsFrom) return;
  // A runner with no database has nothing that it could not make again.
  if (!place.hasData && buckets.length === 0) return;
  const local = new LocalDatabase(join(volumeRoot, databasePath));
  if ((place.hasData ? local.read() : local.readMark())?.id !== place.file)
    throw new Error(
      `Node ${place.node} no longer has the files that ${workload} last ran on. Restore a backup, or start it anew.`,
    );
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
  if (task.do === "restore" && !mountsOf(context).every(isWritable))
    throw new Error(`The volume of ${workload} cannot be written to.`, { cause: NOT_PREPARED });
  const options = { damaged: (await Catalog.fetch(vault)).damaged, skipDamaged, onlyRead: task.do === "read" };
  const volume = volumeOf(context, workload);
  const database = { name: partName("database", workload), path: vault.temporary() };
  const databasePart = parts.find(({ name }) => name === database.name);
  const destinationOf = ({ name }: Part): Destination =>
    name === volume.name
      ? new VolumeDestination(vault, volume)
      : new TreeDestination(vault, bucketOf(parsePartName(name).subject));

  // The database waits in the scratch folder, and replaces the live one only after all else is restored.
  const ofDatabase = databasePart ? await restorePart(vault, database, id, databasePart, options) : joinLeftOut([]);
  const others = parts
    .filter((part) => part !== databasePart)
    .map((part): [Part, Destination] => [part, destinationOf(part)]);
  const leftOut = joinLeftOut([ofDatabase, await replaceParts(vault, id, others, options)]);
  if (options.onlyRead || ofDatabase.count > 0) return { leftOut };
  const live = databaseOf(context);
  return { leftOut, node: context.node, database: live ? await replaceDatabase(live, workload, database.path) : {} };
}

function mountsOf({ volumeRoot }: HelperContext): string[] {
  return readdirSync(volumeRoot).map((name) => join(volumeRoot, name));
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function databaseOf({ volumeRoot, databasePath, openReplica }: HelperContext): Database | undefined {
  return openReplica && { local: new LocalDatabase(join(volumeRoot, databasePath)), replica: openReplica() };
}

function volumeOf({ volumeRoot, databasePath }: HelperContext, workload: string): Volume {
  const database = Buffer.from(relative("/", databasePath)).toString("latin1");
  return { name: partName("volume", workload), root: volumeRoot, database };
}

function bucketOf(name: string): Tree {
  return { name: partName("bucket", name), path: `store:${name}`, deleting: `vacuum:${name}` };
}
