import { setTimeout as sleep } from "node:timers/promises";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { KubeError, parseJson, pathOf, type Collection, type KubeClient, type KubeObject } from "./client.ts";

export interface WatchOptions {
  labelSelector?: string;
  /** Stores each object compressed, and unpacks it at every read. It suits many large objects read one by one. */
  packed?: boolean;
  /** The server ends each watch after this long. One that outlives it has gone silent, and is dropped. */
  watchSeconds: number;
  onError: (error: unknown) => void;
}

/**
 * `after` is undefined for a deletion, and `before` for a creation and for a change in a packed cache. `isOwn` marks
 * the result of this process's own write.
 */
export type Listener<T> = (object: T, before: T | undefined, after: T | undefined, isOwn?: boolean) => void;

interface Held<T> {
  version: bigint;
  /** The object, or its packed form. That is a string, since a small Buffer would keep its whole pool alive. */
  object: T | string;
}

type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T }
  | { type: "ERROR"; object: { code: number; message: string } };

const MAX_BACKOFF_MS = 5000;
const PAGE_SIZE = 50;

const versionOf = (object: KubeObject): bigint => BigInt(object.metadata.resourceVersion);

const pack = (object: KubeObject): string => deflateRawSync(JSON.stringify(object), { level: 1 }).toString("latin1");

function unpack<T>({ object }: Held<T>): T {
  return typeof object === "string"
    ? (JSON.parse(inflateRawSync(Buffer.from(object, "latin1")).toString()) as T)
    : object;
}

/** Holds the current objects of one collection, by name. After any failure it lists afresh, and it never gives up. */
export class WatchCache<T extends KubeObject = KubeObject> {
  readonly collection: Collection;
  readonly #client: KubeClient;
  readonly #options: WatchOptions;
  readonly #objects = new Map<string, Held<T>>();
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
    const held = this.#objects.get(name);
    return held && unpack(held);
  }

  values(): T[] {
    return [...this.#objects.values()].map(unpack);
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

  /** Stores the result of our own write, so that the next read does not see the state before it. */
  note(object: T): T {
    if (versionOf(object) > this.#version) this.#put(object, true);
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
    const listed = new Set<string>();
    let version: bigint | undefined;
    let next: string | undefined;
    do {
      const query = { labelSelector: this.#options.labelSelector, limit: PAGE_SIZE, continue: next };
      const page = await this.#client.list<T>(this.collection, query);
      // A version that goes back means that etcd was restored, and nothing held here can be compared with it.
      const isRestored = version === undefined && BigInt(page.resourceVersion) < this.#version;
      if (isRestored) for (const name of this.#objects.keys()) this.#remove(name);
      for (const item of page.items) {
        listed.add(item.metadata.name);
        this.#put(item);
      }
      version = BigInt(page.resourceVersion);
      next = page.next;
    } while (next);
    for (const name of this.#objects.keys()) if (!listed.has(name)) this.#remove(name, version);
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
    if (event.type === "DELETED") this.#remove(event.object.metadata.name, this.#version);
    else if (event.type !== "BOOKMARK") this.#put(event.object);
  }

  #put(object: T, isOwn = false): void {
    const held = this.#objects.get(object.metadata.name);
    const version = versionOf(object);
    if (held && held.version >= version) return;
    this.#objects.set(object.metadata.name, { version, object: this.#options.packed ? pack(object) : object });
    const before = typeof held?.object === "string" ? undefined : held?.object;
    for (const listener of this.#listeners) listener(object, before, object, isOwn);
  }

  /** Removes an object from the cache, unless it was written after the version `asOf`. */
  #remove(name: string, asOf?: bigint): void {
    const held = this.#objects.get(name);
    if (!held || held.version > (asOf ?? held.version)) return;
    this.#objects.delete(name);
    const before = unpack(held);
    for (const listener of this.#listeners) listener(before, before, undefined);
  }
}
