import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { controlPlane, CP } from "./harness/by-hand.ts";
import { sandbox } from "./harness/sandbox.ts";
import { Subject, WORKLOAD } from "./harness/subject.ts";
import { startWriter } from "./harness/writer.ts";

const DRAIN = { name: "STAND_IN_DRAIN_MS", value: "2000" };
const SPEC = { storage: { size: "1Gi" }, probes: { disabled: true }, env: [DRAIN] };

describe("data and keys under the operator", () => {
  const space = new Subject("data");
  const podId = async () => (await space.podOf(WORKLOAD))?.metadata.uid;

  async function rolled(change: () => Promise<unknown>) {
    const before = await podId();
    await change();
    await until("a new pod", async () => ![before, undefined].includes(await podId()), 120_000);
    await space.kubectl("rollout", "status", `deployment/${WORKLOAD}`, "--timeout=120s");
    await space.ready(CP);
  }

  /** Writes from before `disturb` until the next pod has taken some rows too, and gives what was lost. */
  async function writeAcross(prefix: string, disturb: () => Promise<unknown>) {
    const writer = startWriter(await sandbox().expose(space.name, WORKLOAD, 7100), prefix);
    const written = (more: number) =>
      ((goal) => until("rows", () => writer.acknowledged.length >= goal, 60_000))(writer.acknowledged.length + more);
    let disturbedAt = 0;
    try {
      await written(100);
      await rolled(async () => {
        const pod = await podId();
        await disturb();
        await until("the pod's drain", async () => (await podId()) !== pod);
        disturbedAt = Date.now();
      });
      await written(10);
    } finally {
      await writer.stop();
    }
    const kept = new Set(await space.rows());
    const { acknowledged } = writer;
    const duringDrain = acknowledged.filter(({ at }) => at > disturbedAt && at < disturbedAt + 2000).length;
    return { acknowledged: acknowledged.length, duringDrain, lost: acknowledged.filter(({ row }) => !kept.has(row)) };
  }

  before(async () => {
    await space.deploy({ ...SPEC, ephemeralDatabase: true }, "restricted");
    await space.addRow("first");
  });
  after(() => space.remove());

  const disturbances = {
    "an image change": () => space.patch(CP, { spec: { image: IMAGE_TAGS.backendNext } }),
    "an eviction": () => space.evict(),
  };
  for (const [what, disturb] of Object.entries(disturbances)) {
    it(`loses no acknowledged row of an emptyDir across ${what}`, async () => {
      const { acknowledged, duringDrain, lost } = await writeAcross(what, disturb);
      console.log(
        `      ${what}: ${acknowledged} acknowledged, ${duringDrain} of them during the drain, ${lost.length} lost`,
      );
      assert.ok(duringDrain >= 10, "the client did not write during the drain");
      assert.deepEqual(lost, []);
    });
  }

  it("loses no acknowledged row when every container is killed at once", async () => {
    await rolled(() => space.apply(controlPlane({ ...SPEC, image: IMAGE_TAGS.backendNext })));
    const { acknowledged, lost } = await writeAcross("kill", () => space.killPod());
    console.log(`      a forced kill: ${acknowledged} acknowledged, ${lost.length} lost`);
    assert.deepEqual(lost, []);
  });

  /** Makes a change while `objects` exist, expects the pod to be kept for `reason`, and takes both back. */
  async function isKept(change: object, reason: string, message: RegExp, objects: object[] = []) {
    const pod = await podId();
    const spec = { ...SPEC, image: IMAGE_TAGS.backendNext };
    if (objects.length > 0) await space.apply(...objects).then(() => sleep(1500));
    await space.apply(controlPlane({ ...spec, ...change }));
    const status = await space.reaches(CP, reason, 60_000);
    assert.deepEqual([status.phase, await podId()], ["Degraded", pod]);
    assert.match(status.message, message);
    assert.match(await space.kubectl("get", "events", "--field-selector=type=Warning"), new RegExp(reason));
    await space.apply(controlPlane(spec));
    for (const { kind, metadata } of objects as { kind: string; metadata: { name: string } }[])
      await space.kubectl("delete", kind, metadata.name);
    await space.ready(CP);
    assert.equal(await podId(), pod);
  }

  const resource = (kind: string, spec: object) => ({ apiVersion: "v1", kind, metadata: { name: "strict" }, spec });
  const absentWebhook = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: space.name },
    webhooks: [
      {
        name: "guard.face.test",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        clientConfig: { service: { namespace: space.name, name: "absent" } },
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": space.name } },
        rules: [{ apiGroups: ["apps"], apiVersions: ["v1"], resources: ["deployments"], operations: ["UPDATE"] }],
      },
    ],
  };
  const note = { podAnnotations: { note: "new" } };
  // prettier-ignore
  const hopeless: [string, ...Parameters<typeof isKept>][] = [
    ["an absent PriorityClass", { priorityClassName: "absent" }, "PodRefused", /no PriorityClass with name absent/],
    ["an absent ConfigMap", { env: [{ name: "A", valueFrom: { configMapKeyRef: { name: "absent", key: "a" } } }] }, "ConfigMapMissing", /absent does not exist/],
    ["an absent image", { image: "face.test/absent:1" }, "ImagePullFailed", /face\.test\/absent:1/],
    ["another program's image", { image: IMAGE_TAGS.pause }, "TrialFailed", /lacks a shell, Litestream/],
    ["a node that does not exist", { nodeSelector: { disk: "none" } }, "Unschedulable", /node affinity/],
    ["TLS to a store that has none", { objectStoreTls: true }, "StoreUnavailable", /https:\/\/face-objectd:9000 does not answer/],
    ["a LimitRange", note, "PodRefused", /maximum cpu usage per Container is 500m/, [resource("LimitRange", { limits: [{ type: "Container", max: { cpu: "500m" } }] })]],
    ["a webhook that is down", note, "ApplyRefused", /failed calling webhook "guard\.face\.test"/, [absentWebhook]],
  ];
  for (const [what, ...expected] of hopeless) it(`keeps the serving pod for ${what}`, () => isKept(...expected));

  it("rolls under a quota that has room only once the old pod has gone", async () => {
    await space.apply(resource("ResourceQuota", { hard: { "limits.cpu": "6500m" } }));
    await until(
      "the quota's count",
      async () => (await space.get("quota/strict")).status?.used?.["limits.cpu"] === "6",
    );
    await rolled(() => space.change(note));
    await space.change({ podAnnotations: null, resources: { limits: { cpu: "2" } } });
    assert.match((await space.reaches(CP, "PodRefused")).message, /exceeded quota/);
    await space.kubectl("delete", "quota/strict");
    await space.apply(controlPlane({ ...SPEC, image: IMAGE_TAGS.backendNext }));
    await space.ready(CP);
  });

  it("goes on when the claim cannot have the size that the spec asks for", async () => {
    await space.change({ storage: { size: "2Gi" } });
    assert.match((await space.condition("ClaimUnchanged")).message, /stays as it is, at 1Gi/);
    await space.ready(CP);
    await space.apply(controlPlane({ ...SPEC, image: IMAGE_TAGS.backendNext }));
    await space.condition("ClaimUnchanged", false);
  });

  const moves = [
    [{ litestreamBucket: "elsewhere" }, '{"litestreamBucket":"elsewhere"}'],
    [{ objectStoreEndpoint: "other:9000" }, '{"objectStoreEndpoint":"other:9000"}'],
    [{ tenant: "globex" }, '{"tenant":"globex"}'],
    [{ storage: undefined }, '{"storage":"hostPath"}'],
    [{ env: [DRAIN, { name: "MINIO_BUCKET", value: "through-env" }] }, '{"litestreamBucket":"through-env"}'],
  ] as const;
  for (const [change, acknowledgement] of moves) {
    it(`does not roll onto ${acknowledgement} unacknowledged`, async () => {
      const before = await space.versions("deployments");
      const spec = { ...SPEC, image: IMAGE_TAGS.backendNext };
      await space.apply(controlPlane({ ...spec, ...change }));
      const { phase, message } = await space.reaches(CP, "DataChangeUnacknowledged", 10_000);
      assert.equal(phase, "Degraded");
      assert.ok(message.endsWith(`set spec.acknowledge to ${acknowledgement}`), message);
      await space.apply(controlPlane(spec));
      await space.ready(CP);
      assert.deepEqual(await space.versions("deployments"), before);
    });
  }

  it("makes no new key when the Secret vanishes, and does not roll onto another", async () => {
    const pod = await podId();
    const key = (await space.secret("core-envelope-kek"))!;
    const { envelopeKeyFingerprint } = (await space.get(CP)).status;
    await space.kubectl("delete", "secret/core-envelope-kek");
    assert.ok((await space.reaches(CP, "EnvelopeKeyMissing", 10_000)).message.includes(envelopeKeyFingerprint));
    await sleep(1000);
    assert.equal(await space.secret("core-envelope-kek"), undefined);

    await space.putSecret("core-envelope-kek", { CORE_ENVELOPE_KEK: randomBytes(32).toString("base64") });
    await space.reaches(CP, "EnvelopeKeyChanged", 10_000);
    await space.putSecret("core-envelope-kek", key);
    await space.ready(CP);
    assert.equal(await podId(), pod);
  });

  it("rolls onto a new key once the old one is retired, and then needs both", async () => {
    const old = (await space.secret("core-envelope-kek"))!.CORE_ENVELOPE_KEK!;
    const next = { CORE_ENVELOPE_KEK: randomBytes(32).toString("base64") };
    await rolled(() => space.putSecret("core-envelope-kek", { ...next, CORE_ENVELOPE_KEK_RETIRED: old }));
    assert.equal((await space.rows())[0], "first");

    await space.putSecret("core-envelope-kek", next);
    await space.reaches(CP, "EnvelopeKeyChanged", 10_000);
    // Nor does a pod that comes by itself start FACE.
    await space.kubectl("delete", "pod", `--selector=app.kubernetes.io/instance=${WORKLOAD}`);
    await until(
      "the keeper's hold",
      async () => JSON.stringify(await space.get(`lease/${WORKLOAD}`)).includes("WaitingForKey") || sleep(500, false),
      60_000,
    );
    await space.putSecret("core-envelope-kek", { ...next, CORE_ENVELOPE_KEK_RETIRED: old });
    await space.ready(CP);
  });

  it("keeps the keys and the claim when the resource is deleted, and finds the rows again", async () => {
    const kept = await space.versions("secrets,pvc");
    await space.kubectl("delete", CP, "--cascade=foreground");
    assert.equal(await space.get(`deployment/${WORKLOAD}`), undefined);
    assert.deepEqual(await space.versions("secrets,pvc"), kept);

    await space.apply(controlPlane({ ...SPEC, litestreamBucket: "mistyped" }));
    await space.reaches(CP, "DataChangeUnacknowledged", 10_000);
    await space.apply(controlPlane(SPEC));
    await space.ready(CP);
    assert.equal((await space.rows())[0], "first");
  });

  it("holds on to a claim that is being deleted, and restores onto a new one once that is acknowledged", async () => {
    const rows = await space.rows();
    await space.kubectl("delete", `pvc/${WORKLOAD}-state`, "--wait=false");
    const lostVolume = (await space.reaches(CP, "ClaimDeleting", 10_000)).message.split(" ").at(-1);
    assert.equal(await space.evict(), false);
    await space.restart();
    await space.reaches(CP, "ClaimLost");
    assert.equal(await space.get(`pvc/${WORKLOAD}-state`), undefined);

    await space.change({ acknowledge: { lostVolume } });
    await space.ready(CP);
    assert.deepEqual(await space.rows(), rows);
  });

  it("rolls once the change is acknowledged", async () => {
    const move = { litestreamBucket: "elsewhere" };
    await rolled(() => space.patch(CP, { spec: { ...move, acknowledge: move } }));
    assert.equal((await space.get(CP)).status.dataLocation.litestreamBucket, "elsewhere");
    assert.deepEqual(await space.rows(), []);
  });
});
