/** Carries out a request, under the lock if it may change anything. */
import { once } from "node:events";
import { messageOf } from "../../lib/process/log.ts";
import { belongsTo, installationOf } from "../../model/face/backup/installation.ts";
import type { Backup, BackupManifest, Request, Results } from "../../model/face/backup/manifest.ts";
import { advance, describeRestore } from "../../model/face/backup/restore-record.ts";
import { findExpired } from "../../model/face/backup/retention.ts";
import type { BackupState } from "../../model/face/backup/state.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { Catalog } from "./catalog.ts";
import { create, standBy } from "./create.ts";
import { removeBackups } from "./remove.ts";
import { readForRestore, restore } from "./restore.ts";
import type { Run } from "./run.ts";
import type { Vault } from "./vault.ts";
import { isRunning, listLeases, readWriters, stopWriters } from "./writers.ts";
import { isImporter } from "../../model/face/move.ts";

type Result = Results[keyof Results];
export type LockedRequest = Exclude<Request, { do: "list" | "probe" }>;

/** Lists and checks the backups. It needs no API server. */
export async function list(vault: Vault, { readOnly }: Request & { do: "list" }): Promise<Results["list"]> {
  const catalog = await Catalog.fetch(vault);
  if (catalog.backups.length > 0 && readOnly && (await vault.isWritable()))
    throw new Error(`The login ${SECRETS.backupReader.name} can write to the backups. Let it only read.`);
  await catalog.check();
  return { backups: catalog.backups.map(brief) };
}

/** Tries the login. It makes no bucket, and needs no API server. */
export async function probe(vault: Vault): Promise<Results["probe"]> {
  const hasBucket = await vault.rclone.list(vault.backups, () => undefined);
  if (hasBucket) await vault.probe();
  return { hasBucket };
}

/** Takes the lock and carries out `request`. Aborting `stop` ends the work at once. */
export async function serve(run: Run, request: LockedRequest, stop: AbortController): Promise<Result> {
  const { lock, helpers, vault } = run;
  await lock.take(stop, () => vault.progress("Waiting for another run to end."));
  try {
    const stopped = once(stop.signal, "abort").then(() => Promise.reject(stop.signal.reason as Error));
    const result = await Promise.race([helpers.dismiss().then(() => underLock(run, request)), stopped]);
    await lock.release();
    return result;
  } catch (error) {
    stop.abort(error);
    const isBackup = request.do === "create" || request.do === "checkpoint";
    const failure = { by: lock.holder, message: messageOf(error).slice(0, 800) };
    // A checkpoint that has failed lets the old release start again, and need not wait for its helpers to do so.
    const end = ({ hold, ...state }: BackupState): BackupState => ({
      ...state,
      ...(isBackup && { failure }),
      hold: hold?.by === lock.holder ? undefined : hold,
    });
    await lock
      .update(end)
      .then(() => helpers.dismiss())
      .then(() => lock.release())
      .catch(() => undefined);
    throw error;
  }
}

async function underLock(run: Run, request: LockedRequest): Promise<Result> {
  switch (request.do) {
    case "create":
      return backUp(run);
    case "checkpoint":
      return checkpoint(run, request);
    case "verify":
      return verify(run, request.id);
    case "delete":
      return deleteBackups(run, request.ids);
    case "read":
      await readForRestore(run, request.id, request.skipDamaged).catch(async (error: unknown) => {
        await recount(run).catch(() => undefined);
        throw error;
      });
      return { id: request.id };
    case "restore":
      return restore(run, request.record);
  }
}

async function backUp(run: Run): Promise<Results["create"]> {
  const { vault, lock } = run;
  await refuseHalfReplaced(run);
  const backup = await create(run, "regular");
  const isServing = (await readWriters(run)).some(isRunning);
  // If a restore's command ended before it cleared the record, and FACE is serving again, clear it here.
  const { restore: record } = await lock.update((state) =>
    isServing && state.restore
      ? { ...state, restore: advance(state.restore, { type: "finish", id: state.restore.id }) }
      : state,
  );
  const catalog = await Catalog.fetch(vault);
  const expired = (await findPrunable(run, catalog)).filter((id) => id !== record?.backup && id !== record?.saved);
  const { removed: pruned, locked } = await removeBackups(vault, catalog, expired);
  if (pruned.length > 0) vault.progress(`Removed ${pruned.join(", ")}.`);
  for (const { id, why } of locked) vault.progress(`Left backup ${id}, since ${why}.`);
  return { backup: withoutSettings(backup), pruned, locked };
}

