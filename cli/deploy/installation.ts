/** A stack's installation as it is in its cluster now. */
import {
  hasStatus,
  pathOf,
  type Collection,
  type KubeClient,
  type KubeObject,
  type ResourceType,
} from "../../lib/kube/client.ts";
import { connectTo } from "../../lib/kube/kubeconfig.ts";
import { CONFIG_MAPS, PODS, SERVICES } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import { checkClusterId } from "../../model/config/base.ts";
import { JOURNAL_ANNOTATION, readJournal, withEntry, type Journal, type JournalEntry } from "../../model/journal.ts";
import { formatProblem } from "../../model/problem.ts";
import { readRecord, RECORD_NAME, type RecordData } from "../../model/record.ts";
import type { StackConfig } from "../../model/systems.ts";
import { EXIT, Failure } from "../failure.ts";

export interface Deployed extends RecordData {
  journal: Journal;
}

const WRITE_ATTEMPTS = 5;

export class Installation {
  readonly config: StackConfig;
  readonly #client: KubeClient;

  private constructor(config: StackConfig, client: KubeClient) {
    this.config = config;
    this.#client = client;
  }

  static async connect(config: StackConfig): Promise<Installation> {
    const { context } = config.cluster;
    const { client, id } = await connectTo(context, "facectl").catch((error: unknown) => {
      throw new Failure(EXIT.couldNotRun, `The cluster of context ${context} cannot be reached: ${messageOf(error)}.`);
    });
    const problem = checkClusterId(config.cluster, id);
    if (problem) throw new Failure(EXIT.finding, formatProblem(problem));
    return new Installation(config, client);
  }

  /** Undefined until a first update has succeeded. */
  async deployed(): Promise<Deployed | undefined> {
    const record = await this.get(CONFIG_MAPS, RECORD_NAME);
    if (!record) return undefined;
    const data = readRecord(record);
    if (!data)
      throw new Failure(
        EXIT.couldNotRun,
        `ConfigMap ${RECORD_NAME} cannot be read. Restore it with pulumi up --refresh.`,
      );
    return { ...data, journal: journalOf(record) };
  }

  /** Adds or replaces an entry of the history. Without a record there is nowhere to keep it. */
  async note(entry: JournalEntry): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const record = await this.get(CONFIG_MAPS, RECORD_NAME);
      if (!record) return;
      const journal = JSON.stringify(withEntry(journalOf(record), entry));
      const fields = { "/metadata/annotations": { ...record.metadata.annotations, [JOURNAL_ANNOTATION]: journal } };
      try {
        await this.#client.replaceFields(this.#in(CONFIG_MAPS), record, fields);
        return;
      } catch (error) {
        if (!hasStatus(error, 409) || attempt === WRITE_ATTEMPTS) throw error;
      }
    }
  }

  get(type: ResourceType, name: string): Promise<KubeObject | undefined> {
    return this.#client.get(this.#in(type), name);
  }

  /** A kind whose CRD is not installed yet has no objects. */
  async list<T extends KubeObject>(type: ResourceType): Promise<T[]> {
    try {
      return (await this.#client.list<T>(this.#in(type))).items;
    } catch (error) {
      if (hasStatus(error, 404)) return [];
      throw error;
    }
  }

  lastLogLines(pod: string, container: string, previous: boolean): Promise<string[]> {
    return this.#read(pathOf(this.#in(PODS), `${pod}/log`, { container, previous, tailLines: 15, limitBytes: 8192 }));
  }

  /** Sends a GET through the API server, so that it works without an edge. It throws unless the answer is a 2xx. */
  async request(service: string, port: number, path: string): Promise<void> {
    await this.#read(pathOf(this.#in(SERVICES), `${service}:${port}/proxy${path}`));
  }

  #read(path: string): Promise<string[]> {
    return Array.fromAsync(this.#client.lines(path, AbortSignal.timeout(10_000)));
  }

  #in(type: ResourceType): Collection {
    return { ...type, namespace: this.config.namespace };
  }
}

function journalOf(record: KubeObject): Journal {
  return readJournal(record.metadata.annotations?.[JOURNAL_ANNOTATION]);
}
