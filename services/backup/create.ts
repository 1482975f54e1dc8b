/** Makes one backup. Its manifest is written last, so one that is cut short is never taken for whole. */
import { randomBytes } from "node:crypto";
import type { V1PodSpec } from "@kubernetes/client-node";
import type { KubeObject } from "../../lib/kube/client.ts";
import { CONFIG_MAPS } from "../../lib/kube/types.ts";
import { bucketsOf, encryptedByFace, isControlPlane, type Saved, type Task } from "../../model/face/backup/helper.ts";
import { installationOf } from "../../model/face/backup/installation.ts";
import { BACKUP_FORMAT, idAt, type BackupManifest, type Kind } from "../../model/face/backup/manifest.ts";
import { NAMES } from "../../model/face/contract.ts";
import { backendImageOf, bucketsAt, dataLocationOf } from "../../model/face/database/data-location.ts";
import { currentPlaceOn, ledgerOn } from "../../model/face/database/ledger.ts";
import { bindingOn } from "../../model/face/database/binding.ts";
import { REPLICA_BEHIND } from "../../model/face/database/status.ts";
import { readRecord, RECORD_NAME } from "../../model/plan/record.ts";
import { hasSucceeded, JOURNAL_ANNOTATION, readJournal } from "../../model/stack/journal.ts";
import { valueAt } from "../../model/values/problem.ts";
import { masked } from "../../model/values/secrecy.ts";
import type { Run } from "./run.ts";
import { NotFound } from "./storage.ts";
import { MANIFEST, STARTED, type Vault } from "./vault.ts";
import { isRunning, isStopped, listLeases, readWriters, type Writer } from "./writers.ts";
import { isImporter } from "../../model/face/move.ts";

export interface CreateOptions {
  /** The backend image that the helpers take Litestream from, in the place of the control plane's. */
  successor?: string;
  isFailing?: boolean;
}

/** Makes a backup, and rejects unless it reads back as good. */
export async function create(
  run: Run,
  kind: Kind,
  { successor, isFailing }: CreateOptions = {},
): Promise<BackupManifest> {
  const { vault, helpers, lock } = run;
  const started = run.now();
  const id = idAt(started, randomBytes(2).toString("hex"));
  const leases = await listLeases(run);
  const installation = installationOf(leases);
  const writers = await readWriters(run, leases);
  // Before a restore, whatever is there is saved, even if no pod of this cluster has written it.
  const isStrict = kind !== "before-restore";
  const controlPlane = writers.find(({ pod }) => isControlPlane(pod));
  if (controlPlane) refuseUnfinishedMove(controlPlane, kind);
  refuseGaps(run.plan.workloads ?? [], writers, leases, isStrict);
  if (!controlPlane || (isStrict && !controlPlane.place))
    throw new Error("No control plane has run here yet, so there is nothing to back up.");

  const image = backendImageOf(controlPlane.pod) ?? "";
  // Before a restore of the earlier build's data, the pod is that build's, and the data is still the later one's.
  const { build } = currentPlaceOn(controlPlane.lease) ?? dataLocationOf(controlPlane.pod);
  const { location } = bindingOn(controlPlane.lease) ?? {};
  const isOtherBuild = location && build !== dataLocationOf(controlPlane.pod).build;
  const moreBuckets = [...run.plan.moreBuckets, ...(isOtherBuild ? bucketsAt(location) : [])];
  const chosen = writers.filter(({ place }) => place ?? !isStrict);
  const tasks = chosen.map((writer): [Writer, Task] => {
    const { name: workload, placeId, place } = writer;
    const buckets = writer === controlPlane ? bucketsOf(writer.pod, moreBuckets) : [];
    const plainBuckets = encryptedByFace(controlPlane.pod);
    const mayReadVolume = readsVolume(writer, kind);
    if (!mayReadVolume) refuseStaleReplica(writer);
    const { keys } = controlPlane;
    const pod = successor ? withImageReplaced(writer.pod, image, successor) : writer.pod;
    return [
      { ...writer, pod },
      { do: "save", workload, id, installation, buckets, plainBuckets, keys, placeId, place, mayReadVolume, isStrict },
    ];
  });

  vault.progress(`Making backup ${id}.`);
  await markStart(vault, id, JSON.stringify({ kind, installation: installation.id }));
  const saved = await helpers.run<Saved>(tasks);
  const afterwards = await readWriters(run);
  const copiedFromVolume = chosen.filter((writer) => readsVolume(writer, kind));
  refuseRestarts(copiedFromVolume, afterwards);

  const { keys = [], escrow } = saved[chosen.indexOf(controlPlane)] ?? {};
  const other = chosen.find((_writer, index) => !keys.includes(saved[index]?.keys[0] ?? ""));
  if (other)
    throw new Error(
      `${other.name} has an envelope key that the control plane lacks, so the backup would not carry it.`,
    );
  const { tenant } = dataLocationOf(controlPlane.pod);
  const manifest: BackupManifest = {
    format: BACKUP_FORMAT,
    id,
    kind,
    installation: installation.id,
    startedAt: started.toISOString(),
    endedAt: run.now().toISOString(),
    writersStopped: kind === "checkpoint" || [...writers, ...afterwards].every(isStopped),
    image,
    wasFailing: isFailing,
    ...(await readDeployed(run)),
    tenant,
    build,
    keys,
    escrow,
    parts: saved.flatMap(({ parts }) => parts),
  };
  // Only a run that still has the lock knows that nothing was pruned, and that no writer has started.
  await lock.renew();
  const text = JSON.stringify(manifest, undefined, 2);
  await vault.write(id, MANIFEST, text);
  // The helpers have checked each object against the store's list, so only the backup's own files are left.
  const lost = await vault.findLostFile(manifest, text);
  if (lost) throw new Error(`Backup ${id} was written, but does not read back. Its ${lost} is missing or altered.`);
  if (isStrict)
    await lock.update((state) => ({ ...state, failure: undefined, lastGood: { id, at: manifest.startedAt } }));
  return manifest;
}

