/** A stack's installation as it is in its cluster now. */
import type { V1PodSpec } from "@kubernetes/client-node";
import {
  hasStatus,
  pathOf,
  type Collection,
  type KubeClient,
  type KubeObject,
  type ResourceType,
} from "../../lib/kube/client.ts";
import { retryOnConflict } from "../../lib/kube/conflict.ts";
import { connectTo, WrongCluster } from "../../lib/kube/connect.ts";
import { askPod, type Answer, type PodPort } from "../../lib/kube/port-forward.ts";
import { NoKubectl } from "../../lib/kube/proxy.ts";
import type { LivePod } from "../../lib/kube/rollout.ts";
import { CONFIG_MAPS, SECRETS, type Secret } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import { readRecord, RECORD_NAME, releaseIn, type DeployedRelease } from "../../model/plan/record.ts";
import { systemNamespaceOf } from "../../model/plan/system.ts";
import { describeNewerFormat } from "../../model/plan/version.ts";
import { secretReferencesOf } from "../../model/pod/inspect.ts";
import {
  hasSucceeded,
  JOURNAL_ANNOTATION,
  readJournal,
  withEntry,
  type Journal,
  type JournalEntry,
} from "../../model/stack/journal.ts";
import type { Settings } from "../../model/stack/settings.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { digestOf } from "../../model/values/digest.ts";
import { redactor, secretsIn } from "../../model/values/secrecy.ts";
import { cannotRun, EXIT, Failure, refuse } from "../output/failure.ts";
import { keepSettings, readSettings } from "./saved-settings.ts";
import { logLinesOf } from "../../lib/kube/run-pod.ts";

export interface Deployed extends DeployedRelease {
  journal: Journal;
  /** The version of face-infra that deployed it, from 0.3.0 on. */
  version?: string;
}

/** Gives the last entry if it did not succeed, and the record has not been given a release since. */
export function findUnresolved({ journal, since = "" }: Deployed): JournalEntry | undefined {
  const last = journal.at(-1);
  return last && (last.endedAt ?? last.at) >= since && !hasSucceeded(last) ? last : undefined;
}

export interface ConnectOptions {
  /** How long any one request may take. By default, the first waits for as long as a login does. */
  timeoutMs?: number;
  /** Whether to read each object and each list only once. That suits a command that looks once, and changes nothing. */
  isSnapshot?: boolean;
}

/** The plural of each kind, by cluster and API version. A fleet's stacks share a few clusters. */
const discovered = new WeakMap<object, Map<string, Promise<Map<string, string>>>>();

export class LiveInstallation {
  readonly config: StackConfig;
  /** The namespace of each system. */
  readonly namespaces: readonly string[];
  readonly client: KubeClient;
  readonly #plurals: Map<string, Promise<Map<string, string>>>;
  /** A snapshot's answers, by their path. */
  readonly #answers?: Map<string, Promise<unknown>>;

