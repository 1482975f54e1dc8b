/** `facectl up`, for one stack or for many. Many go stage by stage, and after a failure no release goes further. */
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { inSession, type CommonOptions, type Session } from "../cluster/session.ts";
import type { DeployResult } from "../deploy/deploy.ts";
import { runUp, type UpOptions } from "../deploy/up.ts";
import { cannotRun, type ExitCode } from "../output/failure.ts";
import { formatTable } from "../output/table.ts";
import { isTerminal } from "../output/terminal.ts";
import { withFileLock } from "../project/file-lock.ts";
import { chooseStages, type Choice } from "./stages.ts";
import { summarizeWave } from "./wave-summary.ts";
import { describeClosedGates } from "./waves.ts";

export interface UpCommandOptions extends CommonOptions, Omit<UpOptions, "stack">, Choice {
  parallel: number;
}

export type StackOutcome = DeployResult & { stage: number; state: string; note: string };

export function up(names: readonly string[], options: UpCommandOptions): Promise<ExitCode> {
  const { cwd, changedSince, pending } = options;
  const [stack] = names;
  return inSession(options, async (session) => {
    if (stack !== undefined && names.length === 1 && changedSince === undefined && !pending)
      return withFileLock(cwd, stack, () => runUp(session, { ...options, stack }));

    const stacks = await upInStages(session, names, options);
    const rows = stacks.map(({ stage, stack: name, state, note }) => [String(stage), name, state, note]);
    const table = formatTable([["STAGE", "STACK", "STATE", "NOTES"], ...rows], options);
    session.print(rows.length > 0 ? `\n${table}` : "No stack is to be deployed.");
    return { ok: stacks.every(({ ok }) => ok), stacks };
  });
}

export async function upInStages(
  session: Session,
  names: readonly string[],
  options: UpCommandOptions,
): Promise<StackOutcome[]> {
  if (options.expect !== undefined) cannotRun("--expect is for one stack. Name only that.");
  if (options.parallel > 1 && !options.yes && isTerminal(process.stdin))
    cannotRun("Stacks that go at once cannot each ask you. Add --yes, or leave out --parallel.");
  const { stages } = await chooseStages(session, names, { ...options, hasState: true });
  const outcomes: StackOutcome[] = [];
  const summaries: Promise<void>[] = [];
  let { settingsOnly } = options;
  for (const [index, stage] of stages.entries()) {
    const ended = await inParallel(stage, options.parallel, async ({ stack, isRetry }) => {
      const reviewed = options.reviewed && !isRetry;
      const outcome = await upOne(session, stack.name, { ...options, settingsOnly, reviewed });
      return { ...outcome, stage: index + 1, of: stack };
    });
    outcomes.push(...ended.map(({ of, ...outcome }) => outcome));
    settingsOnly ||= ended.some(({ state }) => state === "failed") || ended.every(({ ok }) => !ok);
    const endings = ended.flatMap(({ of: { name, config }, ...ending }) =>
      config ? { ...ending, stack: { name, config } } : [],
    );
    if (stages.flat().length > 1 && !ended.every(({ state }) => state === "not begun"))
      summaries.push(summarizeWave(session, index + 1, "up", endings));
  }
  await Promise.all(summaries);
  return outcomes;
}

async function upOne(session: Session, stack: string, options: UpCommandOptions): Promise<Omit<StackOutcome, "stage">> {
  if (session.interrupted.aborted)
    return { ok: false, stack, state: "not begun", note: "The command was interrupted." };
  const prefix = options.parallel > 1 ? `${stack} | ` : "";
  const say = (text: string): void => session.say(prefix + text);
  const print = (text: string): void => session.print(text.replace(/^/gm, prefix));
  try {
    const result = await withFileLock(session.directory, stack, () =>
      runUp({ ...session, say, print }, { ...options, stack }),
    );
    const { ok, outcome, cause = "", gates } = result;
    if (ok) return { ...result, state: outcome ?? "deployed", note: cause };
    const [state, note] = describeClosedGates(gates) ?? [
      outcome === "deployed" ? "unverified" : "failed",
      cause || (outcome ?? "Its preview has failed."),
    ];
    return { ...result, state, note };
  } catch (error) {
    print(messageOf(error));
    return { ok: false, stack, state: "failed", note: messageOf(error).split("\n", 1)[0] ?? "" };
  }
}
