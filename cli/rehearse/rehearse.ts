/** `facectl rehearse`: tries a release on a network-isolated copy of a stack's newest backup. */
import { messageOf } from "../../lib/process/log.ts";
import { verifySignatures } from "../../lib/registry.ts";
import { SIGNED_GATE } from "../../model/config/signatures.ts";
import {
  describeRelease,
  isSameRelease,
  withBuildOf,
  withDigestsOf,
  withoutBuild,
  type Release,
} from "../../model/config/release.ts";
import { findNewest } from "../../model/face/backup/choice.ts";
import { describeLackOfReader } from "../../model/face/backup/identity.ts";
import { totalOf, type Backup, type BackupManifest } from "../../model/face/backup/manifest.ts";
import { copyOf } from "../../model/face/rehearsal/settings.ts";
import { face } from "../../model/face/system.ts";
import type { Rehearsal } from "../../model/stack/rehearsal.ts";
import { imagesIn, releaseOf, signedImagesOf, type StackConfig } from "../../model/stack/stack.ts";
import { readInstallation, refuseIncompatible, tenantOf } from "../backup/choose.ts";
import { requireBackups, type BackedUp } from "../backup/job.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import { formatRehearsal, keepRehearsal } from "../cluster/rehearsals.ts";
import { addNotice } from "../cluster/notices.ts";
import { actor, inSession, type Session, type StackOptions } from "../cluster/session.ts";
import { readSource } from "../cluster/source.ts";
import { ifAllowed } from "../cluster/workloads.ts";
import { refuse, type ExitCode } from "../output/failure.ts";
import { readFingerprints } from "../keys/key.ts";
import { requireConfig } from "../project/stacks.ts";
import type { RehearsalNamespace } from "./namespace.ts";
import { RehearsalRun, type BootRun } from "./run.ts";
import { buildNamed } from "../../model/face/build.ts";

export interface RehearseOptions extends StackOptions {
  releaseFrom?: string;
  backup?: string;
  /** How many seconds to keep the copy afterwards. */
  keep?: number;
  format: "text" | "markdown";
}

const CLASSES = { apiVersion: "storage.k8s.io/v1", plural: "storageclasses" };

export function rehearse(options: RehearseOptions): Promise<ExitCode> {
  // Markdown goes into a file, which is to hold the report alone.
  return inSession({ ...options, isQuiet: options.format === "markdown" }, (session) => runRehearsal(session, options));
}

async function runRehearsal(session: Session, options: RehearseOptions): Promise<Rehearsal & { ok: boolean }> {
  const { stack, releaseFrom, keep, format, json } = options;
  const config = requireBackups(stack, await requireConfig(session.directory, stack));
  const installation = await session.connect(config);
  const deployed = (await installation.deployed()) ?? refuse(`${stack} is not deployed.`);
  const inFile = releaseOf({ ...config, systems: [face] });
  const deployedImages = Object.entries(inFile).map(([key, image]) => [key, deployed.release[key] ?? image]);
  const current = withBuildOf(Object.fromEntries(deployedImages) as Release, deployed.release);
  const candidate = releaseFrom ? await releaseIn(session, releaseFrom, inFile) : inFile;
  // If the command fails before it has a result, the session puts the error into this notice.
  const notice = { event: "rehearsal", action: "rehearsal", by: actor(), release: candidate } as const;
  addNotice(session, { name: stack, config }, { ...notice, outcome: "begun", ok: true });
  const isMove = candidate.build !== current.build;
  if (isMove && !buildNamed(candidate.build).imports)
    refuse(`That build cannot use the data of ${stack}, so there is nothing to rehearse.`);
  await refuseUnfit(installation, config);
  if (config.signatures) await refuseUnsigned(session, copyOf({ ...config, systems: [face] }, candidate));

  const isDrill = isSameRelease(candidate, current);
  session.say(`${isDrill ? "Restore drill" : "Rehearsal"} of ${describeRelease(candidate)} on a copy of ${stack}.`);
  const run = new RehearsalRun(session, installation, candidate, isMove ? current : undefined);
  let isKept = false;
  try {
    await run.isolate();
    session.say(`The network policies of ${run.copyNamespace.namespace} hold.`);
    const backup = await chooseBackup(await run.listBackups(), installation, { ...options, build: current.build });
    session.say(`Restoring backup ${backup.id}.`);
    const restoreSeconds = await run.restore(backup);
    isKept = keep !== undefined;
    const boot = async (release: Release, why: string): Promise<BootRun> => {
      session.say(`Starting ${describeRelease(release)}${why}.`);
      const booted = await run.boot(release, backup);
      for (const line of [booted, ...booted.checks].flatMap(({ log = [] }) => log)) session.say(`  | ${line}`);
      return booted;
    };
    const rehearsal: Rehearsal = {
      format: "1",
      at: new Date().toISOString(),
      restoreSeconds,
      backup: { id: backup.id, startedAt: backup.startedAt, bytes: totalOf(backup, "bytes") },
      candidate: await boot(candidate, ""),
      // The operator refuses a plain rollback of a move, so there is none to try.
      rollback: isDrill || isMove ? undefined : await boot(current, " on what that has left, as a rollback would"),
    };
    // Whoever keeps the copy wants to look at the candidate.
    if (isKept && !isDrill) await run.leaveCandidate(backup);
    if (!json) console.log(`\n${formatRehearsal(stack, rehearsal, format)}\n`);
    addNotice(session, { name: stack, config }, { ...notice, ...verdictOn(rehearsal) });
    await keepRehearsal(installation, config.namespace, rehearsal);
    return { ok: rehearsal.candidate.passed, ...rehearsal };
  } catch (error) {
    isKept &&= !session.interrupted.aborted;
    if (session.interrupted.aborted) refuse("Interrupted.");
    throw error;
  } finally {
    await end(session, run.copyNamespace, isKept ? keep : undefined);
  }
}

