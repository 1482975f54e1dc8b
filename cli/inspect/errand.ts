/** Runs an errand to its end, and removes it. */
import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus, isRefusal, type Collection, type KubeClient } from "../../lib/kube/client.ts";
import {
  findPodFailure,
  findPullFailure,
  findUnschedulable,
  statusesOf,
  type LivePod,
} from "../../lib/kube/rollout.ts";
import { EVENTS, PODS } from "../../lib/kube/types.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import { ERRAND_LABEL, ERRAND_SECONDS } from "../../model/pod/errand.ts";
import { podOf } from "../../model/pod/inspect.ts";
import type { Warning } from "../deploy/warnings.ts";

/** `obstacle` says in a sentence why it did not run to its end. */
export type ErrandResult = { pod: LivePod } | { obstacle: string; isPullFailure?: true };

export interface ErrandOptions {
  /** How long its containers may run. */
  seconds?: number;
  /** Called before a pod that has run is removed. */
  onEnd?: (pod: LivePod) => Promise<unknown>;
}

export async function runErrand(
  client: KubeClient,
  namespace: string,
  errand: Manifest,
  signal: AbortSignal,
  { seconds = Infinity, onEnd }: ErrandOptions = {},
): Promise<ErrandResult> {
  const [pods, spec] = [{ ...PODS, namespace }, podOf(errand)];
  const deadline = spec?.activeDeadlineSeconds ?? ERRAND_SECONDS;
  const made = await create(client, pods, errand);
  if (typeof made === "string") return { obstacle: `The cluster refuses a short pod: ${made}` };
  try {
    for (let [end, startedAt] = [Date.now() + deadline * 1000, Infinity]; Date.now() < end;) {
      await sleep(500, undefined, { signal });
      const pod = await client.get<LivePod>(pods, made.metadata.name);
      if (!pod) return { obstacle: "Someone deleted the short pod." };
      const [pull, cause] = [findPullFailure(pod), findUnschedulable(pod) ?? findPodFailure(pod)];
      if (pull) return { obstacle: pull.message, isPullFailure: true };
      if (cause ?? pod.status?.reason) return { obstacle: cause?.message ?? pod.status?.message ?? "" };
      const unmounted = await findAbsentVolume(client, pod);
      if (unmounted) return { obstacle: `A short pod cannot start: ${unmounted}.` };
      // A sidecar that a webhook has added may never end.
      const states = (spec?.containers ?? []).map(
        ({ name }) => statusesOf(pod).find((own) => own.name === name)?.state,
      );
      if (states.some((state) => state?.running)) startedAt = Math.min(startedAt, Date.now());
      const hasEnded = states.every((state) => state?.terminated);
      if (!hasEnded && Date.now() - startedAt < seconds * 1000) continue;
      await onEnd?.(pod);
      return hasEnded ? { pod } : { obstacle: `It was still running after its ${seconds} s.` };
    }
    return { obstacle: `A short pod did not end within ${deadline} s.` };
  } finally {
    await client.delete(pods, made);
  }
}

/** Only an event tells of that, and the kubelet goes on waiting. The first seconds of a namespace bring such events too. */
async function findAbsentVolume(client: KubeClient, { metadata, status }: LivePod): Promise<string | undefined> {
  if (status?.phase !== "Pending" || Date.now() - Date.parse(metadata.creationTimestamp ?? "") < 5000) return undefined;
  const fieldSelector = `reason=FailedMount,involvedObject.uid=${metadata.uid}`;
  const events = await client.listIfServed<Warning>({ ...EVENTS, namespace: metadata.namespace }, { fieldSelector });
  return events.find(({ message = "" }) => message.endsWith("not found") && !message.includes("kube-root-ca"))?.message;
}

/** Gives the API server's words if it refuses. A new namespace takes a moment to get its ServiceAccount. */
async function create(client: KubeClient, pods: Collection, errand: Manifest): Promise<LivePod | string> {
  for (let attempt = 0; ; attempt++) {
    try {
      const made = await client.create(pods, errand);
      await removeLeftovers(client, pods);
      return made;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      if (attempt === 10 || !error.message.includes('serviceaccount "default" not found')) return error.message;
      await sleep(500);
    }
  }
}

/** Those of a command that was killed. */
export async function removeLeftovers(client: KubeClient, collection: Collection): Promise<void> {
  try {
    for (const own of (await client.list(collection, { labelSelector: ERRAND_LABEL })).items) {
      const age = Date.now() - Date.parse(own.metadata.creationTimestamp ?? "");
      if (age > (4 * ERRAND_SECONDS + (podOf(own)?.activeDeadlineSeconds ?? ERRAND_SECONDS)) * 1000)
        await client.delete(collection, own);
    }
  } catch (error) {
    if (!hasStatus(error, 403, 409)) throw error;
  }
}
