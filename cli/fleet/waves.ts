/** `facectl promote --to`: takes one release through many stacks, wave by wave. All that it goes by is in their clusters. */
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { describeRelease, isSameImage, type Release } from "../../model/config/release.ts";
import { hasSucceeded } from "../../model/stack/journal.ts";
import { inWaves } from "../../model/stack/order.ts";
import { planStack, type StackConfig } from "../../model/stack/stack.ts";
import type { LiveInstallation } from "../deploy/live-installation.ts";
import { promoteOne, type PromoteOptions, type Promotion } from "../deploy/promote.ts";
import { withFileLock, type Session } from "../deploy/session.ts";
import { readSource } from "../deploy/source.ts";
import { isSettled, readWorkloads } from "../deploy/workloads.ts";
import { EXIT, Failure, refuse } from "../failure.ts";
import { findStackFile, loadStack, requireValid } from "../stacks.ts";

/** `current`: it had the release already. `held`: it is frozen, or outside its window. */
export type State = "waiting" | "running" | "promoted" | "current" | "held" | "unreachable" | "failed" | "not begun";

export interface Progress extends Promotion {
  /** Counted from 1, in the order of this run. */
  wave: number;
  state: State;
  note: string;
}

export interface WaveOptions extends PromoteOptions {
  parallel: number;
}

export interface Watcher {
  /** A line that the promotion of one stack says. */
  onLine: (stack: Progress, line: string) => void;
  onChange: (all: readonly Progress[], changed?: Progress) => void;
}

export async function runWaves(
  session: Session,
  from: string,
  names: readonly string[],
  options: WaveOptions,
  { onLine, onChange }: Watcher,
): Promise<Progress[]> {
  const { directory, interrupted } = session;
  const source = findStackFile(directory, from);
  const stacks = await Promise.all(names.map(async (name) => requireValid(await loadStack(directory, name))));
  const targets = new Map(stacks.flatMap((own) => (own.file === source ? [] : [[own.name, own]])));
  if (targets.size === 0) throw new Failure(EXIT.couldNotRun, `Name other stacks than ${from}.`);
  const release = await releaseIn(session, from);
  const waves = inWaves([...targets.keys()], (name) => targets.get(name)?.config).map((wave, index) =>
    wave.map((stack): Progress => ({ stack, wave: index + 1, state: "waiting", note: "", ok: false })),
  );
  const all = waves.flat();
  const set = (own: Progress, state: State, note: string): void => {
    Object.assign(own, { state, note, ok: state === "promoted" || state === "current" });
    onChange(all, own);
  };
  session.say(`Promoting ${describeRelease(release)} from ${from} to ${all.length} stacks in ${waves.length} waves.`);
  onChange(all);

  let stopped: string | undefined;
  const whyNot = (): string | undefined => {
    const failed = all.find(({ state }) => state === "failed");
    return interrupted.aborted ? "The command was interrupted." : failed ? `${failed.stack} has failed.` : stopped;
  };
  const promote = async (own: Progress, { config, file }: (typeof stacks)[number]): Promise<[State, string]> => {
    const say = (line: string): void => onLine(own, line);
    const nearest = [config.promotion?.from ?? ""].find((name) => targets.has(name)) ?? from;
    const result = await withFileLock(directory, file, () =>
      promoteOne({ ...session, say, print: () => undefined }, nearest, own.stack, {
        ...options,
        expected: release,
        whyNot,
      }),
    );
    Object.assign(own, result);
    if (result.ok) return ["promoted", result.outcome ?? `${file} has the release.`];
    if (result.withheld) return ["not begun", result.withheld];
    const gates = (result.gates ?? []).filter((gate) => gate.result === "failed");
    const reasons = gates.map(({ gate, reason }) => `${gate}: ${reason}`).join("; ");
    if (gates.length > 0 && gates.every(({ gate }) => gate === "frozen" || gate === "window")) return ["held", reasons];
    return ["failed", reasons || (result.cause ?? result.outcome ?? "")];
  };

  for (const wave of waves) {
    // A failure of an earlier run must stop this one too, so such a stack is tried before any other.
    const standings = new Map<Progress, Standing>();
    await inParallel(stopped ? [] : wave, options.parallel, async (own) => {
      const { config } = targets.get(own.stack) ?? refuse("");
      standings.set(own, await readStanding(session, config, release));
    });
    for (const isRetry of [true, false]) {
      const turn = wave.filter((own) => (standings.get(own)?.is === "failed") === isRetry);
      await inParallel(turn, options.parallel, async (own) => {
        const [standing, stack] = [standings.get(own), targets.get(own.stack)];
        if (standing?.is === "current") return set(own, "current", "It has the release already.");
        if (standing?.is === "unreachable") return set(own, "unreachable", standing.why);
        const why = whyNot();
        if (why !== undefined || !stack) return set(own, "not begun", why ?? "");
        set(own, "running", "");
        const [state, note] = await promote(own, stack).catch((error: unknown): [State, string] => [
          "failed",
          messageOf(error),
        ]);
        if (state === "held" && standing?.is === "failed") set(own, "failed", `${standing.why} ${note}`);
        else set(own, state, note);
      });
    }
    const unknown = wave.find(({ state }) => state === "unreachable");
    stopped ??= whyNot() ?? (unknown && `Nothing is known of ${unknown.stack}, in an earlier wave.`);
    if (!wave.some(({ ok }) => ok)) stopped ??= "No stack of an earlier wave has the release.";
  }
  return all;
}

/** It is read once, so that every stack gets the same, even if the source moves on meanwhile. */
async function releaseIn(session: Session, from: string): Promise<Release> {
  const { images, mismatch } = await readSource(session, from);
  const pinned = images.flatMap(({ key, pinned: own }) => (own ? [[key, own] as const] : []));
  if (pinned.length === 0) refuse(`${from} runs no release to promote${mismatch ? `: ${mismatch}` : ""}.`);
  return Object.fromEntries(pinned);
}

type Standing = { is: "current" | "behind" } | { is: "unreachable" | "failed"; why: string };

async function readStanding(session: Session, config: StackConfig, release: Release): Promise<Standing> {
  const isIn = (other: Release): boolean =>
    Object.keys(config.images).every((key) => !(key in release) || isSameImage(release[key] ?? "", other[key] ?? ""));
  let installation: LiveInstallation | undefined;
  try {
    installation = await session.connect(config);
    const deployed = await installation.deployed();
    const last = deployed?.journal.at(-1);
    const isTried = last && (isIn(last.release) ? !hasSucceeded(last) : last.left !== undefined && isIn(last.left));
    if (isTried) return { is: "failed", why: "Its deploy of this release did not succeed." };
    if (!deployed || !isIn(deployed.release) || !isIn(config.images)) return { is: "behind" };
    const ailing = (await readWorkloads(installation, planStack(config))).find((own) => !isSettled(own));
    if (ailing) return { is: "failed", why: `${ailing.name} is ${ailing.phase} on this release.` };
    // An update by pulumi alone was never verified.
    return { is: last && isIn(last.release) ? "current" : "behind" };
  } catch (error) {
    return { is: "unreachable", why: messageOf(error) };
  } finally {
    installation?.close();
  }
}
