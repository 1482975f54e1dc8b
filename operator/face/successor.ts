/** Keeps a serving pod until the update that replaces it is complete, and its successor is known to be able to start. */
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
import { buildTrial, TRIAL_LABEL } from "../../model/face/database/trial.ts";
import type { Workload } from "../../model/face/backend/workload.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import type { Cause } from "../../model/kube/status.ts";
import { checkSuccessor, isOverQuota } from "../../model/pod/successor.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import { ownerReferenceTo } from "../runtime/ownership.ts";
import { announce } from "../runtime/status.ts";
import { degraded, type Report } from "./report.ts";
import { podsOf, type Resource, type Succession, type View } from "./view.ts";

/** How long to wait for an update's other Secrets. Pulumi ends with a new revision, which ends the wait at once. */
const SETTLE_MS = { byHand: 2000, byPulumi: 30_000 };
const RESULT_HOLDS_MS = { failed: 10_000, passed: 300_000 };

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
    await endSuccession(name, view);
    return undefined;
  }

  const known = view.successions.get(name);
  const settled = now + SETTLE_MS[spec.revision ? "byPulumi" : "byHand"];
  const succession: Succession = known && known.template === template ? known : { template, notBefore: settled };
  view.successions.set(name, succession);
  if (resource.metadata.generation !== resource.status?.observedGeneration) succession.notBefore = 0;
  // A runner's revision comes only once its control plane is ready.
  const isControlPlaneRolling = workload.role === "runner" && workload.controlPlane.status?.phase === "Provisioning";
  if (spec.revision && isControlPlaneRolling && succession.notBefore > 0) succession.notBefore = settled;
  if (now < succession.notBefore) {
    const message = "The pod has to restart. It waits for the rest of the update, so that it restarts only once.";
    return { ...provisioning("WaitingForUpdate", message), againMs: Math.min(succession.notBefore - now, 5000) };
  }

  const isDue =
    !succession.result ||
    now - succession.result.at >= RESULT_HOLDS_MS[succession.result.failure ? "failed" : "passed"];
  const result = isDue ? await examine(succession, desired, serving, resource, view) : succession.result;
  if (isDue && result) succession.result = { ...result, at: now };
  await deleteTrials(name, view, succession.trial);

  const failure = succession.result?.failure;
  if (result && !failure) return undefined;
  const report = failure
    ? degraded({ reason: failure.reason, message: `The running pod is kept. ${failure.message}` })
    : provisioning("CheckingSuccessor", "The running pod is kept until its successor is known to be able to start.");
  return { ...report, againMs: RESULT_HOLDS_MS.failed };
}

/** Forgets a pending rollout and deletes its trials. Call it when none is waiting, or something else holds it. */
export async function endSuccession(workload: string, view: View): Promise<void> {
  view.successions.delete(workload);
  await deleteTrials(workload, view);
}

/** Checks the successor by a dry run and then a trial. It gives undefined while the trial runs. */
async function examine(
  succession: Succession,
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
  const trial = pods.get(succession.trial ?? "");
  if (trial) {
    // These failures never end the pod: the kubelet keeps trying to pull, and the scheduler to place it.
    const obstacle = findPullFailure(trial) ?? findUnschedulable(trial);
    if (obstacle) return { failure: obstacle };
    const result = trial.status?.reason?.startsWith("OutOf") ? await unchecked("the node is full") : readTrial(trial);
    if (result) succession.trial = undefined;
    return result;
  }

  const refusalOf = (error: unknown): string => {
    if (!isRefusal(error)) throw error;
    return error.message;
  };
  const failure = await checkSuccessor(
    desired.spec.template,
    serving.flatMap(({ spec }) => spec ?? []),
    {
      refusalOf: (pod) => client.create(pods.collection, pod, { dryRun: "All" }).then(() => undefined, refusalOf),
      keysOfConfigMap: (name) =>
        client.get({ ...CONFIG_MAPS, namespace }, name).then((found) => found && Object.keys(found.data ?? {})),
    },
  );
  if (failure) return { failure };

  const [current] = serving;
  const staysPut =
    canonicalJson(current?.spec?.nodeSelector ?? {}) === canonicalJson(desired.spec.template.spec.nodeSelector ?? {});
  const pod = buildTrial(desired, staysPut ? current?.spec?.nodeName : undefined, ownerReferenceTo(resource));
  try {
    succession.trial = pods.note(await client.create(pods.collection, pod)).metadata.name;
    return undefined;
  } catch (error) {
    const refusal = refusalOf(error);
    if (isOverQuota(refusal)) return unchecked("a quota is used up");
    return {
      failure: {
        reason: "PodRefused",
        message: `The cluster refuses the trial pod: ${refusal}. Change the rule that refuses it.`,
      },
    };
  }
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
    return failed(`The image ${image} lacks a shell, Litestream or its config. Correct the image.`);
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
