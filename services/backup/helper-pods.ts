/** Runs a helper beside each workload's volume. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeClient, KubeObject } from "../../lib/kube/client.ts";
import { retryOnConflict } from "../../lib/kube/conflict.ts";
import { isAlive, type LivePod } from "../../lib/kube/rollout.ts";
import { readResult, runPod } from "../../lib/kube/run-pod.ts";
import { PODS } from "../../lib/kube/types.ts";
import { inParallel } from "../../lib/parallel.ts";
import {
  buildHelper,
  HELPER_LABEL,
  TASK_ANNOTATION,
  TASK_FILE,
  type SaveTask,
  type StandbyTask,
  type Task,
} from "../../model/face/backup/helper.ts";
import { CRON_JOBS } from "../../model/face/backup/objects.ts";
import { NAMES } from "../../model/face/contract.ts";
import { templateOf } from "../../model/pod/inspect.ts";
import { progress } from "./report.ts";
import { awaitEnd, type Writer } from "./writers.ts";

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

/** A helper on standby keeps its workload from being scheduled, so it ends after this long if its Job is killed. */
const STANDBY_MS = 60_000;
const READY = "Ready for the writers to stop.";

/** `self` is this run's own pod. */
export function helperPods(client: KubeClient, self: KubeObject, signal: AbortSignal): Helpers {
  const { name, uid, namespace = "" } = self.metadata;
  const collection = { ...PODS, namespace };
  /** The helpers that wait for their task, by workload. */
  const waiting = new Map<string, { pod: LivePod; result: Promise<unknown> }>();

  async function start(
    { pod, pods, place }: Writer,
    task: Task,
    onProgress: (message: string, helper: LivePod) => void,
  ): Promise<unknown> {
    const cronJob = await client.get({ ...CRON_JOBS, namespace }, NAMES.backup);
    const template = cronJob && templateOf(cronJob);
    if (!template) throw new Error(`CronJob ${NAMES.backup} is gone. Put it back with facectl up --refresh.`);
    // The helper runs on the node of the workload's pod or, for host paths, where the last pod ran.
    const nodeName =
      pods.find(({ spec }) => spec?.nodeName)?.spec?.nodeName ??
      (pod.volumes?.some(({ hostPath }) => hostPath) ? place?.node : undefined);
    signal.throwIfAborted();
    const owner = { apiVersion: "v1", kind: "Pod", name, uid };
    const helper = buildHelper(template, pod, task, owner, { nodeName, hasPod: pods.length > 0 });
    return runPod({ client, namespace, signal }, helper, (followed) => readResult(followed, NAMES.backup, onProgress));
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
      const started = tasks.slice(0, HELPERS_AT_ONCE).map(async ([writer, task]) => {
        const ready = Promise.withResolvers<LivePod>();
        const result = start(writer, task, (message, helper) =>
          message === READY ? ready.resolve(helper) : progress(message),
        );
        result.catch(ready.reject);
        waiting.set(writer.name, { pod: await ready.promise, result });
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
