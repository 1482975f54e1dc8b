/** Backups, restores and checkpoints, between two SeaweedFS stores on the sandbox. */
import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Line } from "../lib/kube/run-pod.ts";
import { totalOf, type BackupManifest, type Results } from "../model/face/backup/manifest.ts";
import { NAMES, PATHS, PORTS } from "../model/face/contract.ts";
import { until } from "../sandbox/cluster/until.ts";
import { BackedUpStack, STACK } from "./backed-up-stack.ts";
import { releaserOf, versionAt } from "./downtime.ts";
import type { Row, Sample } from "./row.ts";
import { BenchEnvironment } from "./environment.ts";

const GIB = 2 ** 30;
/** The default limit of a backup's containers. */
const MEMORY_GOAL = { underBytes: GIB / 2 };
const SAVE = ["sync store:core vault:baseline/core", "sync store:more crypt:"];
const RESTORE = ["sync vault:baseline/core store:core", "sync crypt: store:more"];

let filled: BackedUpStack | undefined;

/** Rows that follow one another share this stack, until the next sandbox is opened. */
async function withGibibyte(): Promise<BackedUpStack> {
  if (filled && BenchEnvironment.unclosed.has(filled.environment)) return filled;
  const stack = (filled = await BackedUpStack.open());
  const half = { objects: 5000, bytes: Math.ceil(GIB / 10_000), folders: 50 };
  await stack.fill("core", half);
  await stack.fill("more", half);
  return stack;
}

async function backUp(stack: BackedUpStack): Promise<Sample & { backup: BackupManifest }> {
  const { log, ...sample } = await stack.request({ do: "create" });
  const { result } = JSON.parse(log.trim().split("\n").at(-1) ?? "") as Line;
  return { ...sample, backup: (result as Results["create"]).backup };
}

export const backupRow: Row = {
  id: "backup",
  work: "A first backup of 1 GiB in 10,000 objects, half of which it encrypts",
  unit: "ms",
  goal: { atMost: 1.15 },
  rounds: 3,
  async open() {
    const stack = await withGibibyte();
    return {
      ours: () => stack.empty("vault:backups").then(() => backUp(stack)),
      baseline: () => stack.empty("vault:baseline").then(() => stack.runBaseline(...SAVE)),
    };
  },
};

export const restoreRow: Row = {
  id: "restore",
  work: "The restore of those into empty buckets",
  unit: "ms",
  goal: { atMost: 1.15 },
  rounds: 3,
  async open() {
    const stack = await withGibibyte();
    const { backup } = await backUp(stack);
    await stack.runBaseline(...SAVE);
    await stack.facectl("suspend", "--yes");
    const empty = (): Promise<void> => stack.empty("store:core", "store:more");
    return {
      ours: () => empty().then(() => stack.restore(backup.id)),
      baseline: () => empty().then(() => stack.runBaseline(...RESTORE)),
    };
  },
};

export const checkpointRow: Row = {
  id: "checkpoint",
  work: "A release's downtime with a checkpoint of those, and without",
  unit: "ms",
  goal: { addsAtMost: 4000 },
  rounds: 3,
  async open() {
    const stack = await withGibibyte();
    const service = await stack.environment.sandbox.expose(STACK, NAMES.controlPlane, PORTS.server);
    const beginRelease = releaserOf(stack.environment, STACK);
    const release = (checkpoints: boolean) => async (): Promise<Sample> => {
      await stack.kubectl("annotate", "--overwrite", "lease/face.backup", `runink.org/checkpoints=${checkpoints}`);
      const version = await beginRelease();
      let lastOldAnswer = performance.now();
      const isNew = async (): Promise<boolean> => {
        const answer = await versionAt(service, 200);
        if (answer !== undefined && answer !== version) lastOldAnswer = performance.now();
        return answer === version;
      };
      await until("the new release", isNew, 1_200_000);
      return sleep(2000, { value: performance.now() - lastOldAnswer });
    };
    return { ours: release(true), baseline: release(false) };
  },
};

export const unchangedBackupRow: Row = {
  id: "backup-unchanged",
  work: "A backup of 100,000 objects in one folder, with nothing changed",
  unit: "ms",
  goal: { atMost: 1.5 },
  memoryGoal: MEMORY_GOAL,
  rounds: 3,
  async open() {
    const stack = await BackedUpStack.open();
    await stack.fill("core", { objects: 100_000, bytes: 1024, folders: 1 });
    const first = await backUp(stack);
    const listings = ["store:core", "vault:backups"].map(
      (path) => `lsjson ${path} --recursive --files-only --use-server-modtime --no-mimetype`,
    );
    return {
      // The peak is also that of the first backup, which copied them all.
      ours: async () => {
        const { value, peakBytes = 0 } = await backUp(stack);
        return { value, peakBytes: Math.max(peakBytes, first.peakBytes ?? 0) };
      },
      baseline: () => stack.runBaseline(...listings),
      close: () => stack.environment.close(),
    };
  },
};

/** It pauses after each transaction, as an application does, so that Litestream can checkpoint. */
const GROW_DATABASE = `
const database = new (require("node:sqlite").DatabaseSync)("${PATHS.database}");
database.exec("PRAGMA busy_timeout = 60000; CREATE TABLE ballast (bytes)");
(async () => {
  for (let count = 0; count < 256; count++) {
    database.exec("INSERT INTO ballast VALUES (randomblob(8 * 1024 * 1024))");
    await new Promise((done) => setTimeout(done, 100));
  }
})();`;

export const largeBackupRow: Row = {
  id: "backup-large",
  work: "A backup and a restore of a 2 GiB database and a 6 GiB object, which it encrypts",
  unit: "ms",
  memoryGoal: MEMORY_GOAL,
  rounds: 1,
  async open() {
    const stack = await BackedUpStack.open();
    const block = randomBytes(2 ** 20);
    await stack.rclone(["rcat", "store:more/large"], Readable.from(Array.from({ length: 6 * 1024 }, () => block)));
    const backend = [`deployment/${NAMES.controlPlane}`, "--container", NAMES.backend];
    await stack.kubectl("exec", ...backend, "--", "node", "--eval", GROW_DATABASE);
    await sleep(15_000);
    // While the replica is behind, a backup is refused and `status` fails.
    while (!(await stack.facectl("status").catch(() => ""))) await sleep(10_000);
    return {
      async ours() {
        const saved = await backUp(stack);
        if (totalOf(saved.backup, "bytes") < 8 * GIB)
          throw new Error("The replica did not have the whole database yet.");
        await stack.facectl("suspend", "--yes");
        await stack.empty("store:more");
        const restored = await stack.restore(saved.backup.id);
        return {
          value: saved.value + restored.value,
          peakBytes: Math.max(saved.peakBytes ?? 0, restored.peakBytes ?? 0),
        };
      },
      close: () => stack.environment.close(),
    };
  },
};
