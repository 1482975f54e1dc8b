/** Reads from a Deployment and its pods how far a rollout is, and what stops it. */
import type {
  V1ContainerStatus,
  V1DeploymentSpec,
  V1DeploymentStatus,
  V1PodSpec,
  V1PodStatus,
} from "@kubernetes/client-node";
import type { KubeObject } from "./client.ts";

export type LiveDeployment = KubeObject & { spec: V1DeploymentSpec; status?: V1DeploymentStatus };
export type LivePod = KubeObject & { spec?: V1PodSpec; status?: V1PodStatus };

interface Cause {
  reason: string;
  message: string;
}

export type Rollout = { state: "complete" } | ({ state: "waiting" | "failing" } & Cause);

/** An annotation that our controllers put on a pod template, to tell its pods from those of other templates. */
export const TEMPLATE_ANNOTATION = "runink.org/template";
const REVISION = "deployment.kubernetes.io/revision";
const STUCK_AFTER_MS = 60_000;
/** The fix for each reason that the kubelet gives for a failed pull. */
const PULL_FAILURES = new Map([
  ...["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"].map(
    (reason) => [reason, "Correct the image, or add its registry's Secret to imagePullSecrets."] as const,
  ),
  ["ImageInspectError", "The node cannot look it up: write its name with its registry."],
  ["SignatureValidationFailed", "The node's policy refuses its signature: sign it, or use another."],
  ["RegistryUnavailable", "Its registry does not answer."],
]);
const START_FAILURES = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

export function readySince({ status }: LivePod): number | undefined {
  const ready = status?.conditions?.find((condition) => condition.type === "Ready" && condition.status === "True");
  return ready && new Date(ready.lastTransitionTime ?? Date.now()).getTime();
}

export function isReady(pod: LivePod): boolean {
  return readySince(pod) !== undefined;
}

/**
 * The pods of the Deployment's present template that have neither ended nor been told to. A webhook may change
 * anything in a pod, so they are known by their ReplicaSet or, if `sets` are not given, by our annotation.
 */
export function currentPodsOf(
  { metadata, spec }: LiveDeployment,
  pods: readonly LivePod[],
  sets?: readonly KubeObject[],
): LivePod[] {
  const isOwnedBy = (object: KubeObject, uid?: string): boolean =>
    object.metadata.ownerReferences?.some((owner) => owner.uid === uid) ?? false;
  const set = sets?.find(
    (candidate) =>
      isOwnedBy(candidate, metadata.uid) &&
      candidate.metadata.annotations?.[REVISION] === metadata.annotations?.[REVISION],
  );
  const template = spec.template.metadata?.annotations?.[TEMPLATE_ANNOTATION];
  const isOfTemplate = (pod: LivePod): boolean =>
    sets ? isOwnedBy(pod, set?.metadata.uid) : pod.metadata.annotations?.[TEMPLATE_ANNOTATION] === template;
  return pods.filter((pod) => isAlive(pod) && !pod.metadata.deletionTimestamp && isOfTemplate(pod));
}

export function readRollout(
  deployment: LiveDeployment,
  pods: readonly LivePod[],
  now: Date,
  sets?: readonly KubeObject[],
): Rollout {
  const { metadata, spec, status = {} } = deployment;
  const wanted = spec.replicas ?? 1;
  const current = wanted > 0 ? currentPodsOf(deployment, pods, sets) : [];
  const previous = pods.filter((pod) => isAlive(pod) && !current.includes(pod));

  const isObserved = (status.observedGeneration ?? 0) >= (metadata.generation ?? 0) && !metadata.deletionTimestamp;
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  const isCounted = counts.every((count = 0) => count === wanted);
  // With no pods wanted and none there, the Deployment's controller has nothing to add.
  const isIdle = wanted === 0 && !metadata.deletionTimestamp;
  if ((isObserved || isIdle) && isCounted && current.length === wanted && previous.length === 0)
    return { state: "complete" };

  // Under Recreate, a successor may be waiting for the place that its predecessor still holds.
  const isQueued = previous.length > 0 && spec.strategy?.type === "Recreate";
  const failure =
    previous.map((pod) => findLostNode(pod) ?? findStuck(pod, now)).find(Boolean) ??
    current.map((pod) => findPodFailure(pod) ?? (isQueued ? undefined : findUnschedulable(pod))).find(Boolean) ??
    (isObserved ? findDeploymentFailure(deployment) : undefined);
  if (failure) return { state: "failing", ...failure };
  const [stopping] = previous;
  return stopping
    ? {
        state: "waiting",
        reason: "WaitingForPreviousPod",
        message: `Waiting for pod ${stopping.metadata.name} to stop.`,
      }
    : { state: "waiting", reason: "WaitingForPod", message: "Waiting for the pod to start and pass its probes." };
}

export function isAlive({ status }: LivePod): boolean {
  return status?.phase !== "Failed" && status?.phase !== "Succeeded";
}

