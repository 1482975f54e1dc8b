/** Verifies a deploy. A stack is "verified" when everything that it declares is running now. */
import { isReady } from "../../lib/kube/rollout.ts";
import type { Release } from "../../model/config/release.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import { systemNamespaceOf } from "../../model/plan/system.ts";
import type { Plan, SmokeTest } from "../../model/plan/types.ts";
import { hasSucceeded, type JournalEntry } from "../../model/stack/journal.ts";
import { releaseOf, type StackConfig } from "../../model/stack/stack.ts";
import { readObjects, type ObjectState } from "./objects.ts";
import { runChecks, type CheckRun } from "./checks.ts";
import type { LiveInstallation } from "./live-installation.ts";
import { pinnedOf, readRunning } from "./running.ts";
import type { Session } from "./session.ts";
import { isFailing, failingLogOf, PATIENCE_SECONDS } from "./watch.ts";
import { isSettled, readWorkloads, type WorkloadState } from "./workloads.ts";

/** Kubernetes' default progress deadline for a Deployment. */
const ROLLOUT_SECONDS = 600;

const RESTORE = "If something was deleted or edited by hand, put it back with facectl up --refresh.";

export interface Outcome {
  outcome: JournalEntry["outcome"];
  cause?: string;
  log?: string[];
  /** The release, with the digest of each image that runs. */
  release?: Release;
  checks?: CheckRun[];
}

interface Subject {
  installation: LiveInstallation;
  config: StackConfig;
  plan: Plan;
  /** A sentence to append to the cause of a failure. */
  advice?: string;
}

/** A reason why the stack is not healthy yet. It becomes a failure once it has lasted for `seconds`. */
interface Obstacle {
  cause: string;
  seconds: number;
  workload?: WorkloadState;
  /** Whether the check could not be made, so that the stack is not known to be broken. */
  isUnchecked?: true;
}

/** Runs the built-in checks and then the user's. It skips the user's checks if a system is scaled to zero. */
export async function verify(session: Session, subject: Subject): Promise<Outcome> {
  const { installation, config } = subject;
  const outcome = await awaitHealth(session, subject);
  const checks: CheckRun[] = [];
  for (const system of hasSucceeded(outcome) ? config.systems : []) {
    const systemChecks = system.checksOf?.(config) ?? [];
    if (systemChecks.length > 0 && !system.smokeTest(config))
      return { ...outcome, outcome: "deployed", cause: outcome.cause ?? "Nothing serves, so no check was run." };
    checks.push(...(await runChecks(session, installation, systemNamespaceOf(system, config).namespace, systemChecks)));
    if (systemChecks.length > 0 && session.interrupted.aborted) return { outcome: "interrupted" };
  }
  const failed = checks.filter(({ passed }) => !passed);
  if (failed.length === 0) return { ...outcome, checks: checks.length > 0 ? checks : undefined };
  const cause = failed.map((check) => `The check ${check.name} failed. ${check.cause ?? ""}`).join(" ");
  const log = failed.flatMap(({ name, log: lines = [] }) => lines.map((line) => `${name}: ${line}`));
  return { ...outcome, outcome: "failed", cause, log, checks };
}

/** Runs the built-in checks, repeating them until they pass or an obstacle has lasted too long. */
export async function awaitHealth(session: Session, subject: Subject): Promise<Outcome> {
  const { installation, config, plan, advice = RESTORE } = subject;
  /** The seconds waited so far, keyed by the obstacle's time limit. */
  const waited = new Map<number, number>();
  for (;;) {
    const workloads = await readWorkloads(installation, plan, { onDemand: true });
    const unsettled = findUnsettled(workloads, config, advice);
    const objects = unsettled ? [] : await readObjects(installation, plan);
    const obstacle = unsettled ?? findMissing(objects, advice) ?? (await findUnanswered(subject, workloads));
    if (!obstacle) return describeSuccess(workloads, objects, config);
    if (session.interrupted.aborted) return { outcome: "interrupted" };

    const { cause, seconds, workload, isUnchecked } = obstacle;
    const sofar = waited.get(seconds) ?? 0;
    if (sofar >= seconds && isUnchecked) return { outcome: "deployed", cause };
    if (sofar >= seconds)
      return { outcome: "failed", cause, log: workload && (await failingLogOf(installation, workload)) };
    waited.set(seconds, sofar + 1);
    await session.pause(1000);
  }
}

