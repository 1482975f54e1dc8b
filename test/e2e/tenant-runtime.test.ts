import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { UnaryClient } from "../../lib/grpc/client.ts";
import { buildClaim } from "../../model/kube/objects.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { LIFECYCLE } from "../../services/tenant-controller/api.ts";
import { succeeds } from "../support/command.ts";
import { invoke, pause, say, tokenOf } from "../support/tenant-calls.ts";
import { runIdentity } from "./harness/identity.ts";
import { Namespace, restartedBetween, SMALL } from "./harness/namespace.ts";
import { sandbox } from "./harness/sandbox.ts";
import { PACK, Stack } from "./harness/stack.ts";

/** Both start with the same eight digits. */
const ACME = "0190aaaa-0000-7000-8000-00000000000a";
const GLOBEX = "0190aaaa-0000-7000-8000-00000000000b";
const NAME = "runtime-t-0190aaaa";
const IDLE_SECONDS = 10;
const FACE_KEYS = ["namespace", "tenant", "inferenceUrl", "runners", "controlPlane", "existingSecrets", "objectStore"];

describe("a stack with only the tenant runtime", () => {
  const stack = new Stack("runtime");
  const source = new Stack("source", stack.directory);
  const identity = new Namespace("identity");
  let router: string;

  const call = (tenant: string, more = {}, address = router) => invoke(address, { token: tokenOf(tenant), ...more });
  const tenants = () => stack.list("deployments", "--selector=runtime.paper-board.io/tenant=true");
  const podsOf = (workload: string) => stack.list("pods", `--selector=app.kubernetes.io/instance=${workload}`);
  const routers = async () =>
    Promise.all((await podsOf("runtime-router")).map(({ status }) => sandbox().exposeAddress(status.podIP, 8080)));
  /** An open stream, which keeps its tenant awake. */
  async function hold(tenant: string) {
    const open = call(tenant, { messages: [say("open"), pause(600_000)], timeoutMs: 600_000 });
    await until("the stream", () => open.chunks.length > 0);
    return { open };
  }
  const init = (target: Stack, runtimeServer: string, values: object, more = {}) =>
    target.init(
      {
        ...Object.fromEntries(
          [...FACE_KEYS, "controlPlane.resources", "runners.etl.resources"].map((key) => [key, undefined]),
        ),
        images: { runtimeServer },
        tenantRuntime: { namespace: target.name, ...values },
        ...more,
      },
      { meshCa: false },
    );

  before(async () => {
    const resources = { resources: SMALL };
    const identityGRPCAddr = await runIdentity(identity);
    const values = {
      server: resources,
      controller: { ...resources, config: { logLevel: "debug" } },
      router: { ...resources, config: { identityGRPCAddr, logLevel: "debug" } },
      tenantPod: { ...resources, idleTimeoutSeconds: IDLE_SECONDS },
      lifecycle: { lastSeenSeconds: 2, idleSweepSeconds: 1 },
    };
    await init(stack, sandbox().images.runtimeServer.digest, values, { promotion: { from: source.name } });
    assert.match((await succeeds(stack.up(...PACK))).output, new RegExp(`runtime-router.${stack.name}.svc:8080`));
    await identity.kubectl("rollout", "status", "deployment/identity", "--timeout=120s");
    await stack.call("runtime-router", 8081, "/dependencies");
    router = await sandbox().expose(stack.name, "runtime-router", 8080);
  });
  after(() => Promise.all([stack, source, identity].map((space) => space.remove())));

  it("wakes nothing for a bad token, or for a caller of the controller that is no router", async () => {
    assert.equal((await invoke(router, { token: `forged.${ACME}.alice` })).status, "UNAUTHENTICATED");
    const client = new UnaryClient(new URL(await sandbox().expose(stack.name, "runtime-controller", 50051)).host);
    await assert.rejects(client.call(LIFECYCLE.EnsureReady, { tenantId: ACME }, 30_000), /Only a router/);
    client.close();
    assert.deepEqual(await tenants(), []);
  });

  it("starts one pod for 50 first calls across the routers, and streams each its answer", async () => {
    const addresses = await routers();
    assert.equal(addresses.length, 3);
    const answers = await Promise.all(
      Array.from({ length: 50 }, (_, n) => call(ACME, { messages: [say("call"), say(`${n}`)] }, addresses[n % 3])),
    );
    for (const [n, { status, details, chunks, pod, trailers }] of answers.entries())
      assert.deepEqual(
        [status, chunks, pod?.tenant, trailers["x-chunks"]],
        ["OK", ["call", `${n}`], ACME, "2"],
        details,
      );
    assert.equal((await tenants()).length, 1);
  });

  it("answers the spec's three kubectl commands", async () => {
    assert.match(
      await stack.kubectl("get", "deployments", "-l", "runtime.paper-board.io/tenant=true"),
      /runtime-t-0190aaaa /,
    );
    const annotation = (name: string) =>
      stack.kubectl(
        "get",
        "deployment",
        NAME,
        "-o",
        `jsonpath={.metadata.annotations.runtime\\.paper-board\\.io/${name}}`,
      );
    assert.equal(await annotation("tenant-id"), ACME);
    assert.ok(Date.now() - Date.parse(await annotation("last-seen-at")) < 120_000);
  });

  it("takes no notice of a forged tenant header", async () => {
    const { pod } = await call(GLOBEX, { headers: { "x-tenant-id": ACME, "x-org-id": ACME } });
    assert.deepEqual([pod.tenant, pod.told["x-tenant-id"], pod.told["x-org-id"]], [GLOBEX, GLOBEX, GLOBEX]);
    assert.ok(await stack.get(`deployment/${NAME}-2`));
  });

  it("scales an idle tenant to zero and wakes it again, while one with an open stream keeps its pod", async () => {
    const { open } = await hold(ACME);
    const before = (await stack.podOf(NAME)).metadata.uid;
    await Promise.all([call(GLOBEX), sleep(2000)]);
    await call(GLOBEX);
    await until("the idle pod to go", async () => (await podsOf(`${NAME}-2`)).length === 0);
    assert.equal((await stack.get(`deployment/${NAME}-2`)).spec.replicas, 0);
    assert.equal((await stack.podOf(NAME))?.metadata.uid, before);
    assert.equal((await call(GLOBEX)).pod.tenant, GLOBEX);
    open.cancel();
    assert.equal((await open).status, "CANCELLED");
  });

  it("sends each tenant to its own pod just after a name has changed hands", async () => {
    const addresses = await routers();
    const reachedBy = async (tenant: string) =>
      (await Promise.all(addresses.map((address) => call(tenant, {}, address)))).map(
        (answer) => answer.pod?.tenant ?? answer.details,
      );
    await reachedBy(ACME);
    await stack.kubectl("delete", "deployment,service", NAME, `${NAME}-2`, "--ignore-not-found");
    assert.deepEqual(await reachedBy(GLOBEX), [GLOBEX, GLOBEX, GLOBEX]);
    assert.equal(
      (await stack.get(`deployment/${NAME}`)).metadata.annotations["runtime.paper-board.io/tenant-id"],
      GLOBEX,
    );
    assert.deepEqual(await reachedBy(ACME), [ACME, ACME, ACME]);
  });

  it("has metrics, and no token in any log", async () => {
    const { text } = await stack.call("runtime-controller", 8081, "/metrics");
    assert.match(text, /runtime_controller_tenant_events_total{event="created"} 4\n/);
    assert.match((await stack.call("runtime-router", 8081, "/metrics")).text, /runtime_router_calls_total{code="OK"}/);
    const logs = await stack.kubectl(
      "logs",
      "--tail=-1",
      "--selector=app.kubernetes.io/name in (runtime-router,runtime-controller)",
    );
    assert.match(logs, /"level":"debug","msg":"call"/);
    for (const secret of [".alice", (await stack.secret("runtime-router-token"))!.token!])
      assert.ok(!logs.includes(secret));
  });

  it("serves an awake tenant while the controller is down", async () => {
    const { open } = await hold(ACME);
    await stack.kubectl("scale", "deployment/runtime-controller", "--replicas=0");
    await until("the controller to stop", async () => (await podsOf("runtime-controller")).length === 0);
    for (const address of await routers()) assert.equal((await call(ACME, {}, address)).status, "OK");
    assert.equal((await call("0190cccc-0000-7000-8000-00000000000c")).status, "UNAVAILABLE");
    await stack.kubectl("scale", "deployment/runtime-controller", "--replicas=1");
    await stack.kubectl("rollout", "status", "deployment/runtime-controller", "--timeout=120s");
    open.cancel();
  });

  it("changes nothing in a second run, and shows its three workloads as Ready", async () => {
    await succeeds(stack.up("--expect-no-changes"));
    const { stacks } = JSON.parse(
      (await succeeds(stack.run(process.execPath, FACECTL, "status", stack.name, "--json"))).stdout,
    );
    assert.deepEqual(
      stacks[0].workloads.map(({ name, phase, drifted }) => [name, phase, drifted]),
      ["server", "controller", "router"].map((name) => [`runtime-${name}`, "Ready", false]),
    );
  });

  it("takes a promoted image to the existing tenants, and restarts what the preview said @long", async () => {
    const off = { enabled: false };
    await init(source, IMAGE_TAGS.runtimeServerNext, { server: { resources: SMALL }, controller: off, router: off });
    await succeeds(source.up());
    const { open } = await hold(ACME);
    const before = await stack.podIds();
    const promoting = stack.run(process.execPath, FACECTL, "promote", source.name, stack.name, "--apply", "--json");
    const [{ report, outcome }] = JSON.parse((await succeeds(promoting)).stdout).targets;
    assert.equal(outcome, "verified");
    assert.deepEqual(report.impact.map(({ workload, effect, causes }) => `${workload} ${effect}: ${causes}`).sort(), [
      "runtime-controller restarts: env TENANT_POD_IMAGE",
      "runtime-server restarts: image",
      "runtime-t-* restarts: image",
    ]);
    await until("the new image", async () => (await call(ACME)).pod?.version === "2");
    const restarted = restartedBetween(before, await stack.podIds()).filter((name) => name !== NAME);
    assert.deepEqual(restarted, ["runtime-controller", "runtime-server", `${NAME}-2`]);
    assert.equal((await call(GLOBEX)).pod.version, "2");
    open.cancel();
  });

  it("is destroyed without its controller: the policies outlast every tenant's pod, and claims stay", async () => {
    const held = await Promise.all([hold(ACME), hold(GLOBEX)]);
    await stack.kubectl("scale", "deployment/runtime-controller", "--replicas=0");
    await until("the controller to stop", async () => (await podsOf("runtime-controller")).length === 0);
    for (const { open } of held) open.cancel();
    await until("the rollout", async () => (await podsOf(NAME)).length === 1);
    await stack.patch(`deployment/${NAME}`, { metadata: { ownerReferences: null } });
    const pod = await stack.podOf(NAME);
    stack.set({ "tenantRuntime.controller.enabled": false });
    await succeeds(stack.up());
    assert.deepEqual(
      (await podsOf(NAME)).map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp]),
      [[pod.metadata.uid, undefined]],
    );

    const labels = { "runtime.paper-board.io/tenant": "true" };
    await stack.apply(buildClaim({ app: "data", name: NAME, namespace: stack.name, labels }, NAME, "1Gi"));
    const slowPod = `pod/${pod.metadata.name}`;
    await stack.patch(slowPod, { metadata: { finalizers: ["face.test/slow"] } });
    const destroying = succeeds(stack.pulumi("destroy", "--yes", "--skip-preview"));
    await Promise.race([
      destroying,
      until("the pod to be stopping", async () => (await stack.get(slowPod)).metadata.deletionTimestamp, 120_000),
    ]);
    await sleep(4000);
    const policies = (await stack.list("networkpolicies")).filter(({ metadata }) => !metadata.deletionTimestamp);
    await stack.patch(slowPod, { metadata: { finalizers: null } });
    await destroying;
    assert.equal(policies.length, 2);
    assert.deepEqual(await stack.list("pods,deployments,networkpolicies"), []);
    assert.equal((await stack.get(`pvc/${NAME}`)).metadata.deletionTimestamp, undefined);
  });
});
