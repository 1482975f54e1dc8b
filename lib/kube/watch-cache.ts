import { setTimeout as sleep } from "node:timers/promises";
import { KubeError, parseJson, pathOf, type Collection, type KubeClient, type KubeObject } from "./client.ts";

export interface WatchOptions {
  labelSelector?: string;
  /** The server ends each watch after this long. One that outlives it has gone silent, and is dropped. */
  watchSeconds: number;
  onError: (error: unknown) => void;
}

/** `after` is undefined for a deletion, and `before` for a creation. */
export type Listener<T> = (object: T, before: T | undefined, after: T | undefined) => void;

type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T }
  | { type: "ERROR"; object: { code: number; message: string } };

const MAX_BACKOFF_MS = 5000;

const versionOf = (object: KubeObject): bigint => BigInt(object.metadata.resourceVersion);

/** Holds the current objects of one collection, by name. After any failure it lists afresh, and it never gives up. */
export class WatchCache<T extends KubeObject = KubeObject> {
  readonly collection: Collection;
  readonly #client: KubeClient;
  readonly #options: WatchOptions;
  readonly #objects = new Map<string, T>();
  readonly #listeners: Listener<T>[] = [];
  #version = 0n;
  #lastContact = Date.now();
  #awaitingList: (() => void)[] = [];
  #interrupt = new AbortController();
  #stopped = false;

  constructor(client: KubeClient, collection: Collection, options: WatchOptions) {
    this.#client = client;
    this.collection = collection;
    this.#options = options;
  }

  get(name: string): T | undefined {
    return this.#objects.get(name);
  }

  values(): T[] {
    return [...this.#objects.values()];
  }

  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  /** True when the server has not been heard from for several watches. */
  get isStale(): boolean {
    return Date.now() - this.#lastContact > this.#options.watchSeconds * 4000;
  }

  /** Resolves after the first list. */
  start(): Promise<void> {
    const listed = this.refresh();
    void this.#run();
    return listed;
  }

  stop(): void {
    this.#stopped = true;
    this.#interrupt.abort();
  }

  /** Resolves once the cache holds everything that was written before this call. Calls at one time share a list. */
  refresh(): Promise<void> {
    this.#interrupt.abort();
    return new Promise((resolve) => this.#awaitingList.push(resolve));
  }

  /** Takes in the result of our own write, so that the next read does not act on the state before it. */
  note(object: T): T {
    if (versionOf(object) > this.#version) this.#put(object);
    return object;
  }

  async #run(): Promise<void> {
    for (let failures = 0; !this.#stopped;) {
      const { signal } = (this.#interrupt = new AbortController());
      try {
        await this.#list();
        while (!signal.aborted) {
          await this.#watch(signal);
          failures = 0;
        }
      } catch (error) {
        this.#options.onError(error);
        const backoff = Math.min(MAX_BACKOFF_MS, 100 * 2 ** failures++) * (0.5 + Math.random() / 2);
        await sleep(Math.max(backoff, error instanceof KubeError ? error.retryAfterMs : 0));
      }
    }
  }

  async #list(): Promise<void> {
    const served = this.#awaitingList.length;
    const list = await this.#client.list<T>(this.collection, { labelSelector: this.#options.labelSelector });
    const listed = new Set(list.items.map((item) => item.metadata.name));
    const version = BigInt(list.resourceVersion);
    // A version that goes back means that etcd was restored, and nothing held here can be compared with it.
    const isRestored = version < this.#version;
    for (const object of this.values()) {
      if (isRestored || (!listed.has(object.metadata.name) && versionOf(object) <= version)) this.#remove(object);
    }
    for (const item of list.items) this.#put(item);
    this.#version = version;
    this.#lastContact = Date.now();
    for (const resolve of this.#awaitingList.splice(0, served)) resolve();
  }

  async #watch(interrupt: AbortSignal): Promise<void> {
    const { labelSelector, watchSeconds } = this.#options;
    const query = { watch: true, allowWatchBookmarks: true, timeoutSeconds: watchSeconds, labelSelector };
    const path = pathOf(this.collection, undefined, { ...query, resourceVersion: String(this.#version) });
    const started = Date.now();
    const ended = new AbortController();
    const end = (): void => ended.abort();
    const silence = setTimeout(end, watchSeconds * 1250);
    interrupt.addEventListener("abort", end);
    try {
      for await (const line of this.#client.lines(path, ended.signal)) this.#take(parseJson(line) as WatchEvent<T>);
    } catch (error) {
      if (interrupt.aborted) return;
      throw ended.signal.aborted ? new Error("the watch went silent") : error;
    } finally {
      clearTimeout(silence);
      interrupt.removeEventListener("abort", end);
    }
    if (Date.now() - started < 500) throw new Error("the watch ended at once");
    this.#lastContact = Date.now();
  }

  #take(event: WatchEvent<T>): void {
    if (event.type === "ERROR") throw new KubeError(event.object.code, event.object.message);
    this.#version = versionOf(event.object);
    this.#lastContact = Date.now();
    if (event.type === "DELETED") this.#remove(event.object);
    else if (event.type !== "BOOKMARK") this.#put(event.object);
  }

  #put(object: T): void {
    const before = this.#objects.get(object.metadata.name);
    if (before && versionOf(before) >= versionOf(object)) return;
    this.#objects.set(object.metadata.name, object);
    for (const listener of this.#listeners) listener(object, before, object);
  }

  #remove(object: T): void {
    const before = this.#objects.get(object.metadata.name);
    if (!before || versionOf(before) > versionOf(object)) return;
    this.#objects.delete(object.metadata.name);
    for (const listener of this.#listeners) listener(before, before, undefined);
  }
}
