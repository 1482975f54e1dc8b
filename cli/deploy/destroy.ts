/** `facectl destroy`: `pulumi destroy`, but only on the cluster that the stack names. */
import { messageOf } from "../../lib/process/log.ts";
import { retiredFingerprintsOf } from "../../model/face/secrets/envelope-key.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { formatUpdateMessage } from "../../model/stack/update-message.ts";
import { ask, hasBackups } from "../backup/job.ts";
import { readKeyFile } from "../keys/key.ts";
import type { Run } from "../project/engine.ts";
import { refuse, type ExitCode } from "../output/failure.ts";
import { errorsOf, stepsOf } from "../project/steps.ts";
import { requireConfig } from "../project/stacks.ts";
import { actor, confirmByName, inSession, type Session, type StackOptions } from "../cluster/session.ts";

export interface DestroyOptions extends StackOptions {
  yes?: boolean;
  save?: boolean;
  /** The file of a key export. */
  keys?: string;
}

interface DestroyResult {
  ok: boolean;
  stack: string;
  /** The objects that the destroy deletes from the cluster, as `Kind/name`. */
  objects: string[];
  errors: string[];
  /** The id of the last backup, if it made one. */
  backup?: string;
}

export function destroy(options: DestroyOptions): Promise<ExitCode> {
  return inSession(options, (session) => runDestroy(session, options));
}

export async function runDestroy(session: Session, options: DestroyOptions): Promise<DestroyResult> {
  const { stack, yes } = options;
  const { directory, say, interrupted: signal } = session;
  const config = await requireConfig(directory, stack);
  const engine = session.engine(stack);
  // A destroy goes through the contexts that the state has, which the stack file may no longer name.
  const providers = ((await engine.state()).resources ?? []).filter(
    ({ type }) => type === "pulumi:providers:kubernetes",
  );
  const contexts = new Set(
    providers.flatMap(({ inputs }) => (typeof inputs?.context === "string" ? inputs.context : [])),
  );
  for (const context of contexts) await session.connect({ ...config, cluster: { ...config.cluster, context } });

  const planned = await engine.destroy({ previewOnly: true, signal });
  const objects = stepsOf(planned.events).flatMap(({ before, retained, resource }) =>
    before && !retained ? resource : [],
  );
  const report = ({ ok, events }: Run, outcome: string): DestroyResult => {
    const errors = errorsOf(events);
    for (const line of [...errors, `${stack}: ${outcome}`]) say(line);
    return { ok, stack, objects, errors };
  };
  if (!planned.ok) return report(planned, "nothing was deleted.");

  const backUp = options.save === false ? undefined : await prepareLastBackup(session, config, options);
  say(`This deletes ${objects.length} objects, and the keys that the state of ${stack} holds:`);
  for (const object of objects.toSorted()) say(`  ${object}`);
  await confirmByName(session, { stack, yes }, "Nothing was deleted.");
  const backup = await backUp?.();
  const entry = { at: new Date().toISOString(), by: actor(), action: "destroy", release: {}, reason: session.reason };
  const run = await engine.destroy({ signal, message: formatUpdateMessage(entry) });
  return { ...report(run, run.ok ? "destroyed." : "not all was deleted. Run this again to go on."), backup };
}

/** Gives the function that makes the last backup, if the stack has backups and is still deployed. */
async function prepareLastBackup(
  session: Session,
  config: StackConfig,
  { stack, keys }: DestroyOptions,
): Promise<(() => Promise<string>) | undefined> {
  if (!hasBackups(config)) return undefined;
  const installation = await session.connect(config);
  // The record goes first, so a destroy that was cut short after that has made its backup already.
  if (!(await installation.deployed())) return undefined;
  const exported = keys === undefined ? [] : retiredFingerprintsOf(readKeyFile(keys).join());
  const withoutKeys =
    `Nothing was deleted. The last backup would open only with keys that go with ${stack}. Copy them with ` +
    `facectl key export, and name that file with --keys. To give the data up, add --no-save.`;
  if (keys === undefined && config.backup.escrowTo.length === 0) refuse(withoutKeys);

  return async () => {
    session.say("Stopping the writers for a last backup.");
    const { backup } = await ask(session, installation, { do: "checkpoint" }).catch((error: unknown) =>
      refuse(
        `Nothing was deleted, since the last backup failed. ${messageOf(error)} To give the data up, add --no-save.`,
      ),
    );
    if (!backup.escrow && backup.keys.some((key) => !exported.includes(key))) refuse(withoutKeys);
    const opener = backup.escrow ? "--identity <your age key>" : `--keys ${keys ?? ""}`;
    session.say(`Backup ${backup.id} is good. To bring ${stack} back, keep its file, and run:`);
    session.say(`  facectl restore ${stack} --backup ${backup.id} ${opener}`);
    return backup.id;
  };
}
