/** `facectl preview`: the real preview under the policy pack, as one short report. */
import { messageOf } from "../../lib/process/log.ts";
import { LiveInstallation } from "../cluster/live-installation.ts";
import { Target } from "../project/target.ts";
import { Engine } from "../project/engine.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { formatReport, type ReportFormat } from "./format.ts";
import { buildReport, type Report } from "./report.ts";
import { cacheReport } from "./reviewed.ts";

export interface PreviewOptions {
  cwd: string;
  stack: string;
  format: ReportFormat;
  refresh?: boolean;
  diff?: boolean;
  removed?: boolean;
}

export async function preview({ cwd, stack, format, refresh, diff, removed }: PreviewOptions): Promise<ExitCode> {
  const engine = new Engine(cwd, stack);
  if (removed) return print(await reportRemoval(stack, engine), format);
  // If the file has errors, the preview still runs, and the program's messages become the report.
  const target = await Target.open(cwd, stack).catch(() => undefined);
  // Pulumi's provider cannot prompt for a login, so this connects first. The report notes an unreachable cluster.
  const installation = target && (await LiveInstallation.connect(target.config).catch(() => undefined));
  const run = await (target ? target.preview(engine, { refresh }) : engine.preview({ refresh }));
  const report = await buildReport(stack, run, installation, { diff });
  cacheReport(report);
  return print(report, format);
}

function print(report: Report, format: ReportFormat): ExitCode {
  console.log(formatReport(report, format));
  return report.verdict === "passed" ? EXIT.ok : EXIT.finding;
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
