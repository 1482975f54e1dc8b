import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { fails } from "../support/command.ts";
import { controlPlane, CP, envOf, INFERENCE_URL, metricsOf, prepare, QUICK, runner, sumOf } from "./harness/by-hand.ts";
import { Namespace, restartedBetween } from "./harness/namespace.ts";

const OWN_SECRETS = ["face-session", "core-envelope-kek", "face-control-plane-admin"];

describe("custom resources applied with kubectl alone", () => {
  const space = new Namespace("kubectl");
  const fetchOnce = async () => (await space.call("face-control-plane", 7100, "/api/fetch", { method: "POST" })).json();

  /** Makes a change, waits until `isSeen` and all is Ready again, and gives the workloads that restarted. */
  async function restartedBy(
    change: () => Promise<unknown>,
    isSeen: (before: Record<string, string>) => Promise<boolean>,
  ) {
    const before = await space.podIds();
    await change();
    await until("the change to be seen", () => isSeen(before), 60_000);
    await space.kubectl("rollout", "status", "deployment", "--timeout=120s");
    await space.ready(CP, "fi/etl");
    return restartedBetween(before, await space.podIds());
  }

  before(() => prepare(space, { store: true }));
  after(() => space.remove());

  it("keeps a control plane with no tenant Pending until a runner names one", async () => {
    await space.apply(controlPlane({ ...QUICK, tenant: undefined, managedRunnerEndpoint: "face-runner-etl:7102" }));
    assert.equal((await space.reaches(CP, "TenantUnknown")).phase, "Pending");
    assert.equal(await space.get("deployment/face-control-plane"), undefined);

    await space.apply(runner("etl", { ...QUICK, tenant: "globex", inference: { model: "coder", gpuLayers: 12 } }));
    await space.ready(CP, "fi/etl");
    assert.equal((await envOf(space, "face-control-plane")).FACE_TENANT, "globex");
    assert.deepEqual(await fetchOnce(), { tenant: "globex", runnerId: "face-runner-etl", version: "1" });
  });

  it("makes the three Secrets, with no owner", async () => {
    for (const name of OWN_SECRETS)
      assert.equal((await space.get(`secret/${name}`)).metadata.ownerReferences, undefined);
    assert.equal(Buffer.from((await space.secret("core-envelope-kek"))!.CORE_ENVELOPE_KEK!, "base64").length, 32);
    assert.deepEqual(Object.keys((await space.secret("face-control-plane-admin"))!), ["email", "password"]);
  });

  it("runs the pod as documented", async () => {
    const env = await envOf(space, "face-runner-etl");
    assert.deepEqual(
      [env.INFERENCE_REMOTE_URL, env.INFERENCE_MODEL, env.INFERENCE_GPU_LAYERS],
      [INFERENCE_URL, "coder", undefined],
    );
    const inBackend = (workload: string, ...args: string[]) =>
      space.tryKubectl(["exec", `deployment/${workload}`, "-c", "face-backend", "--", ...args]);
    assert.equal(
      (await inBackend("face-control-plane", "stat", "-c", "%a %u", "/connections")).stdout.trim(),
      "700 1000",
    );
    const token = "/var/run/secrets/kubernetes.io/serviceaccount/token";
    assert.equal((await inBackend("face-control-plane", "ls", token)).code, 0);
    await fails(inBackend("face-runner-etl", "ls", token), /No such file/);
  });

  it("reports in the status, the printer columns and events", async () => {
    const table = await space.kubectl("get", "fi");
    assert.match(
      table,
      /NAME\s+TENANT\s+PHASE\s+REASON\s+CPU\s+MEMORY\s+AGE\netl\s+globex\s+Ready\s+Available\s+20m\s+64Mi/,
    );
    const { status } = await space.get(CP);
    assert.match(status.envelopeKeyFingerprint, /^sha256:[0-9a-f]{32}$/);
    assert.deepEqual(
      status.conditions.map(({ type, status }) => `${type}=${status}`),
      ["Ready=True", "Degraded=False", "ImageMutable=True"],
    );
    const reasons = (await space.list("events", "--field-selector=involvedObject.kind=ControlPlane")).map(
      ({ reason }) => reason,
    );
    for (const reason of ["SecretCreated", "TenantUnknown", "Available"]) assert.ok(reasons.includes(reason), reason);
  });

  it("leaves the running tenant alone when a runner names a second one", async () => {
    const pods = await space.podIds();
    await space.apply(runner("stray", { ...QUICK, tenant: "initech" }));
    await space.reaches("fi/stray", "TenantMismatch");
    await space.reaches(CP, "DataChangeUnacknowledged");
    assert.match(await space.kubectl("logs", "deployment/face-operator"), /several tenants \(globex, initech\)/);
    await space.kubectl("delete", "fi/stray");
    await space.ready(CP, "fi/etl");
    assert.deepEqual(await space.podIds(), pods);
  });

  it("mirrors a ClientInstance, and moves to the objectd-key Secrets when they appear", async () => {
    const users = [
      { email: "ada@example.com", role: "admin" },
      { email: "bo@example.com" },
      { email: "gone@example.com", expiresAt: "2020-01-01T00:00:00Z" },
    ];
    const spec = { tenant: "globex", users, subscription: { tier: "dedicated", seats: 5, status: "active" } };
    const expected = {
      AUTH_SEED_USERS: "ada@example.com=admin,bo@example.com=reader",
      TENANT_ID: "globex",
      SUBSCRIPTION_TIER: "dedicated",
      SUBSCRIPTION_SEATS: "5",
      SUBSCRIPTION_STATUS: "active",
      OBJECTSTORE_ACCESS_KEY: "objectd-key-face-app",
      MINIO_SECRET_KEY: "objectd-key-face-litestream",
      OBJECTSTORE_VACUUM_ACCESS_KEY: "objectd-key-face-vacuum",
    };
    const change = async () => {
      await space.apply({
        apiVersion: "core.runink.org/v1alpha1",
        kind: "ClientInstance",
        metadata: { name: "globex" },
        spec,
      });
      const pair = (await space.secret("objectstore-creds"))!;
      for (const use of ["app", "litestream", "vacuum"]) await space.putSecret(`objectd-key-face-${use}`, pair);
    };
    const isSeen = async () => {
      const env = await envOf(space, "face-control-plane");
      assert.deepEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, env[name]])), expected);
      return true;
    };
    assert.deepEqual(await restartedBy(change, isSeen), ["face-control-plane", "face-runner-etl"]);
    assert.equal((await fetchOnce()).tenant, "globex");
  });

  it("rolls only the pods that use a changed Secret, and only for a key that they use", async () => {
    await space.putSecret("hubspot", { token: "one", unused: "one" });
    await space.patch("fi/etl", {
      spec: { env: [{ name: "HUBSPOT_API_KEY", valueFrom: { secretKeyRef: { name: "hubspot", key: "token" } } }] },
    });
    await space.ready("fi/etl");

    const versions = await space.versions("deployments");
    await space.putSecret("hubspot", { token: "one", unused: "two" });
    await sleep(1500);
    assert.deepEqual(await space.versions("deployments"), versions);

    const isSeen = async (before) => restartedBetween(before, await space.podIds()).length > 0;
    assert.deepEqual(await restartedBy(() => space.putSecret("hubspot", { token: "two" }), isSeen), [
      "face-runner-etl",
    ]);
  });

  it("suspends a runner, and passes on placement and annotations", async () => {
    const toleration = { key: "spot", operator: "Exists" };
    const fields = {
      suspend: true,
      tolerations: [toleration],
      priorityClassName: "high",
      podAnnotations: { team: "data" },
      gpu: true,
    };
    await space.patch("fi/etl", { spec: { ...fields, resources: null, computeUnits: 4 } });
    const status = await space.reaches("fi/etl", "Suspended");
    assert.deepEqual([status.phase, status.allocatedCpu, status.allocatedMemory], ["Suspended", "1", "2Gi"]);
    assert.equal(await space.podOf("face-runner-etl"), undefined);
    const { metadata, spec } = (await space.get("deployment/face-runner-etl")).spec.template;
    assert.deepEqual(
      [metadata.annotations.team, spec.priorityClassName, spec.tolerations.at(-1)],
      ["data", "high", toleration],
    );
    assert.deepEqual(spec.containers[0].resources.limits, { cpu: "4", memory: "4Gi", "nvidia.com/gpu": "1" });
  });

  it("logs JSON lines without secret values, and serves controller-runtime's metrics", async () => {
    const logs = await space.kubectl("logs", "deployment/face-operator");
    for (const line of logs.trim().split("\n"))
      assert.deepEqual(Object.keys(JSON.parse(line)).slice(0, 3), ["ts", "level", "msg"]);
    assert.doesNotMatch(logs, /"level":"error"/);
    for (const name of OWN_SECRETS) {
      const [, value] = Object.entries((await space.secret(name))!).at(-1)!;
      assert.ok(!logs.includes(value) && !logs.includes(btoa(value)), name);
    }
    const metrics = await metricsOf(space);
    assert.ok(sumOf(metrics, /^controller_runtime_reconcile_total\{controller="faceinstance"/) > 0);
    assert.ok(sumOf(metrics, /^controller_runtime_reconcile_time_seconds_count/) > 0);
    assert.ok(sumOf(metrics, /^workqueue_adds_total\{.*name="controlplane"/) > 0);
    assert.match(metrics, /^workqueue_depth\{controller="controlplane",name="controlplane"\} \d/m);
    assert.match(metrics, /^face_resource_phase\{kind="FaceInstance",name="etl",phase="Suspended"\} 1/m);
  });

  for (const [what, object, message] of [
    ["negative replicas", controlPlane({ replicas: -1 }, "bad"), /spec\.replicas.*greater than or equal to 0/],
    [
      "an endpoint with a scheme",
      controlPlane({ objectStoreEndpoint: "http://store:9000" }, "bad"),
      /spec\.objectStoreEndpoint/,
    ],
    ["a name too long for its Service", runner("r".repeat(52)), /at most 51 .* its Service/],
    ["a name with a dot", runner("a.b"), /lower-case letters, digits and dashes/],
    ["a name that no Service can have", controlPlane({}, "1st"), /starts with a letter/],
    [
      "both value and valueFrom",
      runner("bad", { env: [{ name: "A", value: "1", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }] }),
      /not both/,
    ],
  ] as const) {
    it(`refuses ${what} at kubectl apply`, () => fails(space.tryApply(object), message));
  }

  it("takes the longest name, and a quantity written as a number", async () => {
    const name = "r".repeat(51);
    await space.apply(runner(name, { tenant: "globex", suspend: true, resources: { limits: { cpu: 2 } } }));
    await space.reaches(`fi/${name}`, "Suspended");
    assert.ok(await space.get(`service/face-runner-${name}`));
  });
});
