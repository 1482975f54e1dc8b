/** `facectl preview`: the real preview under the policy pack, as one short report. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../lib/process/log.ts";
import { LiveInstallation } from "../cluster/live-installation.ts";
import { chooseChanged } from "../offline/changes.ts";
import { colourLines } from "../output/colour.ts";
import { inTurn } from "../project/arguments.ts";
import { shortNameOf } from "../project/stacks.ts";
import { Target } from "../project/target.ts";
import { Engine } from "../project/engine.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { formatReport, type ReportFormat } from "./format.ts";
import { buildReport, type Report } from "./report.ts";
import { cacheReport } from "./reviewed.ts";

export interface PreviewOptions {
  cwd: string;
  format: ReportFormat;
  refresh?: boolean;
  diff?: boolean;
  removed?: boolean;
  changedSince?: string;
  /** A folder for the JSON report of each stack. */
  reports?: string;
}

/** Previews the stacks in turn. One that fails does not stop the rest, and the worst exit code counts. */
export async function preview(names: readonly string[], options: PreviewOptions): Promise<ExitCode> {
  const { cwd, format, changedSince, reports } = options;
  const changes = changedSince === undefined ? undefined : await chooseChanged(cwd, names, changedSince);
  const removed = changes?.removed.map(({ name }) => name) ?? (options.removed ? names : []);
  const stacks = changes ? [...changes.touched.map(({ name }) => name), ...removed] : names;
  const save = (stack: string, text: string): void => {
    if (reports === undefined) return;
    mkdirSync(reports, { recursive: true });
    writeFileSync(join(reports, `${shortNameOf(stack)}.json`), text);
  };
  // An empty file stands for a preview that could not run.
  for (const stack of stacks) save(stack, "");
  if (stacks.length === 0) console.error("The change touches no stack.");
  return inTurn(stacks, { json: format === "json" }, async (stack) => {
    const engine = new Engine(cwd, stack);
    const report = await (removed.includes(stack)
      ? reportRemoval(stack, engine)
      : reportChanges(stack, engine, options));
    save(stack, formatReport(report, "json"));
    const text = formatReport(report, format);
    console.log(format === "text" ? colourLines(text) : text);
    return report.verdict === "passed" ? EXIT.ok : EXIT.finding;
  });
}

async function reportChanges(stack: string, engine: Engine, { cwd, refresh, diff }: PreviewOptions): Promise<Report> {
  // If the file has errors, the preview still runs, and the program's messages become the report.
  const target = await Target.open(cwd, stack).catch(() => undefined);
  // Pulumi's provider cannot prompt for a login, so this connects first. The report notes an unreachable cluster.
  const installation = target && (await LiveInstallation.connect(target.config).catch(() => undefined));
  const run = await (target ? target.preview(engine, { refresh }) : engine.preview({ refresh }));
  const report = await buildReport(stack, run, installation, { diff });
  cacheReport(report);
  return report;
}

/** A stack's file may go only once its state has no object left, since nothing would manage those any more. */
export async function reportRemoval(stack: string, engine: Engine): Promise<Report> {
  const state = await engine.state().catch((error: unknown) => {
    if (!/no stack named/.test(messageOf(error))) throw error;
    return undefined;
  });
  const report = await buildReport(stack, { ok: true, events: [] });
  if (!state?.resources?.some(({ type }) => type.startsWith("kubernetes:"))) return report;
  const error =
    `The file of ${stack} is removed, but the stack is still deployed. Put the file back, and retire the stack with ` +
    `facectl destroy ${stack}. If it is only being renamed, run pulumi stack rename first.`;
  return { ...report, verdict: "failed", digest: undefined, errors: [error] };
}
