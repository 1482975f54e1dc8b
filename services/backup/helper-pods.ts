/** Runs a helper beside each workload's volume. */
import type { KubeClient, KubeObject } from "../../lib/kube/client.ts";
import { followPod } from "../../lib/kube/follow.ts";
import { isAlive, type LivePod } from "../../lib/kube/rollout.ts";
import { PODS } from "../../lib/kube/types.ts";
import { inParallel } from "../../lib/parallel.ts";
import { buildHelper, HELPER_LABEL, type Task } from "../../model/face/backup/helper.ts";
import { CRON_JOBS } from "../../model/face/backup/objects.ts";
import { NAMES } from "../../model/face/contract.ts";
import { templateOf } from "../../model/pod/inspect.ts";
import { progress } from "./report.ts";
import { awaitEnd, type Writer } from "./writers.ts";

export interface Helpers {
  /** Runs a helper for each task, and gives their results in order. */
  run<Result>(tasks: readonly [Writer, Task][]): Promise<Result[]>;
  /** Ends every helper, also those of a run that was killed, which may still be writing. */
  dismiss(): Promise<void>;
}

/** More would crowd the nodes of an installation with many runners. */
const HELPERS_AT_ONCE = 4;

/** `self` is this run's own pod. */
export function helperPods(client: KubeClient, self: KubeObject, signal: AbortSignal): Helpers {
  const { name, uid, namespace = "" } = self.metadata;
  const collection = { ...PODS, namespace };
  return {
    async run<Result>(tasks: readonly [Writer, Task][]): Promise<Result[]> {
      const cronJob = await client.get({ ...CRON_JOBS, namespace }, NAMES.backup);
      const template = cronJob && templateOf(cronJob);
      if (!template) throw new Error(`CronJob ${NAMES.backup} is gone. Put it back with facectl up --refresh.`);
      return inParallel(tasks, HELPERS_AT_ONCE, async ([{ pod, pods, place }, task]) => {
        // A claim follows its pod, and a host path stays where the last pod ran.
        const node =
          pods.find(({ spec }) => spec?.nodeName)?.spec?.nodeName ??
          (pod.volumes?.some(({ hostPath }) => hostPath) ? place?.node : undefined);
        signal.throwIfAborted();
        const owner = { apiVersion: "v1", kind: "Pod", name, uid };
        const made = await client.create(
          collection,
          buildHelper(template, pod, task, owner, { nodeName: node, hasPod: pods.length > 0 }),
        );
        const find = async (): Promise<LivePod> =>
          (await client.get<LivePod>(collection, made.metadata.name)) ??
          Promise.reject(new Error(`Someone deleted pod ${made.metadata.name}.`));
        const result = await followPod(client, {
          namespace,
          container: NAMES.backup,
          find,
          onProgress: progress,
          signal,
        });
        await client.delete(collection, made);
        return result as Result;
      });
    },

    async dismiss(): Promise<void> {
      const { items } = await client.list<LivePod>(collection, { labelSelector: HELPER_LABEL });
      for (const pod of items) await client.delete(collection, pod);
      await awaitEnd(client, items.filter(isAlive), 120);
    },
  };
}
