/** `facectl up`: preview under the pack, update, verify. */
import { describeRelease, isSameRelease, withoutBuild } from "../../model/config/release.ts";
import { isPinned } from "../../model/pod/image.ts";
import { findRollbackOf } from "../../model/stack/journal.ts";
import { releaseOf } from "../../model/stack/stack.ts";
import { refuse } from "../output/failure.ts";
import { describeReviewMismatch, findReviewed, openReviewed } from "../preview/reviewed.ts";
import { adviseRollback, previewAndDeploy, type Deployment, type DeployResult } from "./deploy.ts";
import { allGatesPass, overridesUsed, runGates, runTimingGates, type Overrides } from "./gates.ts";
import { rollbackEngine } from "./inherited.ts";
import type { Deployed } from "../cluster/live-installation.ts";
import { warnOfDowngrade } from "./rollback.ts";
import { confirm, type Session } from "../cluster/session.ts";
import { Target } from "../project/target.ts";

export interface UpOptions extends Overrides {
  stack: string;
  refresh?: boolean;
  gates?: boolean;
  /** The digest of the reviewed preview, or the path of its JSON report. */
  expect?: string;
  /** Whether to expect the report of the pull request or the merge request that has last touched the stack. */
  reviewed?: boolean;
  settingsOnly?: boolean;
  yes?: boolean;
}

export async function runUp(session: Session, options: UpOptions): Promise<DeployResult> {
  const { stack, refresh } = options;
  const expected = options.expect === undefined ? undefined : openReviewed(options.expect);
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
      ? await runGates(session, { ...options, from, target, expected: release, allowsFirstDeploy: true })
      : undefined;
  const gates = gated?.gates ?? [];
  if (!allGatesPass(gates) && !gated?.preview) return { ok: false, stack, gates };

  const request = {
    target,
    engine: revert ? await rollbackEngine(session, stack, installation) : session.engine(stack),
    installation,
    report: refresh ? undefined : gated?.preview?.report,
    refresh,
    intent: revert ?? (gated && from ? { action: "promote" as const, from } : { action: "up" as const }),
  };
  const result = await previewAndDeploy(session, request, async (report, proceed) => {
    const isRestart = report.impact.some(({ effect, downtime }) => effect === "restarts" && downtime);
    if (isRestart && !gated && !revert) gates.push(...(await runTimingGates(session, target, options)));
    if (!allGatesPass(gates)) {
      session.say(`A gate failed, so nothing was changed. To go on all the same, add --override with a --reason.`);
      return { ok: false, stack, report };
    }
    const hasChanges = report.changes.length + report.removals.length > 0;
    const reviewed =
      expected ?? (options.reviewed && hasChanges ? await findReviewed(session.directory, stack) : undefined);
    const mismatch = reviewed && describeReviewMismatch(reviewed, report);
    if (mismatch) refuse(mismatch);
    const mustAsk = hasChanges && target.config.environment !== "dev" && !options.yes;
    if (mustAsk) await confirm(session, `Update ${stack}?`);
    const deployedNow = await proceed({ overrides: overridesUsed(gates, options) });
    if (!deployedNow.ok && deployed?.journal.some(({ outcome }) => outcome === "verified"))
      adviseRollback(session, stack);
    return deployedNow;
  });
  // A pipeline goes on to the next wave if this command succeeds.
  const holdsWave = gated && target.config.promotion?.wave !== undefined && result.outcome === "deployed";
  if (holdsWave) session.say(`${stack} has not verified the release, so it does not count for its wave.`);
  return { ...result, ok: result.ok && !holdsWave, gates: gates.length > 0 ? gates : undefined };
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
  const isSeen = Object.entries(withoutBuild(release)).every(
    ([key, image]) => isPinned(image) || image === recorded[key],
  );
  if (!entry || !isSeen || isSameRelease(left, release) || findRollbackOf(journal, release)) return undefined;
  return { action: "rollback", to: entry.number, left };
}
