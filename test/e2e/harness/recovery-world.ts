/**
 * The recovery drill's cluster on the sandbox: the real operator, keeper, Litestream, Jobs, helpers, rclone and two
 * SeaweedFS stores. The command runs in this process, and a patch of the ControlPlane stands in for its Pulumi update.
 */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AwsClient } from "aws4fetch";
import { ask } from "../../../cli/backup/job.ts";
import { LiveInstallation } from "../../../cli/cluster/live-installation.ts";
import type { KubeClient } from "../../../lib/kube/client.ts";
import { connectTo } from "../../../lib/kube/connect.ts";
import { bundleOwnProgram } from "../../../lib/programs.ts";
import { buildBackups } from "../../../model/face/backup/objects.ts";
import { backupSection } from "../../../model/face/backup/settings.ts";
import { stateOn } from "../../../model/face/backup/state.ts";
import { fingerprintOf } from "../../../model/face/secrets/envelope-key.ts";
import { until } from "../../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../../sandbox/images/tags.ts";
import { loadEnvelope } from "../../../sandbox/stand-ins/backend/envelope.ts";
import { openRows } from "../../../sandbox/stand-ins/backend/rows.ts";
import type { Seen, Steps, World } from "../../support/recovery/drill.ts";
import { fileFact, FOLDER, objectFact, readVault, type StoredObject } from "../../support/recovery/facts.ts";
import { SLOTS, type Fault } from "../../support/recovery/sequences.ts";
import { controlPlane, CP, prepare } from "./by-hand.ts";
import { Namespace } from "./namespace.ts";
import { Vault } from "./vault.ts";

const NAME = "face-control-plane";

/** About how long each kind of Job takes on two cores, and how many steps a command has. */
const SECONDS = { create: 8, restore: 22, checkpoint: 22 };
const COMMAND_STEPS = 14;

type Bucket = (path: string, init?: RequestInit) => Promise<Response>;

async function bucketOf(space: Namespace, bucket: string): Promise<Bucket> {
  const keys = (await space.secret("objectstore-creds"))!;
  const client = new AwsClient({
    accessKeyId: keys["access-key"]!,
    secretAccessKey: keys["secret-key"]!,
    service: "s3",
    region: "us-east-1",
  });
  const url = await space.cluster().expose(space.name, "face-objectd", 9000);
  return (path, init) => until("the store", () => client.fetch(`${url}/${bucket}${path}`, init), 30_000);
}

async function readObject(bucket: Bucket, key: string): Promise<StoredObject | undefined> {
  const response = await bucket(`/${key}`);
  const bytes = Buffer.from(await response.arrayBuffer());
  return response.ok ? { bytes, tag: response.headers.get("x-amz-meta-tag") ?? undefined } : undefined;
}

export class SandboxWorld extends Namespace implements World {
  readonly tenant = "acme";
  readonly keepLast = 2;
  /** By kind, how many faults have met something that was under way. */
  readonly struck: Record<string, number> = {};
  readonly #vault = new Vault();
  readonly #folder = mkdtempSync(join(tmpdir(), "face-drill-"));
  readonly #uploads = new Map<string, StoredObject>();
  #client!: KubeClient;
  #records!: Bucket;
  #backups!: Bucket;
  #key!: string;
  #image: string = IMAGE_TAGS.backend;
  #replicas = 1;

  constructor() {
    super("recovery");
  }

