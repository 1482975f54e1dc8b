/** What `facectl promote --to` shows: a live table on a terminal, and plain lines elsewhere. */
import { createLogUpdate } from "log-update";
import wrapAnsi from "wrap-ansi";
import { findCodeHost, proposeChanges } from "../ci/code-host.ts";
import { formatRehearsal } from "../cluster/rehearsals.ts";
import { inSession } from "../cluster/session.ts";
import { formatTable, type TableOptions } from "../output/table.ts";
import { oneLine } from "../output/diagnostics.ts";
import type { ExitCode } from "../output/failure.ts";
import { isTerminal } from "../output/terminal.ts";
import { formatReport } from "../preview/format.ts";
import { STYLES } from "../output/style.ts";
import { formatSummary } from "../preview/summary.ts";
import { expandStacks, findStackFile } from "../project/stacks.ts";
import { runWaves, type WaveEntry, type Watcher, type WaveOptions } from "./waves.ts";

/** The limit for each part of a pull request's body, which holds 65,536 characters in all. */
const PART_CHARACTERS = 20_000;

export function promoteInWaves(from: string, to: readonly string[], options: WaveOptions): Promise<ExitCode> {
  const { cwd, json, format } = options;
  const isMarkdown = format === "markdown" && !json;
  const host = options.propose ? findCodeHost() : undefined;
  return inSession({ ...options, isQuiet: isMarkdown }, async (session) => {
    const live = isTerminal(process.stdout) && !json && !isMarkdown ? liveTable() : undefined;
    const watcher: Watcher = live ?? {
      onLine: ({ stack }, line) => session.say(`${stack} | ${line}`),
      onChange: (_all, changed) =>
        changed && session.say(`${changed.stack} | Wave ${changed.wave}: ${changed.state}. ${changed.note}`),
    };
    const targets = await runWaves(session, from, expandStacks(cwd, to), options, watcher).finally(() => live?.end());
    for (const target of targets.filter(({ state }) => state === "failed")) {
      for (const line of live?.linesOf(target) ?? []) session.say(`${target.stack} | ${line}`);
      if (target.report?.verdict === "failed") session.print(`\n${formatReport(target.report, "text")}`);
    }
    session.print(`\n${tableOf(targets, options)}\n`);
    const ok = targets.every((target) => target.ok);
    if (!ok) session.say("To go on, mend what the table says, and run the same command again.");
    if (isMarkdown) console.log(formatBody(targets));
    // If only some stacks have passed their gates, the request has those, and the command still fails.
    const files = targets.map(({ stack }) => findStackFile(cwd, stack));
    const proposal = { title: `Promote ${from} to ${to.join(" ")}`.slice(0, 200), body: formatBody(targets) };
    const request = host && (await proposeChanges(host, cwd, files, proposal));
    if (host) session.say(request ? `Opened ${request}` : "No file has changed, so there is nothing to propose.");
    return { ok, from, targets, request };
  });
}

function tableOf(rows: readonly WaveEntry[], options: TableOptions): string {
  const cells = rows.map(({ wave, stack, state, note }) => [String(wave), stack, state, note]);
  return formatTable([["WAVE", "STACK", "STATE", "NOTES"], ...cells], options);
}

function liveTable(): Watcher & { linesOf: (target: WaveEntry) => string[]; end: () => void } {
  const draw = createLogUpdate(process.stdout);
  const lines = new Map<WaveEntry, string[]>();
  let all: readonly WaveEntry[] = [];
  const redraw = (): void => {
    // A terminal may be too short for a fleet, so what is under way or wrong comes first.
    const urgency = ({ state }: WaveEntry): number =>
      ["waiting", "held", "unreachable", "failed", "running"].indexOf(state);
    const shown = new Set(all.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, (process.stdout.rows || 24) - 3));
    const rows = all
      .filter((row) => shown.has(row))
      .map((row) => ({ ...row, note: row.note || oneLine(lines.get(row)?.at(-1) ?? "").trim() }));
    const table = tableOf(rows, { wide: true })
      .split("\n")
      .map(
        (line) => wrapAnsi(line, (process.stdout.columns || 80) - 1, { hard: true, wordWrap: false }).split("\n", 1)[0],
      );
    draw([...table, `${all.filter(({ ok }) => ok).length} of ${all.length} have the release.`].join("\n"));
  };
  return {
    onLine(target, line) {
      lines.set(target, [...(lines.get(target) ?? []), line]);
      redraw();
    },
    onChange(now) {
      all = now;
      redraw();
    },
    linesOf: (target) => lines.get(target) ?? [],
    end() {
      draw.clear();
      draw.done();
    },
  };
}

/** Formats the results as the body of a pull request. */
export function formatBody(targets: readonly WaveEntry[]): string {
  const { quote, section } = STYLES.markdown;
  const items = targets.map(({ wave, stack, state, ok, note, gates = [] }) => {
    const overridden = gates.filter(({ result }) => result === "overridden");
    const remarks = overridden.map(({ gate, reason }) => `Overrode ${gate}: ${quote(reason)}`);
    return [`Wave ${wave}, ${quote(stack)}: ${state}${ok ? "" : `, ${quote(note)}`}`, ...remarks].join("\n");
  });
  let used = 0;
  const rehearsals = targets.flatMap(({ stack, rehearsal }) => {
    const text = rehearsal ? formatRehearsal(stack, rehearsal, "markdown") : "";
    return text && (used += text.length) > PART_CHARACTERS ? (text.split("\n", 1)[0] ?? "") : text || [];
  });
  const reports = targets.flatMap(({ report }) => report ?? []);
  return [
    section({ heading: "Stacks", items }, PART_CHARACTERS / 2),
    ...rehearsals,
    formatSummary(reports, PART_CHARACTERS),
  ].join("\n\n");
}
