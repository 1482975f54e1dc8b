/** The gates that a release passes on its way from one stack to the next. */
import {
  describeRelease,
  isSameImage,
  withBuildOf,
  withDigestsOf,
  withoutBuild,
  type Release,
} from "../../model/config/release.ts";
import { SIGNED_GATE } from "../../model/config/signatures.ts";
import { APPLIED_ANNOTATION } from "../../model/kube/manifest.ts";
import { isRecordObject } from "../../model/plan/record.ts";
import { SECRETS_RULE_ID } from "../../model/plan/rule.ts";
import { containersOf, podOf } from "../../model/pod/inspect.ts";
import { SIDECARS_ANNOTATION } from "../../model/pod/sidecars.ts";
import { findRollbackOf, type JournalEntry } from "../../model/stack/journal.ts";
import type { Rehearsal } from "../../model/stack/rehearsal.ts";
import { releaseOf } from "../../model/stack/stack.ts";
import { differences } from "../../model/values/differences.ts";
import type { Engine, Run } from "../project/engine.ts";
import { refuse } from "../output/failure.ts";
import { buildReport, type Report } from "../preview/report.ts";
import { qualifiedLike, shortNameOf } from "../project/stacks.ts";
import { stepsOf, type Step } from "../project/steps.ts";
import { STYLES } from "../output/style.ts";
import { describeAge } from "../output/age.ts";
import type { Gate } from "./gate-names.ts";
import type { Deployed, LiveInstallation } from "../cluster/live-installation.ts";
import { whyNotQualified, findRehearsal } from "../cluster/rehearsals.ts";
import type { RunningImage } from "../cluster/running.ts";
import type { Session } from "../cluster/session.ts";
import { readSource } from "../cluster/source.ts";
import { Target } from "../project/target.ts";
import { checkTiming } from "./timing.ts";
import { isSettled, type WorkloadState } from "../cluster/workloads.ts";
import { abridge } from "../output/list.ts";

export interface GateResult {
  gate: Gate;
  result: "passed" | "failed" | "overridden";
  reason: string;
}

export interface Overrides {
  override?: Gate[];
  reason?: string;
}

export interface GateRequest extends Overrides {
  /** The source stack. It is undefined if releases are set by hand, and then only the timing gates apply. */
  from: string | undefined;
  target: Target;
  /** The release that the source must run: the one in the target's file, or the one that an earlier target got. */
  expected?: Release;
  /** Whether the whole file is being deployed, so that a target which has never been deployed may pass. */
  allowsFirstDeploy?: boolean;
  format?: keyof typeof STYLES;
}

export interface GateOutcome {
  gates: GateResult[];
  /** The newest rehearsal of this release, if the target requires one. */
  rehearsal?: Rehearsal;
  /** The preview of the target. It is absent if a gate failed before the preview. */
  preview?: { engine: Engine; installation: LiveInstallation; report: Report };
}

type Verdict = [passes: boolean, reason: string];

export function allGatesPass(gates: readonly GateResult[]): boolean {
  return gates.every(({ result }) => result !== "failed");
}

export function overridesUsed(gates: readonly GateResult[], { reason = "" }: Overrides): JournalEntry["overrides"] {
  const used = gates.filter(({ result }) => result === "overridden").map(({ gate }) => ({ gate, reason }));
  return used.length > 0 ? used : undefined;
}