function verdictOn({ backup, candidate, rollback }: Rehearsal): { outcome: string; ok: boolean; cause: string } {
  const sentences = [
    `It ran on backup ${backup.id}.`,
    candidate.cause,
    ...candidate.checks.map(({ name, passed }) => !passed && `The check ${name} failed.`),
    rollback?.passed === false && "A plain rollback would not work.",
  ];
  return {
    outcome: candidate.passed ? "passed" : "failed",
    ok: candidate.passed,
    cause: sentences.filter(Boolean).join(" "),
  };
}

async function releaseIn(session: Session, from: string, fileRelease: Release): Promise<Release> {
  const { images, mismatch, deployed } = await readSource(session, from);
  const pinned = Object.keys(withoutBuild(fileRelease)).map((key) => [
    key,
    images.find((image) => image.key === key)?.pinned ??
      refuse(`${from} does not run one ${key} image to rehearse${mismatch ? `: ${mismatch}` : ""}.`),
  ]);
  return withBuildOf(withDigestsOf(fileRelease, Object.fromEntries(pinned) as Release), deployed?.release ?? {});
}

/** The copy gets the stack's data and keys, so its images must pass the gate `signed` too. */
async function refuseUnsigned({ say }: Session, copy: StackConfig): Promise<void> {
  const signed = signedImagesOf(copy);
  const faults = await verifySignatures(signed);
  if (faults.length > 0) refuse(faults.map((fault) => `${SIGNED_GATE} ${fault}`).join("\n"));
  for (const { pulled } of imagesIn(copy).filter(({ pulled }) => !signed.some(({ image }) => image === pulled)))
    say(`Warning: nothing in face:signatures says who must have signed ${pulled}.`);
}

async function refuseUnfit(installation: LiveInstallation, config: BackedUp): Promise<void> {
  const lack = describeLackOfReader(config);
  if (lack) refuse(`A copy gets only a login that cannot write to the backups. ${lack} Then deploy that.`);
  const classes = await ifAllowed(installation.list(CLASSES));
  if (!classes)
    refuse("You may not list storage classes, so it is not known whether the copy's volumes would outlive it.");
  const wanted = config.rehearsal?.storageClassName;
  const fitting = classes.filter(({ metadata }) =>
    wanted
      ? metadata.name === wanted
      : metadata.annotations?.["storageclass.kubernetes.io/is-default-class"] === "true",
  );
  const retaining = fitting.find(({ reclaimPolicy }) => reclaimPolicy === "Retain");
  const fix = "Set face:rehearsal.storageClassName to a class whose reclaimPolicy is Delete.";
  if (retaining) refuse(`The class ${retaining.metadata.name} would keep the copy's data afterwards. ${fix}`);
  if (fitting.length === 0) refuse(`The cluster has no ${wanted ? `class ${wanted}` : "default class"}. ${fix}`);
}

/** Chooses the backup. Unlike a restore, it fails on a damaged one, since a drill is meant to find that. */
async function chooseBackup(
  all: readonly Backup[],
  { client, config: stackConfig }: LiveInstallation,
  { backup: id, build }: RehearseOptions & { build?: string },
): Promise<BackupManifest> {
  const config = { ...stackConfig, build } as BackedUp;
  const installation = {
    ...(await readInstallation({ client, namespace: config.namespace })),
    tenant: tenantOf(config),
  };
  const chosen = id ? all.find((backup) => backup.id === id) : findNewest(all, installation, { takesDamaged: true });
  if (!chosen) refuse(`There is no ${id ? `backup ${id}` : "good backup"}. See facectl backup list.`);
  const { manifest, state, problems } = chosen;
  if (state !== "good" || !manifest) refuse(`Backup ${chosen.id} is ${state}. ${problems.join(" ")}`);
  refuseIncompatible(manifest, config);
  const had = await readFingerprints(config);
  const lacking = manifest.keys.find((key) => !had.includes(key));
  if (lacking) refuse(`Backup ${manifest.id} is sealed with the key ${lacking}, which the stack does not have.`);
  return manifest;
}

async function end({ say }: Session, copyNamespace: RehearsalNamespace, keep: number | undefined): Promise<void> {
  try {
    await (keep === undefined ? copyNamespace.remove() : copyNamespace.keep(keep));
    if (keep === undefined) return;
    const until = new Date(Date.now() + keep * 1000).toISOString();
    say(`The copy stays in ${copyNamespace.namespace} until ${until}. To remove it sooner: ${copyNamespace.removal}`);
  } catch (error) {
    say(
      `Warning: Kubernetes is to remove the copy in ${copyNamespace.namespace}, but that was not seen: ${messageOf(error)}`,
    );
  }
}