/** Starts the helpers of the next backup, so that the writers need not be stopped for that. */
export async function standBy(run: Run): Promise<void> {
  const leases = await listLeases(run);
  const installation = installationOf(leases);
  const writers = (await readWriters(run, leases)).filter(({ place }) => place);
  await run.helpers.standBy(
    writers.map((writer) => {
      const buckets = isControlPlane(writer.pod) ? bucketsOf(writer.pod, run.plan.moreBuckets) : [];
      return [writer, { do: "standby", workload: writer.name, installation, buckets }];
    }),
  );
}

/** A backup of the later build has no database, so it has the earlier rows only once they are imported. */
function refuseUnfinishedMove({ name, pod, lease }: Writer, kind: Kind): void {
  const hasBegun = currentPlaceOn(lease)?.importsFrom !== undefined;
  if (isImporter(pod) && (kind === "regular" || !hasBegun))
    throw new Error(
      `${name} has not finished its move to another build. See facectl status, and resume it if it is stopped.`,
    );
}

/** A backup has every workload of the Plan that has ever run, or it fails. */
function refuseGaps(
  planned: readonly string[],
  writers: readonly Writer[],
  leases: readonly KubeObject[],
  isStrict: boolean,
): void {
  const hasRun = (lease: KubeObject | undefined): boolean =>
    ledgerOn(lease).current !== undefined || bindingOn(lease) !== undefined;
  const gone = leases.find((lease) => {
    const { name } = lease.metadata;
    return planned.includes(name) && hasRun(lease) && !writers.some((writer) => writer.name === name);
  });
  if (gone)
    throw new Error(
      `${gone.metadata.name} has data, but its Deployment is gone. Put it back with facectl up --refresh.`,
    );

  const hasStarted = ({ pods }: Writer): boolean =>
    pods.some(({ status }) =>
      status?.containerStatuses?.some(({ name, state }) => name === NAMES.backend && state?.running),
    );
  // A workload that has moved to another store, and not started there yet, has only its earlier place in the ledger.
  const unknown = writers.find((writer) => !writer.place && (hasRun(writer.lease) || hasStarted(writer)));
  if (unknown && isStrict)
    throw new Error(
      `The ledger of ${unknown.name} does not say where its data is. Its next pod writes that: resume it if it is stopped, or run facectl restart for it.`,
    );
}

/** Whether to copy the database from the volume. A regular backup prefers a complete replica, as a pod may start. */
function readsVolume(writer: Writer, kind: Kind): boolean {
  return !isRunning(writer) && (kind !== "regular" || !writer.place?.closed);
}

/** A running pod's database is taken from its replica, so a backup would lack any rows that the replica lacks. */
function refuseStaleReplica({ name, database }: Writer): void {
  const lag = database.warnings[REPLICA_BEHIND];
  if (lag) throw new Error(`The replica of ${name} is not current. ${lag.message}`);
}

/** Fails if a pod started during the copy. A keeper notes its pod in the ledger before FACE opens the database. */
function refuseRestarts(before: readonly Writer[], afterwards: readonly Writer[]): void {
  const restarted = before.find(
    ({ name, place }) => afterwards.find((writer) => writer.name === name)?.place?.run !== place?.run,
  );
  if (restarted) throw new Error(`${restarted.name} started while its database was being copied. Try again.`);
}

async function markStart(vault: Vault, id: string, text: string): Promise<void> {
  try {
    await vault.write(id, STARTED, text);
  } catch (error) {
    if (!(error instanceof NotFound) && !String(error).includes("NoSuchBucket")) throw error;
    await vault.rclone.makeBucket(vault.root);
    await vault.write(id, STARTED, text);
  }
}

function withImageReplaced(pod: V1PodSpec, from: string, to: string): V1PodSpec {
  return {
    ...pod,
    initContainers: pod.initContainers?.map((step) => (step.image === from ? { ...step, image: to } : step)),
  };
}

async function readDeployed({ client, namespace }: Run): Promise<Pick<BackupManifest, "release" | "settings">> {
  const collection = { ...CONFIG_MAPS, namespace };
  const record = await client.get(collection, RECORD_NAME);
  const journal = readJournal(record?.metadata.annotations?.[JOURNAL_ANNOTATION]);
  const id = journal.findLast(hasSucceeded)?.settings;
  const text = valueAt(id && (await client.get(collection, `${RECORD_NAME}-${id}`)), ["data", "settings.json"]);
  return {
    release: record && readRecord(record)?.release,
    settings: typeof text === "string" ? masked(JSON.parse(text)) : undefined,
  };
}