/** Prints each gate as it is decided, and gives `target` the release. It writes nothing. */
export async function runGates(session: Session, request: GateRequest): Promise<GateOutcome> {
  const { target } = request;
  const from = request.from && qualifiedLike(target.name, request.from);
  const gates: GateResult[] = [];
  const decide = (gate: Gate, verdict: Verdict, overrides: Overrides = request): boolean => {
    const decided = decideGate(session, gate, verdict, { ...overrides, format: request.format });
    gates.push(decided);
    return decided.result !== "failed";
  };

  if (from !== undefined) session.say(`Gates from ${from} to ${target.name}:`);
  if (from !== undefined && !decide("order", checkOrder(from, target))) return { gates };
  gates.push(...(await runTimingGates(session, target, request)));
  if (!allGatesPass(gates) || from === undefined) return { gates };

  const { deployed, workloads, images, mismatch, config: source } = await readSource(session, from);
  decide("last-update", await checkLastUpdate(session.engine(from), from, deployed));

  // The stacks may hold different systems, so only the images that both have can move.
  const targetRelease = releaseOf(target.config);
  const moving = Object.keys(target.config.images).flatMap((key) => images.find((image) => image.key === key) ?? []);
  const pinned = Object.fromEntries(moving.map((image) => [image.key, image.pinned ?? ""]));
  const sharesBuild = target.config.systems.some((system) => "buildOf" in system && source.systems.includes(system));
  const withBuild = (release: Release): Release =>
    withBuildOf(release, (sharesBuild && deployed?.release) || targetRelease);
  const promoted = withBuild({ ...targetRelease, ...pinned });
  // A file that is deployed whole has been reviewed as it is.
  const otherBuild =
    request.allowsFirstDeploy &&
    promoted.build !== targetRelease.build &&
    `its face:build is not that of ${target.file}`;
  const lack = deployed ? otherBuild || findLack(moving, request.expected, mismatch) : "it has no record";
  // With no release to move, or the wrong one, there is nothing that an override could let through.
  if (lack) {
    decide("healthy", [false, `${from} does not run the release to promote: ${lack}`], {});
    return { gates };
  }

  const installation = await session.connect(target.config);
  const here = await installation.deployed();
  // Any other image that is new to the target must have run in the source too, under whatever key.
  const others = Object.entries(withoutBuild(targetRelease)).filter(
    ([key, image]) => !(key in pinned) && !isSameImage(image, here?.release[key] ?? ""),
  );
  const seen = others.map(([key, image]) => ({ ...images.find((one) => isSameImage(image, one.pinned ?? "")), key }));
  const unseen = seen.filter((image) => !image.pinned).map(({ key }) => key);
  decide(
    "healthy",
    unseen.length > 0
      ? [false, `${from} does not run the image that ${target.file} has as ${unseen.join(" and ")}`]
      : checkHealth(from, workloads, pinned, mismatch),
  );
  decide(
    "soak",
    checkSoak(from, [...moving, ...seen.filter((image) => image.pinned)], target.config.promotion?.soakMinutes ?? 0),
  );

  const engine = session.engine(target.name);
  const rollback = findRollbackOf(here?.journal ?? [], promoted);
  const was = rollback
    ? `${rollback.by} rolled it back from ${target.name} at ${rollback.at}`
    : `it was never rolled back from ${target.name}`;
  decide("not-rolled-back", [!rollback, was]);

  const rehearsal = target.config.promotion?.rehearse ? await findRehearsal(installation, promoted) : undefined;
  if (target.config.promotion?.rehearse) decide("rehearsed", checkRehearsed(rehearsal, from, target));

  await target.setRelease(withBuild(withDigestsOf(target.config.images, pinned)));
  const run = await target.preview(engine, { signal: session.interrupted });
  if (session.interrupted.aborted) refuse("Interrupted. Nothing was changed.");
  const report = await buildReport(target.name, run, installation);
  decide("secrets", checkSecrets(report));
  if (target.config.signatures) decide("signed", checkSigned(report));
  decide("policies", checkPolicies(report));
  const isFirst = request.allowsFirstDeploy && !here;
  // Another build changes the pods throughout, so other edits are looked for under the release that is deployed.
  const isMove = here && here.release.build !== promoted.build;
  const edits = isMove ? await previewWith(session, target.name, here.release) : run;
  decide(
    "only-release",
    isFirst ? [true, "this is its first deploy"] : checkOnlyRelease(edits, withoutBuild(releaseOf(target.config))),
  );
  return { gates, rehearsal, preview: { engine, installation, report } };
}

