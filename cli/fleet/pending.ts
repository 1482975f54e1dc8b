/** Finds the stacks that a pipeline has yet to deploy, by comparing the checkout with what each one has deployed. */
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { isSameRelease } from "../../model/config/release.ts";
import { findRollbackOf, hasSucceeded } from "../../model/stack/journal.ts";
import { releaseOf, type StackConfig } from "../../model/stack/stack.ts";
import { READERS } from "../cluster/health.ts";
import type { Deployed } from "../cluster/live-installation.ts";
import type { Session } from "../cluster/session.ts";
import { checkTiming } from "../deploy/timing.ts";
import { findChanges } from "../offline/changes.ts";
import { cannotRun } from "../output/failure.ts";
import { tryGit } from "../project/git.ts";
import type { Stack } from "../project/stacks.ts";

export interface PendingOptions {
  /** Nobody is watching, so a deploy that has failed is not tried again, and none waits at a closed gate. */
  unattended?: boolean;
  /** Whether Pulumi's state is at hand, which tells a new stack from one that has gone. */
  hasState?: boolean;
}

export interface Standing {
  stack: Stack;
  state: "pending" | "current" | "held" | "failed";
  why: string;
  /** Whether it would repeat a deploy that did not succeed. That one has passed its review. */
  isRetry?: boolean;
  /** Whether the release in its file is new to it. */
  isNewRelease?: boolean;
}

type Verdict = Omit<Standing, "stack">;

const CLUSTER_MS = 30_000;

/** Takes the stacks by stage, and gives them so. */
export async function readStandings(
  session: Session,
  stages: readonly Stack[][],
  options: PendingOptions,
): Promise<Standing[][]> {
  if (tryGit(session.directory, "rev-parse", "--is-shallow-repository")?.[0] !== "false")
    cannotRun("--pending needs a git clone with its whole history. Run git fetch --unshallow.");
  const earlier: Standing[][] = [];
  for (const stage of stages) {
    const standings = await inParallel(stage, READERS, async (stack) => ({
      stack,
      ...(await judge(session, stack, options)),
    }));
    earlier.push(standings.map((standing) => ({ ...standing, ...findEarlierObstacle(standing, earlier) })));
  }
  return earlier;
}

async function judge(session: Session, stack: Stack, options: PendingOptions): Promise<Verdict> {
  const { name, config } = stack;
  if (!config) return { state: "pending", why: "Its file has errors." };
  let deployed: Deployed | undefined;
  try {
    const installation = await session.connect(config, { timeoutMs: CLUSTER_MS });
    deployed = await installation.deployed().finally(() => installation.close());
  } catch (error) {
    // Its own job may have a login that this one lacks. If not, that job fails, and so holds the later stages.
    return { state: "pending", why: messageOf(error) };
  }
  const isNewRelease = !deployed || !isSameRelease(deployed.release, releaseOf(config));
  const verdict = deployed
    ? await judgeDeployed(session, stack, config, deployed, options)
    : await judgeAbsent(session, name, options);
  const mayWait = verdict.state === "pending" && (isNewRelease || options.unattended);
  const closed = mayWait ? (await checkTiming(name, config)).find(({ passes }) => !passes) : undefined;
  return { ...verdict, isNewRelease, ...(closed && { state: "held", why: `${closed.reason}.` }) };
}

/** A stack that was destroyed, or has lost its namespace, must not come back empty by itself. */
async function judgeAbsent(session: Session, name: string, { hasState, unattended }: PendingOptions): Promise<Verdict> {
  const updates = hasState ? await session.engine(name).history() : [];
  if (updates.some(({ result }) => result === "succeeded"))
    return { state: "held", why: "It was deployed once, and has gone. Restore it, or deploy it by hand." };
  if (updates.length > 0 && unattended) return { state: "failed", why: "Its first deploy did not succeed." };
  return { state: "pending", why: "It has never been deployed.", isRetry: updates.length > 0 };
}

async function judgeDeployed(
  { directory }: Session,
  stack: Stack,
  config: StackConfig,
  { journal, since = "" }: Deployed,
  { unattended }: PendingOptions,
): Promise<Verdict> {
  const last = journal.at(-1);
  const isOfBranch =
    last?.commit !== undefined && tryGit(directory, "merge-base", "--is-ancestor", last.commit, "HEAD");
  // Someone has deployed other files than the branch's, perhaps in an emergency. Only a later commit overrules them.
  const base = isOfBranch
    ? last.commit
    : tryGit(directory, "rev-list", "-1", "--first-parent", `--before=${last?.at ?? since}`, "HEAD")?.[0];
  if (base === undefined) return { state: "pending", why: "Its last deploy is older than the first commit." };
  if ((await findChanges([stack], directory, base)).touched.length > 0)
    return { state: "pending", why: `It has changed since ${base.slice(0, 12)}.` };

  if (findRollbackOf(journal, releaseOf(config)))
    return { state: "failed", why: "Its file's release was rolled back." };
  if (last && !hasSucceeded(last)) {
    const isLeft = !isOfBranch || (last.outcome === "failed" && unattended);
    return { state: isLeft ? "failed" : "pending", why: `Deploy ${last.number} is ${last.outcome}.`, isRetry: true };
  }
  return {
    state: "current",
    why: isOfBranch ? "" : "Its last deploy was not made from this branch, and is left as it is.",
  };
}

/** A release waits while it has failed in an earlier stage, or while a whole earlier stage is still to get it. */
function findEarlierObstacle(
  { stack, state, isNewRelease }: Standing,
  earlier: readonly Standing[][],
): Verdict | undefined {
  const { config } = stack;
  if (state !== "pending" || !isNewRelease || !config) return undefined;
  const hasRelease = (other: Standing): boolean => isSameRelease(other.stack.config?.images ?? {}, config.images);
  const stages = earlier.map((stage) => stage.filter(hasRelease));
  const obstacle =
    stages.flat().find((other) => other.state === "failed") ??
    stages.find(
      (stage) => stage.length > 0 && stage.every((other) => other.state === "held" && other.isNewRelease),
    )?.[0];
  return (
    obstacle && { state: "held", why: `Its release waits for ${obstacle.stack.name}, which is ${obstacle.state}.` }
  );
}
