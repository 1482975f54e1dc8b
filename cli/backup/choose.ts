/** Chooses the backup that a command is to restore, and says what that will do. */
import type { V1PodSpec } from "@kubernetes/client-node";
import type { KubeClient } from "../../lib/kube/client.ts";
import { isSameImage } from "../../model/config/release.ts";
import { findNewest } from "../../model/face/backup/choice.ts";
import { bucketsOf, isControlPlane } from "../../model/face/backup/helper.ts";
import { belongsTo, installationOf, type Installation } from "../../model/face/backup/installation.ts";
import { bucketsIn, type Backup, type BackupManifest } from "../../model/face/backup/manifest.ts";
import { DEFAULT_BUILD } from "../../model/face/build.ts";
import { backendImageOf, buildOfPod, dataLocationOf } from "../../model/face/database/data-location.ts";
import { LEASES } from "../../model/face/database/ledger.ts";
import { planStack } from "../../model/stack/stack.ts";
import { describeAge } from "../output/age.ts";
import type { Say } from "../cluster/session.ts";
import { refuse } from "../output/failure.ts";
import type { BackedUp } from "./job.ts";

export interface Choice {
  stack: string;
  backup?: string;
  time?: string;
  skipDamaged?: boolean;
}

/** A stack's namespace, and the client of its cluster. */
export interface ClusterNamespace {
  client: KubeClient;
  namespace: string;
}

export async function readInstallation({ client, namespace }: ClusterNamespace): Promise<Installation> {
  return installationOf((await client.list({ ...LEASES, namespace })).items);
}

/** Picks the backup to restore. It tells the user if it skips a newer one, or if two installations have backups. */
export function choose(
  backups: readonly Backup[],
  installation: Installation & { tenant: string },
  { stack, backup: id, time, skipDamaged }: Choice,
  say: Say,
): BackupManifest {
  const newest = id
    ? backups.find((backup) => backup.id === id)
    : findNewest(backups, installation, { time, takesDamaged: true });
  const chosen = (id ?? skipDamaged) ? newest : (findNewest(backups, installation, { time }) ?? newest);
  if (!chosen)
    refuse(`There is no backup${id ? ` ${id}` : ""}${time ? ` from before ${time}` : ""}. See facectl backup list.`);
  const state = `Backup ${chosen.id} is ${chosen.state}. ${chosen.problems.join(" ")}`;
  if (!chosen.manifest) refuse(state);
  if (chosen.state !== "good" && !skipDamaged) refuse(withSkipDamagedHint(state, stack, chosen.id));

  if (newest && newest !== chosen) say(`Note: backup ${newest.id} is newer, but ${newest.state}.`);
  if (!belongsTo(chosen, installation)) say(`Note: another installation made backup ${chosen.id}.`);
  else if (!id && backups.some((backup) => backup.manifest && !belongsTo(backup, installation)))
    say("Note: the folder also has backups of another installation. To restore one of those, name it with --backup.");
  return chosen.manifest;
}

function controlPlaneOf(config: BackedUp): V1PodSpec {
  return planStack(config).pods.find(({ pod }) => isControlPlane(pod))?.pod ?? { containers: [] };
}

export function tenantOf(config: BackedUp): string {
  return dataLocationOf(controlPlaneOf(config)).tenant;
}

/** Refuses a backup of another tenant or with other bucket names, since FACE binds its encryption to both. */
export function refuseIncompatible(manifest: BackupManifest, config: BackedUp): void {
  const { id, tenant } = manifest;
  const pod = controlPlaneOf(config);
  if (dataLocationOf(pod).tenant !== tenant)
    refuse(`Backup ${id} is of the tenant ${tenant}, and its data opens for no other. Set face:tenant to that.`);
  const { build = DEFAULT_BUILD.name } = manifest;
  if (buildOfPod(pod).name !== build)
    refuse(
      `Backup ${id} is of FACE's build ${build}, and no other build can use it. First deploy that build and its images, with face:suspended if the stack has run another.`,
    );
  const has = bucketsOf(pod, config.backup.moreBuckets);
  const had = bucketsIn(manifest);
  if (had.some((name) => !has.includes(name)) || bucketsOf(pod, []).some((name) => !had.includes(name)))
    refuse(
      `Backup ${id} has the buckets ${had.join(", ")}, and the stack has ${has.join(", ")}. Objects open only under their bucket's name, so give the stack those.`,
    );
}

export function describeLoss(say: Say, manifest: BackupManifest, config: BackedUp, save: boolean): void {
  const { id, startedAt, writersStopped, image } = manifest;
  say(
    `This replaces every bucket, database and volume with those of backup ${id}, which is ${describeAge(Date.now() - Date.parse(startedAt))} old.`,
  );
  say(
    `All that was written since ${startedAt} will be gone from FACE, and accounts that were deleted since come back. ${save ? "It is first saved as a backup of its own." : "It is NOT saved."}`,
  );
  if (!writersStopped) say("FACE was running during that backup, so its parts may be moments apart.");
  const runs = backendImageOf(controlPlaneOf(config)) ?? "";
  if (!isSameImage(runs, image))
    say(
      `Warning: its data is from ${image}, and the stack runs ${runs}. A later release migrates it, and an earlier one may not boot.`,
    );
}

/** Appends the command that restores the undamaged part of a backup. */
export function withSkipDamagedHint(message: string, stack: string, backup: string): string {
  return `${message}\nTo bring back all that is whole: facectl restore ${stack} --backup ${backup} --skip-damaged`;
}