/** Previews the stack's file as it is saved, but with `release`. */
export async function previewWith(session: Session, stack: string, release: Release): Promise<Run> {
  const target = await Target.open(session.directory, stack);
  await target.setRelease(release);
  return target.preview(session.engine(stack), { signal: session.interrupted });
}

/** Says why the source's `images` cannot be promoted, or are not the `expected` release. */
function findLack(
  images: readonly RunningImage[],
  expected: Release | undefined,
  mismatch?: string,
): string | undefined {
  if (images.length === 0) return "the two stacks have no image in common";
  const loose = images.find(({ pinned }) => !pinned);
  if (loose) return mismatch ?? `its pods do not resolve the tag of ${loose.key} to one digest`;
  const other = images.filter(({ key, pinned = "" }) => !isSameImage(pinned, expected?.[key] ?? pinned));
  if (other.length === 0) return undefined;
  const describe = (pick: (image: RunningImage) => string | undefined): string =>
    describeRelease(Object.fromEntries(other.map((image) => [image.key, pick(image) ?? ""])));
  return (
    `it runs ${describe(({ pinned }) => pinned)}, not ${describe(({ key }) => expected?.[key])}. ` +
    "Promote what it runs or, to go back to a deploy that was verified, use facectl rollback"
  );
}

/** Decides the gates `frozen` and `window`, as far as the stack has them. */
export async function runTimingGates(
  session: Session,
  { name, config }: Pick<Target, "name" | "config">,
  options: Pick<GateRequest, "override" | "format">,
): Promise<GateResult[]> {
  const timing = await checkTiming(name, config);
  return timing.map(({ gate, passes, reason }) => decideGate(session, gate, [passes, reason], options));
}

function decideGate(
  { say }: Session,
  gate: Gate,
  [passes, reason]: Verdict,
  { override = [], format = "text" }: Pick<GateRequest, "override" | "format">,
): GateResult {
  const result = passes ? "passed" : override.includes(gate) ? "overridden" : "failed";
  say(`- ${result.padEnd(10)} ${gate}: ${STYLES[format].quote(reason)}`);
  return { gate, result, reason };
}

function checkOrder(from: string, { name, file, config }: Target): Verdict {
  const allowed = config.promotion?.from;
  if (allowed === undefined) return [false, `${file} has no face:promotion.from`];
  return [allowed === shortNameOf(from), `${name} takes its releases from ${allowed}`];
}

async function checkLastUpdate(engine: Engine, from: string, deployed: Deployed | undefined): Promise<Verdict> {
  const [last, state] = await Promise.all([engine.lastUpdate(), engine.state()]);
  if (state.pending_operations?.length) return [false, `an update of ${from} is under way, or was killed`];
  if (last?.kind !== "update") return [false, `${from} is not deployed`];
  if (last.result !== "succeeded") return [false, `the last update of ${from} failed`];
  // Pulumi knows neither of a verification that failed nor of a run that was killed between two steps.
  const entry = deployed?.journal.at(-1);
  const isLatest = entry && Date.parse(entry.endedAt ?? entry.at) >= new Date(last.startTime).getTime();
  if (isLatest && entry.outcome !== "verified")
    return [false, `the last deploy of ${from} is ${entry.outcome}, not verified`];
  return [true, `the last update of ${from} succeeded`];
}

/** Checks that the source is healthy. It ignores workloads that are in the file but not yet deployed. */
function checkHealth(from: string, workloads: readonly WorkloadState[], release: Release, mismatch?: string): Verdict {
  const unhealthy = workloads.find((workload) => !isSettled(workload) && workload.phase !== "Absent");
  if (unhealthy) return [false, `${unhealthy.name} is ${unhealthy.phase} in ${from}. ${unhealthy.message ?? ""}`];
  return mismatch ? [false, `in ${from}, ${mismatch}`] : [true, `${from} is healthy on ${describeRelease(release)}`];
}

