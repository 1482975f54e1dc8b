import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `check` gives something truthy. A check that throws is tried again; a timeout quotes its last error. */
export async function until<T>(
  awaited: string,
  check: () => T | Promise<T>,
  timeoutMs = 180_000,
): Promise<Exclude<T, false | undefined>> {
  let detail = "";
  const deadline = Date.now() + timeoutMs;
  while (Date.now() < deadline) {
    try {
      const result = await check();
      if (result) return result as Exclude<T, false | undefined>;
    } catch (error) {
      detail = `: ${(error as Error).message}`;
    }
    await sleep(150);
  }
  throw new Error(`Waited ${timeoutMs / 1000} s for ${awaited}${detail}`);
}
