/** `facectl status`: the health of one stack or of a fleet. It needs their clusters, and no engine or passphrase. */
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../lib/process/log.ts";
import { isSameRelease } from "../../model/config/release.ts";
import { releaseOf } from "../../model/stack/stack.ts";
import { isHealthy, readHealth, type Health } from "../cluster/health.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { CommonOptions } from "../cluster/session.ts";
import { EXIT, exitCodeOf, type ExitCode } from "../output/failure.ts";
import { isTerminal } from "../output/terminal.ts";
import type { Stack } from "../project/stacks.ts";
import { readFleet, type FleetOptions } from "./fleet-reader.ts";
import { formatStatus, type StackStatus } from "./status-table.ts";

type StatusOptions = CommonOptions & FleetOptions & { watch?: boolean };

const WATCH_MS = 2000;

export async function status(names: readonly string[], options: StatusOptions): Promise<ExitCode> {
  const { cwd, json, watch } = options;
  const isLive = watch && !json && isTerminal(process.stdout);
  const stop = new AbortController();
  if (watch) for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());

  for (let shown = "", exitCode: ExitCode = EXIT.ok; ;) {
    const stacks = await readFleet(names, options, (stack, connecting) => readStatus(stack, cwd, connecting));
    // Ctrl-C also ends the proxy, and so breaks a reading that is under way.
    if (stop.signal.aborted) return exitCode;
    exitCode = Math.max(...stacks.map((stackStatus) => stackStatus.exitCode)) as ExitCode;
    const text = JSON.stringify({ stacks }, undefined, watch ? undefined : 2);
    const table = (): string => formatStatus(stacks, options);
    if (isLive) redraw(table());
    else if (text !== shown && json) console.log(text);
    else if (text !== shown) console.log(watch ? `${shown && "\n"}${new Date().toISOString()}\n${table()}` : table());
    shown = text;
    if (!watch || (await sleep(WATCH_MS, false, { signal: stop.signal }).catch(() => true))) return exitCode;
  }
}

/** Shows as much as the terminal holds. The stacks that need attention are at the top, so those stay in sight. */
function redraw(table: string): void {
  const lines = table.split("\n");
  const room = Math.max(3, (process.stdout.rows || 24) - 3);
  const rest = lines.length > room ? [`… and ${lines.length - room} more lines`] : [];
  console.clear();
  console.log([new Date().toISOString(), ...lines.slice(0, room), ...rest].join("\n"));
}

export async function readStatus(
  stack: Stack,
  directory: string,
  connecting: Promise<LiveInstallation>,
): Promise<StackStatus> {
  const { wave, frozen } = stack.config?.promotion ?? {};
  const fromFile = { stack: stack.name, wave, frozen };
  try {
    const installation = await connecting;
    const health = await readHealth(directory, stack, installation).finally(() => installation.close());
    const { deployed, workloads, objects, running, unfinished } = health;
    const inFile = releaseOf(installation.config);
    return {
      ...fromFile,
      health: wordFor(health),
      exitCode: isHealthy(health) ? EXIT.ok : EXIT.finding,
      release: deployed?.release,
      since: deployed?.since,
      version: deployed?.version,
      backup: workloads.flatMap(({ remarks }) => remarks).find(({ backup }) => backup)?.backup,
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
    const health = exitCode === EXIT.finding ? "Invalid" : "Unreachable";
    return { ...fromFile, health, exitCode, error: messageOf(error), workloads: [], objects: [] };
  }
}

function wordFor(health: Health): StackStatus["health"] {
  const { deployed, workloads } = health;
  if (!deployed && workloads.every(({ phase }) => phase === "Absent")) return "Not deployed";
  if (!isHealthy(health)) return "Unhealthy";
  const operated = workloads.filter(({ isOperated }) => isOperated);
  return operated.length > 0 && operated.every(({ phase }) => phase === "Suspended") ? "Suspended" : "Healthy";
}
