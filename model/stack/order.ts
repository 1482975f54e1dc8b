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

/** Says why `stack` cannot go in the order of its wave, if one of its sources is in a later one. */
export function describeWaveConflict(stack: string, configOf: ConfigOf): string | undefined {
  const waveOf = (name: string): number => configOf(name)?.promotion?.wave ?? NaN;
  const later = sourcesOf(stack, configOf).find((source) => waveOf(source) > waveOf(stack));
  return (
    later && `${stack} is in wave ${waveOf(stack)}, but its releases come through ${later}, in wave ${waveOf(later)}`
  );
}

/**
 * Groups `stacks` in the order of their waves, each after its sources. A stack without a wave goes last, unless one
 * with a wave takes its releases through it.
 */
export function inWaves(stacks: readonly string[], configOf: ConfigOf): string[][] {
  const earliest = new Map<string, number>();
  const ranked = stacks.map((stack) => {
    const sources = sourcesOf(stack, configOf);
    const wave = configOf(stack)?.promotion?.wave ?? Number.MAX_SAFE_INTEGER;
    for (const name of [stack, ...sources]) earliest.set(name, Math.min(earliest.get(name) ?? wave, wave));
    return { stack, depth: sources.length };
  });
  const waveOf = ({ stack }: { stack: string }): number => earliest.get(stack) ?? 0;
  ranked.sort((a, b) => waveOf(a) - waveOf(b) || a.depth - b.depth);
  const groups = Map.groupBy(ranked, (entry) => `${waveOf(entry)} ${entry.depth}`);
  return [...groups.values()].map((group) => group.map(({ stack }) => stack));
}
