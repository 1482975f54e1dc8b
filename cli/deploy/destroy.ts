/** `facectl destroy`: `pulumi destroy`, but only on the cluster that the stack names. */
import type { Run } from "../project/engine.ts";
import type { ExitCode } from "../output/failure.ts";
import { errorsOf, stepsOf } from "../project/steps.ts";
import { requireConfig } from "../project/stacks.ts";
import { confirmByName, inSession, type CommonOptions, type Session } from "../cluster/session.ts";

export interface DestroyOptions extends CommonOptions {
  stack: string;
  yes?: boolean;
}

interface DestroyResult {
  ok: boolean;
  stack: string;
  /** The objects that the destroy deletes from the cluster, as `Kind/name`. */
  objects: string[];
  errors: string[];
}

export function destroy(options: DestroyOptions): Promise<ExitCode> {
  return inSession(options, (session) => runDestroy(session, options));
}

async function runDestroy(session: Session, { stack, yes }: DestroyOptions): Promise<DestroyResult> {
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

  say(`This deletes ${objects.length} objects, and the keys that the state of ${stack} holds:`);
  for (const object of objects.toSorted()) say(`  ${object}`);
  await confirmByName(session, { stack, yes }, "Nothing was deleted.");
  const run = await engine.destroy({ signal, message: "facectl destroy" });
  return report(run, run.ok ? "destroyed." : "not all was deleted. Run this again to go on.");
}
