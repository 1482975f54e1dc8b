/** Deploys a stack after a preview that passed. `up`, `promote --apply` and `rollback` all use this module. */
import { messageOf } from "../../lib/process/log.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { describeRelease } from "../../model/config/release.ts";
import { idOf } from "../../model/kube/manifest.ts";
import type { Plan } from "../../model/plan/types.ts";
import { hasSucceeded, type JournalEntry } from "../../model/stack/journal.ts";
import { planStack, releaseOf } from "../../model/stack/stack.ts";
import { describeAction, formatUpdateMessage, type LastingEntry } from "../../model/stack/update-message.ts";
import { masked } from "../../model/values/secrecy.ts";
import { formatReport } from "../preview/format.ts";
import type { Engine } from "../project/engine.ts";
import { readObjects } from "../cluster/objects.ts";
import { exposedIn } from "../project/state-keys.ts";
import { buildReport, type Report } from "../preview/report.ts";
import { errorsOf } from "../project/steps.ts";
import type { GateResult } from "./gates.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import { addNotice } from "../cluster/notices.ts";
import { actor, type Session } from "../cluster/session.ts";
import { findCleanCommit } from "../project/git.ts";
import type { Target } from "../project/target.ts";
import { verify, type Outcome } from "../cluster/verify.ts";
import { failingLogOf, RolloutWatch } from "../cluster/watch.ts";
import type { EngineEvent } from "@pulumi/pulumi/automation/index.js";

export interface Deployment {
  target: Target;
  engine: Engine;
  installation: LiveInstallation;
  /** The report of the preview of exactly this update. */
  report: Report;
  refresh?: boolean;
  /** Why the stack must not be called verified, however healthy it is. */
  doubt?: string;
  intent: Pick<JournalEntry, "action" | "from" | "left" | "to" | "overrides" | "restored">;
}

export interface DeployResult extends Partial<Outcome> {
  ok: boolean;
  stack: string;
  gates?: GateResult[];
  report?: Report;
}

/** Decides on a preview that has passed. It goes on by calling `proceed`, perhaps with more to note in the history. */
type Approval = (
  report: Report,
  proceed: (more?: Partial<Deployment["intent"]>) => Promise<DeployResult>,
) => Promise<DeployResult>;

/** Prints the report of a preview, which it makes unless one is given, and deploys if that passes and is approved. */
export async function previewAndDeploy(
  session: Session,
  request: Omit<Deployment, "report"> & { report?: Report },
  approve: Approval,
): Promise<DeployResult> {
  const { target, engine, installation, refresh, intent } = request;
  const stack = target.name;
  const options = { refresh, signal: session.interrupted };
  const report = request.report ?? (await buildReport(stack, await target.preview(engine, options), installation));
  session.print(`${formatReport(report, "text")}\n`);
  if (report.verdict === "failed") return { ok: false, stack, report };
  return approve(report, async (more) => {
    const outcome = await deploy(session, { ...request, report, intent: { ...intent, ...more } });
    if (target.isEdited) session.say(`${target.file} has changed too. Commit it, or the next deploy undoes this.`);
    return { ok: hasSucceeded(outcome), stack, report, ...outcome };
  });
}

export async function deploy(session: Session, deployment: Deployment): Promise<Outcome> {
  const { target, installation, intent } = deployment;
  const plan = planStack(target.config, { bundle: bundleOwnProgram });
  await warnOfHandEdits(session, deployment, plan);
  if (session.interrupted.aborted) return { outcome: "interrupted" };

  target.save();
  const facts = {
    at: new Date().toISOString(),
    by: actor(),
    ...intent,
    release: releaseOf(target.config),
    reason: intent.overrides ? undefined : session.reason,
    commit: findCleanCommit(session.directory, target.file),
  };
  const entry: Omit<JournalEntry, "number"> = { ...facts, outcome: "unfinished" };
  const note = (current: typeof entry): Promise<void> =>
    installation
      .note(current, target.settings)
      .catch((error: unknown) => session.say(`Warning: the history was not written: ${messageOf(error)}`));

  session.say(`Updating ${target.name} to ${describeRelease(entry.release)}.`);
  let noted: Promise<void> | undefined;
  // The first event shows that this process holds the stack's lock.
  const failure = await update(session, deployment, plan, facts, () => (noted ??= note(entry))).catch(
    (error: unknown) => {
      if (!noted) target.restore();
      throw error;
    },
  );
  await noted;
  if (!failure) await cleanState(session, deployment);
  const seen =
    failure ??
    (await verify(session, { installation, config: target.config, plan }).catch((error: unknown): Outcome => ({
      outcome: "deployed",
      cause: `The update succeeded, but the cluster could not be asked to verify it: ${messageOf(error)}`,
    })));
  const { doubt } = deployment;
  const result: Outcome =
    doubt && hasSucceeded(seen)
      ? { ...seen, outcome: "deployed", cause: [doubt, seen.cause].filter(Boolean).join(" ") }
      : seen;
  const { outcome, release = entry.release } = result;
  const cause = result.cause && String(masked(result.cause)).slice(0, 500);
  const ending = { release, outcome, cause: outcome === "failed" ? cause : undefined };
  await note({ ...entry, ...ending, endedAt: new Date().toISOString() });
  // Pulumi's history has this update as one that succeeded.
  if (!failure && !hasSucceeded(result)) await noteInPulumi(session, deployment.engine, { ...facts, ...ending });
  const { by, reason, overrides } = facts;
  const event = intent.action === "rollback" || intent.action === "restore" ? intent.action : "deploy";
  const action = describeAction(intent);
  const ok = hasSucceeded(result);
  addNotice(session, target, { event, action, outcome, ok, by, release, cause, reason, overrides });

  session.say(`${target.name}: ${result.outcome}.${result.cause ? ` ${result.cause}` : ""}`);
  for (const line of result.log ?? []) session.say(`  | ${line}`);
  return result;
}

