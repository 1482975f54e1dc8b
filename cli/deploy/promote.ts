/** `facectl promote`: moves the release that one stack has deployed into the files, or the clusters, of the next. */
import { describeRelease, withBuildOf, type Release } from "../../model/config/release.ts";
import { hasSucceeded } from "../../model/stack/journal.ts";
import type { Rehearsal } from "../../model/stack/rehearsal.ts";
import { PROJECT } from "../../model/values/problem.ts";
import { cannotRun, refuse, type ExitCode } from "../output/failure.ts";
import { formatReport } from "../preview/format.ts";
import { findStackFile, requireConfig, shortNameOf } from "../project/stacks.ts";
import { adviseRollback, deploy, type DeployResult } from "./deploy.ts";
import { allGatesPass, overridesUsed, runGates, type GateRequest, type Overrides } from "./gates.ts";
import { formatRehearsal } from "../cluster/rehearsals.ts";
import { runRollback } from "./rollback.ts";
import { inSession, type CommonOptions, type Session } from "../cluster/session.ts";
import { withFileLock } from "../project/file-lock.ts";
import { Target } from "../project/target.ts";
import { releaseOf } from "../../model/stack/stack.ts";

export interface PromoteOptions extends CommonOptions, Overrides {
  apply?: boolean;
  rollbackOnFailure?: boolean;
  format: "text" | "markdown";
}

export interface Promotion extends DeployResult {
  release?: Release;
  rehearsal?: Rehearsal;
  rollback?: DeployResult;
  /** Why the promotion was not begun, though its gates passed. */
  withheld?: string;
}

export function promote(from: string, targets: readonly string[], options: PromoteOptions): Promise<ExitCode> {
  const { cwd } = options;
  return inSession(options, async (session) => {
    const files = [from, ...targets].map((name) => findStackFile(cwd, name));
    if (new Set(files).size < files.length) cannotRun("Name each stack once.");
    const done: Promotion[] = [];
    for (const name of targets) {
      // In `promote dev staging prod`, prod's release comes through staging, and must be the one that dev gave.
      const { promotion } = await requireConfig(cwd, name);
      const nearest = done.find(({ stack }) => shortNameOf(stack) === promotion?.from)?.stack ?? from;
      const result = await withFileLock(cwd, name, () =>
        promoteOne(session, nearest, name, { ...options, expected: done[0]?.release }),
      );
      done.push(result);
      if (!result.ok) break;
    }
    return { ok: done.every(({ ok }) => ok), from, targets: done };
  });
}

export async function promoteOne(
  session: Session,
  from: string,
  stack: string,
  options: PromoteOptions & Pick<GateRequest, "expected"> & { whyNot?: () => string | undefined },
): Promise<Promotion> {
  const target = await Target.open(session.directory, stack);
  const elsewhere = target.config.systems
    .flatMap((system) => Object.keys(system.imageOverrides(target.config)))
    .map((key) => `${PROJECT}:${key}`);
  if (elsewhere.length > 0)
    refuse(
      `${target.file} sets ${elsewhere.join(" and ")}, which a promotion would leave behind. Use face:images alone.`,
    );
  const { gates, preview, rehearsal } = await runGates(session, { ...options, from, target });
  const result = {
    ok: false,
    stack,
    gates,
    rehearsal,
    report: preview?.report,
    release: preview && withBuildOf(target.config.images, releaseOf(target.config)),
  };
  if (rehearsal) session.print(`\n${formatRehearsal(stack, rehearsal, options.format)}`);
  if (preview) session.print(`\n${formatReport(preview.report, options.format)}\n`);
  if (!preview || !allGatesPass(gates)) {
    session.say(`A gate failed, so ${target.file} is unchanged.`);
    return result;
  }

  const withheld = options.whyNot?.();
  if (withheld !== undefined) return { ...result, withheld };
  if (!options.apply) {
    target.save();
    session.say(
      `${target.file} ${target.isEdited ? "now has" : "already has"} ${describeRelease(result.release ?? {})}.`,
    );
    return { ...result, ok: true };
  }
  const intent = { action: "promote" as const, from, overrides: overridesUsed(gates, options) };
  const outcome = await deploy(session, { target, ...preview, intent });
  if (hasSucceeded(outcome)) return { ...result, ...outcome, ok: true };
  if (options.rollbackOnFailure && outcome.outcome === "failed") {
    return { ...result, ...outcome, rollback: await runRollback(session, { stack, yes: true }) };
  }
  adviseRollback(session, stack);
  return { ...result, ...outcome };
}
