/** Runs a one-off pod to its end, and says why if it cannot. */
import { hasStatus, isRefusal, type Collection, type KubeClient } from "../../lib/kube/client.ts";
import {
  findPodFailure,
  findPullFailure,
  findUnschedulable,
  statusesOf,
  type LivePod,
} from "../../lib/kube/rollout.ts";
import { PodDeleted, pollPod, runPod, type FollowedPod } from "../../lib/kube/run-pod.ts";
import { EVENTS, PODS } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import { ONE_OFF_LABEL, ONE_OFF_SECONDS } from "../../model/pod/one-off.ts";
import { podOf } from "../../model/pod/inspect.ts";
import type { Warning } from "./warnings.ts";

/** The pod that has ended, or a sentence that says why it did not run to its end. */
export type OneOffResult = { pod: LivePod } | { obstacle: string; isPullFailure?: true };

export interface OneOffOptions {
  /** How long the pod's containers may run. */
  seconds?: number;
  /** A hook that is called after the pod has run, and before it is removed. */
  onEnd?: (pod: LivePod) => Promise<unknown>;
}

export async function runOneOffPod(
  client: KubeClient,
  namespace: string,
  oneOffPod: Manifest,
  signal: AbortSignal,
  options: OneOffOptions = {},
): Promise<OneOffResult> {
  try {
    return await runPod({ client, namespace, signal }, oneOffPod, async (followed) => {
      await removeLeftovers(client, { ...PODS, namespace });
      return awaitEnd(followed, oneOffPod, options);
    });
  } catch (error) {
    if (isRefusal(error)) return { obstacle: `The cluster refuses a short pod: ${error.message}` };
    if (error instanceof PodDeleted) return { obstacle: messageOf(error) };
    throw error;
  }
}

function awaitEnd(
  followed: FollowedPod,
  manifest: Manifest,
  { seconds = Infinity, onEnd }: OneOffOptions,
): Promise<OneOffResult> {
  const { containers = [], activeDeadlineSeconds = ONE_OFF_SECONDS } = podOf(manifest) ?? {};
  const deadline = Date.now() + activeDeadlineSeconds * 1000;
  let startedAt = Infinity;
  return pollPod(followed, async (pod): Promise<OneOffResult | undefined> => {
    if (!pod || Date.now() > deadline)
      return { obstacle: `A short pod did not end within ${activeDeadlineSeconds} s.` };
    const pull = findPullFailure(pod);
    if (pull) return { obstacle: pull.message, isPullFailure: true };
    const cause = findUnschedulable(pod) ?? findPodFailure(pod);
    if (cause ?? pod.status?.reason) return { obstacle: cause?.message ?? pod.status?.message ?? "" };
    const unmounted = await findAbsentVolume(followed.client, pod);
    if (unmounted) return { obstacle: `A short pod cannot start: ${unmounted}.` };
    // A sidecar that a webhook has added may never end.
    const states = containers.map(({ name }) => statusesOf(pod).find((status) => status.name === name)?.state);
    if (states.some((state) => state?.running)) startedAt = Math.min(startedAt, Date.now());
    const hasEnded = states.every((state) => state?.terminated);
    if (!hasEnded && Date.now() - startedAt < seconds * 1000) return undefined;
    await onEnd?.(pod);
    return hasEnded ? { pod } : { obstacle: `It was still running after its ${seconds} s.` };
  });
}

/** Finds a volume whose source is missing, which only an event reports. It ignores the pod's first 5 seconds. */
async function findAbsentVolume(client: KubeClient, { metadata, status }: LivePod): Promise<string | undefined> {
  if (status?.phase !== "Pending" || Date.now() - Date.parse(metadata.creationTimestamp ?? "") < 5000) return undefined;
  const fieldSelector = `reason=FailedMount,involvedObject.uid=${metadata.uid}`;
  const events = await client.listIfServed<Warning>({ ...EVENTS, namespace: metadata.namespace }, { fieldSelector });
  return events.find(({ message = "" }) => message.endsWith("not found") && !message.includes("kube-root-ca"))?.message;
}

/** Removes the pods or the namespaces that a killed command has left behind. */
export async function removeLeftovers(client: KubeClient, collection: Collection): Promise<void> {
  try {
    for (const leftover of (await client.list(collection, { labelSelector: ONE_OFF_LABEL })).items) {
      const age = Date.now() - Date.parse(leftover.metadata.creationTimestamp ?? "");
      if (age > (4 * ONE_OFF_SECONDS + (podOf(leftover)?.activeDeadlineSeconds ?? ONE_OFF_SECONDS)) * 1000)
        await client.delete(collection, leftover);
    }
  } catch (error) {
    if (!hasStatus(error, 403, 409)) throw error;
  }
}
