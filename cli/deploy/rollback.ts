/** `facectl rollback`: returns the cluster and the stack file to the release and the settings of a verified deploy. */
import { describeRelease, isSameImage, isSameRelease, withoutBuild, type Release } from "../../model/config/release.ts";
import { describeRestore } from "../../model/face/backup/restore-record.ts";
import { findLastGood, findRollbackOf, type JournalEntry } from "../../model/stack/journal.ts";
import { changedSettings, settingsGoingBack, type Settings } from "../../model/stack/settings.ts";
import { releaseOf } from "../../model/stack/stack.ts";
import { PROJECT } from "../../model/values/problem.ts";
import { hasBackups } from "../backup/job.ts";
import type { DataOptions } from "./rollback-data.ts";
import { refuse, type ExitCode } from "../output/failure.ts";
import { stepsOf } from "../project/steps.ts";
import { previewAndDeploy, type DeployResult } from "./deploy.ts";
import { rollbackEngine } from "./inherited.ts";
import { findUnresolved, type Deployed } from "../cluster/live-installation.ts";
import { inSession, type CommonOptions, type Session } from "../cluster/session.ts";
import { withFileLock } from "../project/file-lock.ts";
import { Target } from "../project/target.ts";
import { findReleaseBeingLeft } from "../cluster/release.ts";
import { previewWith } from "./gates.ts";

export interface RollbackOptions {
  stack: string;
  /** The number of an entry of the history. */
  to?: number;
  yes?: boolean;
  /** Whether to restore the data too. A restore that continues a rollback passes its own options here. */
  withData?: boolean | DataOptions;
}

/** A stack as it stands before its rollback. */
interface RollbackStart {
  target: Target;
  deployed: Deployed;
  /** The release that the cluster runs, or is trying to. */
  left: Release;
  saved: ReadonlyMap<string, Settings>;
}

export function rollback(options: CommonOptions & RollbackOptions): Promise<ExitCode> {
  return inSession(options, (session) => withFileLock(options.cwd, options.stack, () => runRollback(session, options)));
}

export async function runRollback(
  session: Session,
  { stack, to: asked, yes, withData }: RollbackOptions,
): Promise<DeployResult> {
  const target = await Target.open(session.directory, stack);
  const installation = await session.connect(target.config);
  const data = (withData ?? hasBackups(target.config)) ? await import("./rollback-data.ts") : undefined;
  const begun = await data?.findBegunRollback(session, installation, stack, Boolean(withData));
  if (begun && asked !== undefined && asked !== begun.rollback?.to)
    refuse(`A rollback to another entry has not finished. ${describeRestore(begun, stack)}`);
  if (data && begun && begun.phase !== "stopping") return data.continueRollback(session, installation, stack, begun);
  if (target.settings.restoring && !begun)
    refuse(`${target.file} has face:restoring. Start the writers first: facectl resume ${stack}`);
  const to = begun?.rollback?.to ?? asked;
  const [deployed, saved] = await Promise.all([installation.deployed(), installation.savedSettings()]);
  if (!deployed) refuse(`No update of ${stack} has ever succeeded, so there is nothing to go back to.`);
  const left = await findReleaseBeingLeft(installation, deployed);
  const start = { target, deployed, left, saved };

  const entry =
    to === undefined ? findLastGood(deployed.journal, (candidate) => differs(candidate, start)) : numbered(to, start);
  const release = entry?.release ?? findReadyRelease(start);
  const settings = saved.get(entry?.settings ?? "");
  if (!settings && !begun && isSameRelease(release, left))
    refuse(
      `Only the settings of ${stack} differ from its last good deploy, which saved none. Restore them in ${target.file}, and run facectl up.`,
    );
  // An earlier try has looked for such edits, and has made its own.
  const isUnderWay = begun && (target.settings.restoring ?? deployed.journal.at(-1)?.action === "rollback");
  if (!isUnderWay) await refusePendingEdits(session, start, settings);

  const source = entry ? `entry ${entry.number}` : "the last release that was Ready, though never verified";
  session.say(`Rolling ${stack} back to ${source}: ${describeRelease(release)}.`);
  if (!settings) session.say("Its settings were not saved, so only the release goes back.");
  const before = target.settings;
  if (settings) await target.setSettings(settingsGoingBack(before, settings, target.config.systems));
  await target.setRelease(release);
  describeDifference(session, start, before);
  const options = typeof withData === "object" ? withData : { save: true, skipDamaged: false };
  const restoreData =
    withData && (await data?.prepareData(session, installation, target, { ...options, entry, begun }));
  if (!restoreData) warnOfDowngrade(session.say, target, left);

  const engine = await rollbackEngine(session, stack, installation);
  const intent = {
    action: "rollback" as const,
    to: entry?.number,
    left: isSameRelease(left, release) ? undefined : left,
  };
  session.print("");
  const request = { target, engine, installation, refresh: true, intent };
  const result = await previewAndDeploy(session, request, async (_report, proceed) => {
    const answer = yes ? "yes" : await session.ask("Go back? Type yes: ");
    if (answer === undefined && withData) refuse("Nothing was changed. Without a terminal, add --yes.");
    if ((answer ?? "yes") !== "yes") refuse("Nothing was changed.");
    return restoreData ? restoreData(proceed) : proceed();
  });
  if (!restoreData && result.outcome === "failed" && hasBackups(target.config) && hazardsOf(target, left).length > 0)
    session.say(
      `If the later release has migrated the data, take that back too: facectl rollback ${stack} --with-data`,
    );
  return result;
}

