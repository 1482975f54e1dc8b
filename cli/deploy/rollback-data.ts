/** The data part of `facectl rollback --with-data`: restores the checkpoint made when the release was replaced. */
import { findCheckpoint } from "../../model/face/backup/choice.ts";
import { describeRestore, type RestoreIntent, type RestoreRecord } from "../../model/face/backup/restore-record.ts";
import { mirrored } from "../../model/pod/image.ts";
import type { JournalEntry } from "../../model/stack/journal.ts";
import type { DeployResult } from "./deploy.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { Session } from "../cluster/session.ts";
import type { Target } from "../project/target.ts";
import { refuse } from "../output/failure.ts";
import {
  choose,
  describeLoss,
  readInstallation,
  refuseIncompatible,
  tenantOf,
  withSkipDamagedHint,
} from "../backup/choose.ts";
import { requireBackups } from "../backup/job.ts";
import { runRestoreSteps, readRestoreRecord, resolveAsked, type RestoreResult } from "./restore-flow.ts";
import { restoreStepsOf } from "./restore-steps.ts";

export type DataOptions = Pick<RestoreIntent, "save" | "skipDamaged">;

/** Gives the record of a rollback with data that is to go on. It refuses if any other restore has not finished. */
export async function findBegunRollback(
  session: Session,
  installation: LiveInstallation,
  stack: string,
  withData: boolean,
): Promise<RestoreRecord | undefined> {
  const record = await readRestoreRecord(restoreStepsOf(session, installation, stack));
  if (!record || (record.rollback && withData)) return record;
  // The data is whole again, and a rollback may be what lets FACE start on it.
  if (record.phase === "replaced") return undefined;
  return refuse(describeRestore(record, stack));
}

/** Continues a rollback whose release and settings have gone back already. */
export function continueRollback(
  session: Session,
  installation: LiveInstallation,
  stack: string,
  record: RestoreRecord,
): Promise<RestoreResult> {
  return runRestoreSteps(restoreStepsOf(session, installation, stack), record);
}

/**
 * Finds the checkpoint, and edits `target`, which has the release of `entry`, to stop its writers. Gives a function
 * that runs `deployTarget` and then restores the data.
 */
export async function prepareData(
  session: Session,
  installation: LiveInstallation,
  target: Target,
  { entry, begun, ...options }: DataOptions & { entry?: JournalEntry; begun?: RestoreRecord },
): Promise<(deployTarget: () => Promise<DeployResult>) => Promise<RestoreResult>> {
  const stack = target.name;
  const config = requireBackups(stack, target.config);
  const steps = restoreStepsOf(session, installation, stack);
  const image = mirrored(config.controlPlane.image ?? config.images.backend, config.pods?.registryMirror);
  const { backups } = await steps.ask({ do: "list" });
  const identity = { ...(await readInstallation(steps)), tenant: tenantOf(config) };
  const checkpoint = begun
    ? backups.find(({ id }) => id === begun.backup)
    : findCheckpoint(backups, identity, image, entry?.endedAt ?? "");
  const { save, skipDamaged } = resolveAsked(begun, options);
  if (!checkpoint || (checkpoint.state !== "good" && !skipDamaged)) {
    const what = checkpoint
      ? `Its checkpoint, ${checkpoint.id}, is ${checkpoint.state}`
      : "There is no checkpoint of that release";
    if (begun) {
      const message = `Backup ${begun.backup} is ${checkpoint?.state ?? "gone"}. ${describeRestore(begun, stack)}`;
      refuse(checkpoint?.manifest ? withSkipDamagedHint(message, stack, begun.backup) : message);
    }
    refuse(`${what}, so nothing was changed. Roll back without --with-data, and choose a backup for facectl restore.`);
  }
  const manifest = choose(backups, identity, { stack, backup: checkpoint.id, skipDamaged }, session.say);
  refuseIncompatible(manifest, config);
  describeLoss(session.say, manifest, config, save);
  await target.setSettings({ ...target.settings, restoring: true });
  const intent = { backup: manifest.id, save, skipDamaged, rollback: { to: entry?.number } };
  return (deployTarget) =>
    runRestoreSteps({ ...steps, stopWriters: (onAgreed) => onAgreed().then(() => deployTarget()) }, intent);
}
