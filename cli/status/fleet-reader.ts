/** Reads many stacks at once, in such a way that a cluster that does not answer holds up no other. */
import { setTimeout as sleep } from "node:timers/promises";
import { NoAnswer } from "../../lib/kube/client.ts";
import { inParallel } from "../../lib/parallel.ts";
import { READERS } from "../cluster/health.ts";
import { LiveInstallation } from "../cluster/live-installation.ts";
import { loadStacks, requireValid, type Stack } from "../project/stacks.ts";

export interface FleetOptions {
  cwd: string;
  /** How many seconds a cluster may take over one request. */
  timeout?: number;
}

/** For several stacks. A single one waits for its login, however long that takes. */
const TIMEOUT_SECONDS = 5;

/** Each cluster starts a kubectl, so they are begun a few at a time. One that is slow gives up its turn after this. */
const TURN_MS = 500;

/** Gives the result of `read` for each stack, in order. With no names, it takes every stack that is filled in. */
export async function readFleet<Result>(
  names: readonly string[],
  { cwd, timeout }: FleetOptions,
  read: (stack: Stack, connecting: Promise<LiveInstallation>) => Promise<Result>,
): Promise<Result[]> {
  const stacks = await loadStacks(cwd, names);
  const seconds = timeout ?? (stacks.length > 1 ? TIMEOUT_SECONDS : undefined);
  const options = { timeoutMs: seconds && seconds * 1000, isSnapshot: true };
  const results = new Map<Stack, Result>();

  const readCluster = (ofCluster: readonly Stack[]): Promise<unknown> => {
    let silence: Error | undefined;
    const connect = async (stack: Stack): Promise<LiveInstallation> => {
      if (silence) throw silence;
      return LiveInstallation.connect(requireValid(stack).config, options).catch((error: unknown) => {
        if ((error as Error).cause instanceof NoAnswer) silence = error as Error;
        throw error;
      });
    };
    return inParallel(ofCluster, READERS, async (stack) => results.set(stack, await read(stack, connect(stack))));
  };
  const readings: Promise<unknown>[] = [];
  const clusters = Map.groupBy(stacks, ({ config }) => config?.cluster.context);
  await inParallel([...clusters.values()], READERS, (ofCluster) => {
    const reading = readCluster(ofCluster);
    readings.push(reading);
    return Promise.race([reading, sleep(TURN_MS, undefined, { ref: false })]);
  });
  await Promise.all(readings);
  return stacks.map((stack) => results.get(stack) as Result);
}
