/** `facectl drift`: what someone has edited or deleted by hand, over many stacks. It only reads. */
import { messageOf } from "../../lib/process/log.ts";
import { RECORD_NAME } from "../../model/plan/record.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { CommonOptions } from "../cluster/session.ts";
import { printResult } from "../output/result.ts";
import { formatTable, type TableOptions } from "../output/table.ts";
import { EXIT, exitCodeOf, type ExitCode } from "../output/failure.ts";
import { readHealth } from "../cluster/health.ts";
import { unreadKindsOf, type ObjectState } from "../cluster/objects.ts";
import type { Stack } from "../project/stacks.ts";
import { readFleet, type FleetOptions } from "./fleet-reader.ts";

export interface StackDrift {
  stack: string;
  exitCode: ExitCode;
  /** Why the stack was not compared, or was compared only in part. */
  remark?: string;
  objects: Omit<ObjectState, "live">[];
}

export async function drift(names: readonly string[], options: CommonOptions & FleetOptions): Promise<ExitCode> {
  const stacks = await readFleet(names, options, (stack, connecting) => readDrift(options.cwd, stack, connecting));
  printResult(options, { stacks }, formatDrift(stacks, options));
  return Math.max(...stacks.map(({ exitCode }) => exitCode)) as ExitCode;
}

export async function readDrift(
  directory: string,
  loaded: Stack,
  connecting: Promise<LiveInstallation>,
): Promise<StackDrift> {
  const stack = loaded.name;
  try {
    const installation = await connecting;
    const health = await readHealth(directory, loaded, installation).finally(() => installation.close());
    if (!health.deployed && health.workloads.every(({ phase }) => phase === "Absent")) {
      const message = "It has no record and no workload in its cluster, so it is not deployed.";
      return {
        stack,
        exitCode: EXIT.finding,
        objects: [{ resource: `ConfigMap/${RECORD_NAME}`, state: "Missing", message }],
      };
    }
    const doubt = health.isFileDeployed ? "" : " If it is new in the file, it is yet to be deployed.";
    const objects = health.objects
      .filter(({ state }) => ["Edited", "Missing", "Deleting"].includes(state))
      .map(({ live, ...shown }) =>
        shown.state === "Missing" ? { ...shown, message: `${shown.message ?? ""}${doubt}` } : shown,
      );
    const unread = unreadKindsOf(health.objects);
    const remark = unread.length > 0 ? `You may not read these kinds: ${unread.join(", ")}.` : undefined;
    const exitCode = objects.length > 0 ? EXIT.finding : remark ? EXIT.couldNotRun : EXIT.ok;
    return { stack, exitCode, remark, objects };
  } catch (error) {
    return { stack, exitCode: exitCodeOf(error), remark: messageOf(error), objects: [] };
  }
}

export function formatDrift(stacks: readonly StackDrift[], options: TableOptions = {}): string {
  const rows = stacks.flatMap(({ stack, remark, objects }) => [
    ...objects.map(({ resource, state, message = "" }) => [stack, resource, state, message]),
    ...(remark ? [[stack, "", "Unchecked", remark]] : []),
  ]);
  const clean = stacks.filter(({ exitCode }) => exitCode === EXIT.ok).length;
  return [
    rows.length > 0 && `${formatTable([["STACK", "OBJECT", "STATE", "NOTES"], ...rows], options)}\n`,
    `No drift in ${clean} of ${stacks.length} ${stacks.length === 1 ? "stack" : "stacks"}.`,
    stacks.some(({ objects }) => objects.length > 0) &&
      "To put back what a stack declares: facectl up <stack> --refresh",
  ]
    .filter(Boolean)
    .join("\n");
}
