import { after, afterEach, before, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import type { Ledger } from "../../model/face/database/ledger.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { STAND_INS } from "../../sandbox/images/parts.ts";
import { ensureLitestream } from "../../sandbox/tools/cluster-tools.ts";
import { Continuity } from "../../services/keeper/continuity.ts";
import { Litestream } from "../../services/keeper/litestream.ts";
import { LocalDatabase } from "../../services/keeper/local.ts";
import { Replica } from "../../services/keeper/replica.ts";
import { keep } from "../../services/keeper/run.ts";
import { start } from "../../services/keeper/start.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { command } from "../support/command.ts";
import { MINIO_LOGIN, startMinio } from "../support/minio.ts";

/** A stand-in for FACE. It kills itself, since closing the database would delete the write-ahead log. */
const FACE = `
new (require("node:sqlite").DatabaseSync)(process.argv[1], { timeout: 5000 }).exec(process.argv[2]);
process.kill(process.pid, "SIGKILL");`;

const BALLAST_BYTES = 400_000;
const CREATE = `PRAGMA journal_mode = WAL; CREATE TABLE rows (text); CREATE TABLE ballast (bytes)`;
const FILL = `INSERT INTO ballast VALUES (randomblob(${BALLAST_BYTES}))`;
/** SQLite makes such a checkpoint by itself every 1,000 pages. The next write then begins the log anew. */
const WRITE_PAST_CHECKPOINT = `INSERT INTO rows VALUES ('unseen'); PRAGMA wal_checkpoint; INSERT INTO ballast VALUES (1)`;

describe("a replica, with the real Litestream and MinIO", () => {
  let minio: Awaited<ReturnType<typeof startMinio>>;
  let directory: string, bucket: string, env: NodeJS.ProcessEnv, local: LocalDatabase, litestream: Litestream;
  let ledger: Ledger, lags: string[];
  let daemon: ReturnType<typeof command>;
  let stopKeeper: () => Promise<void>;
  let buckets = 0;

  const face = (sql: string) =>
    assert.equal(spawnSync(process.execPath, ["-e", FACE, local.path, sql]).signal, "SIGKILL");
  const stopDaemon = (signal: NodeJS.Signals) => (daemon.child.kill(signal), daemon);
  const synced = () => until("a sync", async () => (await litestream.ask("sync")).txid !== undefined, 20_000);
  const fullCopies = () =>
    local.transactions().filter((file) => statSync(local.pathOf(file)).size > BALLAST_BYTES).length;

  function startDaemon() {
    daemon = command(join(directory, "litestream"), ["replicate", "-config", join(directory, "litestream.yml")], {
      env,
    });
  }

  /** Does what the keeper's process does, in a new pod or after a restart of its container. */
  async function startKeeper({ hasRestarted = false } = {}) {
    const store = {
      read: async () => ({ ledger, hasServed: false }),
      async update(change) {
        ledger = change(ledger) ?? ledger;
        if (ledger.places.here?.lag) lags.push(ledger.places.here.lag.reason);
      },
    };
    const copy = {
      litestream,
      replica: new Replica(litestream.address),
      continuity: new Continuity(local, litestream),
    };
    const settings = { placeId: "here", run: "pod", keys: [], volume: "claim", store: { bucket } } as never;
    const keeper = { settings, ledger: store, local, copy };
    const place = hasRestarted ? ledger.places.here! : await start(keeper);
    if (!hasRestarted) copy.continuity.hold();
    const stop = new AbortController();
    const ended = keep(keeper, place, stop.signal);
    stopKeeper = () => (stop.abort(), ended);
  }

  async function stopPod() {
    await stopDaemon("SIGTERM");
    await stopKeeper();
    assert.equal(ledger.places.here!.closed, true);
  }

  async function restoredRows() {
    const file = join(directory, "restored.db");
    rmSync(file, { force: true });
    await litestream.restore(bucket, undefined, file);
    using database = new DatabaseSync(file);
    return database
      .prepare("SELECT text FROM rows")
      .all()
      .map(({ text }) => text);
  }

  const mended = () => until("a repair", () => lags.includes("ReplicaBroken") && !ledger.places.here!.lag, 30_000);

  before(async () => void (minio = await startMinio(folderWith())));
  after(() => minio.stop());

  beforeEach(async () => {
    bucket = `replica-${buckets++}`;
    await minio.makeBucket(bucket, "AES256");
    directory = folderWith();
    copyFileSync(join(STAND_INS, "backend/litestream.yml"), join(directory, "image.yml"));
    symlinkSync(await ensureLitestream(), join(directory, "litestream"));
    local = new LocalDatabase(join(directory, "face.db"));
    env = {
      AWS_CA_BUNDLE: undefined,
      SQLITE_PATH: local.path,
      MINIO_ENDPOINT: new URL(minio.url).host,
      MINIO_BUCKET: bucket,
      MINIO_ACCESS_KEY: MINIO_LOGIN.accessKeyId,
      MINIO_SECRET_KEY: MINIO_LOGIN.secretAccessKey,
    };
    litestream = new Litestream({ directory, database: local.path, tls: false, env });
    litestream.writeDaemonConfig();
    ledger = { places: {} };
    lags = [];
    await startKeeper();
    face(`${CREATE}; ${FILL}`);
    await until("the keeper to see the database", () => ledger.places.here!.hasData, 20_000);
    startDaemon();
    await until("the keeper's first check", () => ledger.places.here!.txid > 0 && !ledger.places.here!.lag, 20_000);
  });
  afterEach(async () => {
    await stopDaemon("SIGKILL");
    await stopKeeper();
  });

  it("gets what FACE wrote while Litestream was restarting", async () => {
    await stopDaemon("SIGKILL");
    face(WRITE_PAST_CHECKPOINT);
    startDaemon();
    await mended();
    assert.deepEqual(await restoredRows(), ["unseen"]);
  });

  it("gets it too if the keeper has restarted meanwhile", async () => {
    await stopKeeper();
    await stopDaemon("SIGKILL");
    face(WRITE_PAST_CHECKPOINT);
    startDaemon();
    await synced();
    await startKeeper({ hasRestarted: true });
    await mended();
    assert.deepEqual(await restoredRows(), ["unseen"]);
  });

  it("gets it in the last sync, if the pod stops before Litestream is back", async () => {
    await stopDaemon("SIGKILL");
    face(WRITE_PAST_CHECKPOINT);
    await stopKeeper();
    assert.deepEqual([ledger.places.here!.closed, await restoredRows()], [true, ["unseen"]]);
  });

  it("gets it from the next pod, if that one was killed", async () => {
    await stopKeeper();
    await stopDaemon("SIGKILL");
    face(WRITE_PAST_CHECKPOINT);
    await startKeeper();
    startDaemon();
    await synced();
    assert.deepEqual(await restoredRows(), ["unseen"]);
  });

  it("gets what FACE writes before a new pod's Litestream has started, and no second copy of every page", async () => {
    await stopPod();
    await startKeeper();
    face(WRITE_PAST_CHECKPOINT);
    startDaemon();
    await synced();
    await stopPod();
    assert.deepEqual([await restoredRows(), fullCopies(), lags], [["unseen"], 1, []]);
  });
});
