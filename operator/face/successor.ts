/** Keeps a serving pod until the update that replaces it is complete, and its successor is known to be able to start. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { isRefusal } from "../../lib/kube/client.ts";
import {
  findPullFailure,
  findUnschedulable,
  statusesOf,
  TEMPLATE_ANNOTATION,
  type LiveDeployment,
  type LivePod,
} from "../../lib/kube/rollout.ts";
import { CONFIG_MAPS } from "../../lib/kube/types.ts";
import { NAMES } from "../../model/face/contract.ts";
import { COPY_STEP } from "../../model/face/database/keeper.ts";
import { buildTrial, growthOf, TRIAL_LABEL, type Placement } from "../../model/face/database/trial.ts";
import type { Workload } from "../../model/face/backend/workload.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import type { Cause } from "../../model/kube/status.ts";
import { checkSuccessor, isOverQuota } from "../../model/pod/successor.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import { ownerReferenceTo } from "../runtime/ownership.ts";
import { announce } from "../runtime/status.ts";
import { degraded, type Report } from "./report.ts";
import { podsOf, type Resource, type PendingRollout, type View } from "./view.ts";
import { isImporter } from "../../model/face/move.ts";

/** How long to wait for an update's other Secrets. Pulumi ends with a new revision, which ends the wait at once. */
const SETTLE_MS = { byHand: 2000, byPulumi: 30_000 };
const RESULT_HOLDS_MS = { failed: 10_000, passed: 300_000 };

const NODE_IS_FULL = {
  reason: "Unschedulable",
  message: "Its node has no room for the new pod. Add capacity, or ask for less.",
};

const provisioning = (reason: string, message: string): Report => ({ phase: "Provisioning", reason, message });

/** Gives undefined once `desired` may be applied. */
export async function awaitSuccessor(
  workload: Workload,
  desired: Deployment,
  resource: Resource,
  view: View,
): Promise<Report | undefined> {
  const { name, spec } = workload;
  const now = view.now().getTime();
  const serving = podsOf(name, view).filter(isServing);
  const template = templateIdOf(desired);
  if (serving.length === 0 || workload.replicas === 0 || template === templateIdOf(view.deployments.get(name))) {
    await endPendingRollout(name, view);
    return undefined;
  }

  const known = view.pendingRollouts.get(name);
  const settled = now + SETTLE_MS[spec.revision ? "byPulumi" : "byHand"];
  const pending: PendingRollout = known && known.template === template ? known : { template, notBefore: settled };
  view.pendingRollouts.set(name, pending);
  const isAsked = resource.metadata.generation !== resource.status?.observedGeneration;
  if (isAsked || isImporter(serving[0]?.spec)) pending.notBefore = 0;
  // A runner's revision comes only once its control plane is ready.
  const isControlPlaneRolling = workload.role === "runner" && workload.controlPlane.status?.phase === "Provisioning";
  if (spec.revision && isControlPlaneRolling && pending.notBefore > 0) pending.notBefore = settled;
  if (now < pending.notBefore) {
    const message = "The pod has to restart. It waits for the rest of the update, so that it restarts only once.";
    return { ...provisioning("WaitingForUpdate", message), againMs: Math.min(pending.notBefore - now, 5000) };
  }

  const isDue =
    !pending.result || now - pending.result.at >= RESULT_HOLDS_MS[pending.result.failure ? "failed" : "passed"];
  const result = isDue ? await examine(pending, desired, serving, resource, view) : pending.result;
  if (isDue && result) pending.result = { ...result, at: now };
  await deleteTrials(name, view, pending.trial);

  const failure = pending.result?.failure;
  if (result && !failure) return undefined;
  const report = failure
    ? degraded({ reason: failure.reason, message: `The running pod is kept. ${failure.message}` })
    : provisioning("CheckingSuccessor", "The running pod is kept until its successor is known to be able to start.");
  return { ...report, againMs: RESULT_HOLDS_MS.failed };
}

/** Forgets a pending rollout and deletes its trials. Call it when none is waiting, or something else holds it. */
export async function endPendingRollout(workload: string, view: View): Promise<void> {
  view.pendingRollouts.delete(workload);
  await deleteTrials(workload, view);
}

