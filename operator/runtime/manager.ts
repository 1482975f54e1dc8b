/** Runs the caches and the controllers of one namespace. */
import {
  hasStatus,
  KubeClient,
  KubeError,
  type Connection,
  type KubeObject,
  type ResourceType,
} from "../../lib/kube/client.ts";
import { WatchCache, type WatchOptions } from "../../lib/kube/watch-cache.ts";
import { messageOf, type Log } from "../../lib/process/log.ts";
import { apiVersionOf, type CustomKind } from "../../model/kube/crd.ts";
import { MANAGED_BY } from "../../model/kube/status.ts";
import { Metrics, type Result } from "./metrics.ts";
import { retry, WorkQueue, type Outcome } from "./work-queue.ts";

const WORKERS = 8;
const RESULT_OF: Record<Outcome["kind"], Result> = { done: "success", again: "requeue_after", retry: "requeue" };

export interface ManagerOptions {
  /** The source of its events. Every operator of this project writes as the one field manager `face-operator`. */
  name: string;
  connection: Connection;
  namespace: string;
  watchSeconds: number;
  log: Log;
}

export class Manager {
  readonly name: string;
  readonly client: KubeClient;
  readonly namespace: string;
  readonly log: Log;
  readonly metrics = new Metrics();
  readonly #watchSeconds: number;
  readonly #caches: Pick<WatchCache, "start" | "stop" | "isStale">[] = [];
  readonly #queues: WorkQueue[] = [];
  #isRunning = false;

  constructor({ name, connection, namespace, watchSeconds, log }: ManagerOptions) {
    const { host } = new URL(connection.server);
    this.client = new KubeClient(connection, {
      userAgent: MANAGED_BY.operator,
      observe: (method, status) => this.metrics.countRequest(host, method, status),
    });
    this.name = name;
    this.namespace = namespace;
    this.log = log;
    this.#watchSeconds = watchSeconds;
  }

  get isReady(): boolean {
    return this.#isRunning;
  }

  get isLive(): boolean {
    return !this.#caches.some((cache) => cache.isStale);
  }

  watch<T extends KubeObject = KubeObject>(
    type: ResourceType,
    options?: Pick<WatchOptions, "labelSelector" | "packed">,
  ): WatchCache<T> {
    const onError = (error: unknown): void =>
      this.log("warn", "watch failed; listing again", { resource: type.plural, error: messageOf(error) });
    const collection = { ...type, namespace: this.namespace };
    const cache = new WatchCache<T>(this.client, collection, { ...options, watchSeconds: this.#watchSeconds, onError });
    this.#caches.push(cache);
    return cache;
  }

  watchKind<T extends KubeObject = KubeObject>(kind: CustomKind): WatchCache<T> {
    return this.watch({ apiVersion: apiVersionOf(kind), plural: kind.plural });
  }

  /** `reconcile` gets a name, reads the current state, and may throw: the name is then retried with backoff. */
  control(controller: string, reconcile: (name: string) => Promise<Outcome>): WorkQueue {
    const metrics = this.metrics.forController(controller, WORKERS, () => queue);
    const handle = async (name: string, waitedMs: number): Promise<Outcome> => {
      const finish = metrics.started(waitedMs);
      try {
        const outcome = await reconcile(name);
        finish(RESULT_OF[outcome.kind]);
        return outcome;
      } catch (error) {
        // A conflict only means that a cache was behind.
        const isConflict = hasStatus(error, 409);
        finish(isConflict ? "requeue" : "error");
        if (!isConflict) this.log("error", "reconcile failed", { controller, name, error: messageOf(error) });
        return retry(error instanceof KubeError ? error.retryAfterMs : 0);
      }
    };
    const queue: WorkQueue = new WorkQueue({ workers: WORKERS, handle, onAdd: metrics.added });
    this.#queues.push(queue);
    return queue;
  }

  /** Nothing is reconciled until every cache is full: an empty one would read as "absent". */
  async start(): Promise<void> {
    await Promise.all(this.#caches.map((cache) => cache.start()));
    for (const queue of this.#queues) queue.start();
    this.#isRunning = true;
  }

  /** Stops the manager, after the reconciles under way have finished. */
  async stop(): Promise<void> {
    this.#isRunning = false;
    await Promise.all(this.#queues.map((queue) => queue.drain()));
    for (const cache of this.#caches) cache.stop();
    this.client.close();
  }
}
