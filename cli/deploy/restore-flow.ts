/** The CLI's side of a restore, for `restore`, `rollback --with-data` and `resume`. The record gives the next step. */
import { randomUUID } from "node:crypto";
import { retryOnConflict } from "../../lib/kube/conflict.ts";
import { messageOf } from "../../lib/process/log.ts";
import { NOT_WHOLE, type Request, type Results } from "../../model/face/backup/manifest.ts";
import {
  advance,
  describeRestore,
  RestoreRefusal,
  type RestoreEvent,
  type RestoreIntent,
  type RestoreRecord,
} from "../../model/face/backup/restore-record.ts";
import { BACKUP_LEASE, fieldsWithState, stateOn } from "../../model/face/backup/state.ts";
import { LEASES } from "../../model/face/database/ledger.ts";
import { withSkipDamagedHint, type ClusterNamespace } from "../backup/choose.ts";
import type { DeployResult } from "./deploy.ts";
import { refuse } from "../output/failure.ts";

/** What a restore needs of its stack. */
export interface RestoreSteps extends ClusterNamespace {
  stack: string;
  say: (text: string) => void;
  /** Runs a backup Job, and gives its result. */
  ask: <Given extends Request>(request: Given) => Promise<Results[Given["do"]]>;
  /** Stops the writers. It calls `onAgreed` once its checks have passed, and before it changes anything. */
  stopWriters: (onAgreed: () => Promise<void>) => Promise<DeployResult>;
  /** Starts the writers. With `doubt`, the outcome is at best `deployed`, and has `doubt` as its cause. */
  startWriters: (doubt?: string) => Promise<DeployResult>;
}

export interface RestoreResult extends DeployResult, Partial<Pick<RestoreRecord, "backup" | "saved" | "leftOut">> {}

export async function readRestoreRecord({ client, namespace }: ClusterNamespace): Promise<RestoreRecord | undefined> {
  return stateOn(await client.get({ ...LEASES, namespace }, BACKUP_LEASE)).restore;
}

/** Applies `event` to the restore record, retrying on a conflict, and gives the new record. */
function updateRestoreRecord(
  { client, namespace }: ClusterNamespace,
  event: RestoreEvent,
): Promise<RestoreRecord | undefined> {
  const leases = { ...LEASES, namespace };
  return retryOnConflict(async () => {
    const lease = await client.get(leases, BACKUP_LEASE);
    const state = stateOn(lease);
    const restore = advance(state.restore, event);
    if (restore === state.restore) return restore;
    if (!lease) refuse(`Lease ${BACKUP_LEASE} is gone. Put it back with facectl up --refresh.`);
    await client.replaceFields(leases, lease, fieldsWithState(lease, { ...state, restore }));
    return restore;
  });
}

/** The restore options that the user gave. */
export interface Asked {
  backup?: string;
  time?: string;
  save?: boolean;
  skipDamaged?: boolean;
}

/** Merges the options with an unfinished restore. Unless they name another backup, it goes on as was agreed. */
export function resolveAsked(
  record: RestoreRecord | undefined,
  asked: Asked,
): Asked & Omit<RestoreIntent, "backup"> & { begun?: RestoreRecord } {
  const backup = asked.backup ?? (asked.time ? undefined : record?.backup);
  const begun = record?.backup === backup ? record : undefined;
  const save = asked.save !== false && begun?.save !== false;
  const skipDamaged = asked.skipDamaged === true || begun?.skipDamaged === true;
  return { backup, time: asked.time, begun, save, skipDamaged };
}

/** Begins or continues a restore. With `isEmpty` the stack has no data to lose, so the backup is not read first. */
export async function runRestoreSteps(
  steps: RestoreSteps,
  intent: RestoreIntent,
  isEmpty = false,
): Promise<RestoreResult> {
  const { stack, ask } = steps;
  const { backup, skipDamaged } = intent;
  const describeFailure = (error: unknown, more: string): string => {
    const message = messageOf(error) + more;
    return (error as Error).cause === NOT_WHOLE ? withSkipDamagedHint(message, stack, backup) : message;
  };
  let record = await readRestoreRecord(steps);
  const isBegun = record?.backup === backup;
  if (record && isBegun && record.phase === "replaced") {
    steps.say("Its data is in place already, so this only starts the writers. What FACE has written since then stays.");
    return finish(steps, record);
  }
  if (!isBegun && !isEmpty)
    await ask({ do: "read", id: backup, skipDamaged }).catch((error: unknown) =>
      refuse(describeFailure(error, " No data was changed.")),
    );
  if (record?.phase === "replaced" && record.saved)
    steps.say(`What the restore of backup ${record.backup} replaced is in backup ${record.saved}.`);

  const stopped = await steps.stopWriters(async () => {
    record = await updateRestoreRecord(steps, { type: "begin", id: randomUUID(), intent });
  });
  if (!stopped.ok || !record) {
    if (record) steps.say(describeRestore(record, stack));
    return stopped;
  }
  const replaced = await ask({ do: "restore", record: record.id }).catch(async (error: unknown) => {
    const now = await readRestoreRecord(steps).catch(() => record);
    const advice = now
      ? describeRestore(now, stack)
      : `If the writers are stopped, start them with: facectl resume ${stack}`;
    return refuse(describeFailure(error, `\n${advice}`));
  });
  return finish(steps, replaced);
}

/** Abandons a restore that has changed no data, or finishes one that has replaced it, and starts the writers. */
export async function resume(steps: Omit<RestoreSteps, "ask" | "stopWriters">): Promise<RestoreResult> {
  const before = await readRestoreRecord(steps);
  const record = await updateRestoreRecord(steps, { type: "resume" }).catch((error: unknown) => {
    throw error instanceof RestoreRefusal ? refuse(error.message) : error;
  });
  if (record) return finish(steps, record);
  if (before) steps.say(`The restore of backup ${before.backup} is given up. It has changed no data.`);
  return steps.startWriters();
}

async function finish(steps: Omit<RestoreSteps, "ask" | "stopWriters">, record: RestoreRecord): Promise<RestoreResult> {
  const { stack, say } = steps;
  const { id, backup, saved, rollback, leftOut } = record;
  const result = await steps.startWriters(doubtOf(record));
  if (result.ok) await updateRestoreRecord(steps, { type: "finish", id });
  else say(describeRestore(record, stack));

  const { count = 0, names = [] } = leftOut ?? {};
  if (count > 0) say("These could not be brought back. Whatever FACE had under their names is as it was:");
  for (const name of names) say(`  ${name}`);
  if (count > names.length) say(`  and ${count - names.length} more`);
  // The release that a rollback has gone back to may not boot on what the later one wrote.
  const first = rollback ? "deploy the later release again, and then run " : "";
  const wayBack = saved ? ` To take that back: ${first}facectl restore ${stack} --backup ${saved}` : "";
  say(`The data of ${stack} was replaced with ${count > 0 ? "the rest" : "that"} of backup ${backup}.${wayBack}`);
  return { ...result, ok: result.ok && count === 0, backup, saved, leftOut: count > 0 ? leftOut : undefined };
}

/** Why the stack may not have exactly the data of the backup. */
function doubtOf({ skipDamaged, leftOut, skipped = [] }: RestoreRecord): string | undefined {
  if (leftOut?.count) return `${leftOut.count} of the backup's objects could not be brought back.`;
  if (skipped.length > 0) return `The stack has no workload for ${skipped.join(", ")}, which was not restored.`;
  return skipDamaged ? "Nothing was left out, but a restore with --skip-damaged is never verified." : undefined;
}
