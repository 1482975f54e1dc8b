/**
 * The recovery drill's cluster in memory. The Jobs, their helpers and the operator's checkpoint are the real code. Each
 * request of a command, a Job or a helper is a step at which it can be killed.
 */
import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Request } from "../../../model/face/backup/manifest.ts";
import { CHECKPOINTS_ANNOTATION } from "../../../model/face/backup/freshness.ts";
import { STATE_ANNOTATION, stateOn } from "../../../model/face/backup/state.ts";
import { fingerprintOf } from "../../../model/face/secrets/envelope-key.ts";
import { LEDGER_ANNOTATION } from "../../../model/face/database/ledger.ts";
import { awaitCheckpoint } from "../../../operator/face/checkpoint.ts";
import { runTask } from "../../../services/backup/helper.ts";
import { Keyring } from "../../../services/backup/keyring.ts";
import { Lock } from "../../../services/backup/lock.ts";
import { list, serve } from "../../../services/backup/requests.ts";
import { Vault } from "../../../services/backup/vault.ts";
import type { Seen, Steps, World } from "./drill.ts";
import { FOLDER, objectFact, readVault } from "./facts.ts";
import { MemoryApi } from "./memory-api.ts";
import { DATABASE_PATH, MemoryBackend, rowsIn } from "./memory-backend.ts";
import { MemoryStores, type Store } from "./memory-storage.ts";
import type { Fault, Mishap } from "./sequences.ts";

const WRONG_KEY = randomBytes(32).toString("base64");
const ROOT = "backups/face";
/** FACE encrypts the first bucket itself, and a backup the second. */
const pathOf = (slot: string) => `${slot === "b" ? "more" : "core"}/${FOLDER}/${slot}`;
const copy = <T>(value: T): T => JSON.parse(JSON.stringify(value));

/** About how many steps a fault can fall on, in the longest command. */
const STEPS = {
  "kill command": 14,
  "command killed during Job": 110,
  "kill Job": 130,
  "kill helper": 90,
  "store down": 22,
  "vault down": 110,
  "upload lost": 12,
};

interface Process {
  isKilled?: boolean;
}

export class MemoryWorld implements World {
  readonly tenant = "acme";
  readonly keepLast: number;
  readonly #folder = mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "face-drill-"));
  readonly stores = new MemoryStores();
  api!: MemoryApi;
  #backends!: MemoryBackend[];
  #key!: string;
  /** Those of lost installations are retired keys, as after a restore with their escrow. */
  readonly #everyKey: string[] = [];
  /** What the envelope's Secret holds now. */
  #secret!: string;
  #clock = Date.parse("2027-01-01T00:00:00Z");
  #serial = 0;
  #fault: { kind: Fault["kind"]; stepsLeft: number } | undefined;
  /** A Job that stands still at some step, since its command was killed there. */
  #orphan: { goOn: () => void; wait: Promise<void>; ended?: Promise<unknown> } | undefined;
  #onOrphaned = () => {};

  constructor(keepLast: number) {
    this.keepLast = keepLast;
  }

