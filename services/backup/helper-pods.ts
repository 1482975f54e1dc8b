/** Runs a helper beside each workload's volume. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeClient, KubeObject } from "../../lib/kube/client.ts";
import { retryOnConflict } from "../../lib/kube/conflict.ts";
import { findUnschedulable, isAlive, type LivePod } from "../../lib/kube/rollout.ts";
import { pollPod, readResult, runPod, type FollowedPod } from "../../lib/kube/run-pod.ts";
import { PODS } from "../../lib/kube/types.ts";
import { inParallel } from "../../lib/parallel.ts";
import {
  buildHelper,
  HELPER_LABEL,
  NOT_PREPARED,
  TASK_ANNOTATION,
  TASK_FILE,
  type Placement,
  type SaveTask,
  type StandbyTask,
  type Task,
} from "../../model/face/backup/helper.ts";
import { CRON_JOBS } from "../../model/face/backup/objects.ts";
import { NAMES } from "../../model/face/contract.ts";
import { templateOf } from "../../model/pod/inspect.ts";
import { chooseFallback, choosePlacement } from "./placement.ts";
import { progress } from "./report.ts";
import { awaitEnd, isRunning, type Writer } from "./writers.ts";

export interface Helpers {
  /** Runs a helper for each task, and gives their results in order. */
  run<Result>(tasks: readonly [Writer, Task][]): Promise<Result[]>;
  /** Starts helpers ahead of their work. The next `run` gives its tasks to them, in the place of new ones. */
  standBy(tasks: readonly [Writer, StandbyTask][]): Promise<void>;
  /** Ends every helper, also those of a run that was killed, which may still be writing. */
  dismiss(): Promise<void>;
}

/** More would crowd the nodes of an installation with many runners. */
const HELPERS_AT_ONCE = 4;

/** A helper on standby ends after this long, in case its Job is killed. */
const STANDBY_MS = 60_000;
/** This lets a pod that is stopping make room. */
const SCHEDULING_MS = 10_000;
const READY = "Ready for the writers to stop.";

/** `self` is this run's own pod. */
export function helperPods(client: KubeClient, self: KubeObject, signal: AbortSignal): Helpers {
  const { name, uid, namespace = "" } = self.metadata;
  const collection = { ...PODS, namespace };
  /** The helpers that wait for their task, by workload. */
  const waiting = new Map<string, { pod: LivePod; result: Promise<unknown> }>();

  async function start(
    writer: Writer,
    task: Task,
    onProgress: (message: string, helper: LivePod) => void,
    placement = choosePlacement(writer),
  ): Promise<unknown> {
    const cronJob = await client.get({ ...CRON_JOBS, namespace }, NAMES.backup);
    const template = cronJob && templateOf(cronJob);
    if (!template) throw new Error(`CronJob ${NAMES.backup} is gone. Put it back with facectl up --refresh.`);
    signal.throwIfAborted();
    const owner = { apiVersion: "v1", kind: "Pod", name, uid };
    const helper = buildHelper(template, writer.pod, task, owner, placement);
    const ending = await runPod({ client, namespace, signal }, helper, async (followed) => {
      const fallback = await awaitNode(followed, (refusal) => chooseFallback(writer, task, placement, refusal));
      if (fallback) return { fallback };
      try {
        return { result: await readResult(followed, NAMES.backup, onProgress) };
      } catch (error) {
        if ((error as Error).cause !== NOT_PREPARED || !placement.isPrepared) throw error;
        return { fallback: { ...placement, isPrepared: false } };
      }
    });
    return ending.fallback ? start(writer, task, onProgress, ending.fallback) : ending.result;
  }

  function assign({ metadata }: LivePod, task: Task): Promise<void> {
    return retryOnConflict(async () => {
      const helper = await client.get(collection, metadata.name);
      if (!helper) return;
      const annotations = { ...helper.metadata.annotations, [TASK_ANNOTATION]: JSON.stringify(task) };
      await client.replaceFields(collection, helper, { "/metadata/annotations": annotations });
    });
  }

  return {
    run<Result>(tasks: readonly [Writer, Task][]): Promise<Result[]> {
      return inParallel(tasks, HELPERS_AT_ONCE, async ([writer, task]) => {
        const helper = waiting.get(writer.name);
        waiting.delete(writer.name);
        if (helper) await assign(helper.pod, task);
        return ((await helper?.result) ?? (await start(writer, task, progress))) as Result;
      });
    },

    async standBy(tasks): Promise<void> {
      const serving = tasks.filter(([writer]) => isRunning(writer));
      const started = serving.slice(0, HELPERS_AT_ONCE).map(async ([writer, task]) => {
        const ready = Promise.withResolvers<LivePod | undefined>();
        const result = start(writer, task, (message, helper) =>
          message === READY ? ready.resolve(helper) : progress(message),
        );
        // Standing by only saves time. If the node has no room for it, the helper starts once the writers have stopped.
        result.catch(() => ready.resolve(undefined));
        const pod = await ready.promise;
        if (pod) waiting.set(writer.name, { pod, result });
      });
      await Promise.all(started);
    },

    async dismiss(): Promise<void> {
      const { items } = await client.list<LivePod>(collection, { labelSelector: HELPER_LABEL });
      for (const pod of items) await client.delete(collection, pod);
      await awaitEnd(client, items.filter(isAlive), 120);
    },
  };
}

/** Waits for the scheduler. If that keeps refusing the pod, it gives what `fallbackFor` makes of the refusal, if anything. */
async function awaitNode(
  followed: FollowedPod,
  fallbackFor: (refusal: string) => Placement | undefined,
): Promise<Placement | undefined> {
  const began = Date.now();
  const { fallback } = await pollPod<{ fallback?: Placement }>(followed, (pod) => {
    const refusal = pod && findUnschedulable(pod)?.message;
    if (Date.now() - began > SCHEDULING_MS)
      return Promise.resolve({ fallback: refusal ? fallbackFor(refusal) : undefined });
    return Promise.resolve(pod?.spec?.nodeName ? {} : undefined);
  });
  return fallback;
}

/** A helper on standby calls this to report ready and wait for its task. It gives undefined on a timeout. */
export async function awaitTask(): Promise<SaveTask | undefined> {
  progress(READY);
  for (const end = Date.now() + STANDBY_MS; Date.now() < end;) {
    const text = readFileSync(TASK_FILE, "utf8");
    if (text) return JSON.parse(text) as SaveTask;
    await sleep(20);
  }
  return undefined;
}
