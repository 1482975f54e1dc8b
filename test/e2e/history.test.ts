import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { ensureLitestream } from "../../sandbox/tools/cluster-tools.ts";
import { SNAPSHOT_LEVEL } from "../../services/keeper/chain.ts";
import { Continuity } from "../../services/keeper/continuity.ts";
import { Litestream } from "../../services/keeper/litestream.ts";
import { LocalDatabase } from "../../services/keeper/local.ts";
import { Replica } from "../../services/keeper/replica.ts";
import { start, type Keeper } from "../../services/keeper/start.ts";
import { check } from "../../services/keeper/watch.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { command } from "../support/command.ts";
import { prepare } from "./harness/by-hand.ts";
import { Subject } from "./harness/subject.ts";
import { rcloneOn } from "./harness/vault.ts";

/** A day is this long here. */
const RETENTION_MS = 6000;
const IMAGE_CONFIG = `
levels: [{ interval: 1s }]
snapshot: { interval: 2s, retention: ${RETENTION_MS}ms }
l0-retention: 2s
l0-retention-check-interval: 500ms
dbs:
  - path: \${SQLITE_PATH}
    replica:
      url: s3://\${MINIO_BUCKET}/litestream/face.db
      endpoint: http://\${MINIO_ENDPOINT}
      region: us-east-1
      access-key-id: \${MINIO_ACCESS_KEY}
      secret-access-key: \${MINIO_SECRET_KEY}
`;

describe("a replica's history, with the real Litestream", () => {
  const store = new Subject("history");
  const ends: (() => unknown)[] = [];
  let login: NodeJS.ProcessEnv;

  async function keeperOf(bucket: string, restoreFrom?: object) {
    const directory = folderWith({ "image.yml": IMAGE_CONFIG });
    symlinkSync(await ensureLitestream(), join(directory, "litestream"));
    const local = new LocalDatabase(join(directory, "face.db"));
    const env = { ...login, AWS_CA_BUNDLE: undefined, SQLITE_PATH: local.path, MINIO_BUCKET: bucket };
    const litestream = new Litestream({ directory, database: local.path, tls: false, env });
    const ledger = { read: async () => ({ ledger: { places: {} }, hasServed: false }), update: async () => {} };
    const settings = { placeId: bucket, keys: [], store: { bucket }, restoreFrom } as unknown as Keeper["settings"];
    const copy = {
      litestream,
      replica: new Replica(litestream.address),
      continuity: new Continuity(local, litestream),
    };
    return { directory, env, settings, ledger, local, copy };
  }

  /** Runs Litestream's daemon on a new database. Under the keeper's config, the keeper's check runs too. */
  async function serve(bucket: string, config: "image.yml" | "litestream.yml") {
    await rcloneOn(store, ["mkdir", `s3:${bucket}`]);
    const keeper = await keeperOf(bucket);
    const { directory, env, local, copy } = keeper;
    Object.assign(copy.litestream, { historyMs: RETENTION_MS });
    copy.litestream.writeDaemonConfig();
    copy.continuity.hold();
    const database = new DatabaseSync(local.path);
    database.exec("PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 5000; CREATE TABLE rows (text)");
    const daemon = command(join(directory, "litestream"), ["replicate", "-config", join(directory, config)], { env });
    ends.push(() => (daemon.child.kill("SIGKILL"), daemon));
    await until(
      "Litestream to begin",
      () => local.transactions().length > 0 || assert.fail(daemon.soFar.output),
      20_000,
    );
    const pass = async (ms: number) => {
      for (const end = Date.now() + ms; Date.now() < end; await sleep(200))
        if (config === "litestream.yml") await check(keeper, async () => {});
    };
    const write = (text: string) => database.prepare("INSERT INTO rows VALUES (?)").run(text);
    const snapshots = async () => (await copy.replica.list()).filter(({ level }) => level === SNAPSHOT_LEVEL);
    return { pass, write, snapshots, replica: copy.replica };
  }

  async function rowsAt(bucket: string, time: Date) {
    const keeper = await keeperOf("unused", { bucket, timestamp: time.toISOString() });
    await start(keeper);
    const database = new DatabaseSync(keeper.local.path);
    const rows = database.prepare("SELECT text FROM rows").all();
    database.close();
    return rows.map(({ text }) => text);
  }

  /** Writes a row, idles for longer than the retention, and writes until there is a new snapshot. */
  async function afterWeekend(bucket: string, config: "image.yml" | "litestream.yml") {
    const served = await serve(bucket, config);
    served.write("friday");
    await served.pass(RETENTION_MS + 5000);
    const [friday] = (await served.snapshots()).slice(-1);
    const sunday = new Date();
    for (const text of ["monday", "monday again"]) {
      served.write(text);
      await served.pass(1);
    }
    const hasSnapshot = async () => (await served.snapshots()).some(({ max }) => max > friday!.max);
    await until("a new snapshot", async () => (await served.pass(1), hasSnapshot()), 20_000);
    await served.pass(1000);
    return { ...served, friday: friday!, sunday };
  }

  before(async () => {
    await prepare(store, { store: true, operator: false });
    await store.scaleStore(1);
    const keys = (await store.secret("objectstore-creds"))!;
    const { host } = new URL(await store.cluster().expose(store.name, "face-objectd", 9000));
    login = { MINIO_ENDPOINT: host, MINIO_ACCESS_KEY: keys["access-key"], MINIO_SECRET_KEY: keys["secret-key"] };
  });
  after(async () => {
    await Promise.all(ends.map((end) => end()));
    await store.remove();
  });

  it("ends with the first write after an idle spell, under the image's own config", async () => {
    const { friday, sunday, replica } = await afterWeekend("unkept", "image.yml");
    // Litestream expires snapshots on a timer of its own.
    const hasExpired = async () => (await replica.list()).every(({ min, max }) => min > 1 || max > friday.max);
    await until("Friday's files to expire", hasExpired, 60_000);
    await assert.rejects(rowsAt("unkept", sunday), /has nothing from before/);
  });

  it("outlasts an idle spell under the keeper, which deletes it once it has expired", async () => {
    const { sunday, pass, write, replica } = await afterWeekend("kept", "litestream.yml");
    // By now only the keeper's note can say that Monday's writes began after Sunday.
    await sleep(3000);
    assert.deepEqual(await rowsAt("kept", sunday), ["friday"]);

    const monday = Math.max(...(await replica.list()).map(({ max }) => max));
    for (const text of ["tuesday", "wednesday"]) {
      write(text);
      await pass(3000);
    }
    await pass(RETENTION_MS + 1000);
    const isPruned = async () => {
      await pass(1);
      const { files, beginnings } = await replica.inventory();
      return [...files, ...beginnings].every(({ max }) => max > monday);
    };
    await until("Monday's files to be deleted", isPruned, 30_000);
    const rows = await rowsAt("kept", new Date(Date.now() - RETENTION_MS));
    assert.deepEqual(rows, ["friday", "monday", "monday again", "tuesday", "wednesday"]);
  });
});
