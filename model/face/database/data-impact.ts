/** What `facectl` says of a backend's data: as it is now, and as an update would leave it. */
import { isKind } from "../../kube/crd.ts";
import { idOf } from "../../kube/manifest.ts";
import { INSTANCE_LABEL } from "../../kube/objects.ts";
import { readAll } from "../../kube/read.ts";
import { namespaceOf } from "../../plan/plan.ts";
import type { Entry, LiveNamespace, Observer, Plan, Remark, SecretChanges } from "../../plan/types.ts";
import { podOf, replicasOf } from "../../pod/inspect.ts";
import { readSidecarsMark } from "../../pod/sidecars.ts";
import { canonicalJson } from "../../values/digest.ts";
import { claimNameOf } from "../backend/volumes.ts";
import { describeBackups } from "../backup/freshness.ts";
import { BACKUP_LEASE } from "../backup/state.ts";
import { judgeClaim } from "./claim.ts";
import { buildNamed, buildOf, type FaceBuild } from "../build.ts";
import {
  backendEnvOf,
  bucketsAt,
  dataLocationOf,
  describeUnacknowledged,
  folderOf,
  placeIdOf,
} from "./data-location.ts";
import { restoreFromOf } from "./keeper-env.ts";
import { CONTROL_PLANE, FACE_INSTANCE, type WorkloadStatus } from "../kinds.ts";
import { describeSkippedRestore, LEASES, ledgerOn, restoreIdOf } from "./ledger.ts";
import { findRolloutBlocker } from "./rollout-blocker.ts";
import { bindingOn } from "./binding.ts";
import type { DataLocation, WorkloadSpec } from "../specs.ts";
import {
  CLAIM_AT_RISK,
  CLAIM_UNCHANGED,
  DATABASE_REPLACED,
  REPLICA_BEHIND,
  databaseStatusOf,
  SIDECARS_WAITING,
} from "./status.ts";
import { findMoveBlocker } from "../move.ts";

const CLAIMS = { apiVersion: "v1", plural: "persistentvolumeclaims" };

/** The conditions that are shown as remarks, each with whether it is a fault. */
const REMARKS = {
  [REPLICA_BEHIND]: true,
  [CLAIM_AT_RISK]: true,
  [CLAIM_UNCHANGED]: true,
  [DATABASE_REPLACED]: false,
  [SIDECARS_WAITING.reason]: false,
};

function specOf({ origin }: Entry): WorkloadSpec | undefined {
  return [CONTROL_PLANE, FACE_INSTANCE].flatMap((kind) => readAll<WorkloadSpec>([origin.object], kind))[0]?.spec;
}

/** The static runner has no spec, so its `restoreFrom` is read from its pod. */
function restoreOf(entry: Entry): WorkloadSpec["restoreFrom"] {
  const spec = specOf(entry);
  return spec ? spec.restoreFrom : restoreFromOf(podOf(entry.object));
}

function locationOf({ object }: Entry): DataLocation | undefined {
  const pod = podOf(object);
  return pod && backendEnvOf(pod) && dataLocationOf(pod);
}

function describeUnacknowledgedMove(was: DataLocation | undefined, after: Entry, plan: Plan): string | undefined {
  const will = locationOf(after);
  const spec = specOf(after);
  if (!was || !will || !spec) return undefined;
  const near = plan.declared
    .map(({ object }) => object)
    .filter((object) => namespaceOf(object) === namespaceOf(after.object));
  const specs = [spec, ...readAll(near, CONTROL_PLANE).map(({ spec }) => spec)];
  const acknowledgements = specs.map(({ acknowledge }) => acknowledge);
  return describeUnacknowledged(was, will, acknowledgements);
}

export function whyHeld(before: Entry, after: Entry, plan: Plan): string | undefined {
  return describeUnacknowledgedMove(locationOf(before), after, plan);
}

export function describeDataChange(before: Entry, after: Entry, secrets: SecretChanges): string | undefined {
  const was = locationOf(before);
  const will = locationOf(after);
  const restore = restoreOf(after);
  if (!was || !will) return undefined;
  const isMoved = folderOf(was) !== folderOf(will);
  const had = describeDatabaseVolume(before);
  const has = describeDatabaseVolume(after);
  const replicaIn = ({ litestreamBucket: bucket, objectStoreEndpoint: store }: DataLocation): string =>
    bucket ? `bucket ${bucket} at ${store}` : "no store";
  const wasRestore = restoreOf(before);
  const isNewRestore = restore && (isMoved || !wasRestore || restoreIdOf(wasRestore) !== restoreIdOf(restore));
  const sentences = [
    isNewRestore &&
      `Its database goes back to the last state that bucket ${restore.bucket} has${restore.timestamp ? ` from before ${restore.timestamp}` : ""}. Later rows will not be in it.`,
    isMoved &&
      !restore &&
      `It leaves its database in ${replicaIn(was)} behind, and starts on what is in ${replicaIn(will)}, which may be nothing.`,
    was.tenant !== will.tenant &&
      `It leaves the data of tenant ${was.tenant} behind, and serves that of ${will.tenant}.`,
    was.objectStoreBucket !== will.objectStoreBucket &&
      `It leaves its records in bucket ${was.objectStoreBucket} behind, and uses those in ${will.objectStoreBucket}.`,
    isKind(after.origin.object, CONTROL_PLANE) && describeBuildChange(buildNamed(was.build), buildNamed(will.build)),
    was.build === will.build &&
      (was.appfsBucket !== will.appfsBucket || was.documentsBucket !== will.documentsBucket) &&
      `It leaves the buckets ${bucketsAt(was).join(", ")} behind, and uses ${bucketsAt(will).join(", ")}.`,
    was.storage !== will.storage &&
      `It leaves its files on the ${was.storage} behind, and starts on a ${will.storage}.`,
    !isMoved && had !== has && `Its database moves from ${had} to ${has}, by way of the replica.`,
    describeKeyChange(before, after, secrets),
    ...describeLosses(before, after),
  ];
  return sentences.filter(Boolean).join(" ") || undefined;
}

