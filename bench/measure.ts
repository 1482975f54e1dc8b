import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ensureCondaPackages } from "../sandbox/tools/cache.mjs";
import { run } from "../sandbox/tools/programs.mjs";
import { makeFolder } from "./environment.ts";
import type { Sample } from "./row.ts";

export async function timed(work: () => Promise<unknown>): Promise<Sample> {
  const started = performance.now();
  await work();
  return { value: performance.now() - started };
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

const GNU_TIME = join(await ensureCondaPackages("time", ["time"]), "time");

/** The time of a command that must succeed, and the peak of its largest process. */
export async function measureCommand(
  line: string[],
  options: Parameters<typeof run>[2],
  clock: "wall" | "cpu" = "wall",
): Promise<Sample> {
  const folder = makeFolder();
  const report = join(folder, "usage");
  try {
    const { value } = await timed(() => run(GNU_TIME, ["-f", "%M %U %S", "-o", report, ...line], options));
    const [kilobytes = NaN, user = NaN, system = NaN] = readFileSync(report, "utf8").split(" ").map(Number);
    return { value: clock === "cpu" ? (user + system) * 1000 : value, peakBytes: kilobytes * 1024 };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
