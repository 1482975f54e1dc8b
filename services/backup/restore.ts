/** The Job's half of a restore. It takes each step only if the record lets it, and each step is safe to repeat. */
import { randomUUID } from "node:crypto";
import { messageOf } from "../../lib/process/log.ts";
import { partsFor, type Restored, type RestoreTask } from "../../model/face/backup/helper.ts";
import { joinLeftOut } from "../../model/face/backup/left-out.ts";
import { NOT_WHOLE, type BackupManifest } from "../../model/face/backup/manifest.ts";
import {
  advance,
  GIVEN_UP,
  RestoreRefusal,
  type RestoreEvent,
  type RestoreRecord,
} from "../../model/face/backup/restore-record.ts";
import type { BackupState } from "../../model/face/backup/state.ts";
import { dataLocationOf, isOnHostPaths } from "../../model/face/database/data-location.ts";
import { restoreFromOf } from "../../model/face/database/keeper-env.ts";
import { restoreIdOf, type Ledger, type Place } from "../../model/face/database/ledger.ts";
import { ledgerLease } from "../keeper/ledger-lease.ts";
import { Catalog } from "./catalog.ts";
import { create } from "./create.ts";
import type { Run } from "./run.ts";
import { isStopped, readWriters, type Writer } from "./writers.ts";

const NO_SAVE = "To give that data up, add --no-save.";

/** Reads what a restore would need, while FACE still serves. A workload that has never run has nothing to lose. */
export async function readForRestore(run: Run, id: string, skipDamaged: boolean): Promise<void> {
  const manifest = await requireRestorable(await Catalog.fetch(run.vault), id, skipDamaged);
  const writers = (await readWriters(run)).filter(({ place, pods }) => place ?? pods.length > 0);
  run.vault.progress(`Reading what backup ${id} would bring back.`);
  await run.helpers.run(tasksFor(writers, "read", manifest, skipDamaged));
}

/** Continues the restore with this id from its current phase, until the data is replaced. */
export async function restore(run: Run, id: string): Promise<RestoreRecord> {
  const { lock } = run;
  const recordIn = ({ restore: record }: BackupState): RestoreRecord => {
    if (record?.id !== id) throw new RestoreRefusal(GIVEN_UP);
    return record;
  };
  const swap = async (event: RestoreEvent): Promise<RestoreRecord> =>
    recordIn(await lock.update((state) => ({ ...state, restore: advance(state.restore, event) })));
  lock.guard = recordIn;

  const record = recordIn(await lock.renew());
  if (record.phase === "replaced") return record;
  const catalog = await Catalog.fetch(run.vault);
  const manifest = await requireRestorable(catalog, record.backup, record.skipDamaged);
  if (record.phase === "replacing") await requireSave(catalog, record);
  else {
    // From this update on no keeper lets FACE start, so a writer that is stopped after it stays stopped.
    await swap({ type: "save", id });
    await requireStopped(run);
    await swap({ type: "replace", id, saved: record.save ? await saveFirst(run) : undefined });
  }

  const tasks = tasksFor(await requireStopped(run), "restore", manifest, record.skipDamaged);
  run.vault.progress(`Restoring backup ${manifest.id}.`);
  const results = await run.helpers.run<Restored>(tasks);
  for (const [index, [writer]] of tasks.entries()) {
    const { database, node } = results[index] ?? {};
    if (database) await noteNewDatabase(run, writer, database.txid, node);
  }
  const leftOut = joinLeftOut(results.map((result) => result.leftOut));
  const restored = tasks.flatMap(([, { parts }]) => parts);
  const skipped = manifest.parts.filter((part) => !restored.includes(part)).map(({ name }) => name);
  // This drops any checkpoint's hold, since it was for data that is no longer there.
  await lock.update(({ lastGood, restore: current }) => ({
    restore: current,
    lastGood: lastGood ?? (record.skipDamaged ? undefined : { id: manifest.id, at: manifest.startedAt }),
  }));
  return swap({ type: "replaced", id, leftOut, skipped });
}

async function requireRestorable(catalog: Catalog, id: string, skipDamaged: boolean): Promise<BackupManifest> {
  const backup = catalog.require(id);
  await catalog.check([backup]);
  if (backup.manifest && (backup.state === "good" || skipDamaged)) return backup.manifest;
  throw new Error(`Backup ${id} is ${backup.state}. ${backup.problems.join(" ")}`, {
    cause: backup.manifest && NOT_WHOLE,
  });
}

/** Fails if the `before-restore` backup is damaged, since going on would delete the rest of the old data. */
async function requireSave(catalog: Catalog, { save, saved }: RestoreRecord): Promise<void> {
  if (!save || saved === undefined) return;
  const backups = catalog.backups.filter(({ id }) => id === saved);
  await catalog.check(backups);
  if (backups[0]?.state !== "good")
    throw new Error(
      `What was there before is no longer whole in backup ${saved}. ${backups[0]?.problems.join(" ") ?? ""} ${NO_SAVE}`,
    );
}

async function requireStopped(run: Run): Promise<Writer[]> {
  const writers = await readWriters(run);
  const running = writers.find((writer) => !isStopped(writer));
  if (running) throw new Error(`${running.name} is not stopped.`);
  return writers;
}

async function saveFirst(run: Run): Promise<string> {
  run.vault.progress("Saving what is about to be replaced.");
  try {
    return (await create(run, "before-restore")).id;
  } catch (error) {
    if (error instanceof RestoreRefusal) throw error;
    throw new Error(`What is there now cannot be saved. ${messageOf(error)} ${NO_SAVE}`, {
      cause: error,
    });
  }
}

function tasksFor(
  writers: readonly Writer[],
  action: RestoreTask["do"],
  { id, parts: all }: BackupManifest,
  skipDamaged: boolean,
): [Writer, RestoreTask][] {
  return writers.flatMap((writer): [Writer, RestoreTask][] => {
    const parts = partsFor(writer.name, writer.pod, all);
    return parts.length > 0 ? [[writer, { do: action, workload: writer.name, id, parts, skipDamaged }]] : [];
  });
}

/** Writes the restored database into the ledger. Without `txid`, the workload has no database. */
async function noteNewDatabase(
  { client, namespace }: Run,
  { name, pod, placeId, place }: Writer,
  txid: number | undefined,
  node = place?.node ?? "",
): Promise<void> {
  const restoreFrom = restoreFromOf(pod);
  const restored: Place = {
    ...place,
    // The files are now where the helper has put them.
    volume: place?.volume ?? (isOnHostPaths(pod) ? "hostPath" : "claim"),
    node,
    // A new id makes every file that any node still has a stale one.
    file: randomUUID(),
    run: "",
    lag: undefined,
    notice: undefined,
    // A `restoreFrom` that is still in the spec must not be carried out over this database.
    restore: restoreFrom ? restoreIdOf(restoreFrom) : place?.restore,
    hasData: txid !== undefined,
    txid: txid ?? 0,
    closed: true,
    build: dataLocationOf(pod).build,
    importsFrom: undefined,
  };
  // The restored buckets have nothing that a later build has written since.
  const ofDefaultBuild = (places: Ledger["places"]): Ledger["places"] =>
    Object.fromEntries(Object.entries(places).filter(([, known]) => !known?.build));
  await ledgerLease(client, { workload: name, namespace, pod: "", placeId }).update(({ places, replicas }) => ({
    places: { ...ofDefaultBuild(places), [placeId]: restored },
    current: placeId,
    replicas,
  }));
}