  constructor(config: StackConfig, client: KubeClient, { isSnapshot }: ConnectOptions = {}) {
    this.#plurals = discovered.get(client.connection) ?? new Map<string, Promise<Map<string, string>>>();
    discovered.set(client.connection, this.#plurals);
    if (isSnapshot) this.#answers = new Map();
    this.config = config;
    this.namespaces = config.systems.map((system) => systemNamespaceOf(system, config).namespace);
    this.client = client;
  }

  static async connect(config: StackConfig, options: ConnectOptions = {}): Promise<LiveInstallation> {
    const client = await connectTo(config.cluster, "facectl", options.timeoutMs).catch((error: unknown) => {
      if (error instanceof WrongCluster) refuse(`face:cluster.id: ${error.message}`);
      if (error instanceof NoKubectl) cannotRun(error.message);
      const what = `The cluster of context ${config.cluster.context} cannot be reached`;
      throw new Failure(EXIT.couldNotRun, `${what}: ${messageOf(error)}.`, { cause: error });
    });
    const installation = new LiveInstallation(config, client, options);
    await installation.refuseNewerFormat();
    return installation;
  }

  /** A login that may not read the records can change nothing either, so it is let through. */
  async refuseNewerFormat(): Promise<void> {
    const records = await this.#records().catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      return [];
    });
    const newer = records.map(describeNewerFormat).find(Boolean);
    if (newer) cannotRun(newer);
  }

  /** Reads the deployed release and its history. Gives undefined until a first update has succeeded. */
  async deployed(): Promise<Deployed | undefined> {
    const records = await this.#records();
    if (records.length === 0) return undefined;
    const data = records.map((record) => {
      const what = `ConfigMap ${RECORD_NAME} in ${namespaceOf(record)} cannot be read`;
      return readRecord(record) ?? cannotRun(`${what}. Restore it with pulumi up --refresh.`);
    });
    return { ...releaseIn(data), journal: journalOf(records), version: data[0]?.version };
  }

  /** Adds or replaces an entry of the history. Every record has a copy, so it outlives the removal of a system. */
  async note(entry: Omit<JournalEntry, "number">, settings: Settings): Promise<void> {
    await retryOnConflict(async () => {
      const records = await this.#records();
      const journal = withEntry(journalOf(records), { ...entry, settings: digestOf(settings) });
      for (const record of records) {
        const fields = {
          "/metadata/annotations": { ...record.metadata.annotations, [JOURNAL_ANNOTATION]: JSON.stringify(journal) },
        };
        await this.client.replaceFields({ ...CONFIG_MAPS, namespace: namespaceOf(record) }, record, fields);
      }
      for (const record of records) await keepSettings(this.client, record, journal, settings);
    });
  }

  savedSettings(): Promise<Map<string, Settings>> {
    return readSettings(this.client, this.namespaces);
  }

  get(collection: Collection, name: string): Promise<KubeObject | undefined> {
    return this.#once(pathOf(collection, name), () => this.client.get(collection, name));
  }

  /** Sends `object` as a server-side dry run, which passes through admission and stores nothing. */
  dryRun(collection: Collection, object: Manifest, verb: "create" | "apply"): Promise<KubeObject> {
    const query = { dryRun: "All" };
    return verb === "create"
      ? this.client.create(collection, object, query)
      : this.client.apply(collection, object.metadata.name, object, query);
  }

  list<T extends KubeObject>(collection: Collection, query?: Record<string, string>): Promise<T[]> {
    return this.#once(pathOf(collection, undefined, query), () => this.client.listIfServed<T>(collection, query));
  }

  /** Looks up the resource type of a kind. Gives undefined if the cluster does not serve it. */
  async typeOf(apiVersion: string, kind: string): Promise<ResourceType | undefined> {
    const plurals = this.#plurals.get(apiVersion) ?? this.client.discover(apiVersion);
    this.#plurals.set(apiVersion, plurals);
    const plural = (await plurals.catch(() => undefined))?.get(kind) ?? (await this.#discoverAgain(apiVersion, kind));
    return plural === undefined ? undefined : { apiVersion, plural };
  }

  /** Gives a function that hides these pods' secrets in a text. It rejects if the caller may not read one. */
  async redactorFor(pods: readonly { namespace: string; spec: V1PodSpec }[]): Promise<(text: string) => string> {
    const names = pods.flatMap(({ namespace, spec }) =>
      secretReferencesOf(spec).map(({ name }) => `${namespace}/${name}`),
    );
    const secrets = await Promise.all(
      [...new Set(names)].map((id) => {
        const [namespace, name = ""] = id.split("/");
        return this.client.get<Secret>({ ...SECRETS, namespace }, name);
      }),
    );
    const values = secrets.flatMap((secret) =>
      Object.values(secret?.data ?? {}).map((encoded) => Buffer.from(encoded, "base64")),
    );
    return redactor([...values, ...secretsIn(pods).map((secret) => Buffer.from(secret))]);
  }

  /** Gives the end of a container's log with the pod's secrets hidden, since a program may print them. */
  async lastLogLines(pod: LivePod, container: string, previous: boolean, tailLines = 15): Promise<string[]> {
    const redact = await this.redactorFor([{ namespace: namespaceOf(pod), spec: pod.spec ?? { containers: [] } }]);
    const lines = logLinesOf(this.client, pod, { container, previous, tailLines });
    // Each line is redacted before it is shortened, or half of a secret could remain.
    return Array.fromAsync(lines, (line) => redact(line).slice(0, 1000));
  }

  close(): void {
    this.client.close();
  }

  ask(pod: PodPort, path: string): Promise<Answer> {
    return askPod(this.client.connection, pod, path);
  }

  #once<T>(path: string, read: () => Promise<T>): Promise<T> {
    const answer = this.#answers?.get(path) ?? read();
    this.#answers?.set(path, answer);
    return answer as Promise<T>;
  }

  /** Repeats API discovery, since an update may have installed the kind after the first lookup. */
  async #discoverAgain(apiVersion: string, kind: string): Promise<string | undefined> {
    const plurals = this.client.discover(apiVersion);
    this.#plurals.set(apiVersion, plurals);
    return (await plurals).get(kind);
  }

  async #records(): Promise<KubeObject[]> {
    const found = this.namespaces.map((namespace) => this.get({ ...CONFIG_MAPS, namespace }, RECORD_NAME));
    return (await Promise.all(found)).filter((record) => record !== undefined);
  }
}

/** Reads the history from the first record that has one. The record of a newly added system has none yet. */
function journalOf(records: readonly KubeObject[]): Journal {
  return readJournal(records.map(({ metadata }) => metadata.annotations?.[JOURNAL_ANNOTATION]).find(Boolean));
}
