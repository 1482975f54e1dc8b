/** `facectl status`: one table across stacks. It needs their clusters, and no engine or passphrase. */
import { setTimeout as sleep } from "node:timers/promises";
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { isSameRelease } from "../../model/config/release.ts";
import { releaseOf } from "../../model/stack/stack.ts";
import { LiveInstallation } from "../cluster/live-installation.ts";
import type { CommonOptions } from "../cluster/session.ts";
import { EXIT, exitCodeOf, type ExitCode } from "../output/failure.ts";
import { listFilledStacks, requireConfig } from "../project/stacks.ts";
import { isHealthy, READERS, readHealth } from "../cluster/health.ts";
import { formatStatus, type StackStatus } from "./status-table.ts";

const WATCH_MS = 2000;

export async function status(
  names: readonly string[],
  { cwd, json, watch }: CommonOptions & { watch?: boolean },
): Promise<ExitCode> {
  const chosen = names.length > 0 ? names : await listFilledStacks(cwd);
  const isLive = watch && !json && process.stdout.isTTY;
  const stop = new AbortController();
  if (watch) for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());

  for (let shown = "", exitCode: ExitCode = EXIT.ok; ;) {
    const stacks = await inParallel(chosen, READERS, (stack) => readStatus(stack, cwd, connectionOf(cwd, stack)));
    // Ctrl-C also ends the proxy, and so breaks a reading that is under way.
    if (stop.signal.aborted) return exitCode;
    exitCode = Math.max(...stacks.map((stackStatus) => stackStatus.exitCode)) as ExitCode;
    const text = JSON.stringify({ stacks }, undefined, watch ? undefined : 2);
    if (isLive) console.clear();
    if (watch && !json && (isLive || text !== shown))
      console.log(`${shown && !isLive ? "\n" : ""}${new Date().toISOString()}`);
    if (isLive || text !== shown) console.log(json ? text : formatStatus(stacks));
    shown = text;
    if (!watch || (await sleep(WATCH_MS, false, { signal: stop.signal }).catch(() => true))) return exitCode;
  }
}

export async function connectionOf(directory: string, stack: string): Promise<LiveInstallation> {
  return LiveInstallation.connect(await requireConfig(directory, stack));
}

export async function readStatus(
  stack: string,
  directory: string,
  connecting: Promise<LiveInstallation>,
): Promise<StackStatus> {
  try {
    const installation = await connecting;
    const health = await readHealth(directory, stack, installation).finally(() => installation.close());
    const { deployed, workloads, objects, running, unfinished } = health;
    const inFile = releaseOf(installation.config);
    return {
      stack,
      exitCode: isHealthy(health) ? EXIT.ok : EXIT.finding,
      release: deployed?.release,
      since: deployed?.since,
      running,
      unfinished,
      fileRelease: deployed && isSameRelease(deployed.release, inFile) ? undefined : inFile,
      meshCaExpiresAt: workloads.flatMap((workload) => workload.meshCaExpiresAt ?? []).sort()[0],
      workloads: workloads.map(({ isOperated, pods, current, planned, deployed, meshCaExpiresAt, ...shown }) => ({
        ...shown,
        handEdited: objects.some(({ resource, state }) => resource === shown.resource && state === "Edited"),
      })),
      objects: objects.filter(({ state }) => state !== "Present").map(({ live, ...shown }) => shown),
    };
  } catch (error) {
    const exitCode = exitCodeOf(error);
    return { stack, exitCode, error: messageOf(error), workloads: [], objects: [] };
  }
}
