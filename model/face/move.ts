/**
 * The move of a control plane's data to a build that imports it. Its stages are a checkpoint, an *importer*, which is a
 * pod of the new build that has the earlier one's database, and then the final pod. The ledger says which has begun.
 */
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { withPod, type Deployment } from "../kube/objects.ts";
import type { Cause } from "../kube/status.ts";
import { literalOf, literals, mergeEnv } from "../pod/env.ts";
import { RESTORE_STEP } from "./backend/containers.ts";
import { CHECKPOINTS_ANNOTATION } from "./backup/freshness.ts";
import { buildNamed, type BuildName, type FaceBuild } from "./build.ts";
import { NAMES } from "./contract.ts";
import { backendEnvOf, backendImageOf, buildOfPod } from "./database/data-location.ts";
import { COPY_STEP } from "./database/keeper.ts";
import { keeperVariableOf } from "./database/keeper-env.ts";
import { currentPlaceOn, ledgerOn } from "./database/ledger.ts";
import type { DataLocation } from "./specs.ts";

export interface MoveFacts {
  /** The control plane's Lease, and that of the backups. */
  lease: Manifest | undefined;
  backupLease: Manifest | undefined;
  /** Where the operator has seen it run. */
  location: DataLocation | undefined;
  livePod: V1PodSpec | undefined;
}

/** The build that the data belongs to, if there is data. Only the ledger knows of a restore, so it comes first. */
export function buildOfData({ lease, location }: Pick<MoveFacts, "lease" | "location">): FaceBuild | undefined {
  const known = currentPlaceOn(lease) ?? location;
  return known && buildNamed(known.build);
}

export function isImporter(pod: V1PodSpec | undefined): boolean {
  return keeperVariableOf(pod, "IMPORT_FROM") !== undefined;
}

/** Gives the image of the earlier build, while `build` has yet to import its data. */
export function findImportSource(build: FaceBuild, facts: MoveFacts): string | undefined {
  const { livePod, lease } = facts;
  const liveBuild = livePod && buildOfPod(livePod);
  if (!build.imports) return undefined;
  if (buildOfData(facts) === build.imports.from)
    return liveBuild === build.imports.from ? backendImageOf(livePod) : keeperVariableOf(livePod, "IMPORT_FROM");
  const isFinal = liveBuild === build && !isImporter(livePod);
  return isFinal ? undefined : currentPlaceOn(lease)?.importsFrom;
}

/** Says why the control plane must not get `pod`, if that is of another build than its data. */
export function findMoveBlocker(
  pod: V1PodSpec,
  { runs, acknowledged }: { runs: boolean; acknowledged: BuildName | undefined },
  facts: MoveFacts,
): Cause | undefined {
  const build = buildOfPod(pod);
  const earlier = buildOfData(facts);
  if (!earlier || earlier === build) return undefined;
  const refuse = (why: string): Cause => ({
    reason: "BuildChangeRefused",
    message: `The build is not changed from ${earlier.name} to ${build.name}. ${why}`,
  });
  const acknowledge = `set acknowledge.build to ${build.name}.`;
  if (build.imports?.from !== earlier) {
    // A restore of the earlier build's data needs that build's Deployment, with no pod.
    if (!runs || acknowledged === build.name) return undefined;
    return refuse(
      `It would not have what ${earlier.name} has written, and may not read the buckets. Go back with facectl rollback --with-data. To start on the data as it is, ${acknowledge}`,
    );
  }

  const source = findImportSource(build, facts);
  if (!source) return refuse(`The move needs the image of ${earlier.name}. Deploy that build again first.`);
  if (!pod.containers.some(({ readinessProbe }) => readinessProbe))
    return refuse("Without probes, it is not known when the import has ended. Remove probes.disabled.");
  if (acknowledged === earlier.name)
    return refuse("acknowledge.build would later allow a return without the new rows. Remove it.");
  if (acknowledged === build.name) return undefined;
  if (source === backendImageOf(pod))
    return refuse(`Its image has not changed. Set one of ${build.name} or, if this is one, ${acknowledge}`);
  if (Object.values(ledgerOn(facts.lease).places).some((place) => place?.build === build.name))
    return refuse(
      `That build has run on these buckets before, and imports only once. Restore a backup from before then or, to go on without the rows since, ${acknowledge}`,
    );
  if (facts.backupLease?.metadata.annotations?.[CHECKPOINTS_ANNOTATION] !== "true")
    return refuse(
      `Only a checkpoint can undo the move. Deploy face:backup with checkpoints first or, to move without one, ${acknowledge}`,
    );
  return undefined;
}

/** Gives `final` the steps with which the pod `earlier` gets its database. They take Litestream from the image `source`. */
export function asImporter(final: Deployment, earlier: V1PodSpec, source: string): Deployment {
  const pod = final.spec.template.spec;
  const importing = literals({
    IMPORT_FROM: source,
    IMPORT_PLACE: keeperVariableOf(pod, "PLACE"),
    BUILD: buildOfPod(pod).name,
  });
  const steps = (earlier.initContainers ?? []).flatMap((step): V1Container[] => {
    if (step.name === NAMES.keeper) return [{ ...step, env: mergeEnv(step.env ?? [], importing) }];
    return step.name === COPY_STEP || step.name === RESTORE_STEP ? [{ ...step, image: source }] : [];
  });
  const database = literals({ SQLITE_PATH: literalOf(backendEnvOf(earlier), "SQLITE_PATH") });
  return withPod(final, {
    ...pod,
    initContainers: pod.initContainers?.flatMap((step) => (step.name === NAMES.keeper ? steps : [step])),
    containers: pod.containers.map((backend) => ({ ...backend, env: mergeEnv(backend.env ?? [], database) })),
  });
}

/** FACE becomes Ready even if it cannot read the database, so only the importer's log shows whether it did. */
export function findImportFault({ imports }: FaceBuild, log: readonly string[]): string | undefined {
  if (!imports) return undefined;
  const has = (fragment: string): boolean => log.some((line) => line.includes(fragment));
  if (has(imports.failureLine)) return `Its log has "${imports.failureLine}", so it may lack the earlier rows.`;
  return has(imports.bootLine) ? undefined : `Its log lacks "${imports.bootLine}", so the import was not seen.`;
}
