/** What `facectl` has deployed to a stack, and how that went. It is kept in an annotation of the record. */
import * as z from "zod";
import { isSameRelease, type Release } from "../config/release.ts";

export const JOURNAL_ANNOTATION = "runink.org/history";

/** This many entries fit well inside the 256 KiB that an object's annotations may hold. */
const MAX_ENTRIES = 50;

const release = z.record(z.string(), z.string());

export const journalEntry = z.object({
  /** When the deploy started. It also identifies the entry. */
  at: z.string(),
  /** The number by which users name the entry. An entry of format 1 gets one as it is read. */
  number: z.int(),
  by: z.string(),
  action: z.enum(["up", "promote", "rollback", "suspend", "resume", "restore"]),
  /** The release's images. They are pinned by digest once the deploy is verified. */
  release,
  /** Names the saved settings that it was deployed with. An entry of format 1 has none. */
  settings: z.string().optional(),
  /** `deployed` means that nothing is broken, but not all was checked. A killed deploy stays `unfinished`. */
  outcome: z.enum(["verified", "deployed", "failed", "interrupted", "unfinished"]),
  endedAt: z.string().optional(),
  /** Why it failed. */
  cause: z.string().optional(),
  /** The stack that it was promoted from. */
  from: z.string().optional(),
  /** The release that a rollback left, if it went to another. */
  left: release.optional(),
  /** The number of the entry that a rollback went back to. */
  to: z.int().optional(),
  overrides: z.array(z.object({ gate: z.string(), reason: z.string() })).optional(),
  /** Why it was made, unless `overrides` says that. */
  reason: z.string().optional(),
  /** What a restore brings back, such as `backup 20270131-021700-4be1`. */
  restored: z.string().optional(),
  /** The commit that it was deployed from, if the files were as that commit has them. */
  commit: z.string().optional(),
});
export type JournalEntry = z.output<typeof journalEntry>;

/** The entries, oldest first. */
export type Journal = readonly JournalEntry[];

export function hasSucceeded({ outcome }: Pick<JournalEntry, "outcome">): boolean {
  return outcome === "verified" || outcome === "deployed";
}

/** An entry that cannot be read is left out: a damaged annotation must not stop a rollback. */
export function readJournal(annotation = "[]"): Journal {
  try {
    const entries = JSON.parse(annotation) as object[];
    return entries.flatMap((stored, index) => journalEntry.safeParse({ number: index + 1, ...stored }).data ?? []);
  } catch {
    return [];
  }
}

/**
 * Adds an entry, or replaces the one that started at the same time. A full journal first forgets its oldest deploy of
 * a release that was verified again later, so that a run of config changes cannot push out the release to go back to.
 */
export function withEntry(journal: Journal, added: Omit<JournalEntry, "number">): Journal {
  const others = journal.filter(({ at }) => at !== added.at);
  const all = [...others, { ...added, number: (others.at(-1)?.number ?? 0) + 1 }];
  if (all.length <= MAX_ENTRIES) return all;
  const isSuperseded = ({ release: entryRelease, left }: JournalEntry, index: number): boolean =>
    !left &&
    all.slice(index + 1).some((later) => later.outcome === "verified" && isSameRelease(later.release, entryRelease));
  return all.toSpliced(Math.max(0, all.findIndex(isSuperseded)), 1);
}

/** The rollback that left this release, unless the release has been verified again since. */
export function findRollbackOf(journal: Journal, wanted: Release): JournalEntry | undefined {
  const leaves = ({ left }: JournalEntry): boolean => left !== undefined && isSameRelease(left, wanted);
  const verifies = ({ outcome, release }: JournalEntry): boolean =>
    outcome === "verified" && isSameRelease(release, wanted);
  const last = journal.findLast((each) => leaves(each) || verifies(each));
  return last && leaves(last) ? last : undefined;
}

/**
 * The entry that a rollback returns to: the newest verified one that `differs` from what is deployed, and whose release
 * was not rolled back. After a rollback it goes on from where that went, so that a second one does not undo the first.
 */
export function findLastGood(journal: Journal, differs: (entry: JournalEntry) => boolean): JournalEntry | undefined {
  const last = journal.at(-1);
  const isGood = (candidate: JournalEntry): boolean =>
    candidate.outcome === "verified" && !findRollbackOf(journal, candidate.release);
  if (last && !hasSucceeded(last)) return journal.find(({ number }) => number === last.to) ?? journal.findLast(isGood);

  let before = Infinity;
  for (const candidate of journal.toReversed()) {
    if (candidate.number > before || !hasSucceeded(candidate)) continue;
    if (isGood(candidate) && differs(candidate)) return candidate;
    before = candidate.to ?? before;
  }
  return undefined;
}
