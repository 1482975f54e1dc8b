/** `facectl history`: the releases that a stack has been given, newest first. */
import { describeRelease } from "../../model/config/release.ts";
import { findRollbackOf, type JournalEntry } from "../../model/stack/journal.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { requireConfig } from "../project/stacks.ts";
import { LiveInstallation, type Deployed } from "../cluster/live-installation.ts";
import type { CommonOptions } from "../cluster/session.ts";
import { formatTable } from "../output/table.ts";

type Row = Omit<JournalEntry, "action" | "by" | "number"> & {
  number?: number;
  action: string;
  by?: string;
  rolledBack: boolean;
};

export async function history({ cwd, stack, json }: CommonOptions & { stack: string }): Promise<ExitCode> {
  const deployed = await (await LiveInstallation.connect(await requireConfig(cwd, stack))).deployed();
  const rows = deployed ? rowsOf(deployed) : [];
  const table = rows.map(({ number, at, by = "", action, from, to, release, outcome, rolledBack, overrides = [] }) => [
    String(number ?? ""),
    at.replace(/\.\d+Z$/, "Z"),
    by,
    [action, from && `from ${from}`, to && `to ${to}`].filter(Boolean).join(" "),
    describeRelease(release),
    rolledBack ? `${outcome}, rolled back` : outcome,
    overrides.map(({ gate, reason }) => `${gate}: ${reason}`).join("; "),
  ]);
  if (json) console.log(JSON.stringify({ stack, releases: rows }, undefined, 2));
  else if (rows.length === 0) console.log(`No update of ${stack} has succeeded yet.`);
  else
    console.log(
      `Deploys of ${stack}\n` +
        formatTable([["ENTRY", "WHEN", "WHO", "HOW", "RELEASE", "OUTCOME", "OVERRIDES"], ...table]),
    );
  return EXIT.ok;
}

function rowsOf({ journal, release, since }: Deployed): Row[] {
  // An update made with pulumi alone leaves no entry, but the record shows the latest.
  const isJournalled = !since || journal.some(({ at, endedAt = since }) => at <= since && since <= endedAt);
  const direct = isJournalled ? [] : [{ at: since, action: "pulumi up", release, outcome: "deployed" as const }];
  return [...journal, ...direct]
    .map((entry) => ({ ...entry, rolledBack: (findRollbackOf(journal, entry.release)?.at ?? "") > entry.at }))
    .sort((a, b) => b.at.localeCompare(a.at));
}
