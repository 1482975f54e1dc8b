/** What `facectl promote --to` shows: a live table on a terminal, and plain lines elsewhere. */
import { createLogUpdate } from "log-update";
import { formatRehearsal } from "../deploy/rehearsals.ts";
import { inSession } from "../deploy/session.ts";
import { formatTable } from "../deploy/table.ts";
import { oneLine } from "../diagnostics.ts";
import type { ExitCode } from "../failure.ts";
import { formatReport } from "../preview/format.ts";
import { STYLES } from "../preview/style.ts";
import { formatSummary } from "../preview/summary.ts";
import { expandStacks } from "../stacks.ts";
import { runWaves, type Progress, type Watcher, type WaveOptions } from "./waves.ts";

/** A pull request's body holds 65,536 characters. */
const PART_CHARACTERS = 20_000;

export function promoteInWaves(from: string, to: readonly string[], options: WaveOptions): Promise<ExitCode> {
  const { cwd, json, format } = options;
  const isMarkdown = format === "markdown" && !json;
  return inSession({ ...options, isQuiet: isMarkdown }, async (session) => {
    const live = process.stdout.isTTY && !json && !isMarkdown ? liveTable() : undefined;
    const watcher: Watcher = live ?? {
      onLine: ({ stack }, line) => session.say(`${stack} | ${line}`),
      onChange: (_all, own) => own && session.say(`${own.stack} | Wave ${own.wave}: ${own.state}. ${own.note}`),
    };
    const targets = await runWaves(session, from, expandStacks(cwd, to), options, watcher).finally(() => live?.end());
    for (const own of targets.filter(({ state }) => state === "failed")) {
      for (const line of live?.linesOf(own) ?? []) session.say(`${own.stack} | ${line}`);
      if (own.report?.verdict === "failed") session.print(`\n${formatReport(own.report, "text")}`);
    }
    session.print(`\n${tableOf(targets)}\n`);
    const ok = targets.every((own) => own.ok);
    if (!ok) session.say("To go on, mend what the table says, and run the same command again.");
    if (isMarkdown) console.log(formatBody(targets));
    return { ok, from, targets };
  });
}

function tableOf(rows: readonly Progress[]): string {
  const cells = rows.map(({ wave, stack, state, note }) => [String(wave), stack, state, note]);
  return formatTable([["WAVE", "STACK", "STATE", "NOTES"], ...cells]);
}

function liveTable(): Watcher & { linesOf: (own: Progress) => string[]; end: () => void } {
  const [draw, lines] = [createLogUpdate(process.stdout), new Map<Progress, string[]>()];
  let all: readonly Progress[] = [];
  const redraw = (): void => {
    // A terminal may be too short for a fleet, so what is under way or wrong comes first.
    const urgency = ({ state }: Progress): number =>
      ["waiting", "held", "unreachable", "failed", "running"].indexOf(state);
    const shown = new Set(all.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, (process.stdout.rows || 24) - 3));
    const rows = all
      .filter((own) => shown.has(own))
      .map((own) => ({ ...own, note: own.note || oneLine(lines.get(own)?.at(-1) ?? "").trim() }));
    const table = tableOf(rows)
      .split("\n")
      .map((line) => line.slice(0, (process.stdout.columns || 80) - 1));
    draw([...table, `${all.filter(({ ok }) => ok).length} of ${all.length} have the release.`].join("\n"));
  };
  return {
    onLine(own, line) {
      lines.set(own, [...(lines.get(own) ?? []), line]);
      redraw();
    },
    onChange(now) {
      all = now;
      redraw();
    },
    linesOf: (own) => lines.get(own) ?? [],
    end() {
      draw.clear();
      draw.done();
    },
  };
}

/** For a pull request. */
export function formatBody(targets: readonly Progress[]): string {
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
