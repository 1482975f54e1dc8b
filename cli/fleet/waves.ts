/** `facectl promote --to`: takes one release through many stacks, wave by wave. Progress is read from the clusters. */
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { describeRelease, withBuildOf, type Release } from "../../model/config/release.ts";
import { promoteOne, type PromoteOptions, type Promotion } from "../deploy/promote.ts";
import { pinnedOf } from "../cluster/running.ts";
import type { Session } from "../cluster/session.ts";
import { withFileLock } from "../project/file-lock.ts";
import { readSource } from "../cluster/source.ts";
import { cannotRun, refuse } from "../output/failure.ts";
import { READERS } from "../cluster/health.ts";
import {
  findStackFile,
  inStages,
  loadAllStacks,
  loadStack,
  requireValid,
  shortNameOf,
  type ValidStack,
} from "../project/stacks.ts";
import { readWaveProgress, type WaveProgress } from "./wave-progress.ts";
import { summarizeWave } from "./wave-summary.ts";

/**
 * `current` means that the stack had verified the release already, and `unverified` that it has the release but could
 * not verify it. A stack is `held` while it is frozen or outside its window.
 */
export type State =
  "waiting" | "running" | "promoted" | "unverified" | "current" | "held" | "unreachable" | "failed" | "not begun";

type Ending = [State, note: string];

export interface WaveEntry extends Promotion {
  /** The wave's number in this run, counted from 1. */
  wave: number;
  state: State;
  note: string;
}

export interface WaveOptions extends PromoteOptions {
  parallel: number;
  /** Whether to open a pull request or a merge request with the edited files. */
  propose?: boolean;
}

export interface Watcher {
  /** Receives each line that the promotion of one stack prints. */
  onLine: (stack: WaveEntry, line: string) => void;
  onChange: (all: readonly WaveEntry[], changed?: WaveEntry) => void;
}

export async function runWaves(
  session: Session,
  from: string,
  names: readonly string[],
  options: WaveOptions,
  { onLine, onChange }: Watcher,
): Promise<WaveEntry[]> {
  const { directory, interrupted } = session;
  const source = findStackFile(directory, from);
  const stacks = await Promise.all(names.map(async (name) => requireValid(await loadStack(directory, name))));
  const targets = new Map(stacks.flatMap((target) => (target.file === source ? [] : [[target.name, target]])));
  if (targets.size === 0) cannotRun(`Name other stacks than ${from}.`);
  const targetOf = (name: string): ValidStack => targets.get(name) as ValidStack;
  const release = await releaseIn(session, from);
  const waves = inStages([...targets.keys()], await loadAllStacks(directory)).map((wave, index) =>
    wave.map((stack): WaveEntry => ({ stack, wave: index + 1, state: "waiting", note: "", ok: false })),
  );
  const all = waves.flat();
  const set = (progress: WaveEntry, [state, note]: Ending): void => {
    Object.assign(progress, { state, note, ok: state === "promoted" || state === "current" });
    onChange(all, progress);
  };
  session.say(`Promoting ${describeRelease(release)} from ${from} to ${all.length} stacks in ${waves.length} waves.`);
  onChange(all);

  const promote = async (progress: WaveEntry, { is, why }: WaveProgress): Promise<Ending> => {
    const whyNot = (): string | undefined =>
      interrupted.aborted ? "The command was interrupted." : findStop(waves, progress.wave);
    if (is === "current" || is === "unreachable") return [is, why];
    if (whyNot()) return ["not begun", whyNot() ?? ""];
    set(progress, ["running", ""]);
    const { config } = targetOf(progress.stack);
    const nearest = [...targets.keys()].find((name) => shortNameOf(name) === config.promotion?.from) ?? from;
    const quiet = { ...session, say: (line: string) => onLine(progress, line), print: () => undefined };
    const run = (): Promise<Promotion> =>
      promoteOne(quiet, nearest, progress.stack, { ...options, format: "text", expected: release, whyNot });
    const [state, note] = endingOf(Object.assign(progress, await withFileLock(directory, progress.stack, run)));
    return state === "held" && is === "failed" ? ["failed", `${why} ${note}`] : [state, note];
  };

  const summaries: Promise<void>[] = [];
  for (const [index, wave] of waves.entries()) {
    const turns = await inParallel(wave, READERS, async (progress) => ({
      progress,
      found: await readWaveProgress(session, targetOf(progress.stack).config, release),
    }));
    // A failure of an earlier run must stop this one too, so such a stack is tried before any other.
    for (const isRetry of [true, false]) {
      const due = turns.filter(({ found }) => (found.is === "failed") === isRetry);
      await inParallel(due, options.parallel, async ({ progress, found }) =>
        set(progress, await promote(progress, found).catch((error: unknown): Ending => ["failed", messageOf(error)])),
      );
    }
    const endings = wave.map(({ stack, state, note, ok }) => ({ stack: targetOf(stack), state, note, ok }));
    if (options.apply && wave.some(({ state }) => state !== "current" && state !== "not begun"))
      summaries.push(summarizeWave(session, index + 1, `promote from ${from}`, endings));
  }
  await Promise.all(summaries);
  return all;
}

/** Why no more stacks of a wave may begin, if that is so. */
function findStop(waves: readonly WaveEntry[][], wave: number): string | undefined {
  const earlier = waves.slice(0, wave - 1);
  const failed = waves.flat().find(({ state }) => state === "failed");
  const unknown = earlier.flat().find(({ state }) => state === "unreachable");
  if (failed) return `${failed.stack} has failed.`;
  if (unknown) return `Nothing is known of ${unknown.stack}, in an earlier wave.`;
  return earlier.every((earlierWave) => earlierWave.some(({ ok }) => ok))
    ? undefined
    : "No stack of an earlier wave has verified the release.";
}

function endingOf({ ok, outcome, cause, withheld, gates }: Promotion): Ending {
  if (outcome === "deployed") return ["unverified", cause ?? ""];
  if (ok) return ["promoted", outcome ?? "Its file has the release."];
  if (withheld) return ["not begun", withheld];
  return describeClosedGates(gates) ?? ["failed", cause ?? outcome ?? ""];
}

/** Gives undefined if no gate has failed. */
export function describeClosedGates(gates: Promotion["gates"] = []): Ending | undefined {
  const closed = gates.filter(({ result }) => result === "failed");
  if (closed.length === 0) return undefined;
  const isHeld = closed.every(({ gate }) => gate === "frozen" || gate === "window");
  return [isHeld ? "held" : "failed", closed.map(({ gate, reason }) => `${gate}: ${reason}`).join("; ")];
}

/** Reads the source's release. Call it once, so that every stack gets the same one even if the source changes. */
async function releaseIn(session: Session, from: string): Promise<Release> {
  const { images, mismatch, deployed } = await readSource(session, from);
  const pinned = pinnedOf(images);
  if (Object.keys(pinned).length === 0) refuse(`${from} runs no release to promote${mismatch ? `: ${mismatch}` : ""}.`);
  return withBuildOf(pinned, deployed?.release ?? {});
}