function findStuck({ metadata }: LivePod, now: Date): Cause | undefined {
  // The timestamp is the end of the grace period.
  if (!metadata.deletionTimestamp || now.getTime() < Date.parse(metadata.deletionTimestamp) + STUCK_AFTER_MS)
    return undefined;
  return {
    reason: "PreviousPodStuck",
    message:
      `Pod ${metadata.name} has outlived its grace period, so its node may be down. Once you are sure that it no ` +
      `longer runs: kubectl delete pod --force -n ${metadata.namespace ?? ""} ${metadata.name}`,
  };
}

/** The node controller takes back a pod's readiness when its node falls silent. A kubelet changes both conditions. */
function findLostNode({ spec, status }: LivePod): Cause | undefined {
  const statusOf = (type: string): string | undefined =>
    status?.conditions?.find((condition) => condition.type === type)?.status;
  if (statusOf("Ready") !== "False" || statusOf("ContainersReady") !== "True" || spec?.readinessGates) return undefined;
  const node = spec?.nodeName ?? "";
  return {
    reason: "NodeLost",
    message:
      `Its node, ${node}, does not answer. Bring the node back. Or, once you are sure that it is off, let its pods ` +
      `and volumes move: kubectl taint node ${node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`,
  };
}

export function statusesOf({ status }: LivePod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function findPullFailure(pod: LivePod): Cause | undefined {
  const { image, state } =
    statusesOf(pod).find((status) => PULL_FAILURES.has(status.state?.waiting?.reason ?? "")) ?? {};
  if (image === undefined) return undefined;
  const { reason = "", message = "" } = state?.waiting ?? {};
  // The cause comes last, and is the same while the kubelet backs off. A URL's query may hold a token.
  const why = message
    .replace(/\?[^\s"]+/g, "")
    .split(": ")
    .slice(-2)
    .join(": ")
    .slice(-200);
  return {
    reason: "ImagePullFailed",
    message: `The image ${image} cannot be pulled${why && ` (${why})`}. ${PULL_FAILURES.get(reason) ?? ""}`,
  };
}

export function findPodFailure(pod: LivePod): Cause | undefined {
  return (
    findLostNode(pod) ??
    findPullFailure(pod) ??
    statusesOf(pod)
      .map((status) => describeContainer(pod, status))
      .find(Boolean)
  );
}

function describeContainer({ metadata }: LivePod, status: V1ContainerStatus): Cause | undefined {
  const { name, state, lastState, ready } = status;
  const { reason = "", message = "" } = state?.waiting ?? {};
  if (START_FAILURES.includes(reason)) {
    return {
      reason,
      message: `Container ${name} cannot start: ${message}. Supply what it names, or correct the spec.`,
    };
  }
  const exit = state?.terminated ?? lastState?.terminated;
  // One exit may be chance; a container that fails again, or is held back, is in a loop.
  const isLooping =
    reason === "CrashLoopBackOff" || (status.restartCount > 0 && state?.terminated) || status.restartCount > 1;
  if (ready || !exit || !isLooping || (exit.exitCode === 0 && reason !== "CrashLoopBackOff")) return undefined;
  const logs = `kubectl logs -n ${metadata.namespace ?? ""} ${metadata.name} -c ${name} --previous`;
  const fix = exit.reason === "OOMKilled" ? "It ran out of memory: raise its limit." : `Read why with: ${logs}`;
  return { reason: "CrashLoop", message: `Container ${name} keeps exiting, with code ${exit.exitCode}. ${fix}` };
}

export function findUnschedulable(pod: LivePod): Cause | undefined {
  const { message } = pod.status?.conditions?.find(({ reason }) => reason === "Unschedulable") ?? {};
  // The scheduler's message stays for a moment after the pod that was in the way has gone.
  if (message === undefined || message.includes("anti-affinity")) return undefined;
  const why = message.replace(/\.? (no new claims|preemption:).*/s, "");
  const fix = /unschedulable|unreachable|not-ready|out-of-service/.test(why)
    ? "If its volume is on a node that is cordoned or down, bring that back, as with kubectl uncordon. Otherwise add"
    : "Add";
  return {
    reason: "Unschedulable",
    message: `No node can take the pod: ${why}. ${fix} capacity, or change its size, nodeSelector, tolerations or storage.`,
  };
}

function findDeploymentFailure({ status, metadata, spec }: LiveDeployment): Cause | undefined {
  const conditions = status?.conditions ?? [];
  const refusal = conditions.find(({ type, status }) => type === "ReplicaFailure" && status === "True");
  if (refusal) {
    const message = `The cluster refuses the pod: ${refusal.message ?? ""}. Change the spec, or the rule that refuses it.`;
    return { reason: "PodRefused", message };
  }
  if (!conditions.some(({ reason }) => reason === "ProgressDeadlineExceeded")) return undefined;
  const selector = Object.entries(spec.selector.matchLabels ?? {}).map(([label, value]) => `${label}=${value}`);
  const describe = `kubectl describe pod -n ${metadata.namespace ?? ""} -l ${selector.join()}`;
  return { reason: "RolloutTimedOut", message: `The pod did not become ready in time. See why with: ${describe}` };
}
