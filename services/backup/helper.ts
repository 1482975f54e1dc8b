/** What a helper does: it saves or restores one workload's database and volume, and the control plane's the buckets too. */
import { existsSync, mkdirSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { Encrypter } from "age-encryption";
import { requireEnv } from "../../lib/process/env.ts";
import { VOLUME_ROOT, type Restored, type Saved, type Task } from "../../model/face/backup/helper.ts";
import type { Part } from "../../model/face/backup/manifest.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { retiredFingerprintsOf, splitKeys } from "../../model/face/envelope-key.ts";
import { KEEPER_FILES } from "../../model/face/ledger.ts";
import { chainOf, isWhole, type Chain } from "../keeper/chain.ts";
import { Litestream } from "../keeper/litestream.ts";
import { LocalDatabase } from "../keeper/local.ts";
import { Replica, type ReplicaAddress } from "../keeper/replica.ts";
import { Catalog } from "./catalog.ts";
import { restorePart, savePart, type Tree } from "./part.ts";
import { unlessNotFound } from "./rclone.ts";
import type { Vault } from "./vault.ts";

/** The file's name in a backup, whatever the pod calls it. */
const DATABASE = "face.db";

interface Database {
  tree: Tree;
  /** In the scratch folder. */
  file: string;
  litestream: Litestream;
}

function databaseOf(vault: Vault, workload: string): Database {
  const file = join(vault.temporary(), DATABASE);
  mkdirSync(dirname(file));
  const tls = requireEnv("OBJECTSTORE_ENDPOINT").startsWith("https://");
  const litestream = new Litestream({
    directory: KEEPER_FILES.directory,
    database: file,
    tls,
    env: { ...process.env, SQLITE_PATH: file },
  });
  return { file, litestream, tree: { name: `database/${workload}`, path: dirname(file), exclude: [`/${DATABASE}-*`] } };
}

/** Without the database, which is a part of its own, and without what the keeper keeps beside it. */
function volumeOf(workload: string): Tree {
  const path = requireEnv("SQLITE_PATH");
  const [folder, name] = [dirname(path), basename(path)].map((own) => own.replace(/[*?[\]{}\\]/g, "\\$&"));
  const exclude = [`${name}`, `${name}-*`, `.${name}-*`, `.${name}-*/**`, "set-aside/**"].map(
    (own) => `${folder}/${own}`,
  );
  return { name: `volume/${workload}`, path: VOLUME_ROOT, exclude };
}

function bucketOf(name: string): Tree {
  return { name: `bucket/${name}`, path: `store:${name}`, deleting: `vacuum:${name}` };
}

export async function save(vault: Vault, task: Task & { do: "save" }, escrowTo: readonly string[]): Promise<Saved> {
  const { workload, id, buckets, isStrict } = task;
  const database = databaseOf(vault, workload);
  // The database goes first, so that the objects which its rows name are there by the time that the buckets are listed.
  const [catalog, hasDatabase] = await Promise.all([
    Catalog.fetch(vault, { listings: false }),
    fetchDatabase(database, task),
  ]);
  // What a restore has saved may be nothing at all.
  const previous = catalog?.backups.findLast(
    ({ manifest }) => manifest && manifest.kind !== "before-restore",
  )?.manifest;
  const base = { previous, damaged: catalog?.damaged ?? [], isStrict };
  const parts: Part[] = [];
  for (const tree of [...(hasDatabase ? [database.tree] : []), volumeOf(workload), ...buckets.map(bucketOf)])
    parts.push(await savePart(vault, tree, id, base));
  return { parts, ...(buckets.length > 0 && (await describeKeys(escrowTo))) };
}

/** A network plugin may admit a new pod's traffic only after a moment, so a failure is tried again. */
async function readChain(address: ReplicaAddress, tries = 4): Promise<Chain> {
  try {
    return chainOf(await new Replica(address).list());
  } catch (error) {
    if (tries === 1) throw error;
    await sleep(1000);
    return readChain(address, tries - 1);
  }
}

/** False if the workload has none. */
async function fetchDatabase(
  { file, litestream }: Database,
  { workload, txid }: Task & { do: "save" },
): Promise<boolean> {
  const chain = await readChain(litestream.address);
  if (chain.newest === 0 && txid === undefined) return false;
  if (!isWhole(chain) || chain.reach < (txid ?? 0))
    throw new Error(`The replica of ${workload} lacks some of its database. facectl status says why.`);
  await litestream.restore(litestream.address.bucket, undefined, file);
  const database = new DatabaseSync(file);
  const verdict = String(database.prepare("PRAGMA integrity_check(1)").get()?.integrity_check);
  database.close();
  if (verdict !== "ok") throw new Error(`The database of ${workload} fails SQLite's integrity check: ${verdict}`);
  return true;
}

async function describeKeys(escrowTo: readonly string[]): Promise<Omit<Saved, "parts">> {
  const { key, retired } = SECRETS.envelope;
  const all = splitKeys(`${requireEnv(key)},${process.env[retired] ?? ""}`).join();
  if (escrowTo.length === 0) return { keys: retiredFingerprintsOf(all) };
  const encrypter = new Encrypter();
  for (const recipient of escrowTo) encrypter.addRecipient(recipient);
  return { keys: retiredFingerprintsOf(all), escrow: Buffer.from(await encrypter.encrypt(all)).toString("base64") };
}

export async function restore(vault: Vault, { workload, id, parts }: Task & { do: "restore" }): Promise<Restored> {
  const [database, volume] = [databaseOf(vault, workload), volumeOf(workload)];
  for (const part of parts) {
    const tree =
      [database.tree, volume].find(({ name }) => name === part.name) ?? bucketOf(relative("bucket", part.name));
    await restorePart(vault, tree, id, part);
  }

  // The keeper then starts from the replica, as after any move, whichever volume or node its pod gets.
  const local = VOLUME_ROOT + requireEnv("SQLITE_PATH");
  if (existsSync(local)) new LocalDatabase(local).setAside(`${new Date().toISOString().replaceAll(":", "")}-restore`);
  const { address } = database.litestream;
  const replica = `replica:${address.bucket}/${address.path}`;
  const exists = await vault.rclone.run(["delete", replica]).then(() => true, unlessNotFound);
  if (!exists) await vault.rclone.makeBucket(replica);
  if (!existsSync(database.file)) return {};
  await database.litestream.replicateOnce({ snapshot: true });
  const chain = await readChain(address);
  if (!isWhole(chain)) throw new Error(`The new replica of ${workload} is not whole.`);
  return { txid: chain.reach };
}
