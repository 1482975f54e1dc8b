import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { controlPlane, CP, NO_STORE, prepare, putMeshCa, QUICK, runner } from "./harness/by-hand.ts";
import { Namespace } from "./harness/namespace.ts";

const LIMIT_MS = 10_000;

describe("a status that explains", () => {
  const space = new Namespace("status");

  async function isDegraded(resource: string, reason: string, message: RegExp) {
    const status = await space.reaches(resource, reason, LIMIT_MS);
    assert.equal(status.phase, "Degraded");
    assert.match(status.message, message);
    assert.equal(status.conditions.find(({ type }) => type === "Degraded").status, "True");
  }

  /** The time limit starts when the pod itself shows the fault. */
  const podShows = (workload: string, sign: RegExp) =>
    until(
      `the pod to show ${sign}`,
      async () => sign.test(JSON.stringify((await space.podOf(workload)).status)),
      90_000,
    );

  before(() => prepare(space));
  after(() => space.remove());

  it("names a missing control plane, and then a missing Secret and a missing key", async () => {
    await space.apply(runner("etl", QUICK));
    await isDegraded(
      "fi/etl",
      "ControlPlaneMissing",
      /no valid ControlPlane face-control-plane .* correct controlPlaneRef/,
    );

    await space.kubectl("delete", "secret/core-mesh-ca");
    await space.apply(controlPlane(NO_STORE));
    await isDegraded(
      CP,
      "SecretMissing",
      /Secret core-mesh-ca \(keys MESH_CA_CERT, MESH_CA_KEY\) does not exist\. Create/,
    );
    await podShows("face-control-plane", /CreateContainerConfigError/);

    await space.putSecret("core-mesh-ca", { MESH_CA_CERT: "certificate" });
    await isDegraded(CP, "SecretKeyMissing", /Secret core-mesh-ca lacks the key MESH_CA_KEY/);
    await putMeshCa(space);
    await space.ready(CP, "fi/etl");
  });

  it("leaves running pods alone while a Secret is missing or a tenant differs", async () => {
    const pods = await space.podIds();
    const meshCa = (await space.secret("core-mesh-ca"))!;
    await space.kubectl("delete", "secret/core-mesh-ca");
    await isDegraded("fi/etl", "SecretMissing", /core-mesh-ca/);
    await space.putSecret("core-mesh-ca", meshCa);

    await space.patch("fi/etl", { spec: { tenant: "other" } });
    await isDegraded(
      "fi/etl",
      "TenantMismatch",
      /tenant is other, but ControlPlane face-control-plane serves acme\. Give both/,
    );
    await space.patch("fi/etl", { spec: { tenant: "acme" } });
    await space.ready(CP, "fi/etl");
    assert.deepEqual(await space.podIds(), pods);
  });

  const podFaults = [
    [
      "ImagePullFailed",
      { image: "face.test/absent:1" },
      /ErrImagePull|ImagePullBackOff/,
      /face\.test\/absent:1 cannot be pulled \(.+\)\. Correct the image/,
    ],
    [
      "CrashLoop",
      { ...QUICK, probes: {}, image: IMAGE_TAGS.backendCrashing },
      /CrashLoopBackOff/,
      /face-backend keeps exiting, with code 1\. .*kubectl logs/,
    ],
    [
      "Unschedulable",
      { nodeSelector: { disk: "none" } },
      /Unschedulable/,
      /didn't match Pod's node affinity\/selector\. Add capacity/,
    ],
  ] as const;
  for (const [reason, fault, sign, message] of podFaults) {
    it(`gives ${reason}, and clears it`, async () => {
      const name = reason.toLowerCase();
      await space.apply(runner(name, { ...QUICK, ...fault }));
      await podShows(`face-runner-${name}`, sign);
      await isDegraded(`fi/${name}`, reason, message);
      await space.apply(runner(name, QUICK));
      await space.ready(`fi/${name}`);
      await space.kubectl("delete", `fi/${name}`);
    });
  }

  it("gives the API server's refusal for one resource, while the others go on", async () => {
    await space.apply(
      runner("refused", { tolerations: [{ key: "a", operator: "Sometimes" }] }),
      runner("misspelt", { tolerations: [{ key: "a", opertor: "Exists" }] }),
      runner("fine", { suspend: true }),
    );
    await isDegraded("fi/refused", "ApplyRefused", /tolerations\[1\]\.operator/);
    await isDegraded("fi/misspelt", "ApplyRefused", /opertor/);
    await space.reaches("fi/fine", "Suspended", LIMIT_MS);
    await space.kubectl("delete", "fi/refused", "fi/misspelt", "fi/fine", "fi/etl");
  });

  it("notices by itself when the mesh CA expires", async () => {
    await putMeshCa(space, 8 / 86_400);
    const { meshCaExpiresAt } = await until("the new CA in the status", async () => {
      const { status } = await space.get(CP);
      return Date.parse(status.meshCaExpiresAt) < Date.now() + 60_000 && status;
    });
    await until("its end", () => Date.now() >= Date.parse(meshCaExpiresAt));
    await isDegraded(CP, "MeshCaExpired", /expired at .* facectl mesh-ca --replace/);
    await putMeshCa(space);
    await space.ready(CP);
  });

  it("builds several replicas as asked, with a warning", async () => {
    await space.patch(CP, { spec: { replicas: 2 } });
    await space.kubectl("wait", "--for=condition=MultipleWriters", CP, "--timeout=10s");
    await space.kubectl("wait", "--for=jsonpath={.spec.replicas}=2", "deployment/face-control-plane", "--timeout=60s");
  });
});
