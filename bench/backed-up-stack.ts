/** A stack with backups, and a second SeaweedFS store for them, on a sandbox of their own. */
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { KubeObject } from "../lib/kube/client.ts";
import type { Request } from "../model/face/backup/manifest.ts";
import { buildJob } from "../model/face/backup/objects.ts";
import type { RestoreRecord } from "../model/face/backup/restore-record.ts";
import { BACKUP_LEASE, STATE_ANNOTATION } from "../model/face/backup/state.ts";
import { NAMES, PORTS, SECRETS } from "../model/face/contract.ts";
import { buildObjectStore } from "../model/face/object-store.ts";
import type { Manifest } from "../model/kube/manifest.ts";
import { buildNamespace } from "../model/kube/objects.ts";
import { IMAGE_TAGS } from "../sandbox/images/tags.ts";
import { createProject } from "../sandbox/project.ts";
import { ensureRclone } from "../sandbox/tools/cluster-tools.ts";
import { run } from "../sandbox/tools/programs.mjs";
import type { Sample } from "./row.ts";
import { BenchEnvironment } from "./environment.ts";

export const STACK = "saved";
const VAULT = "vault";
const KEYS = { "access-key": "bench-access", "secret-key": "bench-secret-0123456789" };
const STORE_SIZE = "20Gi";

/** A backup copies the objects of `core` as they are, since FACE has encrypted them. It encrypts those of `more`. */
export type Bucket = "core" | "more";

const urlOf = (namespace: string): string => `http://${NAMES.objectStore}.${namespace}.svc:${PORTS.store}`;

/** rclone's variables for the two stores, with as many transfers as a backup has. `crypt:` is a folder of the second. */
function remotesAt(store: string, vault: string): Record<string, string> {
  const remote = (name: string, ENDPOINT: string): [string, string][] =>
    Object.entries({
      TYPE: "s3",
      PROVIDER: "Other",
      ENDPOINT,
      ACCESS_KEY_ID: KEYS["access-key"],
      SECRET_ACCESS_KEY: KEYS["secret-key"],
    }).map(([option, value]) => [`RCLONE_CONFIG_${name}_${option}`, value]);
  return {
    ...Object.fromEntries([...remote("STORE", store), ...remote("VAULT", vault)]),
    RCLONE_CONFIG_CRYPT_TYPE: "crypt",
    RCLONE_CONFIG_CRYPT_REMOTE: "vault:baseline/more",
    RCLONE_CONFIG: "/dev/null",
    RCLONE_TRANSFERS: "8",
  };
}

export class BackedUpStack {
  readonly environment: BenchEnvironment;

  private constructor(environment: BenchEnvironment) {
    this.environment = environment;
  }

