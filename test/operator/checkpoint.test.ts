import { beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { CHECKPOINTS_ANNOTATION } from "../../model/face/backup/freshness.ts";
import { STATE_ANNOTATION, stateOn } from "../../model/face/backup/state.ts";
import { MemoryCluster } from "../support/memory-cluster.ts";
import { objectIn, planOf } from "../support/plans.ts";

describe("the operator's checkpoint, over a cluster in memory", () => {
  let cluster: MemoryCluster;
  const job = () => cluster.all("jobs").get("face-checkpoint");
  const lease = () => cluster.all("leases").get("face.backup");
  const image = () => cluster.deployment.spec.template.spec.containers[0].image;
  const end = (status: object, state: object) => {
    job().status = status;
    lease().metadata.annotations[STATE_ANNOTATION] = JSON.stringify(state);
  };
  const succeed = (seconds: number) =>
    end(
      { succeeded: 1 },
      { hold: { by: job().metadata.uid, backup: "id", until: new Date(cluster.now + seconds * 1000).toISOString() } },
    );

  beforeEach(async () => {
    cluster = await MemoryCluster.serving();
    const plan = planOf("dev", { backup: { url: "https://s3.example.com", bucket: "backups" } });
    cluster.put("cronjobs", objectIn(plan, "CronJob/face-backup"));
    cluster.put("leases", objectIn(plan, "Lease/face.backup"));
    cluster.report({});
  });

  async function begin() {
    cluster.declare({ image: "face:2" });
    assert.equal((await cluster.settle()).reason, "Checkpointing");
    assert.equal(image(), "face:1");
  }

  it("is not made for a change that keeps the image", async () => {
    cluster.declare({ terminationGracePeriodSeconds: 77 });
    await cluster.settle();
    assert.deepEqual([job(), cluster.deployment.spec.template.spec.terminationGracePeriodSeconds], [undefined, 77]);
  });

  it("holds the image back until it has succeeded, and the writers until the old pod has gone", async () => {
    await begin();
    succeed(90);
    await cluster.reconcile();
    await cluster.reconcile();
    assert.deepEqual([image(), Boolean(stateOn(lease()).hold)], ["face:2", true]);
    cluster.all("pods").delete("serving");
    await cluster.reconcile();
    assert.deepEqual([job(), stateOn(lease()).hold], [undefined, undefined]);
  });

  it("is made again if the old release may have run since, as after an outage of the operator", async () => {
    await begin();
    const { uid } = job().metadata;
    succeed(-1);
    await cluster.reconcile();
    await cluster.settle();
    assert.ok(image() === "face:1" && job().metadata.uid !== uid);
  });

  it("keeps the old release if it fails, says why, and is forgotten when the change is taken back", async () => {
    await begin();
    end(
      { conditions: [{ type: "Failed", status: "True" }] },
      { failure: { by: job().metadata.uid, message: "No store." } },
    );
    assert.match(
      (await cluster.reconcile()).message,
      /the old release stays\. No store\. To try again: kubectl delete job/,
    );
    assert.equal(image(), "face:1");
    cluster.declare({ image: "face:1" });
    assert.deepEqual([(await cluster.reconcile()).reason, job()], ["Available", undefined]);
  });

  /** Gives the Job a pod with a sidecar that runs on, so that the Job has no status. */
  function endContainer(state: object) {
    const containerStatuses = [
      { name: "face-backup", state },
      { name: "mesh-proxy", state: { running: {} } },
    ];
    const labels = { "batch.kubernetes.io/controller-uid": job().metadata.uid };
    cluster.put("pods", { metadata: { name: "checkpoint", labels }, status: { phase: "Running", containerStatuses } });
    delete job().status;
  }

  it("does not wait for an injected sidecar, to start the release or to let the writers go", async () => {
    await begin();
    succeed(90);
    endContainer({ terminated: { exitCode: 0 } });
    await cluster.reconcile();
    cluster.all("pods").delete("serving");
    await cluster.reconcile();
    assert.deepEqual([image(), job(), stateOn(lease()).hold], ["face:2", undefined, undefined]);
  });

  for (const [state, cause] of [
    [{ terminated: { exitCode: 137, reason: "OOMKilled" } }, /ended with OOMKilled/],
    [{ waiting: { reason: "CreateContainerConfigError", message: "no Secret" } }, /cannot start: no Secret/],
  ] as const) {
    it(`fails, and names the way past it, if its container is ${JSON.stringify(state)}`, async () => {
      await begin();
      endContainer(state);
      const { message } = await cluster.reconcile();
      assert.match(message, cause);
      assert.match(message, /set face:backup\.checkpoints to false/);
      assert.equal(image(), "face:1");
    });
  }

  const request = () => JSON.parse(job().spec.template.spec.containers[0].args[0]);

  it("is made of a release that crashes, with the Litestream of the next, since this one's image may not pull", async () => {
    const state = { waiting: { reason: "CrashLoopBackOff" } };
    cluster.all("pods").get("serving").status = {
      containerStatuses: [{ name: "face-backend", state, lastState: { terminated: { exitCode: 1 } } }],
    };
    cluster.deployment.status.availableReplicas = 0;
    await begin();
    assert.deepEqual(request(), { do: "checkpoint", successor: "face:2", isFailing: true });
  });

  it("is made of a release that is suspended, and of one whose ledger was deleted", async () => {
    cluster.declare({ replicas: 0 });
    cluster.all("pods").delete("serving");
    await cluster.reconcile();
    cluster.all("leases").delete("face-control-plane");
    await begin();
    assert.deepEqual(request(), { do: "checkpoint", successor: "face:2" });
  });

  it("is left out with checkpoints: false", async () => {
    lease().metadata.annotations[CHECKPOINTS_ANNOTATION] = "false";
    cluster.declare({ image: "face:2" });
    await cluster.settle();
    assert.deepEqual([image(), job()], ["face:2", undefined]);
  });
});
