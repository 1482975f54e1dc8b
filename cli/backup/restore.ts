/** `facectl restore`: stops the writers, puts a backup's data in the place of theirs, and starts them again. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { messageOf } from "../../lib/process/log.ts";
import { isSameImage } from "../../model/config/release.ts";
import { bucketsOf, isControlPlane } from "../../model/face/backup/helper.ts";
import { bucketsIn, type Backup, type BackupManifest } from "../../model/face/backup/manifest.ts";
import { BACKUP_LEASE, stateOn } from "../../model/face/backup/state.ts";
import { NAMES, SECRETS } from "../../model/face/contract.ts";
import { dataLocationOf } from "../../model/face/data-location.ts";
import { splitKeys } from "../../model/face/envelope-key.ts";
import { LEASES } from "../../model/face/ledger.ts";
import { planStack } from "../../model/stack/stack.ts";
import { describeAge } from "../deploy/age.ts";
import type { DeployResult } from "../deploy/deploy.ts";
import type { LiveInstallation } from "../deploy/live-installation.ts";
import { confirmByName, inSession, withFileLock, type CommonOptions, type Session } from "../deploy/session.ts";
import { deploySwitch } from "../deploy/suspend.ts";
import type { Target } from "../deploy/target.ts";
import { refuse, type ExitCode } from "../failure.ts";
import { readFingerprints, RESTORED_KEYS } from "../key.ts";
import { setSecrets } from "../secret-settings.ts";
import { findStackFile, requireConfig } from "../stacks.ts";
import { ask, requireBackups, type BackedUp } from "./job.ts";
import { openKeySources, type KeySources } from "./keys.ts";
import { restoreDatabase } from "./restore-database.ts";

export interface RestoreOptions extends KeySources {
  stack: string;
  backup?: string;
  time?: string;
  database?: boolean;
  save?: boolean;
  yes?: boolean;
}

export interface RestoreResult extends DeployResult {
  backup?: string;
  /** The backup of what it replaced. */
  saved?: string;
}

export function restore(options: CommonOptions & RestoreOptions): Promise<ExitCode> {
  const { cwd, stack, database } = options;
  return inSession(options, (session) =>
    withFileLock(cwd, findStackFile(cwd, stack), () => (database ? restoreDatabase : runRestore)(session, options)),
  );
}

async function runRestore(session: Session, options: RestoreOptions): Promise<RestoreResult> {
  const { stack, save = true } = options;
  const config = requireBackups(stack, await requireConfig(session.directory, stack));
  const findKeys = openKeySources(options);
  const installation = await session.connect(config);
  const stop = (more?: (target: Target) => Promise<void>): Promise<DeployResult> =>
    deploySwitch(session, stack, { action: "restore", switches: { restoring: true }, more });

  const isNew = !(await installation.deployed());
  if (isNew) {
    session.say(`${stack} is not deployed, so it is deployed first, with its writers stopped.`);
    const result = await stop();
    if (!result.ok) return result;
  }
  const lease = await installation.get({ ...LEASES, namespace: config.namespace }, BACKUP_LEASE);
  const begun = stateOn(lease).hold?.restore?.id;
  const { backups } = await ask(session, installation, { do: "list" });
  const manifest = choose(backups, options.time ? options : { backup: options.backup ?? begun });
  refuseMisfit(manifest, config);
  const keys = await findKeys(manifest, await readFingerprints(config));
  if (keys.length > 0 && config.existingSecrets.includes(SECRETS.envelope.name))
    refuse(
      `Secret ${SECRETS.envelope.name} is not this stack's to change. Add the backup's keys to its ${SECRETS.envelope.retired} yourself.`,
    );

  describeLoss(session, manifest, config, save);
  await confirmByName(session, options, "No data was changed.");
  if (keys.length > 0 || !isNew) {
    const result = await stop(keys.length > 0 ? (target) => addKeys(session, target, keys) : undefined);
    if (!result.ok) return result;
  }
  return replaceData(session, installation, stack, manifest.id, save);
}