function checkSoak(from: string, images: readonly RunningImage[], minutes: number): Verdict {
  const idle = images.filter(({ readySince }) => readySince === undefined).map(({ key }) => key);
  if (idle.length > 0) return [false, `no pod in ${from} is Ready on the image ${idle.join(" or ")}`];
  const ranMs = Math.max(0, Date.now() - Math.max(...images.map(({ readySince = 0 }) => readySince)));
  const needed = minutes > 0 ? `, and needs ${describeAge(minutes * 60_000)}` : "";
  return [ranMs >= minutes * 60_000, `it has been Ready in ${from} for ${describeAge(ranMs)}${needed}`];
}

function checkRehearsed(rehearsal: Rehearsal | undefined, from: string, { name, config }: Target): Verdict {
  const flaw = rehearsal ? whyNotQualified(rehearsal, config) : `it was never tried on the data of ${name}`;
  if (flaw) return [false, `${flaw}. To rehearse it: facectl rehearse ${name} --release-from ${from}`];
  return [true, `it passed on backup ${rehearsal?.backup.id ?? ""}`];
}

function checkSecrets({ stack, findings, unreachable, errors }: Report): Verdict {
  if (unreachable ?? errors.length > 0) return [false, "they could not be checked"];
  const missing = findings.filter(({ rule, level }) => rule === SECRETS_RULE_ID && level === "mandatory");
  return [
    missing.length === 0,
    missing.map(({ message }) => message).join(" ") || `${stack} has every Secret and key that it needs`,
  ];
}

function checkSigned({ errors, warnings }: Report): Verdict {
  const lines = [...errors, ...warnings].flatMap((message) => message.split("\n"));
  const faults = lines.flatMap((line) => line.split(`${SIGNED_GATE} `)[1] ?? []);
  if (faults.length > 0) return [false, faults.join(" ")];
  if (errors.length > 0) return [false, "the signatures could not be checked"];
  return [true, "each new image that face:signatures covers is signed"];
}

function checkPolicies({ verdict, findings, errors }: Report): Verdict {
  const broken = new Set(findings.filter(({ level }) => level === "mandatory").map(({ rule }) => rule));
  if (verdict === "passed") return [true, "the preview passes"];
  return [
    false,
    broken.size > 0 ? `the preview breaks ${[...broken].join(", ")}` : `the preview fails. ${errors[0] ?? ""}`,
  ];
}

function checkOnlyRelease(run: Run, release: Release): Verdict {
  const others = stepsOf(run.events).filter((step) => step.operation !== "same" && !isReleaseOnly(step, release));
  if (others.length === 0) return [true, "nothing changes but the release"];
  const names = others.map(({ resource }) => resource);
  return [false, `it would also change ${abridge(names, 5)}. Deploy that first`];
}

function isReleaseOnly({ operation, before, after }: Step, release: Release): boolean {
  if (operation !== "update" || !before || !after || after.kind === "Secret") return false;
  const follows = isRecordObject(after)
    ? ["release", "since", "previousRelease", "signedImages", "acceptedDigests"]
    : ["image", "imagePullPolicy", "revision", APPLIED_ANNOTATION, SIDECARS_ANNOTATION];
  const images = Object.values(release);
  const usesRelease = images.some((image) => JSON.stringify(after).includes(image));
  // A controller may be told in a variable which image to run.
  const carriers = containersOf(podOf(after) ?? { containers: [] }).flatMap(({ env = [] }) =>
    env.flatMap(({ name, value = "" }) => (images.includes(value) ? `env ${name} value` : [])),
  );
  const isFollowing = (steps: string[]): boolean =>
    follows.includes(steps.at(-1) ?? "") || carriers.includes(steps.slice(-3).join(" "));
  return usesRelease && differences(before, after).every(isFollowing);
}
