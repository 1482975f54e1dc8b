import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { KubeError } from "../../lib/kube/client.ts";
import { buildSource } from "../../model/face/backend/sidecar-programs.ts";
import { parseQuantity } from "../../model/values/quantity.ts";
import { MemoryCluster, NAME } from "../support/memory-cluster.ts";

const CLAIM = `${NAME}-state`;
const NEXT = { image: "face:2" };
const STORAGE = { storage: { size: "2Gi" } };
const LAG = { reason: "StoreUnavailable", message: "The store does not answer." };

const claimOf = (cluster: MemoryCluster) => cluster.all("persistentvolumeclaims").get(CLAIM);
const imageOf = (cluster: MemoryCluster) => cluster.deployment.spec.template.spec.containers[0].image;
const refusing = (kind: string, status: number, message: string) => (cluster: MemoryCluster) =>
  (cluster.refuse = (plural) => plural === kind && new KubeError(status, message));
const overQuota = (used: string) => (cluster: MemoryCluster) => {
  const message = `pods "successor" is forbidden: exceeded quota: q, requested: requests.cpu=270m, used: requests.cpu=${used}, limited: requests.cpu=1`;
  refusing("pods", 403, message)(cluster);
};
const ended = (name: string, terminated: object) => ({ containerStatuses: [{ name, state: { terminated } }] });

interface Case {
  spec?: object;
  world?: (cluster: MemoryCluster) => unknown;
  change?: object;
  trial?: object;
}