  /** Makes a new installation, with a new key, beside whatever the vault has. */
  async install() {
    const folder = mkdtempSync(join(this.#folder, "volumes-"));
    this.#secret = this.#key = randomBytes(32).toString("base64");
    this.#everyKey.unshift(this.#key);
    this.api = new MemoryApi();
    this.api.put("leases", { metadata: { name: "face.ledgers", uid: `installation-${++this.#serial}` } });
    this.api.put("leases", { metadata: { name: "face.backup", annotations: { [CHECKPOINTS_ANNOTATION]: "true" } } });
    const jobTemplate = { spec: { template: { spec: { containers: [{ name: "face-backup" }] } } } };
    this.api.put("cronjobs", { metadata: { name: "face-backup" }, spec: { jobTemplate } });
    this.#backends = ["face-control-plane", "face-runner-etl"].map(
      (name, index) => new MemoryBackend(this.api, folder, name, index === 0, fingerprintOf(this.#key)!, "face:0"),
    );
    this.api.onEvict = async ({ metadata }) => {
      await this.#backends.find(({ name }) => name === metadata.name)!.stop();
      await this.#settle();
    };
    this.stores.objects.store.clear();
    this.stores.buckets.store.add("core").add("face").add("more");
    await this.#settle();
    return this;
  }

  remove() {
    rmSync(this.#folder, { recursive: true });
  }

  async observe(): Promise<Seen> {
    await this.#settle();
    const { store, vault } = this.stores.objects;
    const objects = [...store].map(([key, object]) => objectFact(key.split(`${FOLDER}/`)[1]!, object));
    return {
      live: new Set([...objects, ...this.#backends.flatMap((backend) => backend.facts())]),
      isServing: this.#backends.every((backend) => backend.isServing),
      backups: readVault(
        new Map([...vault].map(([key, object]) => [key.slice(ROOT.length + 1), object])),
        [...this.#everyKey, WRONG_KEY],
        rowsIn,
      ),
      record: stateOn(this.#lease("face.backup")).restore,
      installation: this.#lease("face.ledgers").metadata.uid,
      key: fingerprintOf(this.#key)!,
      image: this.#backends[0]!.image,
    };
  }

  async write(slot: string, how: string, text: string) {
    const { store } = this.stores.objects;
    const bytes = (how === "retag" && store.get(pathOf(slot))?.bytes) || Buffer.from(text);
    if (how === "delete") store.delete(pathOf(slot));
    else this.stores.put("store", pathOf(slot), { bytes, tag: text });
    for (const backend of this.#backends) await backend.write(slot, how, text);
  }

  async command<T>(fault: Fault | undefined, run: (steps: Steps) => Promise<T>) {
    const command: Process = {};
    const step = () => this.#step(command, "kill command");
    const scale = async (replicas: number) => {
      for (const backend of this.#backends) {
        await step();
        backend.deployment.spec.replicas = replicas;
        await backend.settle();
      }
      await step();
    };
    const ask = async (request: Request) => {
      await step();
      if (request.do === "list")
        return copy(
          await list(
            this.#vaultFor(() => step()),
            request,
          ),
        );
      await this.awaitJobs();
      const orphaned = new Promise<never>((_done, fail) => {
        this.#onOrphaned = () => {
          command.isKilled = true;
          this.#orphan!.ended = job.catch(() => {});
          fail(new Error("Killed."));
        };
      });
      const job = Promise.resolve().then(() => this.#runJob(request, `job-${++this.#serial}`));
      return Promise.race([job, orphaned]);
    };
    const stack = "drill";
    return this.#under(fault, () =>
      run({
        stack,
        namespace: stack,
        client: this.api.connect(step),
        say: () => {},
        ask: ask as Steps["ask"],
        stopWriters: (onAgreed) =>
          onAgreed()
            .then(() => scale(0))
            .then(() => ({ ok: true, stack })),
        startWriters: async (doubt) => {
          await scale(1);
          const ok = this.#backends.every((backend) => backend.isServing);
          return { ok, stack, outcome: ok ? (doubt ? "deployed" : "verified") : "failed" };
        },
        deployImage: async (image) => {
          await step();
          if (!(await this.#deploy(image))) throw new Error("The checkpoint failed.");
        },
      }),
    );
  }

  async release(image: string, fault: Fault | undefined) {
    await this.#under(fault, () => this.#deploy(image));
  }

  nextImage() {
    return `face:${++this.#serial}`;
  }

  async loseUpload(key: string) {
    this.stores.objects.vault.delete(`${ROOT}/${key}`);
  }

  async mishap(mishap: Mishap, upload: string | undefined) {
    const [controlPlane, runner] = this.#backends as [MemoryBackend, MemoryBackend];
    if (mishap === "cluster lost") await this.install();
    if (mishap === "wrong key") this.#secret = WRONG_KEY;
    if (mishap === "ledger deleted" && runner.isServing)
      delete this.#lease(runner.name).metadata.annotations[LEDGER_ANNOTATION];
    if (mishap === "replica lags" && this.#backends.every((backend) => backend.isServing)) {
      controlPlane.isLagging = true;
      await controlPlane.write("a", "retag", `late${++this.#serial}`);
    }
    if (mishap === "release crashes") {
      controlPlane.crashing = controlPlane.image;
      await controlPlane.stop();
    }
    if (mishap === "suspended" || (mishap === "replica emptied" && controlPlane.isServing)) {
      for (const backend of this.#backends) backend.deployment.spec.replicas = 0;
      await this.#settle();
      if (mishap === "replica emptied") controlPlane.replica = undefined;
    }
    const stored = this.stores.objects.vault.get(`${ROOT}/${upload}`);
    if (mishap === "upload rots" && stored) stored.bytes = Buffer.alloc(stored.bytes.length, "?");
  }

  async awaitJobs() {
    const orphan = this.#orphan;
    const fault = this.#fault;
    this.#orphan = this.#fault = undefined;
    orphan?.goOn();
    await orphan?.ended;
    this.#fault = fault;
  }

  async repair() {
    this.#secret = this.#key;
    for (const backend of this.#backends) {
      if (backend.crashing) await backend.stop();
      backend.crashing = undefined;
    }
  }

  #lease(name: string) {
    return this.api.all("leases").get(name);
  }

  async #settle() {
    for (const backend of this.#backends) await backend.settle();
  }

  async #under<T>(fault: Fault | undefined, run: () => Promise<T>) {
    this.#fault = fault && { kind: fault.kind, stepsLeft: Math.floor(fault.at * STEPS[fault.kind]) };
    return run().finally(() => (this.#fault = undefined));
  }

  /** Counts a step against the fault, if it is of this kind. True from the moment that the fault comes. */
  #hasCome(kind: Fault["kind"]) {
    return this.#fault?.kind === kind && this.#fault.stepsLeft-- <= 0;
  }

  async #step(process: Process, kind: Fault["kind"]) {
    if (this.#hasCome(kind)) {
      process.isKilled = true;
      this.#fault = undefined;
    }
    if (process.isKilled) throw new Error("Killed.");
  }

  async #request(step: () => Promise<void>, store: Store, isUpload = false) {
    await step();
    if (this.#hasCome(`${store} down`)) throw new Error(`The ${store} does not answer.`);
    if (!isUpload || !this.#hasCome("upload lost")) return true;
    this.#fault = undefined;
    return false;
  }

  #vaultFor(step: () => Promise<void>, envelopeKeys: string[] = []) {
    const storage = this.stores.open((store, isUpload) => this.#request(step, store, isUpload));
    return new Vault(storage, `vault:${ROOT}`, this.#folder, {
      progress: () => {},
      keyring: new Keyring(envelopeKeys),
    });
  }

  async #runJob(request: Parameters<typeof serve>[1], uid: string, hasCommand = true) {
    const job: Process = {};
    const step = async () => {
      if (hasCommand && this.#hasCome("command killed during Job")) {
        const { promise: wait, resolve: goOn } = Promise.withResolvers<void>();
        this.#fault = undefined;
        this.#orphan = { wait, goOn };
        this.#onOrphaned();
      }
      await this.#orphan?.wait;
      await this.#step(job, "kill Job");
    };
    const running = new Set<Process>();
    const start = (name: string, task, awaitTask = () => Promise.reject<never>()) => {
      const helper: Process = {};
      running.add(helper);
      const helperStep = () => step().then(() => this.#step(helper, "kill helper"));
      const backend = this.#backends.find((candidate) => candidate.name === name)!;
      const envelopeKeys = [this.#secret, ...this.#everyKey.slice(1)];
      const context = {
        vault: this.#vaultFor(helperStep, envelopeKeys),
        volumeRoot: backend.root,
        databasePath: DATABASE_PATH,
        openReplica: () => backend.openReplica(() => this.#request(helperStep, "store")),
        envelopeKeys,
        escrowTo: [],
        awaitTask,
      };
      return runTask(context, copy(task)).finally(() => (helper.isKilled = true));
    };
    const waiting = new Map();
    const helpers = {
      run: async (tasks) => {
        const results = new Array<never>();
        for (const [{ name }, task] of tasks)
          results.push(copy(await (waiting.get(name)?.(task) ?? start(name, task))));
        return results;
      },
      standBy: async (tasks) => {
        for (const [{ name }, task] of tasks) {
          const ready = Promise.withResolvers<void>();
          const assigned = Promise.withResolvers<never>();
          const result = start(name, task, () => (ready.resolve(), assigned.promise));
          await Promise.race([ready.promise, result]);
          waiting.set(name, (next: never) => (assigned.resolve(copy(next)), result));
        }
      },
      dismiss: async () => running.forEach((helper) => (helper.isKilled = true)),
    };
    const client = this.api.connect(step);
    const keep = { last: this.keepLast, daily: 0, weekly: 0, monthly: 0 };
    const plan = { keep, escrowTo: [], moreBuckets: ["more"], workloads: this.#backends.map(({ name }) => name) };
    const now = () => new Date((this.#clock += 1000));
    const run = {
      client,
      namespace: "drill",
      plan,
      vault: this.#vaultFor(step),
      helpers,
      lock: new Lock(client, "drill", uid),
      now,
    };

    // Its pod never ends, as with an injected sidecar.
    const labels = { "batch.kubernetes.io/controller-uid": uid };
    const pod = this.api.put("pods", { metadata: { name: uid, labels } });
    const end = (exitCode: number) =>
      (pod.status = { containerStatuses: [{ name: "face-backup", state: { terminated: { exitCode } } }] });
    return serve(run, copy(request), new AbortController()).then(
      (result) => (end(0), copy(result)),
      (error) => (end(1), Promise.reject(error)),
    );
  }

  /** Reconciles as the operator does, until the image is deployed or its checkpoint has failed. */
  async #deploy(image: string) {
    await this.awaitJobs();
    const [controlPlane] = this.#backends as [MemoryBackend];
    const cache = (plural: string) => ({
      collection: { plural },
      get: (name: string) => this.api.all(plural).get(name),
      values: () => [...this.api.all(plural).values()],
      note: () => {},
      refresh: async () => {},
    });
    const manager = { client: this.api.connect(), namespace: "drill" };
    const view = {
      manager,
      leases: cache("leases"),
      deployments: cache("deployments"),
      pods: cache("pods"),
      now: () => new Date(),
    };
    const resource = { metadata: { name: controlPlane.name, uid: "resource" } };
    const reconcile = (wanted: string) =>
      awaitCheckpoint(
        controlPlane.deploymentOf(wanted, 1) as never,
        resource as never,
        view as never,
        async () => undefined,
      );

    let report = await reconcile(image);
    const job = this.api.all("jobs").get("face-checkpoint");
    if (job) {
      const request = JSON.parse(job.spec.template.spec.containers[0].args[0]);
      await this.#runJob(request, job.metadata.uid, false).catch(
        (error) => error instanceof TypeError && Promise.reject(error),
      );
      report = await reconcile(image);
    }
    for (const backend of report ? [] : this.#backends)
      this.api.put("deployments", backend.deploymentOf(image, backend.deployment.spec.replicas));
    await this.#settle();
    await reconcile(controlPlane.image);
    // Whatever hold is left lapses.
    const { annotations } = this.#lease("face.backup").metadata;
    annotations[STATE_ANNOTATION] = JSON.stringify({ ...stateOn(this.#lease("face.backup")), hold: undefined });
    return !report;
  }
}
