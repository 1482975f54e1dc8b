/** The previews of many stacks as one comment. Stacks with the same changes share a section. */
import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { splitList } from "../../model/values/pattern.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { abridge } from "../output/list.ts";
import { printResult } from "../output/result.ts";
import { bodyOf, verdictOn } from "./format.ts";
import type { Report } from "./report.ts";
import { readReport } from "./reviewed.ts";
import { STYLES } from "../output/style.ts";

/** The limit of the summary, which leaves a margin below GitHub's 65,536 characters for a comment. */
const COMMENT_CHARACTERS = 60_000;
/** The least room for a report's body, since a few whole reports say more than many truncated ones. */
const LEAST_BODY = 12_000;
const NAMED = 3;

export interface SummaryOptions {
  /** The stacks that must have a report. */
  stacks?: string;
  comment?: boolean;
  json?: boolean;
}

/** Runs `facectl summarize` on files and folders. A file that holds no report counts as a preview that could not run. */
export async function summarize(paths: readonly string[], options: SummaryOptions): Promise<ExitCode> {
  const files = paths.flatMap((path) => {
    if (path.endsWith(".json") || statSync(path, { throwIfNoEntry: false })?.isFile()) return path;
    const found = existsSync(path) ? readdirSync(path).filter((file) => file.endsWith(".json")) : [];
    const expected = splitList(options.stacks ?? "").map((stack) => `${stack}.json`);
    return [...new Set([...expected, ...found])].map((file) => join(path, file));
  });
  const reports = files.map((file) => readReport(file) ?? couldNotRun(basename(file, ".json")));
  const markdown = reports.length > 0 ? formatSummary(reports, COMMENT_CHARACTERS) : "This changes no stack.";
  if (options.comment) await (await import("../ci/code-host.ts")).commentOnRequest(markdown);
  printResult(options, { reports, markdown }, markdown);
  return EXIT.ok;
}

function couldNotRun(stack: string): Report {
  const lists = { data: [], removals: [], findings: [], exceptions: [], warnings: [], impact: [], changes: [] };
  return { stack, verdict: "failed", errors: ["The preview could not run. Its job's log says why."], ...lists };
}

export function formatSummary(reports: readonly Report[], characters: number): string {
  const style = STYLES.markdown;
  const urgency = ({ verdict, data, removals, impact, changes }: Report): number =>
    [
      changes.length,
      impact.some(({ downtime }) => downtime),
      removals.length,
      data.length,
      verdict === "failed",
    ].findLastIndex(Boolean);
  const groups = [
    ...Map.groupBy(reports, ({ stack, digest, changes, removals, ...rest }) =>
      JSON.stringify([rest, changes, removals], (key, value: unknown) =>
        key === "digest" || key === "namespace" ? undefined : value,
      ),
    ).values(),
  ]
    .flatMap(([first, ...others]) => (first ? { first, all: [first, ...others] } : []))
    .sort((a, b) => urgency(b.first) - urgency(a.first) || b.all.length - a.all.length);

  const failed = reports.filter(({ verdict }) => verdict === "failed").length;
  const digests = reports.map(({ stack, digest }) => `${style.quote(stack)}: ${digest ? style.quote(digest) : "none"}`);
  const head =
    reports.length > 1 ? [`**${reports.length} stacks: ${failed} failed, ${reports.length - failed} passed.**`] : [];
  const foot = style.section({ heading: "Digests", items: digests, isMinor: true }, characters / 8);
  const titles = groups.map(({ first, all }) => {
    const names = all.map(({ stack }) => style.quote(stack));
    const title = style.title(`Preview of ${abridge(names, NAMED)}: ${verdictOn(first)}`);
    if (names.length <= NAMED) return title;
    const list = { heading: `All ${names.length}`, items: [names.join(", ")], isMinor: true };
    return `${title}\n\n${style.section(list, characters / 8)}`;
  });

  // Every group has its title. The most urgent get the room that is left.
  let room = characters - foot.length - titles.join("\n\n").length - 200;
  const parts = groups.map(({ first }, index) => {
    const body = bodyOf(first, style, Math.max(LEAST_BODY, room / (groups.length - index)) * 0.9).join("\n\n");
    const fits = body.length + 2 <= room;
    room -= fits ? body.length + 2 : 0;
    return { text: [titles[index], fits && body].filter(Boolean).join("\n\n"), fits };
  });
  const cut = parts.every(({ fits }) => fits)
    ? []
    : ["Some stacks have only a title here. Their JSON reports have the rest."];
  return [...head, ...parts.map(({ text }) => text), ...cut, foot].join("\n\n");
}
