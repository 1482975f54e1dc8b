/** Runs the user's own checks. */
import { statusesOf, type LivePod } from "../../lib/kube/rollout.ts";
import { messageOf } from "../../lib/process/log.ts";
import type { Check } from "../../model/plan/types.ts";
import type { CheckResult } from "../../model/stack/rehearsal.ts";
import { runOneOffPod } from "./one-off-pod.ts";
import type { LiveInstallation } from "./live-installation.ts";
import type { Session } from "./session.ts";

export type CheckRun = CheckResult & { log?: string[] };

/** Runs the checks in turn, since they may share data. A failed check does not stop the rest, but Ctrl-C does. */
export async function runChecks(
  { say, interrupted }: Session,
  installation: LiveInstallation,
  namespace: string,
  checks: readonly Check[],
): Promise<CheckRun[]> {
  const results: CheckRun[] = [];
  for (const { name, seconds, pod } of checks) {
    const began = Date.now();
    let log: string[] = [];
    const onEnd = async (ended: LivePod): Promise<unknown> =>
      (log = await installation
        .lastLogLines(ended, name, false)
        .catch((error: unknown) => [`Its log cannot be read: ${messageOf(error)}`]));
    const result = await runOneOffPod(installation.client, namespace, pod, interrupted, { seconds, onEnd }).catch(
      (error: unknown) => ({ obstacle: `It could not be run: ${messageOf(error)}` }),
    );
    if (interrupted.aborted) break;
    const cause = "obstacle" in result ? result.obstacle : describeExit(result.pod, name);
    const summary = { name, passed: cause === undefined, seconds: Math.round((Date.now() - began) / 1000) };
    results.push(summary.passed ? summary : { ...summary, cause, log });
    say(`  check ${name}: ${summary.passed ? "passed" : "failed"}`);
  }
  return results;
}

function describeExit(pod: LivePod, container: string): string | undefined {
  const { exitCode, reason } = statusesOf(pod).find(({ name }) => name === container)?.state?.terminated ?? {};
  if (exitCode === 0) return undefined;
  const why = { OOMKilled: "It ran out of memory.", StartError: "Its command could not be started." }[reason ?? ""];
  return why ?? `It exited with code ${exitCode ?? "unknown"}.`;
}
