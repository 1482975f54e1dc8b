/** Follows a pod that does one piece of work. Its container logs JSON lines, and the last has its result or its error. */
import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus, pathOf, type KubeClient } from "./client.ts";
import { findPodFailure, findUnschedulable, type LivePod } from "./rollout.ts";
import { PODS } from "./types.ts";

export interface Line {
  msg?: string;
  result?: unknown;
  error?: string;
}

export interface Following {
  namespace: string;
  container: string;
  /** Undefined while there is no pod yet. It rejects if there will be none. */
  find: () => Promise<LivePod | undefined>;
  onProgress: (message: string) => void;
  signal: AbortSignal;
}

const POLL_MS = 500;
/** A registry may hiccup, and an autoscaler may be adding a node. */
const PATIENCE_MS = { failure: 20_000, start: 600_000 };

/** Gives the result. It rejects with the container's error, or with why the pod does not run. */
export async function followPod(client: KubeClient, following: Following): Promise<unknown> {
  const { namespace, container, find, onProgress, signal } = following;
  const began = Date.now();
  for (let [shown, soundAt, round] = [0, began, 0]; ; round++) {
    const pod = await find();
    const { running, terminated } = pod?.status?.containerStatuses?.find(({ name }) => name === container)?.state ?? {};
    if (pod && (terminated ?? (running && round % 4 === 0))) {
      const lines = await readLines(
        client,
        pathOf({ ...PODS, namespace }, `${pod.metadata.name}/log`, { container }),
        signal,
      );
      for (const { msg } of lines.slice(shown)) if (msg) onProgress(msg);
      shown = lines.length;
      const last = lines.findLast((line) => "result" in line || "error" in line);
      if (terminated?.exitCode === 0 && last?.result !== undefined) return last.result;
      if (terminated && last?.error) throw new Error(last.error);
    }
    const ending = pod && findEnding(pod, container);
    if (ending) throw new Error(ending.failure ?? `Pod ${pod.metadata.name} ended with no result.`);
    const failure = pod && findPodFailure(pod);
    if (!failure) soundAt = Date.now();
    if (failure && Date.now() - soundAt > PATIENCE_MS.failure) throw new Error(failure.message);
    if (!running && Date.now() - began > PATIENCE_MS.start)
      throw new Error(
        (pod && findUnschedulable(pod)?.message) ??
          `A pod has not started in ten minutes. See kubectl get events -n ${namespace}`,
      );
    await sleep(POLL_MS, undefined, { signal });
  }
}

export async function podsOfJob(client: KubeClient, namespace: string, uid: string): Promise<LivePod[]> {
  const query = { labelSelector: `batch.kubernetes.io/controller-uid=${uid}` };
  return (await client.list<LivePod>({ ...PODS, namespace }, query)).items;
}

/** How the work of a pod has ended, if it has. An injected sidecar may keep the pod itself running for good. */
export function findEnding({ metadata, status }: LivePod, container: string): { failure?: string } | undefined {
  const terminated = status?.containerStatuses?.find(({ name }) => name === container)?.state?.terminated;
  if (terminated?.exitCode === 0) return {};
  if (terminated)
    return {
      failure: `Pod ${metadata.name} ended with ${terminated.reason ?? "an error"} (code ${terminated.exitCode}).`,
    };
  if (status?.phase !== "Failed") return undefined;
  const step = status.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
  return {
    failure: `Pod ${metadata.name} failed${step ? ` in its step ${step.name}` : ""}. ${status.message ?? ""}`.trim(),
  };
}

async function readLines(client: KubeClient, path: string, signal: AbortSignal): Promise<Line[]> {
  // The kubelet may be slow or away for a moment, which must not end an hour's work.
  for (let attempt = 0; ; attempt++) {
    try {
      const lines = await Array.fromAsync(client.lines(path, AbortSignal.any([signal, AbortSignal.timeout(30_000)])));
      return lines.flatMap((line) => (/^\{".*\}$/.test(line) ? (JSON.parse(line) as Line) : []));
    } catch (error) {
      if (attempt === 5 || hasStatus(error, 403, 404)) throw error;
      await sleep(2000, undefined, { signal });
    }
  }
}