/** The writers must have been stopped with `face:restoring`. */
export async function replaceData(
  session: Session,
  installation: LiveInstallation,
  stack: string,
  id: string,
  save: boolean,
): Promise<RestoreResult> {
  const { saved, skipped } = await ask(session, installation, { do: "restore", id, save }).catch((error: unknown) =>
    refuse(`${messageOf(error)}\nThe writers stay stopped. To go on: facectl restore ${stack} --backup ${id}`),
  );
  if (skipped.length > 0)
    session.say(`Warning: the stack has no workload for ${skipped.join(", ")}, which was not restored.`);
  const result = await deploySwitch(session, stack, { action: "restore", switches: { restoring: undefined } });
  session.say(
    `${stack} has the data of backup ${id}.${saved ? ` To take that back: facectl restore ${stack} --backup ${saved}` : ""}`,
  );
  return { ...result, backup: id, saved };
}

/** What a restore has saved is taken only by its id, or a second restore would undo the first. */
export function choose(
  backups: readonly Backup[],
  { backup, time }: Pick<RestoreOptions, "backup" | "time">,
): BackupManifest {
  const fits = ({ id, state, manifest }: Backup): boolean =>
    backup
      ? id === backup
      : state === "good" &&
        manifest?.kind !== "before-restore" &&
        (!time || Date.parse(manifest?.endedAt ?? "") <= Date.parse(time));
  const chosen = backups.findLast(fits);
  if (!chosen)
    refuse(
      `There is no ${backup ? `backup ${backup}` : `good backup${time ? ` from before ${time}` : ""}`}. See facectl backup list.`,
    );
  if (chosen.state !== "good" || !chosen.manifest)
    refuse(`Backup ${chosen.id} is ${chosen.state}. ${chosen.problems.join(" ")}`);
  return chosen.manifest;
}

function controlPlaneOf(config: BackedUp): V1PodSpec {
  return planStack(config).pods.find(({ pod }) => isControlPlane(pod))?.pod ?? { containers: [] };
}

/** FACE binds its encryption to the tenant and to each bucket's name, so under others nothing would open. */
export function refuseMisfit(manifest: BackupManifest, config: BackedUp): void {
  const [pod, { id, tenant }] = [controlPlaneOf(config), manifest];
  if (dataLocationOf(pod).tenant !== tenant)
    refuse(`Backup ${id} is of the tenant ${tenant}, and its data opens for no other. Set face:tenant to that.`);
  const [own, had] = [bucketsOf(pod, config.backup.moreBuckets), bucketsIn(manifest)];
  if (had.some((name) => !own.includes(name)) || bucketsOf(pod, []).some((name) => !had.includes(name)))
    refuse(
      `Backup ${id} has the buckets ${had.join(", ")}, and the stack has ${own.join(", ")}. Objects open only under their bucket's name, so give the stack those.`,
    );
}

export function describeLoss({ say }: Session, manifest: BackupManifest, config: BackedUp, save: boolean): void {
  const { id, startedAt, writersStopped, image } = manifest;
  say(
    `This replaces every bucket, database and volume with those of backup ${id}, which is ${describeAge(Date.now() - Date.parse(startedAt))} old.`,
  );
  say(
    `All that was written since ${startedAt} will be gone from FACE, and accounts that were deleted since come back. ${save ? "It is first saved as a backup of its own." : "It is NOT saved."}`,
  );
  if (!writersStopped) say("FACE was running during that backup, so its parts may be moments apart.");
  const runs = controlPlaneOf(config).containers.find(({ name }) => name === NAMES.backend)?.image ?? "";
  if (!isSameImage(runs, image))
    say(
      `Warning: its data is from ${image}, and the stack runs ${runs}. A later release migrates it, and an earlier one may not boot.`,
    );
}

/** The stack's own key stays the current one, as after a rotation. */
async function addKeys(session: Session, target: Target, keys: readonly string[]): Promise<void> {
  const had = target.config.givenSecrets.includes(RESTORED_KEYS)
    ? await session.engine(target.name).setting(RESTORED_KEYS)
    : "";
  await setSecrets(
    target,
    { [RESTORED_KEYS]: [...new Set([...splitKeys(had), ...keys])].join() },
    { cwd: session.directory, stack: target.name },
  );
  session.say(
    `The backup's keys go into ${target.file}, encrypted, as face:${RESTORED_KEYS}. Make a new copy with facectl key export afterwards.`,
  );
}
