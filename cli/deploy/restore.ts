/** `facectl restore`: chooses the backup, finds its keys, and asks the user. */
import { describeRestore } from "../../model/face/backup/restore-record.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { splitKeys } from "../../model/face/secrets/envelope-key.ts";
import { runRollback } from "./rollback.ts";
import { confirmByName, inSession, type CommonOptions, type Session } from "../cluster/session.ts";
import { withFileLock } from "../project/file-lock.ts";
import type { Target } from "../project/target.ts";
import { refuse, type ExitCode } from "../output/failure.ts";
import { readFingerprints, RESTORED_KEYS } from "../keys/key.ts";
import { setSecrets } from "../project/secret-settings.ts";
import { requireConfig } from "../project/stacks.ts";
import { choose, describeLoss, readInstallation, refuseIncompatible, tenantOf, type Choice } from "../backup/choose.ts";
import { hasBackups, requireBackups } from "../backup/job.ts";
import { openKeySources, type KeySources } from "../backup/keys.ts";
import { restoreDatabase } from "./restore-database.ts";
import {
  runRestoreSteps,
  readRestoreRecord,
  resolveAsked,
  type RestoreResult,
  type RestoreSteps,
} from "./restore-flow.ts";
import { restoreStepsOf } from "./restore-steps.ts";

export interface RestoreOptions extends Choice, KeySources {
  database?: boolean;
  save?: boolean;
  yes?: boolean;
}

export function restore(options: CommonOptions & RestoreOptions): Promise<ExitCode> {
  const run = options.database ? runDatabaseRestore : runRestore;
  return inSession(options, (session) => withFileLock(options.cwd, options.stack, () => run(session, options)));
}

async function runDatabaseRestore(session: Session, options: RestoreOptions): Promise<RestoreResult> {
  const { stack } = options;
  const config = await requireConfig(session.directory, stack);
  const record =
    hasBackups(config) && (await readRestoreRecord(restoreStepsOf(session, await session.connect(config), stack)));
  if (record) refuse(describeRestore(record, stack));
  return restoreDatabase(session, options);
}

async function runRestore(session: Session, options: RestoreOptions): Promise<RestoreResult> {
  const { stack } = options;
  const config = requireBackups(stack, await requireConfig(session.directory, stack));
  const findKeys = openKeySources(options);
  const installation = await session.connect(config);
  const steps = restoreStepsOf(session, installation, stack);

  const isNew = !(await installation.deployed());
  if (isNew) {
    session.say(`${stack} is not deployed, so it is deployed first, with its writers stopped.`);
    const result = await steps.stopWriters(() => Promise.resolve());
    if (!result.ok) return result;
  }
  const record = await readRestoreRecord(steps);
  const { backup, time, begun, save, skipDamaged } = resolveAsked(record, options);
  if (begun) session.say(`Going on with the ${begun.rollback ? "rollback to" : "restore of"} backup ${begun.backup}.`);
  if (begun?.phase === "replaced") return runRestoreSteps(steps, begun);
  // The release may not have gone back yet.
  if (begun?.rollback && begun.phase === "stopping")
    return runRollback(session, { stack, yes: options.yes, withData: { save, skipDamaged } });

  const { backups } = await steps.ask({ do: "list" });
  const identity = { ...(await readInstallation(steps)), tenant: tenantOf(config) };
  const manifest = choose(backups, identity, { stack, backup, time, skipDamaged }, session.say);
  refuseIncompatible(manifest, config);
  const keys = await findKeys(manifest, await readFingerprints(config));
  if (keys.length > 0 && config.existingSecrets.includes(SECRETS.envelope.name))
    refuse(
      `Secret ${SECRETS.envelope.name} is not this stack's to change. Add the backup's keys to its ${SECRETS.envelope.retired} yourself.`,
    );

  if (record?.phase === "replacing")
    session.say(
      `Some of the data is replaced already. ${record.saved ? `What was there before is in backup ${record.saved}.` : "It was not saved."}`,
    );
  if (record?.phase !== "replacing" || !begun)
    describeLoss(session.say, manifest, config, record?.phase === "replacing" ? record.saved !== undefined : save);
  await confirmByName(session, options, "No data was changed.");
  const intent = { backup: manifest.id, save, skipDamaged };
  const withKeys = (target: Target): Promise<void> => addKeys(session, target, keys);
  if (keys.length > 0) return runRestoreSteps(restoreStepsOf(session, installation, stack, withKeys), intent, isNew);
  const alreadyStopped: RestoreSteps["stopWriters"] = (onAgreed) => onAgreed().then(() => ({ ok: true, stack }));
  return runRestoreSteps(isNew ? { ...steps, stopWriters: alreadyStopped } : steps, intent, isNew);
}

/** Adds a backup's keys to the stack file as earlier keys. The stack's own key stays the current one. */
async function addKeys(session: Session, target: Target, keys: readonly string[]): Promise<void> {
  const had = target.config.givenSecrets.includes(RESTORED_KEYS)
    ? await session.engine(target.name).setting(RESTORED_KEYS)
    : "";
  const all = [...new Set([...splitKeys(had), ...keys])];
  await setSecrets(target, { [RESTORED_KEYS]: all.join() }, { cwd: session.directory, stack: target.name });
  session.say(
    `The backup's keys go into ${target.file}, encrypted, as face:${RESTORED_KEYS}. Make a new copy with facectl key export afterwards.`,
  );
}