/** Finds the expired backups. Checking them lists the store again, so it is done only if `keep` is exceeded. */
async function findPrunable(run: Run, catalog: Catalog): Promise<string[]> {
  const expiredOf = (backups: Backup[]): string[] => findExpired(backups, run.plan.keep, run.now().getTime());
  const backups = await backupsOfInstallation(run, catalog);
  const ifAllGood = backups.map((backup): Backup => (backup.manifest ? { ...backup, state: "good" } : backup));
  if (expiredOf(ifAllGood).length === 0) return [];
  await catalog.check(backups);
  return expiredOf(backups);
}

async function checkpoint(run: Run, request: Request & { do: "checkpoint" }): Promise<Results["checkpoint"]> {
  const { vault, lock } = run;
  await refuseHalfReplaced(run);
  // A first backup copies most data while the writers serve, and finds a store outage before they are stopped.
  // No regular backup is made of an unfinished move.
  const writers = await readWriters(run);
  if (!request.isFailing && writers.some(isRunning) && !writers.some(({ pod }) => isImporter(pod))) {
    await create(run, "regular", request);
    await standBy(run);
  }
  await lock.update((state) => ({ ...state, hold: { by: lock.holder } }));
  vault.progress("Stopping the writers.");
  await stopWriters(run);
  const backup = await create(run, "checkpoint", request);
  await lock.update((state) => ({ ...state, hold: { by: lock.holder, backup: backup.id } }));
  return { backup: withoutSettings(backup) };
}

async function verify(run: Run, id: string | undefined): Promise<Results["verify"]> {
  const catalog = await Catalog.fetch(run.vault);
  const newest = (await backupsOfInstallation(run, catalog)).findLast(({ manifest }) => manifest);
  const backup = catalog.require(id ?? newest?.id);
  await catalog.verify(backup);
  if (backup.state !== "good") await recount(run);
  return { backup: brief(backup) };
}

async function deleteBackups(run: Run, ids: string[]): Promise<Results["delete"]> {
  const catalog = await Catalog.fetch(run.vault);
  const { restore: record } = await run.lock.renew();
  for (const id of ids) {
    catalog.require(id);
    if (record && [record.backup, record.saved].includes(id))
      throw new Error(`A restore needs backup ${id}, so nothing was deleted. ${describeRestore(record)}`);
  }
  const removal = await removeBackups(run.vault, catalog, ids);
  await recount(run);
  return removal;
}

async function refuseHalfReplaced({ lock }: Run): Promise<void> {
  const { restore: record } = await lock.renew();
  if (record?.phase === "replacing") throw new Error(describeRestore(record));
}

async function backupsOfInstallation(run: Run, { backups }: Catalog): Promise<Backup[]> {
  const installation = installationOf(await listLeases(run));
  return backups.filter((backup) => belongsTo(backup, installation));
}

/** Finds the last good backup anew, after one has turned out bad or has gone. Others may share its objects. */
async function recount(run: Run): Promise<void> {
  const catalog = await Catalog.fetch(run.vault);
  const backups = await backupsOfInstallation(run, catalog);
  await catalog.check(backups);
  const good = backups.findLast(
    ({ state, manifest }) => state === "good" && manifest?.kind !== "before-restore",
  )?.manifest;
  await run.lock.update((state) => ({ ...state, lastGood: good && { id: good.id, at: good.startedAt } }));
}

function withoutSettings({ settings, ...manifest }: BackupManifest): BackupManifest {
  return manifest;
}

function brief(backup: Backup): Backup {
  return {
    ...backup,
    manifest: backup.manifest && withoutSettings(backup.manifest),
    problems: backup.problems.slice(0, 10),
  };
}
