import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { STAND_INS } from "../../sandbox/images/parts.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { ensureLitestream } from "../../sandbox/tools/cluster-tools.ts";
import { nameOf } from "../../services/keeper/chain.ts";
import { Litestream } from "../../services/keeper/litestream.ts";
import { Replica } from "../../services/keeper/replica.ts";
import { command } from "../support/command.ts";
import { CP, metricsOf, sumOf } from "./harness/by-hand.ts";
import { drill } from "./harness/drill.ts";
import { DAMAGE, Subject } from "./harness/subject.ts";
import { rcloneOn } from "./harness/vault.ts";

describe("a database and its replica", function () {
  // Each step builds on the one before.
  this.bail(true);
  const subject = new Subject("replica");
  const podId = async () => (await subject.pod())?.metadata.uid;
  let rows: string[] = [];

  async function addRow(row: string) {
    await subject.addRow(row);
    rows.push(row);
  }

  /** Stops the pod in order, does `meanwhile`, and starts another. */
  async function whileStopped(meanwhile: () => unknown) {
    await subject.change({ replicas: 0 });
    await subject.reaches(CP, "Suspended");
    await meanwhile();
    await subject.change({ replicas: 1 });
  }

  async function isWhole() {
    await subject.ready(CP);
    assert.deepEqual(await subject.rows(), rows);
  }

  before(async () => {
    await subject.deploy({});
    await addRow("first");
  });
  after(() => subject.remove());

  it("are listed whole when the store takes more than a page for that", async () => {
    const folder = mkdtempSync(join(tmpdir(), "face-replica-"));
    const count = 1010;
    for (const level of ["0000", "0001"]) mkdirSync(join(folder, level));
    for (let txid = 1; txid <= count; txid++)
      writeFileSync(join(folder, `000${txid % 2}`, nameOf({ level: txid % 2, min: txid, max: txid })), "");
    const bucket = "paged";
    const path = "litestream/face.db";
    const keys = (await subject.secret("objectstore-creds"))!;
    await rcloneOn(subject, ["copy", folder, `s3:${bucket}/${path}`, "--transfers=16"]).finally(() =>
      rmSync(folder, { recursive: true }),
    );
    const endpoint = await subject.cluster().expose(subject.name, "face-objectd", 9000);
    const login = { accessKeyId: keys["access-key"]!, secretAccessKey: keys["secret-key"]! };
    assert.equal((await new Replica({ endpoint, region: "us-east-1", bucket, path, ...login }).list()).length, count);
  });

  it("follow the pod to another node, and mend a replica that has lost everything", async () => {
    await whileStopped(() => subject.swapNodes());
    await isWhole();
    await addRow("on the second node");
    await subject.damage(DAMAGE["every object"]);
    const log = () => subject.kubectl("logs", "deployment/face-control-plane", "-c", "keeper");
    await until("the mend", async () => (await log()).includes("new snapshot") || sleep(700, false), 60_000);
    assert.match(await subject.kubectl("get", "events"), /Warning +ReplicaBroken/);
  });

  it("set a stale file aside, and go on numbering when level 0 has expired", async () => {
    await whileStopped(async () => {
      subject.swapNodes();
      // With no level 0 to go by, the new snapshot is all that says how far the numbers have come.
      await subject.damage(
        (keys) => (assert.ok(keys.some((key) => key.includes("/0009/"))), DAMAGE["all of level 0"](keys)),
      );
    });
    await isWhole();
    const aside = await subject.kubectl(
      "exec",
      "deployment/face-control-plane",
      "-c",
      "face-backend",
      "--",
      "find",
      "/data/set-aside",
    );
    assert.match(aside, /face\.db/);
    await addRow("back on the first node");
    await whileStopped(() => subject.swapNodes());
    await isWhole();
  });

  it("refuse a restore that finds nothing, and keep the pod", async () => {
    const pod = await podId();
    const { litestreamBucket: bucket } = (await subject.get(CP)).status.dataLocation;
    const move = { litestreamBucket: "restored" };
    await subject.change({ ...move, acknowledge: move, restoreFrom: { bucket, timestamp: "2020-01-01T00:00:00Z" } });
    assert.match((await subject.reaches(CP, "RestoreFoundNothing")).message, /has nothing from before 2/);
    await subject.change({ litestreamBucket: null, acknowledge: null, restoreFrom: null });
    await isWhole();
    assert.equal(await podId(), pod);
  });

  it("lose no row in a fixed drill", async () => {
    // A keeper that is still restarting would escape the second kill, and close the database in order.
    const tally = await drill(subject, [["kill the keeper"], ["lose its newest objects", "kill the pod, and move it"]]);
    assert.ok(tally.refusals.volumeBroughtBack > 0);
    assert.equal(tally.refusals.lossAcknowledged, 0);
    rows = await subject.rows();
  });

  it("say within 60 s that the store is down, and stop no pod that has the only copy until it is back", async () => {
    // The drill has left the database on an emptyDir.
    const pod = await podId();
    await subject.scaleStore(0);
    await addRow("in the outage");
    assert.equal((await subject.condition("ReplicaBehind")).reason, "StoreUnavailable");
    assert.equal(sumOf(await metricsOf(subject), /^face_replica_behind/), 1);
    await subject.change({ image: IMAGE_TAGS.backendNext });
    await subject.reaches(CP, "WaitingForReplica");
    assert.deepEqual([await subject.evict(), await podId()], [false, pod]);

    await subject.scaleStore(1);
    await isWhole();
    assert.notEqual(await podId(), pod);
    assert.deepEqual([await subject.list("pdb"), sumOf(await metricsOf(subject), /^face_replica_behind/)], [[], 0]);
  });

  it("never start empty, until the loss is acknowledged", async () => {
    await whileStopped(() => subject.damage(DAMAGE["every object"]));
    const { phase, message } = await subject.reaches(CP, "DatabaseMissing");
    assert.deepEqual([phase, (await subject.pod()).status.containerStatuses[0].started], ["Degraded", false]);
    await subject.change({ acknowledge: { lostRows: message.split(" ").at(-1) } });
    rows = [];
    await isWhole();
    assert.equal((await subject.condition("DatabaseReplaced")).reason, "LossAcknowledged");
  });
});

