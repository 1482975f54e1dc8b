/** A thin Kubernetes client: plain JSON over kept-alive connections. */
import type { Agent, IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

// An `import` of this module would also load Node's WebSocket client, which takes longer than all the rest.
const http = process.getBuiltinModule("node:http");

export interface Connection {
  server: string;
  /** Gives TLS material and credentials. It is called for each request, so a rotated token is used at once. */
  options: () => RequestOptions | Promise<RequestOptions>;
}

export interface ResourceType {
  apiVersion: string;
  plural: string;
}

/** A resource type in one namespace or, without one, in the cluster. */
export interface Collection extends ResourceType {
  namespace?: string;
}

export interface ManagedFields {
  manager?: string;
  operation?: string;
  subresource?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    generation?: number;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    ownerReferences?: { uid: string; kind: string; name: string; controller?: boolean }[];
    managedFields?: ManagedFields[];
  };
  [field: string]: unknown;
}

/** An error response from the API server. */
export class KubeError extends Error {
  readonly status: number;
  /** The wait that the `Retry-After` header asks for; 0 without one. */
  readonly retryAfterMs: number;
  constructor(status: number, message: string, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/** An impatient client has given up. */
export class NoAnswer extends Error {}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** Whether the object itself is at fault, so that a retry will not help. An apply with an unknown field gets a 500. */
export function isRefusal(error: unknown): error is KubeError {
  return hasStatus(error, 500) ? error.message.includes("typed patch object") : hasStatus(error, 400, 403, 422);
}

/** Whether the error is transient, so that a retry may work. `kubectl proxy` gives its own failures a 500. */
export function isTransient(error: unknown): boolean {
  if (hasStatus(error, 500)) return !/typed patch object|getting credentials|x509:|no such host/.test(error.message);
  const { code = "" } = error as NodeJS.ErrnoException;
  return hasStatus(error, 408, 429, 502, 503, 504) || code === "ABORT_ERR";
}

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 30_000;

export function unlessAbsent(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error;
}

export interface ClientOptions {
  /** The user agent, which is also the default field manager. */
  userAgent: string;
  timeoutMs?: number;
  /** How often a request that is safe to repeat is sent again. A controller leaves that to its queue. */
  retries?: number;
  /** Whether a request that has timed out fails at once, whatever `retries` says. */
  isImpatient?: boolean;
  /** Receives each request's outcome; `status` is undefined when no answer came. */
  observe?: (method: string, status: number | undefined) => void;
}

export interface Listed<T> {
  items: T[];
  resourceVersion: string;
  /** The token of the next page, if the request had a `limit`. */
  next?: string;
}

type Query = Record<string, string | number | boolean | undefined>;

interface Call {
  method?: string;
  body?: unknown;
  contentType?: string;
  signal?: AbortSignal;
}

export function pathOf({ apiVersion, plural, namespace }: Collection, name?: string, query: Query = {}): string {
  const root = apiVersion.includes("/") ? "/apis" : "/api";
  const given = Object.entries(query).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  const steps = [root, apiVersion, ...(namespace ? ["namespaces", namespace] : []), plural, ...(name ? [name] : [])];
  return `${steps.join("/")}${given.length > 0 ? `?${new URLSearchParams(given as [string, string][]).toString()}` : ""}`;
}

export class KubeClient {
  readonly connection: Connection;
  readonly #options: ClientOptions;
  readonly #transport: typeof http | typeof https;
  readonly #agent: Agent;

  constructor(connection: Connection, options: ClientOptions) {
    this.connection = connection;
    this.#transport = connection.server.startsWith("https:") ? https : http;
    this.#agent = new this.#transport.Agent({ keepAlive: true, timeout: 30_000 });
    this.#options = options;
  }

  /** Gives the object, or undefined on a 404. Any other failure throws. */
  get<T = KubeObject>(collection: Collection, name: string): Promise<T | undefined> {
    return this.#json<T>(pathOf(collection, name)).catch(unlessAbsent);
  }

  async list<T = KubeObject>(collection: Collection, query?: Query): Promise<Listed<T>> {
    type List = { kind: string; metadata: { resourceVersion: string; continue?: string }; items: T[] };
    const list = await this.#json<List>(pathOf(collection, undefined, query));
    // The items of a built-in kind's list come without their own type.
    const type = { apiVersion: collection.apiVersion, kind: list.kind.replace(/List$/, "") };
    const { resourceVersion, continue: next } = list.metadata;
    return { items: list.items.map((item) => ({ ...type, ...item })), resourceVersion, next };
  }

  /** Lists a collection. A kind whose CRD is not installed yet gives an empty list. */
  async listIfServed<T = KubeObject>(collection: Collection, query?: Query): Promise<T[]> {
    return (await this.list<T>(collection, query).catch(unlessAbsent))?.items ?? [];
  }

  /** Gives the plural of each kind that the cluster serves in this API version, by kind. */
  async discover(apiVersion: string): Promise<Map<string, string>> {
    type Served = { resources: { name: string; kind: string }[] };
    const { resources = [] } = (await this.get<Served>({ apiVersion, plural: "" }, "")) ?? {};
    return new Map(resources.flatMap(({ name, kind }) => (name.includes("/") ? [] : [[kind, name]])));
  }

  async version(): Promise<string> {
    return (await this.#json<{ gitVersion: string }>("/version")).gitVersion;
  }

  create(collection: Collection, object: object, query?: Query): Promise<KubeObject> {
    return this.#json(pathOf(collection, undefined, query), { method: "POST", body: object });
  }

  /** Deletes an object, unless it is gone already. It fails with 409 if the name now belongs to another object. */
  async delete(
    collection: Collection,
    { metadata: { name, uid } }: { metadata: { name: string; uid: string } },
  ): Promise<void> {
    // A Job would otherwise leave its pods running.
    const body = { preconditions: { uid }, propagationPolicy: "Background" };
    await this.#json(pathOf(collection, name), { method: "DELETE", body }).catch(unlessAbsent);
  }

  /** Evicts a pod, which respects disruption budgets as a deletion does not. A pod that is gone is no error. */
  async evict({ metadata: { name, namespace, uid } }: KubeObject): Promise<void> {
    const body = {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name },
      deleteOptions: { preconditions: { uid } },
    };
    const path = pathOf({ apiVersion: "v1", plural: "pods", namespace }, `${name}/eviction`);
    await this.#json(path, { method: "POST", body }).catch(unlessAbsent);
  }

  /** A forced server-side apply. */
  apply(collection: Collection, name: string, object: object, query?: Query): Promise<KubeObject> {
    const path = pathOf(collection, name, { ...query, fieldManager: this.#options.userAgent, force: true });
    return this.#json(path, { method: "PATCH", body: object, contentType: "application/apply-patch+yaml" });
  }

  /** Sets whole fields of `object`, or fails with 409 if it has changed since it was read. */
  replaceFields(collection: Collection, object: KubeObject, fields: Record<string, unknown>): Promise<KubeObject> {
    const { name, resourceVersion } = object.metadata;
    const values = Object.entries({ ...fields, "/metadata/resourceVersion": resourceVersion });
    const body = values.map(([path, value]) => ({ op: "add", path, value }));
    return this.#json(pathOf(collection, name), { method: "PATCH", body, contentType: "application/json-patch+json" });
  }

  /** Writes the status of `object`, or fails with 409 if it has changed since it was read. */
  replaceStatus(collection: Collection, object: KubeObject, status: object): Promise<KubeObject> {
    // The whole object is sent: the server ignores a missing annotation, but would drop its owner from managedFields.
    const body = { ...object, status };
    return this.#json(pathOf(collection, `${object.metadata.name}/status`), { method: "PUT", body });
  }

  /** The lines of a streamed answer. It throws if the stream breaks or `signal` fires. */
  async *lines(path: string, signal: AbortSignal): AsyncGenerator<string> {
    let pending = "";
    for await (const chunk of (await this.#send(path, { signal })).setEncoding("utf8")) {
      const lines = (pending + String(chunk)).split("\n");
      pending = lines.pop() ?? "";
      yield* lines;
    }
    if (pending) yield pending;
  }

  close(): void {
    this.#agent.destroy();
  }

  async #json<T>(path: string, call: Call = {}): Promise<T> {
    const { timeoutMs = 20_000, retries = 0, isImpatient } = this.#options;
    // Only a POST is unsafe to repeat, as it may have succeeded. Every other write is an apply or has a precondition.
    const isSafe = call.method !== "POST" || path.includes("dryRun=All");
    for (let attempt = 0; ; attempt++) {
      const signal = timeoutMs === Infinity ? undefined : AbortSignal.timeout(timeoutMs);
      try {
        return parseJson(await text(await this.#send(path, { ...call, signal }))) as T;
      } catch (error) {
        if (isImpatient && signal?.aborted) throw new NoAnswer(`it has not answered in ${timeoutMs / 1000} s`);
        // The request without a timeout waits for a login, and there a reset means that the user pressed Ctrl-C.
        const isCut = timeoutMs !== Infinity && (error as NodeJS.ErrnoException).code === "ECONNRESET";
        if (attempt === retries || !(hasStatus(error, 429) || (isSafe && (isCut || isTransient(error))))) throw error;
        const asked = error instanceof KubeError ? error.retryAfterMs : 0;
        await sleep(Math.min(Math.max(asked, FIRST_PAUSE_MS * 2 ** attempt), LONGEST_PAUSE_MS));
      }
    }
  }

  async #send(
    path: string,
    { method = "GET", body, contentType = "application/json", signal }: Call,
  ): Promise<IncomingMessage> {
    const connectionOptions = await this.connection.options();
    const payload = Buffer.from(body === undefined ? "" : JSON.stringify(body));
    // Without a length, Node would send the body of a DELETE unframed.
    const framing = body === undefined ? {} : { "content-type": contentType, "content-length": payload.length };
    const headers = { ...(connectionOptions.headers as object), "user-agent": this.#options.userAgent, ...framing };
    const url = this.connection.server.replace(/\/$/, "") + path;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      this.#transport
        .request(url, { agent: this.#agent, ...connectionOptions, method, headers, signal }, resolve)
        .on("error", reject)
        .end(payload);
    }).catch((error: unknown) => {
      this.#options.observe?.(method, undefined);
      throw error;
    });
    const status = response.statusCode ?? 0;
    this.#options.observe?.(method, status);
    if (status < 300) return response;
    const retryAfterMs = (Number(response.headers["retry-after"]) || 0) * 1000;
    throw new KubeError(status, refusalIn(await text(response)) ?? `${method} ${path}: HTTP ${status}`, retryAfterMs);
  }
}

/** `JSON.parse` quotes its input when it fails, and that input may be a Secret. */
export function parseJson(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    throw new Error("the API server's answer is not JSON");
  }
}

function refusalIn(body: string): string | undefined {
  try {
    return (JSON.parse(body) as { message?: string }).message;
  } catch {
    // `kubectl proxy` says in one line why it got no answer.
    return /^[^<\n]{1,500}$/.exec(body.trim())?.[0];
  }
}
