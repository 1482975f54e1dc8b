/** Holds a new backend image back until the data that it will migrate is in a backup, made with the writers stopped. */
import type { KubeObject } from "../../lib/kube/client.ts";
import { findEnding, podsOfJob } from "../../lib/kube/run-pod.ts";
import { currentPodsOf, findPodFailure, isAlive, isReady, type LiveDeployment } from "../../lib/kube/rollout.ts";
import type { Request } from "../../model/face/backup/manifest.ts";
import { buildJob, CHECKPOINT_JOB, CRON_JOBS, JOBS } from "../../model/face/backup/objects.ts";
import { CHECKPOINTS_ANNOTATION } from "../../model/face/backup/freshness.ts";
import { BACKUP_LEASE, fieldsWithState, holdOn, stateOn } from "../../model/face/backup/state.ts";
import { NAMES } from "../../model/face/contract.ts";
import { backendImageOf, buildOfPod } from "../../model/face/database/data-location.ts";
import { buildOfData } from "../../model/face/move.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import { ownerReferenceTo } from "../runtime/ownership.ts";
import { degraded, type Report } from "./report.ts";
import { podsOf, type Resource, type View } from "./view.ts";

const IMAGE_ANNOTATION = "runink.org/checkpoint-for";

/** The hold must last this much longer, so that the Deployment is changed and the old pod told to stop first. */
const MARGIN_MS = 20_000;

const WAITING: Report = {
  phase: "Provisioning",
  reason: "Checkpointing",
  message: `The data is backed up before the new release starts. Job ${CHECKPOINT_JOB} logs how far that is.`,
  againMs: 1000,
};

type Job = KubeObject & {
  status?: { succeeded?: number; conditions?: { type: string; status: string; message?: string }[] };
};

/** Gives undefined once a control plane's `desired` may be applied. `awaitSuccessor` checks its new pod. */
export async function awaitCheckpoint(
  desired: Deployment,
  resource: Resource,
  view: View,
  awaitSuccessor: () => Promise<Report | undefined>,
): Promise<Report | undefined> {
  const lease = view.leases.get(BACKUP_LEASE);
  if (!lease) return awaitSuccessor();
  const { client, namespace } = view.manager;
  const jobs = { ...JOBS, namespace };
  const { name } = desired.metadata;
  const live = view.deployments.get(name);
  const pod = desired.spec.template.spec;
  const livePod = live?.spec.template.spec;
  const image = backendImageOf(pod);
  // The status outlives a ledger that someone has deleted.
  const dataBuild = buildOfData({ lease: view.leases.get(name), location: resource.status?.dataLocation });
  // A Deployment of another build than the data has had no pod since the last checkpoint.
  const isDue =
    livePod !== undefined &&
    buildOfPod(livePod) === dataBuild &&
    (backendImageOf(livePod) !== image || buildOfPod(pod) !== dataBuild) &&
    lease.metadata.annotations?.[CHECKPOINTS_ANNOTATION] === "true";

  const job = await client.get<Job>(jobs, CHECKPOINT_JOB);
  if (job && isDue && job.metadata.annotations?.[IMAGE_ANNOTATION] === image) return follow(job, view);
  if (job) await removeCheckpointJob(job, live, view);
  const wait = await awaitSuccessor();
  if (wait ?? !isDue) return wait;
  if (job) return WAITING;

  const cronJob = await client.get({ ...CRON_JOBS, namespace }, NAMES.backup);
  if (!cronJob) return failed(`CronJob ${NAMES.backup} is gone. Put it back with facectl up --refresh`);
  const metadata = {
    name: CHECKPOINT_JOB,
    annotations: { [IMAGE_ANNOTATION]: image },
    ownerReferences: [ownerReferenceTo(resource)],
  };
  const isServing = podsOf(name, view).some(isReady);
  const isFailing = !isServing && live?.spec.replicas !== 0;
  const request: Request = {
    do: "checkpoint",
    ...(!isServing && buildOfPod(pod) === dataBuild && { successor: image }),
    ...(isFailing && { isFailing }),
  };
  await client.create(jobs, buildJob(cronJob, request, metadata));
  return WAITING;
}

/** It asks the Job's own container, since a Job with an injected sidecar never completes. */
async function endingOf(job: Job, { manager }: View): Promise<{ failure?: string } | undefined> {
  const [pod] = await podsOfJob(manager.client, manager.namespace, job.metadata.uid);
  const ending = pod && findEnding(pod, NAMES.backup);
  if (ending ?? job.status?.succeeded) return ending ?? {};
  const condition = job.status?.conditions?.find(({ type, status }) => type === "Failed" && status === "True");
  const failure = condition ?? (pod && findPodFailure(pod));
  return failure && { failure: failure.message ?? "" };
}

async function follow(job: Job, view: View): Promise<Report | undefined> {
  const { manager, leases, now } = view;
  const hasSucceeded = (): boolean => {
    const hold = holdOn(leases.get(BACKUP_LEASE), now().getTime() + MARGIN_MS);
    return hold?.by === job.metadata.uid && hold.backup !== undefined;
  };
  // The Lease shows success a second or two before the kubelet notices that the Job has ended.
  if (hasSucceeded()) return undefined;
  const ending = await endingOf(job, view);
  if (!ending) return WAITING;
  await leases.refresh();
  const lease = leases.get(BACKUP_LEASE);
  if (ending.failure !== undefined) {
    const { by, message } = stateOn(lease).failure ?? {};
    const again = `To try again: kubectl delete job -n ${manager.namespace} ${CHECKPOINT_JOB}`;
    return failed(`${(by === job.metadata.uid ? message : ending.failure) ?? ""} ${again}`);
  }
  if (hasSucceeded()) return undefined;
  // The hold has lapsed and the old release may have run again, so that checkpoint is out of date.
  await manager.client.delete({ ...JOBS, namespace: manager.namespace }, job);
  return WAITING;
}

function failed(why: string): Report {
  const message = `The checkpoint failed, so the old release stays. ${why}. To go on without one, set face:backup.checkpoints to false.`;
  return { ...degraded({ reason: "CheckpointFailed", message }), againMs: 5000 };
}

/** Releases the hold and deletes the Job, once no pod of an earlier template is left that could then start. */
async function removeCheckpointJob(job: Job, live: LiveDeployment | undefined, view: View): Promise<void> {
  const { manager, leases } = view;
  const pods = podsOf(live?.metadata.name ?? "", view).filter(isAlive);
  if (live && currentPodsOf(live, pods).length < pods.length) return;
  const lease = leases.get(BACKUP_LEASE);
  const { hold, ...state } = stateOn(lease);
  // A Job that still runs gives its hold up as it stops.
  if (lease && hold?.by === job.metadata.uid && (hold.backup ?? (await endingOf(job, view))))
    leases.note(await manager.client.replaceFields(leases.collection, lease, fieldsWithState(lease, state)));
  await manager.client.delete({ ...JOBS, namespace: manager.namespace }, job);
}
