import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { status } from "@grpc/grpc-js";
import { parse } from "yaml";
import { KubeClient } from "../../lib/kube/client.ts";
import type { LiveDeployment } from "../../lib/kube/rollout.ts";
import { DEPLOYMENTS } from "../../lib/kube/types.ts";
import { WatchCache } from "../../lib/kube/watch-cache.ts";
import { planStack } from "../../model/stack/stack.ts";
import { buildControllerAccess } from "../../model/tenant-runtime/access.ts";
import { buildAnchor } from "../../model/tenant-runtime/anchor.ts";
import { LAST_SEEN_AT, TENANT_ID, TENANT_LABEL, TENANT_SHORT } from "../../model/tenant-runtime/contract.ts";
import { readControllerSettings } from "../../model/tenant-runtime/variables.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { Directory } from "../../services/tenant-controller/directory.ts";
import { Lifecycle } from "../../services/tenant-controller/lifecycle.ts";
import { Store } from "../../services/tenant-controller/store.ts";
import { succeeds } from "../support/command.ts";
import { parse as parseStack } from "../support/stacks.ts";
import { Namespace } from "./harness/namespace.ts";
import { sandbox } from "./harness/sandbox.ts";

const MINUTE = 60_000;
const DAY = 86_400_000;
const idOf = (prefix: string, n: number) => `${prefix}-0000-7000-8000-${String(n).padStart(12, "0")}`;

