/** All that is known of a deployed stack's health. `status` shows it, and `doctor` looks for its causes. */
import { bundleOwnProgram } from "../../lib/programs.ts";
import { isSameRelease } from "../../model/config/release.ts";
import type { Plan } from "../../model/plan/types.ts";
import { hasSucceeded } from "../../model/stack/journal.ts";
import { planStack, releaseOf } from "../../model/stack/stack.ts";
import { digestOf } from "../../model/values/digest.ts";
import type { Deployed, LiveInstallation } from "./live-installation.ts";
import { requireValid, type Stack } from "../project/stacks.ts";
import { Target } from "../project/target.ts";
import { failingLogOf } from "./watch.ts";
import { isSettled, readWorkloads, type WorkloadState } from "./workloads.ts";
import { isFaulty, readObjects, type ObjectState } from "./objects.ts";
import { findReleaseBeingLeft, findRunning, findUnfinished, unrecordedImagesIn, type Unfinished } from "./release.ts";

/** How many stacks are read at once. Each takes a few dozen requests. */
export const READERS = 8;

export interface Health {
  plan: Plan;
  /** The deployed release and its history. It is undefined until a first update has succeeded. */
  deployed: Deployed | undefined;
  /** Whether the last deploy is known to have been of the files as they are now. */
  isFileDeployed: boolean;
  workloads: WorkloadState[];
  objects: ObjectState[];
  /** The images that the Ready pods run, by their key in the release. */
  running: Record<string, readonly string[]>;
  unfinished?: Unfinished;
}

export async function readHealth(directory: string, stack: Stack, installation: LiveInstallation): Promise<Health> {
  const { config } = installation;
  const plan = planStack(config, { bundle: bundleOwnProgram });
  const deployed = await installation.deployed();
  const last = deployed?.journal.at(-1);
  const { settings } = new Target(directory, requireValid(stack));
  const isFileDeployed =
    last !== undefined &&
    hasSucceeded(last) &&
    last.settings === digestOf(settings) &&
    isSameRelease(deployed?.release ?? {}, releaseOf(config));
  const [workloads, objects, tried] = await Promise.all([
    readWorkloads(installation, plan).then((all) =>
      Promise.all(all.map((one) => withBootError(installation, plan, one))),
    ),
    readObjects(installation, plan, isFileDeployed),
    deployed && findReleaseBeingLeft(installation, deployed),
  ]);
  const running = findRunning(workloads, config, deployed?.release ?? {});
  const unfinished = deployed && tried && findUnfinished(stack.name, deployed, tried);
  return { plan, deployed, isFileDeployed, workloads, objects, running, unfinished };
}

/** Adds what the log of a crashing workload says, if that is one of the errors which a setting mends. */
async function withBootError(
  installation: LiveInstallation,
  plan: Plan,
  workload: WorkloadState,
): Promise<WorkloadState> {
  const errors = plan.systems.flatMap(({ bootErrors = [] }) => bootErrors).filter(({ isInStatus }) => isInStatus);
  if (workload.reason !== "CrashLoop" || errors.length === 0) return workload;
  const log = await failingLogOf(installation, workload);
  const known = errors.find(({ pattern }) => log.some((line) => pattern.test(line)));
  return known ? { ...workload, message: `It does not boot: ${known.cause}. ${known.fix}` } : workload;
}

export function isHealthy({ workloads, objects, running, deployed }: Health): boolean {
  const unrecordedImages = unrecordedImagesIn(running, deployed?.release ?? {});
  const isWell = (workload: WorkloadState): boolean =>
    isSettled(workload) && !workload.remarks.some(({ isFault }) => isFault);
  return workloads.every(isWell) && !objects.some(isFaulty) && Object.keys(unrecordedImages).length === 0;
}
