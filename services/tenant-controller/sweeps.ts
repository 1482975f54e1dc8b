import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, type Log } from "../../lib/process/log.ts";

export interface Sweep {
  name: string;
  everyMs: number;
  visit: (id: string) => Promise<void>;
}

export interface SweepParts {
  tenants: () => string[];
  log: Log;
  observe: (sweep: string, failures: number) => void;
}

/** Runs each sweep now and then at its interval, until `signal` fires. A sweep that has begun is finished first. */
export async function runSweeps(sweeps: readonly Sweep[], parts: SweepParts, signal: AbortSignal): Promise<void> {
  const loops = sweeps.map(async (sweep) => {
    while (!signal.aborted) {
      await sweepOnce(sweep, parts);
      await sleep(sweep.everyMs, undefined, { signal }).catch(() => undefined);
    }
  });
  await Promise.all(loops);
}

async function sweepOnce({ name, visit }: Sweep, { tenants, log, observe }: SweepParts): Promise<void> {
  let failures = 0;
  for (const id of tenants()) {
    await visit(id).catch((error: unknown) => {
      failures++;
      log("error", "could not sweep a tenant", { sweep: name, tenant: id, error: messageOf(error) });
    });
  }
  observe(name, failures);
  log("debug", "swept", { sweep: name, failures });
}
