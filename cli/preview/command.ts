/** `facectl preview`: the real preview under the policy pack, as one short report. */
import { LiveInstallation } from "../cluster/live-installation.ts";
import { Target } from "../project/target.ts";
import { Engine } from "../project/engine.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { formatReport, type ReportFormat } from "./format.ts";
import { buildReport } from "./report.ts";
import { remember } from "./reviewed.ts";

export interface PreviewOptions {
  cwd: string;
  stack: string;
  format: ReportFormat;
  refresh?: boolean;
  diff?: boolean;
}

export async function preview({ cwd, stack, format, refresh, diff }: PreviewOptions): Promise<ExitCode> {
  const engine = new Engine(cwd, stack);
  // If the file has errors, the preview still runs, and the program's messages become the report.
  const target = await Target.open(cwd, stack).catch(() => undefined);
  // Pulumi's provider cannot prompt for a login, so this connects first. The report notes an unreachable cluster.
  const installation = target && (await LiveInstallation.connect(target.config).catch(() => undefined));
  const run = await (target ? target.preview(engine, { refresh }) : engine.preview({ refresh }));
  const report = await buildReport(stack, run, installation, { diff });
  remember(report);
  console.log(formatReport(report, format));
  return report.verdict === "passed" ? EXIT.ok : EXIT.finding;
}
