/** Puts the right database in place before FACE starts, or says why there is none. Each step is safe to repeat. */
import { randomUUID } from "node:crypto";
import { renameSync } from "node:fs";
import { log } from "../../lib/process/log.ts";
import { restoreIdOf, spansAfterStart, type Ledger, type Place } from "../../model/face/database/ledger.ts";
import type { Cause } from "../../model/kube/status.ts";
import { chainOf, newestOf, type LtxFile } from "./chain.ts";
import type { Continuity } from "./continuity.ts";
import { decide } from "./decide.ts";
import type { LedgerStore } from "./ledger-lease.ts";
import type { Litestream } from "./litestream.ts";
import type { LocalDatabase } from "./local.ts";
import { choosePoint, type DatedFile } from "./point-in-time.ts";
import { Replica } from "./replica.ts";
import type { Settings } from "./settings.ts";

export interface Keeper {
  settings: Settings;
  ledger: LedgerStore;
  local: LocalDatabase;
  /** It is undefined without an object store. */
  copy?: { litestream: Litestream; replica: Replica; continuity: Continuity };
}

/** A reason not to start that the user has to act on. */
export class Held extends Error {
  readonly hold: Cause;
  constructor(hold: Cause) {
    super(hold.message);
    this.hold = hold;
  }
}

const HEADS_AT_ONCE = 16;

/** Gives the ledger's entry for the database that FACE may now open. */
export async function start(keeper: Keeper): Promise<Place> {
  const { settings, local, copy } = keeper;
  if (!local.tryLock()) {
    const message = "Another pod of this workload still has the database open. This one starts once that has stopped.";
    throw new Held({ reason: "DatabaseInUse", message });
  }
  const { ledger, hasServed } = await keeper.ledger.read();
  const files = (await copy?.replica.list()) ?? [];
  const found = local.read();
  const replica = chainOf(files);
  const decision = decide({ settings, ledger, hasServed, local: found, replica });
  if (decision.hold) throw new Held(decision.hold);

  const { start: how } = decision;
  const { keys } = settings;
  const file = how === "keep" ? (found?.id ?? randomUUID()) : randomUUID();
  const txid = how === "keep" ? (found?.txid ?? 0) : replica.newest;
  let { notice } = decision;
  // If the last pod did not close the database, its Litestream may have missed writes: see continuity.ts.
  if (how === "keep" && found?.state !== "closed" && copy && !settings.importing) local.emptyLog();
  if (how === "adopt") local.forgetHistory();
  else if (how !== "keep") {
    local.clearDraft();
    if (how === "restore") await copy?.litestream.restore(copy.litestream.address.bucket, replica.reach, local.draft);
    if (how === "seed") notice = await seed(keeper, ledger);
    const folder = local.setAside(new Date().toISOString().replaceAll(":", ""));
    if (folder) log("warn", "set a stale database aside", { folder });
    local.mark({ id: file, txid, state: "fresh", keys });
    if (how !== "begin") renameSync(local.draft, local.path);
  }
  if (copy && newestOf(local.transactions()) < replica.newest) await alignLevelZero(copy.replica, files);

  const { placeId, run, node, volume, restoreFrom, build } = settings;
  const restore = restoreFrom ? restoreIdOf(restoreFrom) : ledger.places[placeId]?.restore;
  const place: Place = { file, run, node, volume, txid, restore, notice, hasData: local.exists, closed: false, build };
  await keeper.ledger.update((latest) => afterStart(latest, settings, place));
  local.mark({ id: file, txid, state: "open", keys });
  log("info", "FACE may start", { database: how, txid, notice: notice?.message });
  return place;
}

function afterStart(ledger: Ledger, { placeId, store, importing }: Settings, place: Place): Ledger {
  const enter = (places: Ledger["places"], current: string, replica?: Settings["store"]): Ledger => ({
    places: { ...ledger.places, ...places },
    current,
    replicas: spansAfterStart(ledger, { place: current, store: replica }, new Date()),
  });
  if (!importing) return enter({ [placeId]: place }, placeId, store);
  // An importer leaves the database as it finds it, and from now on the buckets are the later build's.
  const earlier = { ...place, build: undefined, closed: ledger.places[placeId]?.closed ?? true };
  const later = { ...place, hasData: false, txid: 0, restore: undefined, importsFrom: importing.from };
  return enter({ [placeId]: earlier, [importing.placeId]: later }, importing.placeId);
}

/** Throws what `start` would throw, and changes nothing. It runs while the serving pod still has the volume. */
export async function trial(keeper: Keeper): Promise<void> {
  const { settings, copy } = keeper;
  const { ledger, hasServed } = await keeper.ledger.read();
  const { placeId, volume } = settings;
  const replica = chainOf((await copy?.replica.list()) ?? []);
  const place = ledger.places[placeId];
  // The trial cannot see the file, so it assumes that the file is where the ledger says.
  const isKept =
    place?.hasData &&
    place.volume === volume &&
    (volume === "claim" || (volume === "hostPath" && place.node === settings.node));
  const local = isKept ? { id: place.file, txid: Infinity } : undefined;
  // The serving pod will replicate the rest as it stops, unless its replica is behind already.
  if (place && ledger.current === placeId) place.closed ||= !place.lag;
  const decision = decide({ settings, ledger, hasServed, local, replica });
  if (decision.hold) throw new Held(decision.hold);
  if (decision.start === "seed") await planSeed(keeper, ledger);
}

/**
 * Litestream continues the numbering of the replica's level 0. If that level has expired, it would begin again at 1,
 * and every later restore would prefer the old files for their higher numbers.
 */
async function alignLevelZero(replica: Replica, files: readonly LtxFile[]): Promise<void> {
  const newest = newestOf(files);
  const last = files.filter(({ max }) => max === newest).sort((a, b) => b.min - a.min || a.level - b.level)[0];
  if (last && !files.some(({ level, max }) => level === 0 && max === newest))
    await replica.copy(last, { level: 0, min: newest, max: newest });
}

async function seed(keeper: Keeper, ledger: Ledger): Promise<Cause> {
  const { bucket, txid, notice } = await planSeed(keeper, ledger);
  await keeper.copy?.litestream.restore(bucket, txid, keeper.local.draft);
  return notice;
}

async function planSeed(
  { settings, copy }: Keeper,
  { places, replicas }: Ledger,
): Promise<{ bucket: string; txid: number; notice: Cause }> {
  if (!settings.restoreFrom || !copy) throw new Error("restoreFrom needs an object store.");
  const { bucket, timestamp } = settings.restoreFrom;
  const replica = new Replica({ ...copy.litestream.address, bucket });
  const { files, beginnings } = await replica.inventory();
  const span = replicas?.findLast(({ store }) => store?.bucket === bucket);
  const place = span && places[span.place];
  const source = {
    bucket,
    files: await withMoments(replica, files),
    beginnings: await withMoments(replica, beginnings),
    isBehind: place?.lag !== undefined || (place?.txid ?? 0) > newestOf(files),
  };
  const point = choosePoint(source, timestamp, new Date());
  if (point.hold) throw new Held(point.hold);
  return { bucket, ...point };
}

async function withMoments(replica: Replica, files: readonly LtxFile[]): Promise<DatedFile[]> {
  const dated: DatedFile[] = [];
  for (let next = 0; next < files.length; next += HEADS_AT_ONCE) {
    const batch = files.slice(next, next + HEADS_AT_ONCE);
    dated.push(...(await Promise.all(batch.map(async (file) => ({ ...file, moment: await replica.momentOf(file) })))));
  }
  return dated;
}
