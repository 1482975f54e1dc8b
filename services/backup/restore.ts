/** Puts a backup's data in the place of an installation's. Each step is safe to repeat. */
import { randomUUID } from "node:crypto";
import { partsFor, type Restored, type Task } from "../../model/face/backup/helper.ts";
import type { Backup, Results } from "../../model/face/backup/manifest.ts";
import type { BackupState } from "../../model/face/backup/state.ts";
import { messageOf } from "../../lib/process/log.ts";
import { ledgerLease } from "../keeper/ledger-lease.ts";
import { create } from "./create.ts";
import { progress } from "./report.ts";
import type { Run } from "./run.ts";
import type { Writer } from "./writers.ts";

export async function restore(
  run: Run,
  backup: Backup,
  save: boolean,
  { hold }: BackupState,
): Promise<Results["restore"]> {
  const { client, namespace, writers, lock } = run;
  const { id, manifest } = backup;
  if (backup.state !== "good" || !manifest)
    throw new Error(`Backup ${id} is ${backup.state}. ${backup.problems.join(" ")}`);
  const refuseRunning = async (): Promise<Writer[]> => {
    const all = await writers.read();
    const running = all.find(({ replicas, pods }) => replicas > 0 || pods.length > 0);
    if (running) throw new Error(`${running.name} is not stopped, so nothing was restored.`);
    return all;
  };
  await refuseRunning();

  // What an earlier try has left is not worth saving, and that try has saved what was there before it.
  const saved = hold?.restore ? hold.restore.saved : save ? await saveFirst(run) : undefined;
  await lock.update((state) => ({ ...state, hold: { by: lock.holder, restore: { id, saved } } }));
  const tasks = (await refuseRunning()).flatMap((writer): [Writer, Task][] => {
    const parts = partsFor(writer.name, writer.pod, manifest.parts);
    return parts.length > 0 ? [[writer, { do: "restore", workload: writer.name, id, parts }]] : [];
  });
  progress(`Restoring backup ${id}.`);
  const results = await writers.help<Restored>(tasks);

  for (const [index, [{ name: workload, placeId, place }]] of tasks.entries()) {
    const txid = results[index]?.txid;
    // A new id makes every file that any node still has a stale one.
    const restored = {
      volume: "claim" as const,
      node: "",
      ...place,
      file: randomUUID(),
      run: "",
      lag: undefined,
      notice: undefined,
    };
    await ledgerLease(client, { workload, namespace, pod: "", placeId }).update(({ places }) => ({
      places: { ...places, [placeId]: { ...restored, hasData: txid !== undefined, txid: txid ?? 0, closed: true } },
      current: placeId,
    }));
  }
  await lock.update((state) => ({ lastGood: state.lastGood ?? { id, at: manifest.startedAt } }));
  const done = tasks.flatMap(([, task]) => (task.do === "restore" ? task.parts : []));
  return { id, saved, skipped: manifest.parts.filter((part) => !done.includes(part)).map(({ name }) => name) };
}

async function saveFirst(run: Run): Promise<string> {
  progress("Saving what is about to be replaced.");
  const { id } = await create(run, "before-restore").catch((error: unknown) => {
    throw new Error(
      `What is there now cannot be saved, so nothing was restored. ${messageOf(error)} To give it up, add --no-save.`,
    );
  });
  return id;
}
