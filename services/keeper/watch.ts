/** Checks that the replica is a whole and current copy of the live database, and mends it when it is not. */
import { log, messageOf } from "../../lib/process/log.ts";
import type { Cause } from "../../model/kube/status.ts";
import { chainOf, isWhole, newestOf, type LtxFile } from "./chain.ts";
import { noteBeginnings, prune } from "./history.ts";
import type { LocalDatabase } from "./local.ts";
import { StoreError, type Inventory, type Replica } from "./replica.ts";
import type { Keeper } from "./start.ts";

type Copying = Keeper & Required<Pick<Keeper, "copy">>;

/** With Litestream's own 30 s for its last sync, this stays inside the pod's grace period. */
const LAST_SYNC_MS = 10_000;

export function causeOf(error: unknown, otherwise: string): Cause {
  return error instanceof StoreError
    ? { reason: "StoreUnavailable", message: `${error.message} Check the store, its address and its keys.` }
    : { reason: otherwise, message: messageOf(error) };
}

/** Gives undefined if a restore would now give every row. `onDamage` is called before a repair begins. */
export async function check(keeper: Copying, onDamage: (damage: Cause) => Promise<void>): Promise<Cause | undefined> {
  const { local, copy } = keeper;
  const { litestream, replica } = copy;
  const { bucket } = litestream.address;
  let sync = await litestream.ask("sync");
  // A repair that was cut short leaves the database closed.
  if (sync.status === 409) sync = await litestream.ask("start").then(() => litestream.ask("sync"));
  const inventory = await replica.inventory();
  const { files } = inventory;
  const chain = chainOf(files);
  const localFiles = local.transactions();

  if (localFiles.length > 0 && chain.newest > newestOf(localFiles)) {
    const message = `Bucket ${bucket} has transactions that this database has not written. Stop whatever else writes to it, and move its objects away.`;
    return { reason: "ReplicaForeign", message };
  }
  // Litestream sends only what follows the replica's level 0, and never notices if its own next file is gone.
  const sent = newestOf(files.filter(({ level }) => level === 0));
  const isStuck = sent < newestOf(localFiles) && !localFiles.some(({ min }) => min === sent + 1);
  if (sync.txid === undefined && !isStuck) {
    const logs = `kubectl logs -n ${keeper.settings.namespace} ${keeper.settings.pod} -c litestream`;
    return {
      reason: "SyncFailing",
      message: `Litestream does not sync: ${litestream.redact(sync.error ?? "")}. See ${logs}`,
    };
  }
  const txid = sync.txid ?? newestOf(localFiles);
  if (isWhole(chain) && chain.reach >= txid && sent >= txid) {
    await keepHistory(keeper, inventory);
    return undefined;
  }

  const damage = {
    reason: "ReplicaBroken",
    message: `The replica in bucket ${bucket} has lost files, and is being mended from the live database. Look for a lifecycle rule on the bucket.`,
  };
  await onDamage(damage);
  await mend(keeper, files);
  const mended = chainOf(await replica.list());
  return isWhole(mended) && mended.reach >= txid ? undefined : damage;
}

/** A failure is only logged: the replica still has every row, and the next check tries again. */
async function keepHistory({ local, copy: { litestream, replica } }: Copying, inventory: Inventory): Promise<void> {
  const warn = (error: unknown): void =>
    log("warn", "could not tend the replica's history", { error: messageOf(error) });
  await noteBeginnings(replica, local, inventory).catch(warn);
  if (litestream.historyMs !== undefined)
    await prune(replica, inventory, new Date(Date.now() - litestream.historyMs)).catch(warn);
}

async function mend({ local, copy: { litestream, replica } }: Copying, files: readonly LtxFile[]): Promise<void> {
  await putBack(local, replica, files);
  if (isWhole(chainOf(await replica.list()))) return;
  // The daemon has no command for a snapshot, and two processes must not number one database's transactions.
  const stop = await litestream.ask("stop");
  if (stop.status !== 200) return;
  await litestream.replicateOnce({ snapshot: true }).finally(() => litestream.ask("start"));
  log("info", "wrote a new snapshot");
}

/** Uploads the transactions that the volume has and the replica lacks. */
async function putBack(local: LocalDatabase, replica: Replica, files: readonly LtxFile[]): Promise<void> {
  const there = new Set(files.filter(({ level }) => level === 0).map(({ max }) => max));
  for (const transaction of local.transactions().filter(({ max }) => !there.has(max)))
    await replica.upload(transaction, local.pathOf(transaction));
}

/** The last sync, once FACE and Litestream have stopped. It throws unless the replica then has every row. */
export async function close({ local, copy: { litestream, replica } }: Copying): Promise<void> {
  const files = await replica.list();
  const chain = chainOf(files);
  if (chain.newest > (local.read()?.txid ?? 0)) throw new Error("Something else has written to the replica.");
  await putBack(local, replica, files);
  await litestream.replicateOnce({ snapshot: !isWhole(chain), timeoutMs: LAST_SYNC_MS });
  const after = chainOf(await replica.list());
  if (!isWhole(after) || after.reach < newestOf(local.transactions()))
    throw new Error("The last pod could not complete the replica. Start a pod, which mends it.");
}
