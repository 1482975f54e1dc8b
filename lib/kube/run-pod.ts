/** Runs a pod that does one piece of work: starts it, follows it, reads its result, and removes it. */
import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus, isRefusal, pathOf, type Collection, type KubeClient, type KubeObject } from "./client.ts";
import { findPodFailure, findUnschedulable, type LivePod } from "./rollout.ts";
import { PODS } from "./types.ts";

/** One line of the log of a container that reports in JSON. The last one has its result or its error. */
export interface Line {
  msg?: string;
  result?: unknown;
  error?: string;
  /** A word for the kind of the error, which becomes the `cause` of the one that is thrown. */
  cause?: string;
}

export interface FollowedPod {
  client: KubeClient;
  namespace: string;
  signal: AbortSignal;
  /** Gives undefined while there is no pod yet. It rejects if there will be none. */
  find: () => Promise<LivePod | undefined>;
}

export class PodDeleted extends Error {}

const POLL_MS = 250;
/** How long a pod may keep failing, and may take to start. A pull may be retried, or an autoscaler may add a node. */
const PATIENCE_MS = { failure: 20_000, start: 600_000 };

/** Creates the pod, and removes it once `follow` has ended. */
export async function runPod<Result>(
  { client, namespace, signal }: Omit<FollowedPod, "find">,
  manifest: object,
  follow: (followed: FollowedPod) => Promise<Result>,
): Promise<Result> {
  const pods = { ...PODS, namespace };
  const created = await createPod(client, pods, manifest);
  const { name } = created.metadata;
  const find = async (): Promise<LivePod> =>
    (await client.get<LivePod>(pods, name)) ?? Promise.reject(new PodDeleted(`Someone deleted pod ${name}.`));
  const result = await follow({ client, namespace, signal, find }).catch(async (error: unknown) => {
    // The work's own error says more than one of the deletion would.
    await client.delete(pods, created).catch(() => undefined);
    throw error;
  });
  await client.delete(pods, created);
  return result;
}

/** Creates a pod, retrying while a new namespace still lacks its default ServiceAccount. */
async function createPod(client: KubeClient, pods: Collection, manifest: object, tries = 10): Promise<KubeObject> {
  try {
    return await client.create(pods, manifest);
  } catch (error) {
    if (tries === 1 || !isRefusal(error) || !error.message.includes('serviceaccount "default" not found')) throw error;
    await sleep(500);
    return createPod(client, pods, manifest, tries - 1);
  }
}

/** Polls the pod until `judge` gives a value. */
export async function pollPod<Result>(
  { find, signal }: FollowedPod,
  judge: (pod: LivePod | undefined) => Promise<Result | undefined>,
): Promise<Result> {
  for (;;) {
    const result = await judge(await find());
    if (result !== undefined) return result;
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** Gives the result that `container` logs. It rejects with the container's error, or with why the pod does not run. */
export async function readResult(
  followed: FollowedPod,
  container: string,
  onProgress: (message: string, pod: LivePod) => void,
): Promise<unknown> {
  const began = Date.now();
  const reading = { linesSeen: 0, failures: 0 };
  let soundAt = began;
  const last = await pollPod(followed, async (pod) => {
    const { running, terminated } = pod?.status?.containerStatuses?.find(({ name }) => name === container)?.state ?? {};
    const hasStarted = Boolean(running ?? terminated);
    if (pod && hasStarted) {
      const line = await followLog(followed, pod, container, reading, (message) => onProgress(message, pod));
      if (line ?? reading.failures > 0) return line;
    }
    const ending = pod && findEnding(pod, container);
    if (ending) throw new Error(ending.failure ?? `Pod ${pod.metadata.name} ended with no result.`);
    const failure = pod && findPodFailure(pod);
    if (!failure) soundAt = Date.now();
    if (failure && Date.now() - soundAt > PATIENCE_MS.failure) throw new Error(failure.message);
    if (!hasStarted && Date.now() - began > PATIENCE_MS.start)
      throw new Error(
        (pod && findUnschedulable(pod)?.message) ??
          `A pod has not started in ten minutes. See kubectl get events -n ${followed.namespace}`,
      );
    return undefined;
  });
  if (last.error !== undefined) throw new Error(last.error, { cause: last.cause });
  return last.result;
}

/** Gives the last line as soon as it is logged, or undefined if the stream ends before it. */
async function followLog(
  { client, namespace, signal }: FollowedPod,
  pod: LivePod,
  container: string,
  reading: { linesSeen: number; failures: number },
  onProgress: (message: string) => void,
): Promise<Line | undefined> {
  const path = pathOf({ ...PODS, namespace }, `${pod.metadata.name}/log`, { container, follow: true });
  // A connection that has died in silence must not hold the reader for good.
  const timeout = AbortSignal.timeout(30_000);
  let count = 0;
  try {
    for await (const text of client.lines(path, AbortSignal.any([signal, timeout]))) {
      reading.failures = 0;
      if (!/^\{".*\}$/.test(text) || ++count <= reading.linesSeen) continue;
      reading.linesSeen = count;
      const line = JSON.parse(text) as Line;
      if ("result" in line || "error" in line) return line;
      if (line.msg) onProgress(line.msg);
    }
    reading.failures = 0;
  } catch (error) {
    // The kubelet may be slow or away for a moment, which must not end an hour's work.
    const isQuiet = timeout.aborted && !findEnding(pod, container);
    if (!isQuiet && (++reading.failures > 5 || hasStatus(error, 403, 404))) throw error;
    await sleep(isQuiet ? 0 : 2000, undefined, { signal });
  }
  return undefined;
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

export function logLinesOf(
  client: KubeClient,
  { metadata: { name, namespace } }: LivePod,
  query: { container: string; previous?: boolean; tailLines?: number; limitBytes?: number },
): AsyncGenerator<string> {
  return client.lines(pathOf({ ...PODS, namespace }, `${name}/log`, query), AbortSignal.timeout(10_000));
}