function findUnsettled(workloads: readonly WorkloadState[], config: StackConfig, advice: string): Obstacle | undefined {
  const unsettled = workloads.filter((candidate) => !isSettled(candidate));
  const broken = unsettled.find(
    (candidate) => isFailing(candidate) || candidate.phase === "Absent" || candidate.phase === "Stopped",
  );
  const workload = broken ?? unsettled[0];
  if (!workload) return undefined;
  const cause = [`${workload.name} is ${workload.phase}.`, workload.message, advice].filter(Boolean).join(" ");
  return { cause, workload, seconds: broken ? PATIENCE_SECONDS : (config.readyTimeoutSeconds ?? ROLLOUT_SECONDS) };
}

function findMissing(objects: readonly ObjectState[], advice: string): Obstacle | undefined {
  const gone = objects.find(({ state }) => state === "Missing");
  return gone && { cause: `${gone.resource.replace("/", " ")} is gone. ${advice}`, seconds: PATIENCE_SECONDS };
}

async function findUnanswered(subject: Subject, workloads: readonly WorkloadState[]): Promise<Obstacle | undefined> {
  const { installation, config } = subject;
  for (const system of config.systems) {
    const test = system.smokeTest(config);
    const { namespace } = systemNamespaceOf(system, config);
    const obstacle = test && (await ask(installation, namespace, test, workloads));
    if (obstacle) return obstacle;
  }
  return undefined;
}

async function ask(
  installation: LiveInstallation,
  namespace: string,
  { workload, port, path }: SmokeTest,
  workloads: readonly WorkloadState[],
): Promise<Obstacle | undefined> {
  const pods = workloads.flatMap((candidate) => (candidate.name === workload ? candidate.current : []));
  const pod = pods.find((candidate) => namespaceOf(candidate) === namespace && isReady(candidate))?.metadata.name;
  const answer = pod ? await installation.ask({ namespace, pod, port }, path) : { failure: "it has no ready pod" };
  if ("unreached" in answer) {
    const cause = `The pods are ready, but ${workload} could not be asked through its kubelet: ${answer.unreached}. That needs the right to pods/portforward.`;
    return { cause, seconds: 2, isUnchecked: true };
  }
  if ("status" in answer && answer.status < 300) return undefined;
  const why = "status" in answer ? `HTTP ${answer.status}` : answer.failure;
  return { cause: `The pods are ready, but ${path} fails on ${workload}: ${why}`, seconds: PATIENCE_SECONDS };
}

/** Gives the outcome when nothing is broken: `verified`, or only `deployed` if the release was not seen to run. */
function describeSuccess(
  workloads: readonly WorkloadState[],
  objects: readonly ObjectState[],
  config: StackConfig,
): Outcome {
  const { images, mismatch } = readRunning(workloads, releaseOf(config), config.pods?.registryMirror);
  const edited = objects.find(({ state }) => state === "Edited");
  const unseen = images.filter(({ readySince }) => readySince === undefined).map(({ key }) => key);
  const cause =
    (edited && `${edited.resource} was edited by hand, so it does not run what the file says. ${RESTORE}`) ??
    mismatch ??
    (unseen.length > 0 ? `No pod runs the image ${unseen.join(" or ")}, so it is not verified.` : undefined);
  return {
    outcome: cause ? "deployed" : "verified",
    cause,
    release: { ...releaseOf(config), ...pinnedOf(images) },
  };
}