  static async open(): Promise<BackedUpStack> {
    const environment = await BenchEnvironment.open();
    const secret = (namespace: string, name: string): Manifest => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace, name },
      stringData: KEYS,
    });
    const existingSecrets = [SECRETS.sharedStore.name, SECRETS.backup.name];
    const images = {
      image: IMAGE_TAGS.objectStore,
      nodeImage: IMAGE_TAGS.node,
      imagePullPolicy: "IfNotPresent",
    } as const;
    await environment.apply([
      ...[STACK, VAULT].map((name) => buildNamespace(name, "privileged")),
      secret(VAULT, SECRETS.sharedStore.name),
      ...existingSecrets.map((name) => secret(STACK, name)),
      ...buildObjectStore({ ...images, namespace: VAULT, size: STORE_SIZE }),
    ]);
    createProject(environment.project);
    const backup = {
      url: urlOf(VAULT),
      bucket: "backups",
      image: IMAGE_TAGS.rclone,
      schedule: "0 0 29 2 *",
      moreBuckets: ["more"],
      keep: { last: 100 },
    };
    const objectStore = { bundled: true, image: IMAGE_TAGS.objectStore, size: STORE_SIZE };
    await environment.addStack(STACK, { runners: {}, existingSecrets, objectStore, backup });
    await environment.facectl("up", STACK);
    return new BackedUpStack(environment);
  }

  /** Puts random objects into a bucket of FACE's store. */
  async fill(
    bucket: Bucket,
    { objects, bytes, folders }: Record<"objects" | "bytes" | "folders", number>,
  ): Promise<void> {
    const files = join(this.environment.folder, "objects");
    for (let index = 0; index < objects; index++) {
      const folder = join(files, String(index % folders));
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, String(index)), randomBytes(bytes));
    }
    await this.rclone(["copy", files, `store:${bucket}`, "--no-check-dest", "--s3-no-head"]);
    rmSync(files, { recursive: true });
  }

  facectl(...args: string[]): Promise<string> {
    return this.environment.facectl(...args, STACK);
  }

  kubectl(...args: string[]): Promise<string> {
    return this.environment.kubectlIn(STACK, ...args);
  }

  /** Runs rclone on this host, to set a round up. */
  async rclone(args: string[], input?: Readable): Promise<string> {
    const [store = "", vault = ""] = await Promise.all(
      [STACK, VAULT].map((namespace) => this.environment.sandbox.expose(namespace, NAMES.objectStore, PORTS.store)),
    );
    return run(await ensureRclone(), args, { env: { ...process.env, ...remotesAt(store, vault) }, input });
  }

  async empty(...buckets: string[]): Promise<void> {
    for (const bucket of buckets)
      for (const command of ["mkdir", "purge", "mkdir"]) await this.rclone([command, bucket]);
  }

  /** Measures a Job that runs these rclone commands one after the other, from its creation to its end. */
  runBaseline(...commands: string[]): Promise<Sample> {
    const env = Object.entries(remotesAt(urlOf(STACK), urlOf(VAULT))).map(([name, value]) => ({ name, value }));
    const script = commands.map((command) => `rclone ${command} > /dev/null`).join(" && ");
    const password = 'export RCLONE_CONFIG_CRYPT_PASSWORD="$$(rclone obscure bench)"';
    const containers = [
      { name: "rclone", image: IMAGE_TAGS.rclone, command: ["sh", "-c", `${password} && ${script}`], env },
    ];
    const spec = { backoffLimit: 0, template: { spec: { restartPolicy: "Never", containers } } };
    return this.#runJob({ apiVersion: "batch/v1", kind: "Job", metadata: { generateName: "baseline-" }, spec });
  }

  /** Measures one of our Jobs in the same way. */
  async request(request: Request): Promise<Sample & { log: string }> {
    const cronJob = JSON.parse(await this.kubectl("get", "cronjob", NAMES.backup, "--output=json")) as Manifest;
    return this.#runJob(buildJob(cronJob, request, { generateName: "ours-" }));
  }

  /** Measures the Job of a restore that saves nothing. The stack must be suspended. */
  async restore(backup: string): Promise<Sample & { log: string }> {
    const restore: RestoreRecord = { id: "bench", backup, phase: "stopping", save: false, skipDamaged: false };
    const annotation = `${STATE_ANNOTATION}=${JSON.stringify({ restore })}`;
    await this.kubectl("annotate", "--overwrite", `lease/${BACKUP_LEASE}`, annotation);
    return this.request({ do: "restore", record: restore.id });
  }

  async #runJob(job: object): Promise<Sample & { log: string }> {
    const began = performance.now();
    const created = await this.environment.kubectl(
      ["create", "--filename=-", "--output=json", "--namespace", STACK],
      JSON.stringify(job),
    );
    const name = `job/${(JSON.parse(created) as KubeObject).metadata.name}`;
    let peakBytes = 0;
    const sampling = setInterval(() => (peakBytes = Math.max(peakBytes, residentInLargestPod())), 500);
    await this.kubectl("wait", name, "--for=jsonpath={.status.conditions[0].status}=True", "--timeout=1h").finally(() =>
      clearInterval(sampling),
    );
    const value = performance.now() - began;
    const log = await this.kubectl("logs", name);
    if ((await this.kubectl("get", name, "--output=jsonpath={.status.succeeded}")) !== "1") throw new Error(log);
    return { value, peakBytes, log };
  }
}

/** Of the containers that run rclone or our program for backups, the most anonymous memory that one has. */
function residentInLargestPod(): number {
  const byContainer = new Map<string, number>();
  for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, "utf8");
    try {
      if (
        !/^(rclone|node|MainThread|litestream)/.test(read("comm")) ||
        !/RCLONE_CONFIG_VAULT|BACKUP_FOLDER=/.test(read("environ"))
      )
        continue;
      const container = read("cgroup");
      const kibibytes = Number(/RssAnon:\s*(\d+)/.exec(read("status"))?.[1] ?? 0);
      byContainer.set(container, (byContainer.get(container) ?? 0) + kibibytes * 1024);
    } catch {
      // It has ended.
    }
  }
  return Math.max(0, ...byContainer.values());
}