describe("the tenant controller, on a real API server that starts no pod", () => {
  const space = new Namespace("tenants");
  const stops: (() => void)[] = [];
  let token: string;

  /** A controller in this process, with the controller's Role and a clock that the test moves. */
  async function start(env = {}) {
    const { server, "certificate-authority-data": ca } = parse(readFileSync(sandbox().kubeconfig, "utf8")).clusters[0]
      .cluster;
    const options = () => ({ ca: atob(ca), headers: { authorization: `Bearer ${token}` } });
    const client = new KubeClient({ server, options }, { userAgent: "runtime-controller" });
    const watching = { labelSelector: `${TENANT_LABEL}=true`, watchSeconds: 30, onError() {} };
    const cache = new WatchCache<LiveDeployment>(client, { ...DEPLOYMENTS, namespace: space.name }, watching);
    const clock = { ahead: 0 };
    const directory = new Directory(client, cache, () => Date.now() + clock.ahead);
    const settings = readControllerSettings({ ROUTER_TOKEN: "x".repeat(16), K8S_NAMESPACE: space.name, ...env });
    const store = new Store(client, directory, settings);
    const lifecycle = new Lifecycle({ directory, store, settings, log() {}, count() {} });
    stops.push(() => (cache.stop(), client.close()));
    await cache.start();
    /** No pod starts here, so this gives the refusal. */
    const ensure = (id: string) =>
      lifecycle.ensureReady(id, AbortSignal.timeout(1)).then(assert.fail, (error) => error);
    const nameOf = async (id: string) => {
      assert.equal((await ensure(id)).code, status.DEADLINE_EXCEEDED);
      return directory.get(id)!.name;
    };
    return { lifecycle, directory, cache, clock, ensure, nameOf };
  }
  const replicasOf = async (name: string) => (await space.get(`deployment/${name}`))?.spec.replicas;

  before(async () => {
    await space.create();
    const quota = {
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "no-pods" },
      spec: { hard: { pods: "0" } },
    };
    await space.apply(
      quota,
      buildAnchor(space.name),
      ...buildControllerAccess({ namespace: space.name, vendorImages: false } as never),
    );
    await until("the quota", async () => (await space.get("resourcequota/no-pods")).status.hard);
    token = (await space.kubectl("create", "token", "runtime-controller")).trim();
  });
  after(async () => {
    for (const stop of stops) stop();
    // They must be gone before the quota is, or their pods would start.
    await space.kubectl("delete", "--raw", `/apis/apps/v1/namespaces/${space.name}/deployments`);
    await space.kubectl("delete", "--raw", `/apis/apps/v1/namespaces/${space.name}/replicasets`);
    await space.remove();
  });

  it("has objects for the vendor's images that the API server accepts", async () => {
    const { config } = parseStack({
      environment: "dev",
      cluster: { context: "any" },
      tenantRuntime: { namespace: space.name, vendorImages: true },
    });
    const items = planStack(config).declared.map(({ object }) => object);
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    const flags = ["--server-side", "--force-conflicts", "--dry-run=server", "--filename=-"];
    assert.match((await succeeds(space.tryKubectl(["apply", ...flags], list))).stdout, /clusterrolebinding/);
  });

  it("says at the deadline why the pod is not ready", async () => {
    const { ensure } = await start();
    const reason = /^runtime-t-aaaa0001 was not ready by the deadline. The cluster refuses the pod: .*exceeded quota/;
    await until("the reason", async () => reason.test((await ensure(idOf("aaaa0001", 1))).message));
  });

  it("gives each tenant to the anchor, new or old, and makes none without the anchor", async () => {
    const { lifecycle, directory, nameOf } = await start();
    const id = idOf("aaaa00f0", 1);
    const name = await nameOf(id);
    const owners = async () => (await space.get(`deployment/${name}`)).metadata.ownerReferences?.map(({ uid }) => uid);
    const anchor = [(await space.get("configmap/runtime-tenants")).metadata.uid];
    assert.deepEqual(await owners(), anchor);
    await space.patch(`deployment/${name}`, { metadata: { ownerReferences: null } });
    await until("the watch", () => !directory.get(id)!.deployment.metadata.ownerReferences);
    await lifecycle.update(id);
    assert.deepEqual(await owners(), anchor);

    await space.kubectl("delete", "configmap/runtime-tenants", "--cascade=orphan");
    await assert.rejects(nameOf(idOf("aaaa00f1", 1)));
    assert.equal(await space.get("deployment/runtime-t-aaaa00f1"), undefined);
    await space.apply(buildAnchor(space.name));
  });

  it("scales to zero after 60 idle minutes, wakes again, and removes after 7 idle days", async () => {
    const { lifecycle, nameOf, clock } = await start();
    const id = idOf("aaaa0002", 1);
    const name = await nameOf(id);
    const sweptAfter = async (ms: number) => {
      clock.ahead = ms;
      await Promise.all([lifecycle.sleepIfIdle(id), lifecycle.removeIfIdle(id)]);
      return replicasOf(name);
    };
    assert.deepEqual([await sweptAfter(59 * MINUTE), await sweptAfter(62 * MINUTE)], [1, 0]);
    assert.equal(await nameOf(id), name);
    assert.equal(await sweptAfter(63 * MINUTE), 1);
    assert.deepEqual([await sweptAfter(7 * DAY), await sweptAfter(7 * DAY + 70 * MINUTE)], [0, undefined]);
    assert.equal(await space.get(`service/${name}`), undefined);
  });

  it("leaves alone a tenant that a call waits for, or that a router has marked unknown to it", async () => {
    const { lifecycle, nameOf, clock, cache } = await start();
    const id = idOf("aaaa0003", 1);
    const giveUp = new AbortController();
    const name = await nameOf(id);
    const waiting = lifecycle.ensureReady(id, giveUp.signal).catch(() => {});
    await nameOf(id);
    cache.stop();
    clock.ahead = 8 * DAY;
    const sweep = () =>
      Promise.all([lifecycle.sleepIfIdle(id), lifecycle.removeIfIdle(id)]).then(() => replicasOf(name));
    assert.equal(await sweep(), 1);
    giveUp.abort();
    await waiting;
    clock.ahead = 16 * DAY;
    const seen = new Date(Date.now() + clock.ahead).toISOString();
    await space.kubectl("annotate", "--overwrite", `deployment/${name}`, `${LAST_SEEN_AT}=${seen}`);
    // Kubernetes answers that with a write of its own, which must not be what saves the tenant.
    await until("its status", async () => {
      const { metadata, status } = await space.get(`deployment/${name}`);
      return status.observedGeneration === metadata.generation;
    });
    assert.equal(await sweep(), 1);
  });

  it("counts a tenant with an unreadable time as seen now", async () => {
    const { lifecycle, nameOf, directory } = await start();
    const id = idOf("aaaa0004", 1);
    const name = await nameOf(id);
    await space.kubectl("annotate", "--overwrite", `deployment/${name}`, `${LAST_SEEN_AT}=1`);
    await until("the watch", () => directory.get(id)!.lastSeen === undefined);
    await lifecycle.removeIfIdle(id);
    assert.equal(await replicasOf(name), 1);
    assert.ok(Date.now() - directory.get(id)!.lastSeen! < MINUTE);
  });

  it("neither takes nor sweeps what lacks the label, and gives a freed name a selector of its own", async () => {
    const { lifecycle, nameOf, clock, directory } = await start();
    const [first, second, third] = [1, 2, 3].map((n) => idOf("aaaa0005", n)) as [string, string, string];
    const name = await nameOf(first);
    await space.kubectl("label", `deployment/${name}`, `${TENANT_LABEL}-`);
    await space.kubectl("delete", `service/${name}`);
    await space.kubectl("create", "service", "clusterip", `${name}-2`, "--tcp=80");
    await until("the watch", () => !directory.get(first));
    assert.equal(await nameOf(second), `${name}-3`);
    clock.ahead = 8 * DAY;
    for (const id of [first, second]) await lifecycle.removeIfIdle(id);
    assert.equal(await replicasOf(name), 1);
    await until("the watch", () => !directory.get(second));
    assert.equal(await nameOf(third), `${name}-3`);
    assert.equal((await space.get(`service/${name}-3`)).spec.selector[TENANT_ID], third);
  });

  it("gives a sleeping tenant a new image without waking it, and restores a deleted Service", async () => {
    const old = await start();
    const id = idOf("aaaa0006", 1);
    const name = await old.nameOf(id);
    await space.kubectl("delete", `service/${name}`);
    await old.nameOf(id);
    assert.ok(await space.get(`service/${name}`));
    old.clock.ahead = DAY;
    await old.lifecycle.sleepIfIdle(id);
    await (await start({ TENANT_POD_IMAGE: "face.test/next:2" })).lifecycle.update(id);
    const { spec } = await space.get(`deployment/${name}`);
    assert.deepEqual([spec.replicas, spec.template.spec.containers[0].image], [0, "face.test/next:2"]);
  });

  it("lets a tenant's Service go with its Deployment", async () => {
    const name = await (await start()).nameOf(idOf("aaaa0009", 1));
    assert.ok(await space.get(`service/${name}`));
    await space.kubectl("delete", `deployment/${name}`);
    await until("the Service to go", async () => !(await space.get(`service/${name}`)));
  });

  it("stops exactly at the cap, and still serves the tenants that it has", async () => {
    const count = (await start()).directory.all().length;
    const { ensure, nameOf } = await start({ MAX_TENANTS: String(count + 2) });
    const answers = await Promise.all([1, 2, 3, 4].map((n) => ensure(idOf("aaaa0007", n))));
    const refused = answers.filter(({ code }) => code === status.RESOURCE_EXHAUSTED);
    assert.equal(refused.length, 2);
    assert.match(refused[0].message, /the cap is \d+\. Raise lifecycle\.maxTenants/);
    await nameOf(idOf("aaaa0007", 1));
  });

  it("makes one Deployment for a tenant when two controllers overlap", async () => {
    const both = [await start(), await start()];
    const names = await Promise.all(both.map(({ nameOf }) => nameOf(idOf("aaaa0008", 1))));
    assert.deepEqual(names, ["runtime-t-aaaa0008", "runtime-t-aaaa0008"]);
  });

  it("gives 200 tenants with one prefix distinct names, which a restart keeps", async () => {
    for (const stop of stops.splice(0)) stop();
    const ids = Array.from({ length: 200 }, (_, n) => idOf("0190bbbb", n));
    const names = await Promise.all(ids.map((await start()).nameOf));
    const expected = ids.map((_, n) => `runtime-t-0190bbbb${n === 0 ? "" : `-${n + 1}`}`);
    assert.deepEqual(names.toSorted(), expected.toSorted());

    stops.pop()!();
    await space.kubectl("delete", `deployment,service`, "runtime-t-0190bbbb", "--ignore-not-found");
    const { nameOf } = await start();
    const freed = names.indexOf("runtime-t-0190bbbb");
    assert.deepEqual(await Promise.all(ids.toSpliced(freed, 1).map(nameOf)), names.toSpliced(freed, 1));
    const { annotations } = (await space.get("deployment/runtime-t-0190bbbb-200")).metadata;
    assert.deepEqual(
      [annotations[TENANT_ID], annotations[TENANT_SHORT]],
      [ids[names.indexOf("runtime-t-0190bbbb-200")], "0190bbbb-200"],
    );
  });
});
