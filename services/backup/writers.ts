/** The installation's backends as a run sees them: what they hold, how to stop them, and how to run a helper beside each. */
import { setTimeout as sleep } from "node:timers/promises";
import type { V1PodSpec } from "@kubernetes/client-node";
import type { KubeClient, KubeObject } from "../../lib/kube/client.ts";
import { followPod } from "../../lib/kube/follow.ts";
import { isAlive, type LiveDeployment, type LivePod } from "../../lib/kube/rollout.ts";
import { DEPLOYMENTS, PODS } from "../../lib/kube/types.ts";
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { buildHelper, HELPER_LABEL, type Task } from "../../model/face/backup/helper.ts";
import { CRON_JOBS } from "../../model/face/backup/objects.ts";
import { NAMES } from "../../model/face/contract.ts";
import { backendEnvOf, placeIdOf, replicaLocationOf } from "../../model/face/data-location.ts";
import { LEASES, ledgerOn, type Place } from "../../model/face/ledger.ts";
import { standingOf, type Standing } from "../../model/face/standing.ts";
import { APP_LABEL, INSTANCE_LABEL } from "../../model/kube/objects.ts";
import { templateOf } from "../../model/pod/inspect.ts";
import { progress } from "./report.ts";

export interface Writer {
  name: string;
  /** Its Deployment's. */
  pod: V1PodSpec;
  replicas: number;
  /** Those that have not ended. */
  pods: LivePod[];
  placeId: string;
  /** Undefined if it has never started on this store. */
  place?: Place;
  standing: Standing;
}

/** More would crowd the nodes of an installation with many runners. */
const HELPERS_AT_ONCE = 4;

export class Writers {
  readonly #client: KubeClient;
  readonly #self: KubeObject;
  readonly #signal: AbortSignal;
  readonly #pods: typeof PODS & { namespace: string };

  /** `self` is this run's own pod. */
  constructor(client: KubeClient, self: KubeObject, signal: AbortSignal) {
    [this.#client, this.#self, this.#signal] = [client, self, signal];
    this.#pods = { ...PODS, namespace: self.metadata.namespace ?? "" };
  }

  async read(): Promise<Writer[]> {
    const [{ namespace }, query] = [this.#pods, { labelSelector: `${APP_LABEL}=${NAMES.backend}` }];
    const { items: deployments } = await this.#client.list<LiveDeployment>({ ...DEPLOYMENTS, namespace }, query);
    const { items: all } = await this.#client.list<LivePod>(this.#pods, query);
    const writers = deployments.map(async ({ metadata: { name }, spec }): Promise<Writer> => {
      const [pod = { containers: [] }, lease] = [
        spec.template.spec,
        await this.#client.get({ ...LEASES, namespace }, name),
      ];
      const pods = all.filter((own) => own.metadata.labels?.[INSTANCE_LABEL] === name && isAlive(own));
      const placeId = placeIdOf(replicaLocationOf(backendEnvOf(pod) ?? []));
      const standing = standingOf(lease, pods, new Date());
      return {
        name,
        pod,
        replicas: spec.replicas ?? 1,
        pods,
        placeId,
        place: ledgerOn(lease).places[placeId],
        standing,
      };
    });
    return Promise.all(writers);
  }

  /** Set a hold first, so that their successors wait. */
  async stop(): Promise<void> {
    const pods = (await this.read()).flatMap((own) => own.pods);
    progress("Stopping the writers.");
    for (const pod of pods) {
      await this.#client.evict(pod).catch((error: unknown) => {
        throw new Error(`Pod ${pod.metadata.name} cannot be stopped: ${messageOf(error)}`);
      });
    }
    const graces = pods.map(({ spec }) => spec?.terminationGracePeriodSeconds ?? 30);
    await this.#awaitEnd(pods, Math.max(0, ...graces) + 60);
  }

  /** Runs a helper for each task, and gives their results in order. */
  async help<Result>(tasks: readonly [Writer, Task][]): Promise<Result[]> {
    const cronJob = await this.#client.get({ ...CRON_JOBS, namespace: this.#pods.namespace }, NAMES.backup);
    const template = cronJob && templateOf(cronJob);
    if (!template) throw new Error(`CronJob ${NAMES.backup} is gone. Put it back with facectl up --refresh.`);
    const { name, uid } = this.#self.metadata;
    return inParallel(tasks, HELPERS_AT_ONCE, async ([{ pod, pods, place }, task]) => {
      // A claim follows its pod, and a host path stays where the last pod ran.
      const node =
        pods.find(({ spec }) => spec?.nodeName)?.spec?.nodeName ??
        (pod.volumes?.some(({ hostPath }) => hostPath) ? place?.node : undefined);
      this.#signal.throwIfAborted();
      const made = await this.#client.create(
        this.#pods,
        buildHelper(template, pod, task, { apiVersion: "v1", kind: "Pod", name, uid }, node),
      );
      const find = async (): Promise<LivePod> =>
        (await this.#client.get<LivePod>(this.#pods, made.metadata.name)) ??
        Promise.reject(new Error(`Someone deleted pod ${made.metadata.name}.`));
      const following = { ...this.#pods, container: NAMES.backup, find, onProgress: progress, signal: this.#signal };
      const result = (await followPod(this.#client, following)) as Result;
      await this.#client.delete(this.#pods, made);
      return result;
    });
  }

  /** Ends every helper, also those of a run that was killed, which may still be writing. */
  async dismissHelpers(): Promise<void> {
    const { items } = await this.#client.list<LivePod>(this.#pods, { labelSelector: HELPER_LABEL });
    for (const pod of items) await this.#client.delete(this.#pods, pod);
    await this.#awaitEnd(items.filter(isAlive), 120);
  }

  async #awaitEnd(pods: readonly LivePod[], seconds: number): Promise<void> {
    const end = Date.now() + seconds * 1000;
    for (const {
      metadata: { name, uid },
    } of pods) {
      for (;;) {
        const pod = await this.#client.get<LivePod>(this.#pods, name);
        if (pod?.metadata.uid !== uid || !isAlive(pod)) break;
        if (Date.now() > end) throw new Error(`Pod ${name} has not stopped in ${seconds} s, so its node may be down.`);
        await sleep(250);
      }
    }
  }
}
