/** Backups, restores and checkpoints, between two SeaweedFS stores on the sandbox. */
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../lib/kube/client.ts";
import type { Request, Results } from "../model/face/backup/manifest.ts";
import { buildJob } from "../model/face/backup/objects.ts";
import type { RestoreRecord } from "../model/face/backup/restore-record.ts";
import { BACKUP_LEASE, STATE_ANNOTATION } from "../model/face/backup/state.ts";
import { NAMES, PORTS, SECRETS } from "../model/face/contract.ts";
import { buildObjectStore } from "../model/face/object-store.ts";
import type { Manifest } from "../model/kube/manifest.ts";
import { buildNamespace } from "../model/kube/objects.ts";
import { until } from "../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../sandbox/images/tags.ts";
import { createProject, FACECTL } from "../sandbox/project.ts";
import { ensureRclone } from "../sandbox/tools/cluster-tools.ts";
import { run } from "../sandbox/tools/programs.mjs";
import { versionAt } from "./downtime.ts";
import type { Row, Sample } from "./row.ts";
import { Workshop } from "./workshop.ts";

const [STACK, VAULT] = ["saved", "vault"];
const KEYS = { "access-key": "bench-access", "secret-key": "bench-secret-0123456789" };
const GIB_IN_10_000 = { objects: 10_000, bytes: Math.ceil(2 ** 30 / 10_000) };

const urlOf = (namespace: string): string => `http://${NAMES.objectStore}.${namespace}.svc:${PORTS.store}`;

/** rclone's variables for the two stores, with as many transfers as a backup has. */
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
    RCLONE_CONFIG: "/dev/null",
    RCLONE_TRANSFERS: "8",
  };
}

class Bench {
  readonly shop: Workshop;
  readonly #project: string;

