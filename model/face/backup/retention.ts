/** Chooses the backups to remove. */
import { KINDS, timeOfId, type Backup } from "./manifest.ts";
import type { Keep } from "./settings.ts";

const DAY_MS = 86_400_000;

/** Each function maps a time to its period. 1 January 1970 was a Thursday, and a week begins on Monday. */
const PERIODS = {
  daily: (time: number) => Math.floor(time / DAY_MS),
  weekly: (time: number) => Math.floor((time / DAY_MS + 3) / 7),
  monthly: (time: number) => new Date(time).toISOString().slice(0, 7),
};

/**
 * `backups` must be of one installation. Only good backups count towards `keep`. A damaged or archived one stays while
 * it is newer than the oldest kept backup, since it may still be of use. An unfinished one stays for a day.
 */
export function findExpired(backups: readonly Backup[], keep: Keep, now: number): string[] {
  const good = backups.filter(({ state }) => state === "good").sort((a, b) => b.id.localeCompare(a.id));
  const regular = good.filter(({ manifest }) => manifest?.kind !== "before-restore");
  const kept = new Set([
    ...KINDS.flatMap((kind) => good.filter(({ manifest }) => manifest?.kind === kind).slice(0, keep.last)),
    ...Object.entries(PERIODS).flatMap(([period, of]) =>
      [...Map.groupBy(regular, ({ id }) => of(timeOfId(id))).values()]
        .slice(0, keep[period as keyof typeof PERIODS])
        .flatMap((ofPeriod) => ofPeriod.slice(0, 1)),
    ),
  ]);
  const oldest = good.findLast((backup) => kept.has(backup))?.id ?? "";
  // Only backups with an escrow carry keys, so for each key that is still needed one such backup stays.
  for (const key of new Set([...kept].flatMap(({ manifest }) => manifest?.keys ?? []))) {
    const carriers = good.filter(({ manifest }) => manifest?.escrow && manifest.keys.includes(key));
    if (carriers[0] && !carriers.some((backup) => kept.has(backup))) kept.add(carriers[0]);
  }
  const isExpired = (backup: Backup): boolean => {
    if (backup.state === "good") return !kept.has(backup);
    return backup.state === "unfinished" ? now - timeOfId(backup.id) > DAY_MS : backup.id < oldest;
  };
  return backups.filter(isExpired).map(({ id }) => id);
}
