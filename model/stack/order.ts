/** The order in which stacks get a release. */
import type { BaseConfig } from "../config/base.ts";

type ConfigOf = (stack: string) => Pick<BaseConfig, "promotion"> | undefined;

/** The stacks that a release passes on its way to `stack`, the nearest first. A circle is followed once. */
export function sourcesOf(stack: string, configOf: ConfigOf): string[] {
  const sources = new Set<string>();
  for (
    let next = configOf(stack)?.promotion?.from;
    next !== undefined && !sources.has(next);
    next = configOf(next)?.promotion?.from
  )
    sources.add(next);
  return [...sources];
}

/** Groups `stacks` so that each comes after its sources, and after stacks of equal depth with a lower wave. */
export function inWaves(stacks: readonly string[], configOf: ConfigOf): string[][] {
  const ranked = stacks.map((stack) => ({
    stack,
    depth: sourcesOf(stack, configOf).length,
    wave: configOf(stack)?.promotion?.wave ?? Number.MAX_SAFE_INTEGER,
  }));
  ranked.sort((a, b) => a.depth - b.depth || a.wave - b.wave);
  return [...Map.groupBy(ranked, ({ depth, wave }) => `${depth} ${wave}`).values()].map((group) =>
    group.map(({ stack }) => stack),
  );
}
