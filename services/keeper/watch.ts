/** Checks that the replica is a whole and current copy of the live database, and mends it when it is not. */
import { log, messageOf } from "../../lib/process/log.ts";
import type { Cause } from "../../model/kube/status.ts";
import { chainOf, isWhole, newestOf, type LtxFile } from "./chain.ts";
import { noteBeginnings, prune } from "./history.ts";
import type { Litestream } from "./litestream.ts";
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
  const { litestream, replica, continuity } = copy;
  const { bucket } = litestream.address;
  const sync = await continuity.sync();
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
  const hasEveryFile = isWhole(chain) && chain.reach >= txid && sent >= txid;
  if (hasEveryFile && continuity.isIntact()) {
    await keepHistory(keeper, inventory);
    return undefined;
  }
  if (hasEveryFile) {
    const message = `Litestream or its keeper has restarted, so the replica in bucket ${bucket} may lack some writes. It is being copied anew from the live database.`;
    const doubt = { reason: "ReplicaBroken", message };
    await onDamage(doubt);
    await copyEveryPage(keeper);
    return doubt;
  }

  const damage = {
    reason: "ReplicaBroken",
    message: `The replica in bucket ${bucket} has lost files, and is being mended from the live database. Look for a lifecycle rule on the bucket.`,
  };
  await onDamage(damage);
  await mend(keeper, files);
  const mended = chainOf(await replica.list());
  return isWhole(mended) && mended.reach >= txid && continuity.isIntact() ? undefined : damage;
}

/** A failure is only logged: the replica still has every row, and the next check tries again. */
async function keepHistory({ local, copy: { litestream, replica } }: Copying, inventory: Inventory): Promise<void> {
  const warn = (error: unknown): void =>
    log("warn", "could not tend the replica's history", { error: messageOf(error) });
  await noteBeginnings(replica, local, inventory).catch(warn);
  if (litestream.historyMs !== undefined)
    await prune(replica, inventory, new Date(Date.now() - litestream.historyMs)).catch(warn);
}

async function mend({ local, copy }: Copying, files: readonly LtxFile[]): Promise<void> {
  const { litestream, replica, continuity } = copy;
  await putBack(local, replica, files);
  if (isWhole(chainOf(await replica.list()))) return;
  if (continuity.isIntact()) continuity.hold();
  await withoutDaemon(litestream, async () => {
    await litestream.replicateOnce({ snapshot: true });
    log("info", "wrote a new snapshot");
  });
}

/** Writes one transaction with every page. A snapshot would not do, since a restore lays merged older pages over it. */
function copyEveryPage({ local, copy: { litestream, continuity } }: Copying): Promise<void> {
  return withoutDaemon(litestream, async () => {
    local.emptyLog();
    continuity.hold();
    await litestream.replicateOnce({}).catch((error: unknown) => {
      continuity.release();
      throw error;
    });
    log("info", "copied every page");
  });
}

/** The daemon has no command for a repair, and two processes must not number one database's transactions. */
async function withoutDaemon(litestream: Litestream, repair: () => Promise<void>): Promise<void> {
  const stop = await litestream.ask("stop");
  if (stop.status === 200) await repair().finally(() => litestream.ask("start"));
}

/** Uploads the transactions that the volume has and the replica lacks. */
async function putBack(local: LocalDatabase, replica: Replica, files: readonly LtxFile[]): Promise<void> {
  const there = new Set(files.filter(({ level }) => level === 0).map(({ max }) => max));
  for (const transaction of local.transactions().filter(({ max }) => !there.has(max)))
    await replica.upload(transaction, local.pathOf(transaction));
}

/** The last sync, once FACE and Litestream have stopped. It throws unless the replica then has every row. */
export async function close(
  { local, copy: { litestream, replica } }: Copying,
  mayHaveMissedWrites: boolean,
): Promise<void> {
  const files = await replica.list();
  const chain = chainOf(files);
  if (chain.newest > (local.read()?.txid ?? 0)) throw new Error("Something else has written to the replica.");
  await putBack(local, replica, files);
  if (mayHaveMissedWrites) local.emptyLog();
  await litestream.replicateOnce({ snapshot: !isWhole(chain), timeoutMs: LAST_SYNC_MS });
  const after = chainOf(await replica.list());
  if (!isWhole(after) || after.reach < newestOf(local.transactions()))
    throw new Error("The last pod could not complete the replica. Start a pod, which mends it.");
}