/** Checks the successor by a dry run and then a trial. It gives undefined while the trial runs. */
async function examine(
  pending: PendingRollout,
  desired: Deployment,
  serving: readonly LivePod[],
  resource: Resource,
  { manager, pods }: View,
): Promise<{ failure?: Cause } | undefined> {
  const { client, namespace } = manager;
  const unchecked = async (why: string): Promise<object> => {
    const message = `There is no room for a trial pod (${why}), so the successor's images and replica were not checked.`;
    await announce(manager, resource, "Warning", { reason: "SuccessorUnchecked", message });
    return {};
  };
  const startTrial = async (placement: Placement): Promise<{ failure?: Cause } | undefined> => {
    try {
      const pod = buildTrial(desired, placement, ownerReferenceTo(resource));
      pending.trial = pods.note(await client.create(pods.collection, pod)).metadata.name;
      return undefined;
    } catch (error) {
      pending.trial = undefined;
      const refusal = refusalOf(error);
      if (isOverQuota(refusal)) return unchecked("a quota is used up");
      const message = `The cluster refuses the trial pod: ${refusal}. Change the rule that refuses it.`;
      return { failure: { reason: "PodRefused", message } };
    }
  };
  const successor = desired.spec.template.spec;
  const current = serving[0]?.spec ?? successor;
  const trial = pods.get(pending.trial ?? "");
  if (trial) {
    // These failures never end the pod: the kubelet keeps trying to pull, and the scheduler to place it.
    const noRoom = findUnschedulable(trial) ?? (trial.status?.reason?.startsWith("OutOf") ? NODE_IS_FULL : undefined);
    const isBeside = trial.spec?.affinity?.nodeAffinity !== undefined;
    const next = noRoom && isBeside ? afterNoRoom(noRoom, successor, current) : undefined;
    const obstacle = findPullFailure(trial) ?? (next ? undefined : noRoom);
    if (obstacle) return { failure: obstacle };
    if (next === "look elsewhere") return startTrial("anywhere");
    const result = next ? await unchecked("the node is full") : readTrial(trial);
    if (result) pending.trial = undefined;
    return result;
  }

  const failure = await checkSuccessor(
    desired.spec.template,
    serving.flatMap(({ spec }) => spec ?? []),
    {
      refusalOf: (pod) => client.create(pods.collection, pod, { dryRun: "All" }).then(() => undefined, refusalOf),
      keysOfConfigMap: (name) =>
        client.get({ ...CONFIG_MAPS, namespace }, name).then((found) => found && Object.keys(found.data ?? {})),
    },
  );
  return failure ? { failure } : startTrial({ beside: current });
}

function refusalOf(error: unknown): string {
  if (!isRefusal(error)) throw error;
  return error.message;
}

/** Says what to do when the node of the serving pod does not take the trial. Undefined means that the pod must stay. */
function afterNoRoom(
  { message }: Cause,
  successor: V1PodSpec,
  current: V1PodSpec,
): "go on" | "look elsewhere" | undefined {
  const isFull = message === NODE_IS_FULL.message || /Insufficient|Too many pods/.test(message);
  // The successor takes its predecessor's room, or makes room by its priority.
  if (isFull && (growthOf(successor, current).size === 0 || successor.priorityClassName)) return "go on";
  const isToldToMove = canonicalJson(current.nodeSelector ?? {}) !== canonicalJson(successor.nodeSelector ?? {});
  // Files on a host path would stay behind.
  return isToldToMove || !successor.volumes?.some(({ hostPath }) => hostPath) ? "look elsewhere" : undefined;
}

function readTrial(pod: LivePod): { failure?: Cause } | undefined {
  const { status = {}, spec } = pod;
  const statuses = statusesOf(pod);
  const endOf = (container: string): { exitCode: number; message?: string } | undefined =>
    statuses.find(({ name }) => name === container)?.state?.terminated;
  const failed = (message: string): { failure: Cause } => ({ failure: { reason: "TrialFailed", message } });
  if (status.reason) return failed(`The node refuses the trial pod: ${status.message ?? status.reason}`);
  if (endOf(COPY_STEP)?.exitCode) {
    const image = spec?.initContainers?.find(({ name }) => name === COPY_STEP)?.image ?? "";
    return failed(
      `The image ${image} lacks a shell, Litestream or its config. Correct the image. If it is FACE's later build, set face:build to tide.`,
    );
  }
  const keeper = endOf(NAMES.keeper);
  if (!keeper || statuses.some(({ state }) => state?.waiting)) return undefined;
  if (keeper.exitCode === 0) return {};
  return keeper.message?.startsWith('{"reason"')
    ? { failure: JSON.parse(keeper.message) as Cause }
    : failed(`The new keeper exits with code ${keeper.exitCode}. Check face:nodeImage and helperResources.`);
}

async function deleteTrials(workload: string, { manager, pods }: View, except?: string): Promise<void> {
  for (const pod of pods.values()) {
    const { labels, name, deletionTimestamp } = pod.metadata;
    if (labels?.[TRIAL_LABEL] === workload && name !== except && !deletionTimestamp)
      await manager.client.delete(pods.collection, pod);
  }
}

function isServing({ metadata, status }: LivePod): boolean {
  const backend = status?.containerStatuses?.find(({ name }) => name === NAMES.backend);
  return !metadata.deletionTimestamp && backend?.state?.running !== undefined;
}

export function templateIdOf(deployment: Deployment | LiveDeployment | undefined): string | undefined {
  return deployment?.spec.template.metadata?.annotations?.[TEMPLATE_ANNOTATION];
}