describe("Litestream under the keeper's config", () => {
  it("opens with a TLS handshake when TLS is set, though the image's config says http://", async () => {
    const directory = mkdtempSync(join(tmpdir(), "face-keeper-"));
    const store = createServer((socket) => socket.on("error", () => {}));
    await once(store.listen(0, "127.0.0.1"), "listening");
    copyFileSync(join(STAND_INS, "backend/litestream.yml"), join(directory, "image.yml"));
    symlinkSync(await ensureLitestream(), join(directory, "litestream"));
    const database = join(directory, "face.db");
    const MINIO_ENDPOINT = `127.0.0.1:${(store.address() as AddressInfo).port}`;
    const env = {
      SQLITE_PATH: database,
      AWS_CA_BUNDLE: undefined,
      MINIO_ENDPOINT,
      MINIO_BUCKET: "own",
      MINIO_ACCESS_KEY: "a",
      MINIO_SECRET_KEY: "b",
    };

    const firstByte = async (tls: boolean) => {
      new Litestream({ directory, database, tls, env }).writeDaemonConfig();
      const running = command(
        join(directory, "litestream"),
        ["restore", "-config", join(directory, "litestream.yml"), database],
        { env },
      );
      const [socket] = await Promise.race([
        once(store, "connection"),
        running.then(({ output }) => assert.fail(output)),
      ]);
      const [bytes] = await once(socket, "data");
      running.child.kill("SIGKILL");
      return running.then(() => bytes[0]);
    };
    try {
      assert.deepEqual([await firstByte(true), await firstByte(false)], [0x16, "G".charCodeAt(0)]);
    } finally {
      store.close();
      rmSync(directory, { recursive: true });
    }
  });
});
