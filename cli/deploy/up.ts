/** `facectl up`: preview under the pack, update, verify. */
import { describeRelease, isSameRelease } from "../../model/config/release.ts";
import { isPinned } from "../../model/pod/image.ts";
import { findRollbackOf, hasSucceeded } from "../../model/stack/journal.ts";
import { releaseOf } from "../../model/stack/stack.ts";
import { refuse, type ExitCode } from "../output/failure.ts";
import { formatReport } from "../preview/format.ts";
import { buildReport } from "../preview/report.ts";
import { describeDeparture, openReviewed } from "../preview/reviewed.ts";
import { findStackFile } from "../project/stacks.ts";
import { adviseRollback, deploy, type Deployment, type DeployResult } from "./deploy.ts";
import { isOpen, overridesUsed, runGates, type Overrides } from "./gates.ts";
import { engineGoingBack } from "./inherited.ts";
import type { Deployed } from "../cluster/live-installation.ts";
import { warnOfDowngrade } from "./rollback.ts";
import { inSession, withFileLock, type CommonOptions, type Session } from "../cluster/session.ts";
import { Target } from "../project/target.ts";

export interface UpOptions extends Overrides {
  stack: string;
  refresh?: boolean;
  gates?: boolean;
  /** The digest of the reviewed preview, or the path of its JSON report. */
  expect?: string;
  settingsOnly?: boolean;
}

export function up(options: CommonOptions & UpOptions): Promise<ExitCode> {
  const { cwd, stack } = options;
  return inSession(options, (session) => withFileLock(cwd, findStackFile(cwd, stack), () => runUp(session, options)));
}

export async function runUp(session: Session, options: UpOptions): Promise<DeployResult> {
  const { stack, refresh } = options;
  const reviewed = options.expect === undefined ? undefined : openReviewed(options.expect);
  const target = await Target.open(session.directory, stack);
  const release = releaseOf(target.config);
  const installation = await session.connect(target.config);
  const deployed = await installation.deployed();
  const isNewRelease = !deployed || !isSameRelease(deployed.release, release);

  const revert = options.gates && deployed ? findRevert(target, deployed) : undefined;
  if (revert?.left) {
    session.say(
      `${target.file} has gone back from ${describeRelease(revert.left)}, so this is a rollback, and needs no gates.`,
    );
    warnOfDowngrade(session.say, target, revert.left);
  }
  if (options.settingsOnly && isNewRelease && !revert)
    refuse(
      `${describeRelease(release)} is new to ${stack}, and --settings-only deploys no new release. Nothing was changed.`,
    );
  const from = target.config.promotion?.from;
  const gated =
    options.gates && isNewRelease && !revert
      ? await runGates(session, { ...options, from, target, expected: release })
      : undefined;
  const result = { ok: false, stack, gates: gated?.gates };
  if (gated && !gated.preview && !isOpen(gated)) return result;

  const engine = revert ? await engineGoingBack(session, stack, installation) : session.engine(stack);
  const previewed = refresh ? undefined : gated?.preview?.report;
  const report =
    previewed ??
    (await buildReport(stack, await target.preview(engine, { refresh, signal: session.interrupted }), installation));
  session.print(`${formatReport(report, "text")}\n`);
  if (report.verdict === "failed" || (gated && !isOpen(gated))) return { ...result, report };

  const departure = reviewed && describeDeparture(reviewed, report);
  if (departure) refuse(departure);

  const promotion = gated && {
    action: from ? ("promote" as const) : ("up" as const),
    from,
    overrides: overridesUsed(gated, options),
  };
  const intent = revert ?? promotion ?? { action: "up" };
  const outcome = await deploy(session, { target, engine, installation, report, refresh, intent });
  if (!hasSucceeded(outcome) && deployed?.journal.some((earlier) => earlier.outcome === "verified"))
    adviseRollback(session, stack);
  return { ...result, ok: hasSucceeded(outcome), report, ...outcome };
}

/** Finds whether the file has returned to a release that was verified here, as after a revert in git. */
function findRevert(
  { config }: Target,
  { journal, release: recorded, since = "" }: Deployed,
): Deployment["intent"] | undefined {
  const release = releaseOf(config);
  const last = journal.at(-1);
  const left = last && (last.endedAt ?? last.at) >= since ? last.release : recorded;
  const entry = journal.findLast(
    (earlier) => earlier.outcome === "verified" && isSameRelease(earlier.release, release),
  );
  // A tag may have moved since.
  const isSeen = Object.entries(release).every(([key, image]) => isPinned(image) || image === recorded[key]);
  if (!entry || !isSeen || isSameRelease(left, release) || findRollbackOf(journal, release)) return undefined;
  return { action: "rollback", to: entry.number, left };
}