  private constructor(shop: Workshop) {
    [this.shop, this.#project] = [shop, join(shop.folder, "ours")];
  }

  /** A stack with one row in its database, and this many random objects in its records bucket. */
  static async open({ objects, bytes }: typeof GIB_IN_10_000): Promise<Bench> {
    const bench = new Bench(await Workshop.open());
    const { shop } = bench;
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
    await shop.apply([
      ...[STACK, VAULT].map((name) => buildNamespace(name, "privileged")),
      ...[secret(VAULT, SECRETS.sharedStore.name), ...existingSecrets.map((name) => secret(STACK, name))],
      ...buildObjectStore({ ...images, namespace: VAULT, size: "5Gi" }),
    ]);
    createProject(bench.#project);
    const backup = { url: urlOf(VAULT), bucket: "backups", image: IMAGE_TAGS.rclone, schedule: "0 0 29 2 *" };
    const objectStore = { bundled: true, image: IMAGE_TAGS.objectStore };
    await shop.addStack(bench.#project, STACK, { runners: {}, existingSecrets, objectStore, backup });
    await bench.facectl("up");

    const files = join(shop.folder, "objects");
    for (let index = 0; index < objects; index++) {
      mkdirSync(join(files, String(index % 100)), { recursive: true });
      writeFileSync(join(files, String(index % 100), String(index)), randomBytes(bytes));
    }
    await bench.rclone("copy", files, "store:core", "--no-check-dest", "--s3-no-head");
    rmSync(files, { recursive: true });
    return bench;
  }

  facectl(...args: string[]): Promise<string> {
    return run(process.execPath, [FACECTL, ...args, STACK], { cwd: this.#project, env: this.shop.env });
  }

  /** On this host, to set a round up. */
  async rclone(...args: string[]): Promise<string> {
    const [store = "", vault = ""] = await Promise.all(
      [STACK, VAULT].map((own) => this.shop.sandbox.expose(own, NAMES.objectStore, PORTS.store)),
    );
    return run(await ensureRclone(), args, { env: { ...process.env, ...remotesAt(store, vault) } });
  }

  /** `rclone sync` in a pod of its own, from its creation to its end. */
  sync(from: string, to: string): Promise<Sample> {
    const env = Object.entries(remotesAt(urlOf(STACK), urlOf(VAULT))).map(([name, value]) => ({ name, value }));
    const containers = [{ name: "rclone", image: IMAGE_TAGS.rclone, args: ["sync", from, to], env }];
    const spec = { backoffLimit: 0, template: { spec: { restartPolicy: "Never", containers } } };
    return this.#runJob({ apiVersion: "batch/v1", kind: "Job", metadata: { generateName: "sync-" }, spec });
  }

  /** One of our Jobs, likewise. */
  async request(request: Request): Promise<Sample> {
    const cronJob = JSON.parse(await this.#kubectl("get", "cronjob", NAMES.backup, "--output=json")) as Manifest;
    return this.#runJob(buildJob(cronJob, request, { generateName: "ours-" }));
  }

  #kubectl(...args: string[]): Promise<string> {
    return this.shop.kubectl([...args, "--namespace", STACK]);
  }

  /** The Job of a restore that saves nothing. */
  async restore(backup: string): Promise<Sample> {
    const restore: RestoreRecord = { id: "bench", backup, phase: "stopping", save: false, skipDamaged: false };
    await this.#kubectl(
      "annotate",
      "--overwrite",
      `lease/${BACKUP_LEASE}`,
      `${STATE_ANNOTATION}=${JSON.stringify({ restore })}`,
    );
    return this.request({ do: "restore", record: restore.id });
  }

  async #runJob(job: object): Promise<Sample> {
    const began = performance.now();
    const made = await this.shop.kubectl(
      ["create", "--filename=-", "--output=json", "--namespace", STACK],
      JSON.stringify(job),
    );
    const name = `job/${(JSON.parse(made) as KubeObject).metadata.name}`;
    let peakBytes = 0;
    const sampling = setInterval(() => (peakBytes = Math.max(peakBytes, residentInLargestPod())), 500);
    await this.#kubectl("wait", name, "--for=jsonpath={.status.conditions[0].status}=True", "--timeout=1h").finally(
      () => clearInterval(sampling),
    );
    const value = performance.now() - began;
    if ((await this.#kubectl("get", name, "--output=jsonpath={.status.succeeded}")) !== "1")
      throw new Error(await this.#kubectl("logs", name));
    return { value, peakBytes };
  }
}

/** Of the containers that run rclone or our program for backups, the most that the processes of one hold together. */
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
      const [container, kibibytes] = [read("cgroup"), Number(/VmRSS:\s*(\d+)/.exec(read("status"))?.[1] ?? 0)];
      byContainer.set(container, (byContainer.get(container) ?? 0) + kibibytes * 1024);
    } catch {
      // It has ended.
    }
  }
  return Math.max(0, ...byContainer.values());
}

export const backupRow: Row = {
  id: "backup",
  work: "A first backup of 1 GiB in 10,000 objects",
  unit: "ms",
  goal: { atMost: 1.2 },
  rounds: 2,
  async open() {
    const bench = await Bench.open(GIB_IN_10_000);
    const afresh = (measure: () => Promise<Sample>) => async (): Promise<Sample> => {
      await bench.rclone("mkdir", "vault:backups");
      return measure().finally(() => bench.rclone("purge", "vault:backups"));
    };
    return {
      ours: afresh(() => bench.request({ do: "create" })),
      baseline: afresh(() => bench.sync("store:core", "vault:backups/bare")),
      close: () => bench.shop.close(),
    };
  },
};

export const restoreRow: Row = {
  id: "restore",
  work: "The restore of those into an empty bucket",
  unit: "ms",
  goal: { atMost: 1.2 },
  rounds: 2,
  async open() {
    const bench = await Bench.open(GIB_IN_10_000);
    const { id } = (JSON.parse(await bench.facectl("backup", "create", "--json")) as Results["create"]).backup;
    await bench.facectl("suspend", "--yes");
    const afresh = (measure: () => Promise<Sample>) => async (): Promise<Sample> => {
      await bench.rclone("purge", "store:core");
      await bench.rclone("mkdir", "store:core");
      return measure();
    };
    return {
      ours: afresh(() => bench.restore(id)),
      baseline: afresh(() => bench.sync(`vault:backups/${STACK}/data/bucket/core/${id}`, "store:core")),
      close: () => bench.shop.close(),
    };
  },
};

export const checkpointRow: Row = {
  id: "checkpoint",
  work: "A release's downtime with a checkpoint of those, and without",
  unit: "ms",
  rounds: 2,
  async open() {
    const bench = await Bench.open(GIB_IN_10_000);
    const kubectl = (...args: string[]): Promise<string> => bench.shop.kubectl([...args, "--namespace", STACK]);
    const service = await bench.shop.sandbox.expose(STACK, NAMES.controlPlane, PORTS.server);
    let releases = 0;
    const release = (checkpoints: boolean) => async (): Promise<Sample> => {
      const [image, version] = releases++ % 2 ? [IMAGE_TAGS.backend, "1"] : [IMAGE_TAGS.backendNext, "2"];
      await kubectl("annotate", "--overwrite", "lease/face.backup", `runink.org/checkpoints=${checkpoints}`);
      await kubectl(
        "patch",
        "controlplane",
        NAMES.controlPlane,
        "--type=merge",
        "--patch",
        JSON.stringify({ spec: { image } }),
      );
      let last = performance.now();
      await until(
        "the new release",
        async () => {
          const answer = await versionAt(service, 1000);
          if (answer !== undefined && answer !== version) last = performance.now();
          return answer === version;
        },
        1_200_000,
      );
      const value = performance.now() - last;
      return sleep(5000, { value });
    };
    return { ours: release(true), baseline: release(false), close: () => bench.shop.close() };
  },
};

export const backupMemoryRow: Row = {
  id: "backup-memory",
  work: "A first backup of 100,000 objects of 1 KiB",
  unit: "ms",
  memoryGoal: { underBytes: 256 * 2 ** 20 },
  rounds: 1,
  async open() {
    const bench = await Bench.open({ objects: 100_000, bytes: 1024 });
    return { ours: () => bench.request({ do: "create" }), close: () => bench.shop.close() };
  },
};
