/**
 * A stand-in for one workload: its Deployment, its pod, FACE and Litestream. Its volume and its SQLite file are real, and
 * so are the keeper's fence, its choice of a database and its ledger.
 */
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { placeIdOf, replicaLocationOf } from "../../../model/face/database/data-location.ts";
import { ledgerOn, type Place } from "../../../model/face/database/ledger.ts";
import { asAnnotations } from "../../../model/face/database/binding.ts";
import { APP_LABEL, INSTANCE_LABEL } from "../../../model/kube/objects.ts";
import type { DatabaseReplica } from "../../../services/backup/database.ts";
import { decide } from "../../../services/keeper/decide.ts";
import { isHeldForBackup } from "../../../services/keeper/fence.ts";
import { ledgerLease } from "../../../services/keeper/ledger-lease.ts";
import { LocalDatabase } from "../../../services/keeper/local.ts";
import { Held } from "../../../services/keeper/start.ts";
import { fileFact, FOLDER } from "./facts.ts";
import type { MemoryApi } from "./memory-api.ts";

export const DATABASE_PATH = "/data/face.db";
const STORE = { endpoint: "store", bucket: "replica", tls: false };

/** The drill's rows are in clear, so they can be found in a database's bytes. */
export const rowsIn = (database: Buffer) => [...new Set(database.toString("latin1").match(/(?<=<row )\w+(?=>)/g))];

export class MemoryBackend {
  readonly name: string;
  readonly root: string;
  replica: { txid: number; bytes: Buffer } | undefined;
  /** Litestream sends nothing, until the next pod. */
  isLagging = false;
  /** The image that crashes as it boots. */
  crashing: string | undefined;
  readonly #api: MemoryApi;
  readonly #local: LocalDatabase;
  readonly #env: { name: string; value: string }[];
  readonly #placeId: string;
  readonly #keys: string[];
  readonly #isServer: boolean;

  constructor(api: MemoryApi, folder: string, name: string, isServer: boolean, key: string, image: string) {
    this.name = name;
    this.root = join(folder, name);
    this.#api = api;
    this.#keys = [key];
    this.#isServer = isServer;
    this.#local = new LocalDatabase(this.root + DATABASE_PATH);
    const env = { SERVICE_ROLE: isServer ? "server" : "runner", MINIO_BUCKET: name, FACE_TENANT: "acme" };
    this.#env = Object.entries(env).map(([variable, value]) => ({ name: variable, value }));
    this.#placeId = placeIdOf(replicaLocationOf(this.#env));
    for (const mount of ["data", "connections"]) mkdirSync(join(this.root, mount), { recursive: true });
    api.put("deployments", this.deploymentOf(image, 1));
    api.put("leases", { metadata: { name, annotations: asAnnotations({ keys: [key] }) } });
  }

