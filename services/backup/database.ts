/** A workload's database as a helper reaches it: the file on its volume, and its replica. */
import { copyFileSync, existsSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { messageOf } from "../../lib/process/log.ts";
import type { Restored, SaveTask } from "../../model/face/backup/helper.ts";
import { isWhole, type Chain } from "../keeper/chain.ts";
import { decide } from "../keeper/decide.ts";
import type { LocalDatabase } from "../keeper/local.ts";

/** The file's name in a backup, whatever the pod calls it. */
export const DATABASE = "face.db";

export interface DatabaseReplica {
  /** The replica's location, for messages. */
  store: { endpoint: string; bucket: string; tls: boolean };
  chain(): Promise<Chain>;
  /** Writes its newest state to `file`. */
  download(file: string): Promise<void>;
  /** Empties the replica, and starts it anew from `file` if one is given. */
  reset(file?: string): Promise<void>;
}

export interface Database {
  local: LocalDatabase;
  replica: DatabaseReplica;
}

/** Copies FACE's database into `folder`, by way of `scratch`. It gives false if the workload has none. */
export async function fetchDatabase(
  { local, replica }: Database,
  task: SaveTask,
  scratch: string,
  folder: string,
): Promise<boolean> {
  const source = chooseSource({ local, replica }, task, await replica.chain());
  if (!source) return false;
  for (const path of [scratch, folder]) mkdirSync(path);
  const file = join(scratch, DATABASE);
  try {
    if (source === "replica") await replica.download(file);
    else
      for (const suffix of ["", "-wal", "-journal"])
        if (existsSync(local.path + suffix)) copyFileSync(local.path + suffix, file + suffix);
    checkIntegrity(file);
  } catch (error) {
    const what = `The ${source} of ${task.workload} gives no sound database: ${messageOf(error)}.`;
    const fix = `If that happens again while the store is up, the replica is damaged. While ${task.workload} is running, move the objects out of bucket ${replica.store.bucket}, and its keeper writes a new replica from the live database.`;
    throw new Error(source === "replica" ? `${what} ${fix}` : what, { cause: error });
  }
  renameSync(file, join(folder, DATABASE));
  return true;
}

/** The check also leaves the database in one file, since SQLite merges the write-ahead log into it as it closes. */
function checkIntegrity(file: string): void {
  const database = new DatabaseSync(file);
  try {
    const verdict = String(database.prepare("PRAGMA integrity_check(1)").get()?.integrity_check);
    if (verdict !== "ok") throw new Error(`SQLite's integrity check says ${verdict}`);
  } finally {
    database.close();
  }
}

/** If no pod has the database open, this chooses the copy that the keeper would start FACE on. */
function chooseSource(
  { local, replica: { store } }: Database,
  task: SaveTask,
  chain: Chain,
): "volume" | "replica" | undefined {
  const { workload, placeId, place, keys } = task;
  if (!task.mayReadVolume) {
    if (chain.newest === 0 && !place?.hasData) return undefined;
    if (isWhole(chain) && chain.reach >= (place?.txid ?? 0)) return "replica";
    throw new Error(`The replica of ${workload} lacks some of its database. facectl status says why.`);
  }
  const decision = decide({
    settings: { placeId, store, keys },
    ledger: { places: { [placeId]: place } },
    hasServed: false,
    local: local.read(),
    replica: chain,
  });
  if (decision.hold)
    throw new Error(
      `${workload} has no whole database. ${decision.hold.message.replace(/ To give those rows up.*/, "")}`,
    );
  if (decision.start === "begin") return undefined;
  return decision.start === "restore" ? "replica" : "volume";
}

/**
 * Replaces the workload's database with the one in `folder`, or with none. The keeper then starts from the replica, as
 * after any move, whichever volume or node its pod gets.
 */
export async function replaceDatabase(
  { local, replica }: Database,
  workload: string,
  folder: string,
): Promise<NonNullable<Restored["database"]>> {
  if (local.exists) local.setAside(`${new Date().toISOString().replaceAll(":", "")}-restore`);
  const file = join(folder, DATABASE);
  if (!existsSync(file)) return replica.reset().then(() => ({}));
  await replica.reset(file);
  const chain = await replica.chain();
  if (!isWhole(chain)) throw new Error(`The new replica of ${workload} is not whole.`);
  return { txid: chain.reach };
}
