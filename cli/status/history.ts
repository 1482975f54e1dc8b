/** `facectl history`: who has deployed what, and why, newest first. */
import { messageOf } from "../../lib/process/log.ts";
import { abridgeRelease, describeRelease } from "../../model/config/release.ts";
import { findRollbackOf } from "../../model/stack/journal.ts";
import { describeAction, parseUpdateMessage, reasonsOf, type LastingEntry } from "../../model/stack/update-message.ts";
import { LiveInstallation, type Deployed } from "../cluster/live-installation.ts";
import type { StackOptions } from "../cluster/session.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { printResult } from "../output/result.ts";
import { formatNote, formatTable, type TableOptions } from "../output/table.ts";
import { Engine, type Update } from "../project/engine.ts";
import { requireConfig } from "../project/stacks.ts";

type Row = Omit<LastingEntry, "by" | "outcome"> & {
  number?: number;
  by?: string;
  outcome: string;
  rolledBack: boolean;
};

interface HistoryOptions extends StackOptions {
  all?: boolean;
}

/** The cluster's record has the last 50 deploys. Pulumi's history has the rest, and is read if there is no record. */
export async function history(options: HistoryOptions): Promise<ExitCode> {
  const { cwd, stack, all } = options;
  const readRecord = async (): Promise<Deployed | undefined> =>
    (await LiveInstallation.connect(await requireConfig(cwd, stack))).deployed();
  const deployed = await readRecord().catch((error: unknown) => {
    if (!all) throw error;
    console.error(`Warning: this is Pulumi's history alone. ${messageOf(error)}`);
    return undefined;
  });
  const readUpdates = (): Promise<Update[]> =>
    new Engine(cwd, stack).history().catch((error: unknown) => {
      if (all) throw error;
      console.error(`Warning: Pulumi's history cannot be read. ${messageOf(error)}`);
      return [];
    });
  const rows = rowsOf(deployed, all || !deployed ? await readUpdates() : undefined);
  const text = rows.length === 0 ? `No update of ${stack} has succeeded yet.` : formatHistory(stack, rows, options);
  printResult(options, { stack, releases: rows }, text);
  return EXIT.ok;
}

/** Merges the two histories. The record knows more of a deploy, so its entry wins. */
export function rowsOf(deployed: Deployed | undefined, updates?: readonly Update[]): Row[] {
  const { journal = [], release = {}, since } = deployed ?? {};
  const isJournalled = (time: string): boolean =>
    journal.some(({ at, endedAt = time }) => at.slice(0, 19) <= time.slice(0, 19) && time <= endedAt);
  // An update made with pulumi alone leaves no entry, but the record shows the latest.
  const direct =
    since && !updates && !isJournalled(since) ? [{ at: since, action: "pulumi up", release, outcome: "deployed" }] : [];
  const lasting = (updates ?? []).toReversed().flatMap((update) => {
    const { kind, message, result } = update;
    const entry = parseUpdateMessage(message);
    const outcome = result === "succeeded" ? "applied" : result;
    if (entry) return { outcome, ...entry };
    const at = new Date(update.startTime).toISOString();
    // An earlier facectl has left only a sentence.
    const reason = message.startsWith("facectl") ? message : undefined;
    if (kind === "refresh" || (reason && isJournalled(at))) return [];
    return { at, action: `pulumi ${kind === "update" ? "up" : kind}`, release: {}, outcome, reason };
  });
  const byTime = new Map([...lasting, ...direct, ...journal].map((entry) => [`${entry.at} ${entry.action}`, entry]));
  return [...byTime.values()]
    .map((entry) => ({ ...entry, rolledBack: (findRollbackOf(journal, entry.release)?.at ?? "") > entry.at }))
    .sort((a, b) => b.at.localeCompare(a.at));
}

function formatHistory(stack: string, rows: readonly Row[], options: TableOptions): string {
  const timeOf = ({ at }: Row): string => at.replace(options.wide ? /\.\d+Z$/ : /:\d\d\.\d+Z$/, "Z");
  const cells = rows.map((row) => [
    String(row.number ?? "-"),
    timeOf(row),
    row.by ?? "-",
    describeAction(row),
    (options.wide ? describeRelease : abridgeRelease)(row.release),
    row.rolledBack ? `${row.outcome}, rolled back` : row.outcome,
    row.commit?.slice(0, 12) ?? "",
    reasonsOf(row).join("; "),
  ]);
  const headings = ["ENTRY", "WHEN", "WHO", "HOW", "RELEASE", "OUTCOME", "COMMIT", "WHY"];
  const reasons = rows.flatMap((row) =>
    reasonsOf(row).map((reason) => formatNote(`${row.number ? `Entry ${row.number}` : timeOf(row)}: ${reason}`)),
  );
  return [
    `Deploys of ${stack}`,
    formatTable([headings, ...cells], { ...options, onlyWide: ["COMMIT", "WHY"] }),
    ...(options.wide || reasons.length === 0 ? [] : ["", ...reasons]),
  ].join("\n");
}