function numbered(number: number, { target, deployed }: RollbackStart): JournalEntry {
  const entry = deployed.journal.find((candidate) => candidate.number === number);
  if (entry?.outcome === "verified") return entry;
  const what = entry ? `is ${entry.outcome}, not verified` : "does not exist";
  refuse(`Entry ${number} of ${target.name} ${what}. Choose a verified one from facectl history.`);
}

function differs({ release, settings = "" }: JournalEntry, { target, left, saved }: RollbackStart): boolean {
  const then = saved.get(settings);
  const back = then && settingsGoingBack(target.settings, then, target.config.systems);
  return !isSameRelease(release, left) || (back !== undefined && changedSettings(target.settings, back).length > 0);
}

/** Finds the last release that was Ready, for a stack that was updated by pulumi alone and so never verified. */
function findReadyRelease({ target, deployed, left }: RollbackStart): Release {
  const { journal, release, previousRelease } = deployed;
  // After a failure, the record's release is the one to keep, even if only a setting was at fault.
  const candidates = findUnresolved(deployed)
    ? [release]
    : [release, previousRelease].filter((candidate) => candidate && !isSameRelease(candidate, left));
  const ready = journal.some(({ outcome }) => outcome === "verified") ? [] : candidates;
  return (
    ready.find((candidate) => candidate && !findRollbackOf(journal, candidate)) ??
    refuse(`${target.name} has no earlier good deploy to go back to. See facectl history.`)
  );
}

/** Refuses if the file has edits that were never deployed, since a rollback would either apply them or lose them. */
async function refusePendingEdits(session: Session, start: RollbackStart, goal: Settings | undefined): Promise<void> {
  const { target, deployed, left, saved } = start;
  const last = deployed.journal.at(-1);
  const stop = (names: readonly string[]): never =>
    refuse(
      `${target.file} has edits that were never deployed: ${names.join(", ")}. Take them out, or deploy them first. Nothing was changed.`,
    );

  const known = [left, deployed.release, last?.release ?? {}];
  const images = Object.entries(target.config.images).filter(
    ([key, image]) => !known.some((knownRelease) => isSameImage(image, knownRelease[key] ?? "")),
  );
  if (images.length > 0) stop(images.map(([key]) => `${PROJECT}:images.${key}`));

  const tried = saved.get(last?.settings ?? "");
  // An edit that the user has already reverted does not count, unless it is to a setting that a rollback keeps.
  const back = goal && tried && changedSettings(target.settings, settingsGoingBack(tried, goal, target.config.systems));
  const edits =
    tried &&
    changedSettings(tried, target.settings).filter(
      (path) =>
        back?.some((editedPath) => `${editedPath}.`.startsWith(`${path}.`) || path.startsWith(`${editedPath}.`)) ??
        true,
    );
  if (edits?.length === 0) return;

  const named = edits?.map((path) => `${PROJECT}:${path}`);
  const updated = Date.parse((await session.engine(target.name).lastUpdate())?.startTime ?? "");
  if (named && !(updated > Date.parse(last?.endedAt ?? ""))) stop(named);

  // Pulumi alone has updated the stack since. If that deployed the file, a preview of it changes nothing.
  const run = await previewWith(session, target.name, deployed.release);
  const changes = stepsOf(run.events).filter(
    ({ operation, fields, after, before }) =>
      (after ?? before) && operation !== "same" && (operation !== "update" || fields.length > 0),
  );
  if (named && (changes.length > 0 || !run.ok)) stop(named);
  if (changes.length > 0) stop(changes.map(({ resource }) => `one that changes ${resource}`));
}

function describeDifference({ say }: Session, { target, left }: RollbackStart, before: Settings): void {
  const release = releaseOf(target.config);
  const moved = Object.keys(withoutBuild(release)).filter((key) => !isSameImage(release[key] ?? "", left[key] ?? ""));
  for (const key of moved) say(`  image ${key}: ${left[key] ?? "none"} goes back to ${release[key] ?? ""}`);
  for (const path of changedSettings(before, target.settings)) say(`  ${PROJECT}:${path} goes back`);
}

export function warnOfDowngrade(say: Session["say"], target: Target, left: Release): void {
  for (const hazard of hazardsOf(target, left)) say(`Warning: ${hazard}`);
}

function hazardsOf({ config }: Target, left: Release): string[] {
  const release = releaseOf(config);
  const moved = Object.keys({ ...left, ...release }).filter((key) => !isSameImage(release[key] ?? "", left[key] ?? ""));
  return config.systems.flatMap(({ downgrade }) =>
    moved.some((key) => downgrade?.images.test(key)) ? (downgrade?.hazard ?? []) : [],
  );
}