  deploymentOf(image: string, replicas: number) {
    const labels = { [APP_LABEL]: "face-backend", [INSTANCE_LABEL]: this.name };
    const annotations = { "runink.org/template": image };
    const template = {
      metadata: { labels, annotations },
      spec: { containers: [{ name: "face-backend", image, env: this.#env }] },
    };
    return { metadata: { name: this.name, labels }, spec: { replicas, template } };
  }

  get deployment() {
    return this.#api.all("deployments").get(this.name);
  }

  get image(): string {
    return this.deployment.spec.template.spec.containers[0].image;
  }

  get pod() {
    return this.#api.all("pods").get(this.name);
  }

  get isServing() {
    return this.pod?.status?.conditions !== undefined;
  }

  get #place() {
    return ledgerOn(this.#api.all("leases").get(this.name)).places[this.#placeId];
  }

  /** Does what the Deployment's controller, the kubelet and the keeper would. */
  async settle() {
    const { replicas, template } = this.deployment.spec;
    if (this.pod && (replicas === 0 || this.pod.spec.containers[0].image !== this.image)) await this.stop();
    if (replicas === 0) return;
    if (!this.pod) this.#api.put("pods", { ...template, metadata: { ...template.metadata, name: this.name } });
    if (this.pod.status) return;
    const isHeld = await isHeldForBackup(this.#api.connect(), { namespace: "drill" }).catch(
      (error) => error instanceof Held || Promise.reject(error),
    );
    if (!isHeld) await this.#start();
  }

  async stop() {
    if (this.pod?.status && this.#local.exists && !this.isLagging) {
      await this.sync({ closed: true });
      this.#local.mark({ id: this.#place!.file, txid: this.#place!.txid, state: "closed", keys: this.#keys });
    }
    this.#api.all("pods").delete(this.name);
  }

  async write(slot: string, how: string, text: string) {
    const file = join(this.root, "connections", FOLDER, slot);
    mkdirSync(dirname(file), { recursive: true });
    if (how === "delete") rmSync(file, { force: true });
    else if (how === "put") writeFileSync(file, text);
    if (!this.#isServer) return;
    this.#execute(`INSERT INTO rows VALUES ('<row ${text}>')`);
    await this.sync();
  }

  /** One round of Litestream, and of the keeper's watch. */
  async sync(more: Partial<Place> = {}) {
    const mark = this.#local.read()!;
    const txid = this.isLagging ? mark.txid : mark.txid + 1;
    if (!this.isLagging) this.replica = { txid, bytes: readFileSync(this.#local.path) };
    this.#local.mark({ id: mark.id!, txid, state: "open", keys: this.#keys });
    const lag = this.isLagging ? { reason: "SyncFailing", message: "Litestream does not sync." } : undefined;
    await this.#note({ file: mark.id!, txid, hasData: true, lag, ...more });
  }

  /** What FACE has, or would have if it started now. */
  facts(): string[] {
    const { start } = this.pod?.status ? { start: "keep" } : (this.#decide() as { start?: string });
    const database = {
      keep: () => this.#local.exists && readFileSync(this.#local.path),
      restore: () => this.replica!.bytes,
    }[start ?? ""]?.();
    const folder = join(this.root, "connections");
    const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    return [
      ...(database ? rowsIn(database).map((row) => `row ${row}`) : []),
      ...files
        .map(({ parentPath, name }) => join(parentPath, name))
        .map((file) => fileFact(this.name, relative(join(folder, FOLDER), file), readFileSync(file, "utf8"))),
    ];
  }

  /** `request` is awaited before each request to the store. */
  openReplica(request: () => Promise<unknown>): DatabaseReplica {
    return {
      store: STORE,
      chain: () => request().then(() => this.#chain()),
      download: (file) => request().then(() => writeFileSync(file, this.replica!.bytes)),
      reset: async (file) => {
        await request();
        this.replica = undefined;
        await request();
        if (file) this.replica = { txid: 1, bytes: readFileSync(file) };
      },
    };
  }

  #chain() {
    return { reach: this.replica?.txid ?? 0, newest: this.replica?.txid ?? 0 };
  }

  #decide() {
    const settings = { placeId: this.#placeId, store: STORE, keys: this.#keys };
    const ledger = ledgerOn(this.#api.all("leases").get(this.name));
    return decide({ settings, ledger, hasServed: false, local: this.#local.read(), replica: this.#chain() });
  }

  async #start() {
    const decision = this.#decide();
    if (decision.hold) return;
    const found = this.#local.read();
    const file = decision.start === "keep" ? found!.id! : randomUUID();
    const txid = decision.start === "keep" ? found!.txid : this.#chain().newest;
    if (decision.start !== "keep") rmSync(this.#local.path, { force: true });
    if (decision.start === "restore") writeFileSync(this.#local.path, this.replica!.bytes);
    this.#local.mark({ id: file, txid, state: "open", keys: this.#keys });
    await this.#note({ file, txid, hasData: this.#local.exists, lag: undefined });

    const isReady = this.image !== this.crashing;
    const state = isReady ? { running: {} } : { waiting: { reason: "CrashLoopBackOff" } };
    const conditions = isReady ? [{ type: "Ready", status: "True" }] : undefined;
    const container = { name: "face-backend", state, lastState: { terminated: { exitCode: 1 } }, ready: isReady };
    this.pod.status = { containerStatuses: [container], conditions };
    this.isLagging = false;
    if (this.#isServer && !this.#local.exists) this.#execute("PRAGMA page_size = 512; CREATE TABLE rows (text)");
    if (this.#local.exists) await this.sync();
  }

  #execute(sql: string) {
    const database = new DatabaseSync(this.#local.path);
    database.exec(`PRAGMA synchronous = OFF; ${sql}`);
    database.close();
  }

  #note(fields: Partial<Place>) {
    const placeId = this.#placeId;
    const { importsFrom } = this.#place ?? {};
    const place = {
      run: this.pod.metadata.uid,
      node: "node",
      volume: "claim",
      closed: false,
      importsFrom,
      ...fields,
    } as Place;
    const ledger = ledgerLease(this.#api.connect(), {
      workload: this.name,
      namespace: "drill",
      pod: this.name,
      placeId,
    });
    return ledger.update((before) => ({ ...before, places: { [placeId]: place }, current: placeId }));
  }
}