  async install() {
    const [settings] = await Promise.all([this.#vault.start(), prepare(this, { store: true })]);
    await this.putSecret("face-backup", (await this.#vault.secret("objectstore-creds"))!);
    const options = {
      ...backupSection.parse({ ...settings, keep: { last: this.keepLast, daily: 0, weekly: 0, monthly: 0 } }),
      namespace: this.name,
      nodeImage: IMAGE_TAGS.node,
      imagePullPolicy: "IfNotPresent" as const,
      store: "face-objectd:9000",
      isRestoring: false,
    };
    await this.apply(...buildBackups(options, bundleOwnProgram), controlPlane({ storage: { size: "1Gi" } }));
    await this.ready(CP);
    process.env.KUBECONFIG = this.cluster().kubeconfig;
    this.#client = await connectTo({ context: (await this.kubectl("config", "current-context")).trim() }, "facectl");
    this.#key = (await this.secret("core-envelope-kek"))!.CORE_ENVELOPE_KEK!;
    this.#records = await bucketOf(this, "core");
    this.#backups = await bucketOf(this.#vault, "backups");
  }

  override async remove() {
    this.#client?.close();
    await Promise.all([super.remove(), this.#vault.remove()]);
    rmSync(this.#folder, { recursive: true });
  }

  async observe(): Promise<Seen> {
    await this.#awaitScale();
    const lease = (name: string) =>
      this.#client.get({ apiVersion: "coordination.k8s.io/v1", plural: "leases", namespace: this.name }, name);
    const isServing = this.#replicas > 0;
    return {
      live: isServing ? await this.#readLive() : undefined,
      isServing,
      backups: readVault(await until("the vault", () => this.#readVault()), [this.#key], (bytes) =>
        this.#rowsIn(bytes),
      ),
      record: stateOn(await lease("face.backup")).restore,
      installation: (await lease("face.ledgers"))!.metadata.uid,
      key: fingerprintOf(this.#key)!,
      image: this.#image,
    };
  }

  async write(slot: string, how: string, text: string) {
    const key = `${FOLDER}/${slot}`;
    const body = (how === "retag" && (await readObject(this.#records, key))?.bytes) || text;
    await this.#records(
      `/${key}`,
      how === "delete" ? { method: "DELETE" } : { method: "PUT", body, headers: { "x-amz-meta-tag": text } },
    );
    if (how !== "retag")
      await this.#inPod(how === "delete" ? `rm -f ${key}` : `mkdir -p $(dirname ${key}); printf ${text} > ${key}`);
    await this.addRow(text);
    // A regular backup has a row once Litestream has sent it, which it does each second.
    await sleep(1000);
  }

  async command<T>(fault: Fault | undefined, run: (steps: Steps) => Promise<T>) {
    let stepsLeft = fault?.kind === "kill command" ? Math.floor(fault.at * COMMAND_STEPS) : Infinity;
    const step = (count: number) => {
      if (stepsLeft === 0 && count > 0) this.#note("kill command");
      if ((stepsLeft -= count) < 0) throw new Error("Killed.");
    };
    const clientFor = (count: number) =>
      new Proxy(this.#client, {
        get:
          (client, method) =>
          (...args) => (step(count), client[method](...args)),
      });
    const installation = new LiveInstallation({ systems: [], namespace: this.name } as never, clientFor(0));
    const session = { say: () => {}, interrupted: new AbortController().signal } as never;
    const scale = async (replicas: number) => {
      step(1);
      await this.#scale(replicas);
      step(1);
      await this.#awaitScale();
    };
    const stack = this.name;
    return run({
      stack,
      namespace: this.name,
      client: clientFor(1),
      say: () => {},
      ask: async (request) => {
        step(1);
        const job = ask(session, installation, request);
        return request.do in SECONDS ? this.#under(fault, SECONDS[request.do], job, () => (stepsLeft = -1)) : job;
      },
      stopWriters: (onAgreed) =>
        onAgreed()
          .then(() => scale(0))
          .then(() => ({ ok: true, stack })),
      startWriters: (doubt) => scale(1).then(() => ({ ok: true, stack, outcome: doubt ? "deployed" : "verified" })),
      deployImage: async (image) => {
        step(1);
        if (!(await this.#deploy(image, undefined))) throw new Error("The checkpoint failed.");
      },
    });
  }

  async release(image: string, fault: Fault | undefined) {
    await this.#deploy(image, fault?.kind.includes("command") ? undefined : fault);
  }

  nextImage() {
    return this.#image === IMAGE_TAGS.backend ? IMAGE_TAGS.backendNext : IMAGE_TAGS.backend;
  }

  async loseUpload(key: string) {
    await this.#backups(`/face/${key}`, { method: "DELETE" });
    this.#note("upload lost");
  }

  /** Of the mishaps, it has only `suspended`. */
  mishap() {
    return this.#scale(0);
  }

  async awaitJobs() {
    const isOver = ({ status }) => status?.succeeded ?? status?.failed;
    const jobs = { apiVersion: "batch/v1", plural: "jobs", namespace: this.name };
    await until("the Jobs to end", async () => (await this.#client.list(jobs)).items.every(isOver as never), 300_000);
  }

  async repair() {}

  async #scale(replicas: number) {
    this.#replicas = replicas;
    await this.patch(CP, { spec: { replicas } });
  }

  #awaitScale() {
    return this.reaches(CP, this.#replicas > 0 ? "Available" : "Suspended", 240_000);
  }

  /** False if the checkpoint has failed, and the change was taken back. */
  async #deploy(image: string, fault: Fault | undefined) {
    await this.patch(CP, { spec: { image } });
    const hasEnded = async () => {
      const { metadata, status } = await this.get(CP);
      const { reason } = status.conditions.find(({ type }) => type === "Ready");
      return (
        status.observedGeneration === metadata.generation &&
        /^(Available|Suspended|CheckpointFailed)$/.exec(reason)?.[0]
      );
    };
    const reason = await this.#under(fault, SECONDS.checkpoint, until("the release", hasEnded, 300_000));
    if (reason === "CheckpointFailed") await this.patch(CP, { spec: { image: this.#image } });
    else this.#image = image;
    await this.#awaitScale();
    return this.#image === image;
  }

  /** Lets the fault strike at some moment of `work`, unless that has ended by then. */
  async #under<T>(fault: Fault | undefined, seconds: number, work: Promise<T>, killCommand = () => {}) {
    if (!fault || fault.kind === "kill command") return work;
    let isOver = false;
    const ended = work.catch(() => {}).then(() => (isOver = true));
    const store = { "store down": this as Namespace, "vault down": this.#vault }[fault.kind as string];
    const select = (down: string | null) => store?.patch("service/face-objectd", { spec: { selector: { down } } });
    await Promise.race([ended, sleep(fault.at * seconds * 1000)]);
    while (!isOver) {
      if (store) await select("true");
      else if (fault.kind === "command killed during Job") killCommand();
      else if (!(await this.#kill(fault.kind === "kill Job" ? "job-name" : "runink.org/backup-of"))) continue;
      this.#note(fault.kind);
      break;
    }
    await ended;
    await select(null);
    return work;
  }

  async #kill(labelSelector: string) {
    await sleep(100);
    const { items } = await this.#client.list<ReturnType<typeof JSON.parse>>(
      { apiVersion: "v1", plural: "pods", namespace: this.name },
      { labelSelector },
    );
    const running = items.flatMap(({ status }) => status.containerStatuses ?? []).find(({ state }) => state.running);
    return (
      running &&
      this.cluster()
        .killContainer(running.containerID)
        .then(
          () => true,
          () => false,
        )
    );
  }

  #note(fault: string) {
    this.struck[fault] = (this.struck[fault] ?? 0) + 1;
  }

  #inPod(script: string) {
    return this.kubectl(
      "exec",
      `deployment/${NAME}`,
      "-c",
      "face-backend",
      "--",
      "sh",
      "-ec",
      `cd /connections; ${script}`,
    );
  }

  async #readLive() {
    const facts = (await this.rows()).map((row) => `row ${row}`);
    for (const slot of SLOTS) {
      const object = await readObject(this.#records, `${FOLDER}/${slot}`);
      if (object) facts.push(objectFact(slot, object));
    }
    const files = await this.#inPod(
      `for file in $(find . -path './${FOLDER}/*' -type f); do echo "$file $(cat $file)"; done`,
    );
    for (const [, slot, text] of files.matchAll(RegExp(`^\\./${FOLDER}/(\\S+) (.*)$`, "gm")))
      facts.push(fileFact(NAME, slot!, text!));
    return new Set(facts);
  }

  /** Undefined if an object has gone between the listing and its download. No upload is ever written twice. */
  async #readVault() {
    const vault = new Map<string, StoredObject>();
    for (let after: string | undefined = ""; after !== undefined;) {
      const response = await this.#backups(`?list-type=2&start-after=${after}`);
      const page = await response.text();
      if (!response.ok && !page.includes("NoSuchBucket")) return undefined;
      const keys = [...page.matchAll(/<Contents><Key>face\/([^<]+[^/])</g)].map(([, key]) => key!);
      for (const key of keys) {
        const object = this.#uploads.get(key) ?? (await readObject(this.#backups, `face/${key}`));
        if (!object) return undefined;
        for (const map of [vault, this.#uploads]) map.set(key, object);
      }
      after = page.includes("<IsTruncated>true<") ? `face/${keys.at(-1)}` : undefined;
    }
    return vault;
  }

  #rowsIn(bytes: Buffer) {
    const file = join(mkdtempSync(join(this.#folder, "rows-")), "face.db");
    writeFileSync(file, bytes);
    return openRows(file, loadEnvelope({ CORE_ENVELOPE_KEK: this.#key })).list();
  }
}