describe("the operator's guards", () => {
  async function roll({ spec = STORAGE, world, change, trial }: Case) {
    const cluster = await MemoryCluster.serving(spec);
    assert.equal((await cluster.reconcile()).reason, "Available");
    world?.(cluster);
    cluster.declare({ ...NEXT, ...change });
    return { cluster, ...(await cluster.settle(trial)) };
  }

  const fromMap = (key: string, optional = false) => ({
    env: [{ name: "REGION", valueFrom: { configMapKeyRef: { name: "settings", key, optional } } }],
  });
  const withMap = (cluster: MemoryCluster) =>
    cluster.put("configmaps", { metadata: { name: "settings" }, data: { region: "x" } });
  const deleteClaim = (cluster: MemoryCluster) => (claimOf(cluster).metadata.deletionTimestamp = "now");
  const loseClaim = (cluster: MemoryCluster) => cluster.all("persistentvolumeclaims").clear();
  const ephemeralAndBehind = {
    spec: { ephemeralDatabase: true },
    world: (cluster: MemoryCluster) => cluster.report({ volume: "emptyDir", lag: LAG }),
  };

  // prettier-ignore
  const held: [string, Case, reason: string, message: RegExp][] = [
    ["a ConfigMap that does not exist", { change: fromMap("region") }, "ConfigMapMissing", /settings does not exist/],
    ["a key that a ConfigMap lacks", { change: fromMap("zone"), world: withMap }, "ConfigMapMissing", /lacks the key zone/],
    ["a pod that admission refuses", { world: refusing("pods", 403, "no PriorityClass") }, "PodRefused", /no PriorityClass/],
    ["a quota that the old pod does not free", { world: overQuota("1001m") }, "PodRefused", /exceeded quota/],
    ["half a byte of memory", { change: { resources: { limits: { memory: "512m" } } } }, "SpecInvalid", /512Mi/],
    ["a database outside /data", { change: { env: [{ name: "SQLITE_PATH", value: "/tmp/a.db" }] } }, "SpecInvalid", /SQLITE_PATH/],
    ["an image that cannot be pulled", { trial: { initContainerStatuses: [{ image: "face:2", state: { waiting: { reason: "ErrImagePull" } } }] } }, "ImagePullFailed", /face:2/],
    ["an image without Litestream", { trial: ended("litestream-copy", { exitCode: 1 }) }, "TrialFailed", /face:2 lacks/],
    ["a keeper that would refuse", { trial: ended("keeper", { exitCode: 1, message: JSON.stringify(LAG) }) }, LAG.reason, /pod is kept\. The store/],
    ["a trial that has not ended", { trial: {} }, "CheckingSuccessor", /is kept until/],
    ["a webhook that is down", { world: refusing("deployments", 500, "failed calling webhook") }, "ApplyRefused", /failed calling webhook/],
    ["a claim that is being deleted", { world: deleteClaim }, "ClaimDeleting", /lostVolume to pv-1$/],
    ["a scale to zero on that claim", { world: deleteClaim, change: { replicas: 0 } }, "ClaimDeleting", /Retain/],
    ["a claim that has gone", { world: loseClaim }, "ClaimLost", /lostVolume to pv-1$/],
    ["a claim on another volume", { world: (cluster) => (claimOf(cluster).spec.volumeName = "pv-2") }, "ClaimLost", /pv-1/],
    ["an emptyDir whose replica is behind", ephemeralAndBehind, "WaitingForReplica", /lostRows to rows-\w+$/],
    ["a scale to zero of that", { ...ephemeralAndBehind, change: { replicas: 0 } }, "WaitingForReplica", /does not answer/],
    ["a namespace without the keeper", { world: (cluster) => cluster.all("configmaps").clear() }, "KeeperMissing", /face-keeper/],
  ];
  for (const [what, given, reason, message] of held) {
    it(`keep the pod for ${what}`, async () => {
      const { cluster, ...status } = await roll(given);
      assert.deepEqual([status.reason, imageOf(cluster), cluster.deployment.spec.replicas], [reason, "face:1", 1]);
      assert.match(status.message, message);
    });
  }

  // prettier-ignore
  const passed: [string, Case, warnings?: string[]][] = [
    ["a successor that passes its trial", {}],
    ["an optional ConfigMap", { change: fromMap("region", true) }],
    ["a quota that the old pod frees", { world: overQuota("1") }],
    ["a full node, unchecked", { trial: { reason: "OutOfcpu" } }],
    ["a claim that an admin grew", { world: (cluster) => { claimOf(cluster).spec.resources.requests.storage = "9Gi"; cluster.refuse = (plural, { spec }) => plural === "persistentvolumeclaims" && spec.resources.requests.storage !== "9Gi" && new KubeError(422, "less"); } }],
    ["a size that the claim cannot have", { world: refusing("persistentvolumeclaims", 403, "no resize"), change: { storage: { size: "3Gi" } } }, ["ClaimChangeRefused"]],
    ["a lost volume that is given up", { world: loseClaim, change: { acknowledge: { lostVolume: "pv-1" } } }],
    ["a scale to zero without the claim", { world: loseClaim, change: { replicas: 0 } }, ["ClaimLost"]],
    ["a lasting file whose replica is being mended", { world: (cluster) => cluster.report({ lag: { ...LAG, reason: "ReplicaBroken" } }) }, ["ReplicaBroken"]],
  ];
  for (const [what, given, warnings = []] of passed) {
    it(`roll for ${what}`, async () => {
      const { cluster, ...status } = await roll(given);
      assert.deepEqual([imageOf(cluster), status.warnings, cluster.trial], ["face:2", warnings, undefined]);
    });
  }

  describe("when the node has no room for a larger pod", () => {
    const LARGER = { resources: { requests: { memory: "64Gi" }, limits: { memory: "64Gi" } } };
    const FULL = { conditions: [{ reason: "Unschedulable", message: "1 Insufficient memory" }] };
    const CORDONED = { conditions: [{ reason: "Unschedulable", message: "1 node(s) were unschedulable" }] };

    it("keep a pod whose files are on that node", async () => {
      for (const given of [{ change: LARGER, trial: FULL }, { trial: CORDONED }]) {
        const { cluster, reason } = await roll({ spec: {}, ...given });
        assert.deepEqual([reason, imageOf(cluster)], ["Unschedulable", "face:1"]);
      }
    });

    it("ask there only for what the old pod does not free, and then for all of it where the claim allows", async () => {
      const cluster = await MemoryCluster.serving(STORAGE);
      const had = cluster.deployment.spec.template.spec.containers[0].resources.requests.memory;
      cluster.declare({ ...NEXT, ...LARGER });
      await cluster.reconcile();
      const asked = cluster.trial.spec.containers[0].resources.requests.memory;
      assert.equal(parseQuantity(asked), parseQuantity("64Gi") - parseQuantity(had));

      await cluster.settle(FULL);
      const { affinity, volumes, containers } = cluster.trial.spec;
      assert.deepEqual([affinity, containers.at(-1).resources.requests.memory], [undefined, "64Gi"]);
      assert.ok(volumes.some(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === CLAIM));
      assert.deepEqual([(await cluster.settle(FULL)).reason, imageOf(cluster)], ["Unschedulable", "face:1"]);
      cluster.trial.status = ended("keeper", { exitCode: 0 });
      cluster.now += 10_000;
      await cluster.reconcile();
      assert.equal(imageOf(cluster), "face:2");
    });
  });

  describe("when only the keeper and its image are new", () => {
    const keeperOf = (cluster: MemoryCluster) =>
      cluster.deployment.spec.template.spec.initContainers.find(({ name }) => name === "keeper").image;
    const restarts: Record<string, (cluster: MemoryCluster) => unknown> = {
      "another change": (cluster) => cluster.declare(NEXT),
      "an eviction": (cluster) => (cluster.all("pods").get("serving").metadata.deletionTimestamp = "2999-01-01"),
      "a suspension": (cluster) => cluster.declare({ replicas: 0 }),
    };
    for (const [what, restart] of Object.entries(restarts))
      it(`keep the pod, say so, and take them along with ${what}`, async () => {
        const cluster = await MemoryCluster.serving();
        const before = structuredClone(cluster.deployment.spec);
        cluster.put(
          "configmaps",
          buildSource("keeper", "test", "node:26", () => "the next keeper"),
        );
        cluster.now += 60_000;
        const { reason, warnings } = await cluster.settle();
        assert.deepEqual([reason, warnings, cluster.deployment.spec], ["Available", ["SidecarsWaiting"], before]);
        restart(cluster);
        assert.deepEqual([(await cluster.settle()).warnings, keeperOf(cluster)], [[], "node:26"]);
      });
  });

  it("block evictions only while the pod has the only copy, or until that is given up", async () => {
    const cluster = await MemoryCluster.serving({ ephemeralDatabase: true });
    const budgetsAfter = async (place: object) => (
      cluster.report(place),
      await cluster.reconcile(),
      cluster.all("poddisruptionbudgets").size
    );
    const behind = { volume: "emptyDir", lag: LAG };
    assert.deepEqual([await budgetsAfter(behind), await budgetsAfter({ volume: "emptyDir" })], [1, 0]);
    assert.deepEqual([await budgetsAfter({ lag: LAG }), await budgetsAfter(behind)], [0, 1]);

    cluster.declare({ replicas: 0 });
    cluster.declare({ acknowledge: { lostRows: (await cluster.reconcile()).message.split(" ").at(-1) } });
    assert.deepEqual([await budgetsAfter(behind), cluster.deployment.spec.replicas], [0, 0]);
  });

  it("say so if someone else's budget has the name that blocks evictions", async () => {
    const cluster = await MemoryCluster.serving();
    cluster.put("poddisruptionbudgets", { metadata: { name: `${NAME}-data-at-risk` } });
    const { reason, message } = await cluster.reconcile();
    assert.equal(reason, "NameTaken");
    assert.match(message, /PodDisruptionBudget.*-data-at-risk exists/);
  });

  it("do not take a silent keeper's last word for a healthy replica", async () => {
    const cluster = await MemoryCluster.serving();
    cluster.report({});
    cluster.now += 44_000;
    assert.deepEqual((await cluster.reconcile()).warnings, []);
    cluster.now += 1000;
    assert.deepEqual((await cluster.reconcile()).warnings, ["KeeperSilent"]);
  });

  it("try a failed trial again, and drop it when the change is taken back", async () => {
    const { cluster } = await roll({ trial: ended("keeper", { exitCode: 137 }) });
    assert.equal(cluster.trial, undefined);
    cluster.now += 10_000;
    assert.equal((await cluster.reconcile()).reason, "TrialFailed");
    assert.ok(cluster.trial);
    cluster.declare({ image: "face:1" });
    assert.deepEqual([(await cluster.reconcile()).reason, cluster.trial], ["Available", undefined]);
  });

  it("remember the key and the place of a resource that is deleted and made again", async () => {
    const cluster = await MemoryCluster.serving();
    const remake = (spec: object) => {
      for (const plural of ["controlplanes", "deployments", "services", "pods"]) cluster.all(plural).clear();
      cluster.declare(spec);
      return cluster.reconcile();
    };
    assert.equal((await remake({ litestreamBucket: "other" })).reason, "DataChangeUnacknowledged");
    cluster.all("secrets").delete("core-envelope-kek");
    assert.equal((await remake({})).reason, "EnvelopeKeyMissing");
    assert.deepEqual([cluster.all("secrets").get("core-envelope-kek"), cluster.deployment], [undefined, undefined]);
  });

  describe("when Secrets change one after another", () => {
    async function rotate(cluster: MemoryCluster, pauseMs: number) {
      const before = structuredClone(cluster.deployment.spec);
      for (const [name, key] of [
        ["face-session", "AUTH_JWT_SECRET"],
        [`${NAME}-admin`, "password"],
      ] as const) {
        cluster.all("secrets").get(name).data[key] = btoa(randomBytes(24).toString("hex"));
        await cluster.reconcile();
        cluster.now += pauseMs;
        assert.equal((await cluster.settle()).reason, "WaitingForUpdate");
      }
      assert.deepEqual(cluster.deployment.spec, before);
    }

    it("roll once, as soon as Pulumi's revision arrives", async () => {
      const cluster = await MemoryCluster.serving({ revision: "1" });
      await rotate(cluster, 29_000);
      cluster.declare({ revision: "2" });
      assert.equal((await cluster.settle()).reason, "WaitingForPreviousPod");
    });

    it("roll once after a quiet moment, when no revision comes", async () => {
      const cluster = await MemoryCluster.serving();
      await rotate(cluster, 1000);
      cluster.now += 1000;
      assert.equal((await cluster.settle()).reason, "WaitingForPreviousPod");
    });
  });
});
