import { beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { STATE_ANNOTATION } from "../../model/face/backup/state.ts";
import { MemoryCluster, NAME } from "../support/memory-cluster.ts";
import { envOf, objectIn, planOf } from "../support/plans.ts";

const TIDE = { build: "tide", image: "face:tide" };
const AGREED = { ...TIDE, acknowledge: { build: "tide" } };
const CORE = { build: undefined, image: "face:1", acknowledge: undefined };
const BOOTED = "FACE appfs root online: objectstore bucket face, tenant acme";

describe("the operator's move to the later build, over a cluster in memory", () => {
  let cluster: MemoryCluster;
  const pod = () => cluster.deployment.spec.template.spec;
  const images = () => [...pod().initContainers, ...pod().containers].map(({ name, image }) => `${name} ${image}`);
  const stage = () => {
    const { TIDE_ENVELOPE_KEK, SQLITE_PATH } = envOf(pod().containers[0]);
    return TIDE_ENVELOPE_KEK ? (SQLITE_PATH === "/data/face.db" ? "importer" : "final") : "core";
  };
  const declare = (spec: object) => (cluster.declare(spec), cluster.settle());

  /** Gives the Deployment a new pod that is Ready, and the ledger what its keeper would write. */
  function boot(...log: string[]) {
    const { template } = cluster.deployment.spec;
    const containerStatuses = [{ name: "face-backend", state: { running: {} }, ready: true }];
    const status = { containerStatuses, conditions: [{ type: "Ready", status: "True" }] };
    cluster.all("pods").delete("serving");
    cluster.put("pods", { ...template, metadata: { ...template.metadata, name: "serving" }, status });
    const { BUILD, IMPORT_FROM } = envOf(pod().initContainers.find(({ name }) => name === "keeper"));
    cluster.report({ file: "file", hasData: !BUILD, build: BUILD, importsFrom: IMPORT_FROM });
    cluster.log = log;
    return cluster.settle();
  }

  beforeEach(async () => {
    cluster = await MemoryCluster.serving();
    await boot();
  });

  it("makes a checkpoint, boots once with the database, and is Ready only on the final pod", async () => {
    const plan = planOf("dev", { backup: { url: "https://s3.example.com", bucket: "backups" } });
    cluster.put("cronjobs", objectIn(plan, "CronJob/face-backup"));
    const lease = cluster.put("leases", objectIn(plan, "Lease/face.backup"));
    assert.deepEqual([(await declare(TIDE)).reason, stage()], ["Checkpointing", "core"]);
    const by = cluster.all("jobs").get("face-checkpoint").metadata.uid;
    const hold = { by, backup: "id", until: new Date(cluster.now + 90_000).toISOString() };
    lease.metadata.annotations[STATE_ANNOTATION] = JSON.stringify({ hold });

    assert.deepEqual([(await cluster.settle()).reason, stage()], ["Importing", "importer"]);
    assert.deepEqual(images().slice(2), [
      "ensure-bucket face:tide",
      "litestream-copy face:1",
      "keeper node:24",
      "litestream-restore face:1",
      "face-backend face:tide",
    ]);
    cluster.all("pods").delete("serving");
    assert.deepEqual([(await cluster.settle()).reason, stage()], ["Importing", "importer"]);
    assert.deepEqual([(await boot(BOOTED)).status, stage()], ["False", "final"]);
    assert.doesNotMatch(images().join(), /litestream/);
    assert.deepEqual([(await boot()).status, stage(), cluster.all("jobs").size], ["True", "final", 0]);
  });

  for (const [spec, why] of [
    [TIDE, /Only a checkpoint can undo the move.*acknowledge.build to tide/],
    [{ ...TIDE, replicas: 0 }, /Only a checkpoint/],
    [{ build: "tide" }, /Its image has not changed/],
    [{ ...TIDE, acknowledge: { build: "core" } }, /would later allow a return/],
    [{ ...AGREED, probes: { disabled: true } }, /Without probes/],
    [{ ...AGREED, buckets: { records: "other" } }, /objectStoreBucket from "core" to "other"/],
  ] as const)
    it(`keeps the pod for ${JSON.stringify(spec)}`, async () => {
      assert.match((await declare(spec)).message, why);
      assert.equal(stage(), "core");
    });

  it("never begins with the final pod, though the Deployment was deleted or suspended", async () => {
    const { deployment } = cluster;
    cluster.all("deployments").delete(NAME);
    assert.match((await declare(AGREED)).message, /needs the image of core/);
    cluster.put("deployments", deployment);
    await declare({ replicas: 0 });
    cluster.all("pods").delete("serving");
    await declare({ replicas: 1 });
    assert.ok(stage() === "importer" && images().includes("litestream-copy face:1"));

    cluster.report({ build: "tide", importsFrom: "face:1" });
    cluster.all("deployments").delete(NAME);
    await cluster.settle();
    assert.ok(stage() === "importer" && images().includes("litestream-copy face:1"));
  });

  for (const log of [[BOOTED, "Legacy face.db: it cannot be read"], []])
    it(`stays at the import after the log ${JSON.stringify(log)}, until its rows are given up`, async () => {
      await declare(AGREED);
      assert.equal((await boot(...log)).reason, "ImportFailed");
      const { reason, message } = await boot(BOOTED);
      assert.deepEqual([reason, stage()], ["ImportFailed", "importer"]);
      await declare({ acknowledge: { lostRows: /lostRows to (\S+)$/.exec(message)![1] } });
      assert.equal(stage(), "final");
    });

  it("is taken back freely until the later build may have booted", async () => {
    await declare(AGREED);
    await declare(CORE);
    assert.equal(stage(), "core");
    await declare(AGREED);
    await boot();
    assert.match((await declare(CORE)).message, /not changed from tide to core.*rollback --with-data/);
    assert.equal(stage(), "importer");
  });

  it("starts the earlier build again only once its data is restored", async () => {
    await declare(AGREED);
    await boot(BOOTED);
    await boot();
    await declare({ ...CORE, replicas: 0 });
    assert.deepEqual([stage(), (await declare({ replicas: 1 })).reason], ["core", "BuildChangeRefused"]);
    assert.equal(cluster.deployment.spec.replicas, 0);
    cluster.report({ run: "", closed: true });
    await cluster.settle();
    assert.equal(cluster.deployment.spec.replicas, 1);
  });

  it("does not count on a second import", async () => {
    cluster.report({}, { places: { here: { hasData: true }, later: { build: "tide" } } });
    assert.match((await declare(TIDE)).message, /imports only once/);
  });

  it("moves a runner only after the control plane", async () => {
    const runnerImage = () => cluster.all("deployments").get("face-runner-etl").spec.template.spec.containers[0].image;
    await cluster.reconcileRunner({});
    await declare(AGREED);
    assert.deepEqual([await cluster.reconcileRunner(TIDE), runnerImage()], ["WaitingForBuild", "face:1"]);
    await boot(BOOTED);
    await cluster.reconcileRunner(TIDE);
    assert.equal(runnerImage(), "face:tide");
  });
});
