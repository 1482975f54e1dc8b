/** Carries out a request, under the lock if it may change anything. */
import { messageOf } from "../../lib/process/log.ts";
import type { Backup, BackupManifest, Request, Results } from "../../model/face/backup/manifest.ts";
import { describeUnfinishedRestore, type BackupState } from "../../model/face/backup/state.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { Catalog } from "./catalog.ts";
import { create } from "./create.ts";
import { progress } from "./report.ts";
import { restore } from "./restore.ts";
import type { Run } from "./run.ts";
import type { Vault } from "./vault.ts";

type Result = Results[keyof Results];

/** It needs no API server. */
export async function list(vault: Vault, { readOnly }: Request & { do: "list" }): Promise<Results["list"]> {
  const catalog = await Catalog.fetch(vault);
  if (catalog && readOnly && (await vault.isWritable()))
    throw new Error(`The keys in Secret ${SECRETS.backupReader.name} can write to the backups. Let them only read.`);
  await catalog?.check();
  return { backups: (catalog?.backups ?? []).map(brief) };
}

/** `stop` ends the work at once. */
export async function serve(run: Run, request: Request, stop: AbortController): Promise<Result> {
  const { lock, writers } = run;
  const state = await lock.take(stop.signal, (error) => stop.abort(error));
  try {
    const stopped = new Promise<never>((_done, fail) =>
      stop.signal.addEventListener("abort", () => fail(stop.signal.reason as Error)),
    );
    const result = await Promise.race([writers.dismissHelpers().then(() => underLock(run, request, state)), stopped]);
    await lock.update((own) => own, { release: true });
    return result;
  } catch (error) {
    stop.abort(error);
    const isBackup = request.do === "create" || request.do === "checkpoint";
    const failure = { by: lock.holder, message: messageOf(error).slice(0, 800) };
    // A checkpoint that has failed lets the old release start again, and need not wait for its helpers to do so.
    const end = ({ hold, ...own }: BackupState): BackupState => ({
      ...own,
      ...(isBackup && { failure }),
      hold: hold?.restore || hold?.by !== lock.holder ? hold : undefined,
    });
    await lock
      .update(end)
      .then(() => writers.dismissHelpers())
      .then(() => lock.update(end, { release: true }))
      .catch(() => undefined);
    throw error;
  }
}

async function underLock(run: Run, request: Request, state: BackupState): Promise<Result> {
  const { vault, lock, writers } = run;
  if (request.do === "restore" || request.do === "verify") {
    const catalog = await Catalog.fetch(vault);
    const backup = catalog?.backups.findLast(({ id, manifest }) => (request.id ? id === request.id : manifest));
    if (!catalog || !backup)
      throw new Error(`There is no backup ${request.id ?? "yet"} in ${vault.root}. See facectl backup list.`);
    if (request.do === "restore") return catalog.check([backup]).then(() => restore(run, backup, request.save, state));
    await catalog.verify(backup);
    if (backup.state === "damaged") await recount(run, catalog, backup);
    return { backup: brief(backup) };
  }

  if (state.hold?.restore) throw new Error(describeUnfinishedRestore(state.hold.restore.id));
  // For a checkpoint, this copies most of it while the writers still serve.
  const backup = await create(run, "regular");
  if (request.do === "checkpoint") {
    await lock.update((own) => ({ ...own, hold: { by: lock.holder } }));
    await writers.stop();
    return { backup: withoutSettings(await create(run, "checkpoint")) };
  }
  const catalog = await Catalog.fetch(vault);
  await catalog?.check();
  const own = catalog?.backups.find(({ id }) => id === backup.id);
  if (own?.state !== "good") {
    if (catalog) await recount(run, catalog);
    throw new Error(`Backup ${backup.id} was written, but does not read back. ${own?.problems.join(" ") ?? ""}`);
  }
  const pruned = (await catalog?.prune(run.plan.keep, Date.now())) ?? [];
  if (pruned.length > 0) progress(`Removed ${pruned.join(", ")}.`);
  return { backup: withoutSettings(backup), pruned };
}

/** Other backups may share the objects that are bad. With `checked`, the others have not been looked at yet. */
async function recount({ lock }: Run, catalog: Catalog, checked?: Backup): Promise<void> {
  if (checked) await catalog.check(catalog.backups.filter((own) => own !== checked));
  const good = catalog.backups.findLast(
    ({ state, manifest }) => state === "good" && manifest?.kind !== "before-restore",
  )?.manifest;
  await lock.update((state) => ({ ...state, lastGood: good && { id: good.id, at: good.startedAt } }));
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