/** Adds an entry to Pulumi's history for something that was not an update. If that fails, it only warns. */
export function noteInPulumi({ say }: Session, engine: Engine, entry: LastingEntry): Promise<void> {
  return engine
    .annotate(formatUpdateMessage(entry))
    .catch((error: unknown) => say(`Warning: Pulumi's history was not written: ${messageOf(error)}`));
}

/** Prints the rollback command after a failed deploy. */
export function adviseRollback({ say }: Session, stack: string): void {
  say(`To go back: facectl rollback --stack ${stack}`);
}

async function warnOfHandEdits(
  { say }: Session,
  { installation, report, refresh }: Deployment,
  plan: Plan,
): Promise<void> {
  const touched = new Set([...report.changes, ...report.removals].map(({ resource }) => resource));
  const declared = new Set(plan.declared.map(({ object }) => idOf(object)));
  for (const { resource, state } of await readObjects(installation, plan)) {
    if (state !== "Edited" || !declared.has(resource)) continue;
    say(
      touched.has(resource)
        ? `Warning: ${resource} was edited by hand, and this update overwrites that.`
        : `Note: ${resource} was edited by hand. The edit stays${refresh ? "" : " until an update with --refresh"}.`,
    );
  }
}

/** Runs the update, and stops it if a workload is stuck. Gives the failure, or undefined if it succeeded. */
async function update(
  session: Session,
  deployment: Deployment,
  plan: Plan,
  entry: LastingEntry,
  onStart: () => unknown,
): Promise<Outcome | undefined> {
  const { engine, installation, refresh } = deployment;
  const watch = new RolloutWatch(installation, plan, session.say);
  const ended = new AbortController();
  const givenUp = new AbortController();
  const watching = watch.run(ended.signal).then((stuck) => {
    if (stuck) givenUp.abort();
    return stuck;
  });
  const onEvent = (event: EngineEvent): void => {
    onStart();
    watch.observe(event);
  };
  const signal = AbortSignal.any([session.interrupted, givenUp.signal]);
  const run = await engine
    .up({ refresh, signal, onEvent, message: formatUpdateMessage(entry) })
    .finally(() => ended.abort());
  const stuck = await watching;

  if (run.ok) return undefined;
  if (stuck)
    return {
      outcome: "failed",
      cause: `${stuck.name}: ${stuck.message ?? ""}`,
      log: await failingLogOf(installation, stuck),
    };
  return session.interrupted.aborted
    ? { outcome: "interrupted" }
    : { outcome: "failed", cause: [...watch.unsynced.values()].join(" ") || errorsOf(run.events).join(" ") };
}

/** Replaces the resources whose ids expose keys. That takes a second update, after the keys are in their Stashes. */
async function cleanState({ say, interrupted: signal }: Session, { engine }: Deployment): Promise<void> {
  try {
    const replace = exposedIn(await engine.state());
    if (replace.length === 0) return;
    const { ok, events } = await engine.up({ replace, signal, message: "facectl: take the keys out of the ids" });
    if (!ok) throw new Error(errorsOf(events).join(" "));
    say("The state no longer shows the keys in clear. Its older copies still do: see CHANGELOG.md.");
  } catch (error) {
    say(`Warning: the state may still show the keys in clear, so run this again. ${messageOf(error)}`);
  }
}
