import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { succeeds } from "../support/command.ts";
import { controlPlane, CP, prepare } from "./harness/by-hand.ts";
import { Namespace } from "./harness/namespace.ts";
import { sandbox } from "./harness/sandbox.ts";
import { startWriter } from "./harness/writer.ts";

const WORKLOAD = "face-control-plane";
const DRAIN = { name: "STAND_IN_DRAIN_MS", value: "2000" };
const SPEC = { storage: { size: "1Gi" }, probes: { disabled: true }, env: [DRAIN] };

describe("data and keys under the operator", () => {
  const space = new Namespace("data");
  const podId = async () => (await space.podOf(WORKLOAD))?.metadata.uid;

  async function rolled(change: () => Promise<unknown>) {
    const before = await podId();
    await change();
    await until("a new pod", async () => ![before, undefined].includes(await podId()), 120_000);
    await space.kubectl("rollout", "status", `deployment/${WORKLOAD}`, "--timeout=120s");
    await space.ready(CP);
  }

  /** Writes from before `disturb` until the next pod has taken some rows too, and gives what was lost. */
  async function writeAcross(prefix: string, disturb: (pod) => Promise<unknown>) {
    const writer = startWriter(await sandbox().expose(space.name, WORKLOAD, 7100), prefix);
    const written = (more: number) =>
      ((goal) => until("rows", () => writer.acknowledged.length >= goal, 60_000))(writer.acknowledged.length + more);
    let disturbedAt = 0;
    try {
      await written(100);
      await rolled(async () => {
        await disturb(await space.podOf(WORKLOAD));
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
    await prepare(space, { store: true, podSecurity: "restricted" });
    await space.apply(controlPlane(SPEC));
    await space.ready(CP);
    await space.addRow("first");
  });
  after(() => space.remove());

  const evict = ({ metadata: { name } }) => {
    const eviction = JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name } });
    return succeeds(
      space.tryKubectl(
        ["create", "--raw", `/api/v1/namespaces/${space.name}/pods/${name}/eviction`, "--filename=-"],
        eviction,
      ),
    );
  };
  const disturbances = {
    "an image change": () => space.patch(CP, { spec: { image: IMAGE_TAGS.backendNext } }),
    "kubectl delete pod": ({ metadata }) => space.kubectl("delete", "pod", metadata.name, "--wait=false"),
    "an eviction": evict,
    "a Secret change": () => space.putSecret("face-session", { AUTH_JWT_SECRET: randomBytes(24).toString("hex") }),
  };
  for (const [what, disturb] of Object.entries(disturbances)) {
    it(`loses no acknowledged row across ${what}`, async () => {
      const { acknowledged, duringDrain, lost } = await writeAcross(what, disturb);
      console.log(
        `      ${what}: ${acknowledged} acknowledged, ${duringDrain} of them during the drain, ${lost.length} lost`,
      );
      assert.ok(duringDrain >= 10, "the client did not write during the drain");
      assert.deepEqual(lost, []);
    });
  }

  it("loses at most the last seconds when every container is killed at once", async () => {
    let killedAt = 0;
    const { acknowledged, lost } = await writeAcross("kill", async (pod) => {
      // Deleted first: containers that came back on the same emptyDir would lose nothing.
      await space.kubectl("delete", "pod", pod.metadata.name, "--wait=false");
      const running = [pod.status.initContainerStatuses.at(-1), ...pod.status.containerStatuses];
      await Promise.all(running.map(({ containerID }) => sandbox().killContainer(containerID)));
      killedAt = Date.now();
    });
    console.log(`      a forced kill: ${acknowledged} acknowledged, ${lost.length} lost`);
    assert.deepEqual(
      lost.filter(({ at }) => Math.abs(killedAt - at) > 5000),
      [],
    );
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
    const [pod, key] = [await podId(), (await space.secret("core-envelope-kek"))!];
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
    await space.putSecret("core-envelope-kek", { ...next, CORE_ENVELOPE_KEK_RETIRED: old });
    await space.ready(CP);
  });

  it("keeps the keys and the claim when the resource is deleted, and finds the rows again", async () => {
    const kept = await space.versions("secrets,pvc");
    await space.kubectl("delete", CP, "--cascade=foreground");
    assert.equal(await space.get(`deployment/${WORKLOAD}`), undefined);
    assert.deepEqual(await space.versions("secrets,pvc"), kept);

    await space.apply(controlPlane(SPEC));
    await space.ready(CP);
    assert.equal((await space.rows())[0], "first");
  });

  it("rolls once the change is acknowledged", async () => {
    const move = { litestreamBucket: "elsewhere" };
    await rolled(() => space.patch(CP, { spec: { ...move, acknowledge: move } }));
    assert.equal((await space.get(CP)).status.dataLocation.litestreamBucket, "elsewhere");
    assert.deepEqual(await space.rows(), []);
  });
});
