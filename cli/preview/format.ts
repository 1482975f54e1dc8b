/** Prints a report for a terminal or for a pull request, in the order in which it should be read. */
import type { Impact } from "../../model/plan/impact.ts";
import { oneLine } from "../output/diagnostics.ts";
import { abridge } from "../output/list.ts";
import type { Change, Report } from "./report.ts";
import { STYLES, type Section, type Style } from "../output/style.ts";

export type ReportFormat = "text" | "markdown" | "json";

/** A limit that lets the reports of three stacks fit in one GitHub comment of 65,536 characters. */
const REPORT_CHARACTERS = 19_000;
const NAMES_SHOWN = 5;

export function formatReport(report: Report, format: ReportFormat): string {
  if (format === "json") return JSON.stringify(report, undefined, 2);
  const style = STYLES[format];
  const title = style.title(`Preview of ${style.quote(report.stack)}: ${verdictOn(report)}`);
  const digest = report.digest && report.verdict === "passed" ? [`Digest: ${style.quote(report.digest)}`] : [];
  return [title, ...bodyOf(report, style, REPORT_CHARACTERS), ...digest].join("\n\n");
}

export function verdictOn(report: Report): string {
  const verdict = report.verdict === "failed" ? "FAILED" : report.unreachable ? "passed offline only" : "passed";
  return `${verdict}, ${summarize(report)}`;
}

/** Gives a report's paragraphs, in about `characters` characters. */
export function bodyOf(report: Report, style: Style, characters: number): string[] {
  const sections = sectionsOf(report, style).filter(({ items }) => items.length > 0);
  return [
    ...(report.unreachable
      ? [`${style.strong("Not checked against the cluster.")} ${style.quote(report.unreachable)}`]
      : []),
    ...sections.map((section) => style.section(section, characters / sections.length)),
  ];
}

function sectionsOf(report: Report, style: Style): Section[] {
  const { quote, strong } = style;
  const describe = (changes: readonly Change[], operation?: Change["operation"]): string[] =>
    changes
      .filter((change) => change.operation === (operation ?? change.operation))
      .map((change) => describeChange(change, style));
  const created = describe(report.changes, "create");
  const data = [...Map.groupBy(report.data, ({ message }) => message)].map(([message, all]) => {
    const subjects = all.map(({ subject }) => subject);
    return `${listOf(subjects, style)}: ${quote(message)}`;
  });
  const errors = report.errors.flatMap((error) => error.split("\n").map((line) => quote(line.replace(/^\s*- /, ""))));
  const diffs = (report.podDiffs ?? []).flatMap(({ workload, lines }) =>
    [`--- ${workload}`, `+++ ${workload}`, ...lines].map(oneLine),
  );
  return [
    { heading: "Data", items: data },
    { heading: "Errors", items: errors },
    { heading: "Deletions and replacements", items: describe(report.removals) },
    {
      heading: "Policy findings",
      items: report.findings.map(({ level, rule, message }) => `${strong(level)} ${quote(rule)}: ${quote(message)}`),
    },
    { heading: "Exceptions", items: report.exceptions.map(quote) },
    { heading: "Warnings", items: report.warnings.map(quote) },
    { heading: "Impact", items: describeImpact(report, style) },
    { heading: "Not checked", items: report.unchecked ?? [] },
    { heading: "Changes", items: describe(report.changes, "update") },
    { heading: `New objects (${created.length})`, items: created, isMinor: true },
    { heading: "Pods", items: diffs, isDiff: true },
  ];
}

export function describeChange({ operation, resource, fields, retained }: Change, { quote }: Style): string {
  const verb = operation === "delete" && retained ? "forget (it stays in the cluster)" : operation;
  const side = (value: string | undefined): string => (value === undefined ? "unset" : quote(value));
  const lines = fields.map(({ field, from, to }) =>
    (from ?? to) === undefined ? quote(field) : `${quote(field)}: ${side(from)} → ${side(to)}`,
  );
  return [`${verb} ${quote(resource)}`, ...lines].join("\n");
}

function summarize({ errors, removals, changes, impact }: Report): string {
  if (errors.length > 0) return "with errors";
  const count = removals.length + changes.length;
  if (count === 0) return "no changes";
  return `${count} ${count === 1 ? "change" : "changes"}, ${impact.some(({ downtime }) => downtime) ? "with" : "no"} downtime`;
}

/** Describes the impact, with one line for workloads that are affected alike. Refusals and downtime come first. */
function describeImpact({ impact, errors, changes, removals }: Report, style: Style): string[] {
  if (impact.length === 0)
    return errors.length === 0 && changes.length + removals.length > 0 ? ["No pod restarts."] : [];
  const urgency = ({ effect, downtime }: Impact): number => (effect === "held" ? 2 : Number(downtime));
  const groups = Map.groupBy(
    impact.toSorted((a, b) => urgency(b) - urgency(a)),
    ({ effect, causes, downtime }) => JSON.stringify([effect, causes, downtime]),
  );
  return [...groups.values()].flatMap(([first, ...others]) => {
    if (!first) return [];
    const { effect, causes, downtime } = first;
    const workloads = [first, ...others].map(({ workload }) => workload);
    const verb = effect === "held" ? style.strong("will be refused") : others.length > 0 ? effect.slice(0, -1) : effect;
    const cost =
      effect === "waits"
        ? " for the next restart"
        : downtime
          ? `, ${style.strong("with downtime")}`
          : effect === "restarts"
            ? ", no downtime"
            : "";
    return [`${listOf(workloads, style)} ${verb}${cost}: ${listOf(causes, style)}`];
  });
}

function listOf(items: readonly string[], { quote }: Style): string {
  return abridge(items.map(quote), NAMES_SHOWN);
}
