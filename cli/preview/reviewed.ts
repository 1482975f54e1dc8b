/** Compares a preview with the one that was reviewed. */
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { decode } from "../../lib/project.ts";
import { cannotRun, refuse } from "../output/failure.ts";
import { loadStack } from "../project/stacks.ts";
import { describeChange } from "./format.ts";
import type { Change, Report } from "./report.ts";
import { STYLES } from "../output/style.ts";

export interface Reviewed {
  digest: string;
  /** The reviewed report, if it is at hand. A digest alone cannot show what has changed. */
  report?: Report;
}

const KEPT_MS = 30 * 86_400_000;

const folder = (): string => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "facectl", "previews");

/** Caches a report under its digest. If that fails, `--expect` still works, but cannot show what has changed. */
export function cacheReport(report: Report): void {
  if (!report.digest) return;
  try {
    mkdirSync(folder(), { recursive: true, mode: 0o700 });
    for (const old of readdirSync(folder()).map((name) => join(folder(), name)))
      if (Date.now() - statSync(old).mtimeMs > KEPT_MS) rmSync(old);
    writeFileSync(join(folder(), report.digest), JSON.stringify(report));
  } catch {
    return;
  }
}

export function readReport(file: string): Report | undefined {
  return parseReport(() => decode(readFileSync(file)));
}

function parseReport(read: () => string): Report | undefined {
  try {
    const report = JSON.parse(read()) as Report;
    return [report.changes, report.removals, report.errors].every(Array.isArray) ? report : undefined;
  } catch {
    return undefined;
  }
}

/** Finds the preview that was reviewed in the pipeline. Gives undefined if the change was pushed with no request. */
export async function findReviewed(directory: string, stack: string): Promise<Reviewed | undefined> {
  const { findLastReview } = await import("../ci/code-host.ts");
  const review = await findLastReview(directory, await loadStack(directory, stack));
  if (!review) return undefined;
  const report = parseReport(() => review.report ?? "");
  if (report?.digest) return { digest: report.digest, report };
  refuse(`${review.request} has no preview of ${stack} that has passed, so nothing was changed. Deploy it by hand.`);
}

/** Reads the value of `--expect`, which is a digest or the path of a JSON report. */
export function openReviewed(given: string): Reviewed {
  const digest = /^\s*`?([0-9a-f]{16})`?\s*$/i.exec(given)?.[1]?.toLowerCase();
  const report = readReport(digest ? join(folder(), digest) : given);
  const expected = digest ?? report?.digest;
  if (expected) return { digest: expected, report };
  cannotRun(
    "--expect takes the digest of a preview, which has 16 characters, or the file of a JSON report that has one.",
  );
}

/** Describes how the changes differ from those that were reviewed. Gives undefined if they do not. */
export function describeReviewMismatch({ digest, report: reviewed }: Reviewed, now: Report): string | undefined {
  if (now.digest === digest) return undefined;
  const { quote, section } = STYLES.text;
  const changesOf = (report: Report): Change[] => [...report.removals, ...report.changes];
  const lacking = (one: Report, other: Report): string[] =>
    changesOf(one)
      .filter((change) => !changesOf(other).some((theirs) => theirs.digest === change.digest))
      .map((change) => describeChange(change, STYLES.text));
  const refusal = `The changes are not those that were reviewed, so nothing was changed. Their digest is ${now.digest ?? "unknown"}, not ${digest}.`;
  if (!reviewed)
    return `${refusal}\n\nThat preview was not made on this machine. To see the difference, give --expect its JSON report.`;
  const sections = [
    { heading: "Not reviewed", items: lacking(now, reviewed) },
    { heading: "Reviewed, but no longer so", items: lacking(reviewed, now) },
  ];
  return [
    refusal,
    ...(reviewed.stack === now.stack ? [] : [`That was the preview of ${quote(reviewed.stack)}.`]),
    ...sections.filter(({ items }) => items.length > 0).map((part) => section(part, Infinity)),
  ].join("\n\n");
}