function describeDatabaseVolume({ object }: Entry): string {
  const isEphemeral = podOf(object)?.volumes?.some(({ name, emptyDir }) => name === "data" && emptyDir);
  return isEphemeral ? "an emptyDir" : "its persistent volume";
}

function describeBuildChange(was: FaceBuild, will: FaceBuild): string | undefined {
  if (was === will) return undefined;
  return will.imports?.from === was
    ? `It moves to the build ${will.name}, and restarts twice: once to import its database, and once without it. ${will.imports.leftOut}`
    : `It goes back to the build ${will.name}, which cannot read the rows that ${was.name} has written.`;
}

function describeKeyChange(before: Entry, after: Entry, secrets: SecretChanges): string | undefined {
  const [was = [], will = []] = [before, after].map(({ object }) => {
    const env = backendEnvOf(podOf(object) ?? { containers: [] }) ?? [];
    const { key, retired } = buildOf(env).envelope;
    return env.filter(({ name }) => name === key || name === retired).map(({ name, ...source }) => source);
  });
  if (canonicalJson(was) !== canonicalJson(will)) return "It takes its envelope keys from another place.";
  const changed = will
    .flatMap(({ valueFrom }) => valueFrom?.secretKeyRef?.name ?? [])
    .find((name) => secrets.has(`${namespaceOf(after.object)}/${name}`));
  return (
    changed &&
    `The envelope keys in Secret ${changed} change. Its data opens only with the keys that sealed it, so keep a copy of each: facectl key export.`
  );
}

function describeLosses(before: Entry, after: Entry): string[] {
  const losses = { lostKeys: "what these keys sealed", lostRows: "the rows of", lostVolume: "what was on the volume" };
  return Object.entries(losses).flatMap(([field, what]) => {
    const [was = [], will = []] = [before, after].map((version) =>
      [specOf(version)?.acknowledge?.[field as keyof typeof losses] ?? []].flat(),
    );
    const added = will.filter((token) => !was.includes(token));
    return added.length > 0 ? `It gives up ${what} ${added.join(", ")}.` : [];
  });
}

/** It reads the ledger as well as the status: the operator may be down, and the static runner has no status. */
function observe({ object, origin }: Entry, { objects, pods, now }: LiveNamespace): ReturnType<Observer["observe"]> {
  const { hold, warnings } = databaseStatusOf(objects.get(`Lease/${object.metadata.name}`), pods, now);
  const { conditions = [] } = (objects.get(idOf(origin.object))?.status ?? {}) as WorkloadStatus;
  const remarks = Object.entries(REMARKS).flatMap(([type, isFault]): Remark[] => {
    const cause = warnings[type as keyof typeof warnings] ?? conditions.find((condition) => condition.type === type);
    return cause ? [{ reason: cause.reason, message: cause.message, isFault }] : [];
  });
  const { since } = readSidecarsMark(objects.get(idOf(object)));
  const isOlder = ({ metadata }: LiveNamespace["pods"][number]): boolean =>
    metadata.labels?.[INSTANCE_LABEL] === object.metadata.name &&
    Date.parse(metadata.creationTimestamp ?? "") < Date.parse(since ?? "");
  if (pods.some(isOlder)) remarks.push({ ...SIDECARS_WAITING, isFault: false });
  const backups = isKind(origin.object, CONTROL_PLANE) ? objects.get(`Lease/${BACKUP_LEASE}`) : undefined;
  return { hold, remarks: [...remarks, ...(backups ? [describeBackups(backups, now)] : [])] };
}

function dryRun(after: Entry, plan: Plan, { objects, pods, now, isComplete }: LiveNamespace): string | undefined {
  const { name } = after.object.metadata;
  const lease = objects.get(`Lease/${name}`);
  const location = locationOf(after);
  const restore = restoreOf(after);
  if (!location) return undefined;
  const { acknowledge, storage } = specOf(after) ?? {};
  const binding = bindingOn(lease);
  const runs = replicasOf(after.object) > 0;

  const claimName = claimNameOf({ name });
  const liveClaim = objects.get(`PersistentVolumeClaim/${claimName}`);
  const claim = storage && isComplete ? judgeClaim(claimName, liveClaim, binding?.volume, acknowledge?.lostVolume) : {};
  const database = databaseStatusOf(lease, pods, now);
  const live = objects.get(idOf(after.object));
  const pod = podOf(after.object);
  const backupLease = plan.declared.find(({ object }) => idOf(object) === `Lease/${BACKUP_LEASE}`)?.object;
  const facts = { lease, backupLease, location: binding?.location, livePod: live && podOf(live) };
  const isJudged = pod && isComplete && isKind(after.origin.object, CONTROL_PLANE);
  const blocker =
    (isJudged ? findMoveBlocker(pod, { runs, acknowledged: acknowledge?.build }, facts) : undefined) ??
    findRolloutBlocker({ claim, database, acknowledge }, { stopsPod: true, runs });
  if (blocker || !runs) return blocker?.message;

  const place = ledgerOn(lease).places[placeIdOf(location)];
  if (restore && place?.hasData && place.restore !== restoreIdOf(restore))
    return describeSkippedRestore(restoreIdOf(restore), location.litestreamBucket);
  return describeUnacknowledgedMove(binding?.location, after, plan);
}

export const observer: Observer = { reads: [LEASES, CLAIMS], observe, dryRun };
