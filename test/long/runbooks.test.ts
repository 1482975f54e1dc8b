import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { chownSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { buildObjectStore } from "../../model/face/object-store.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { startSandbox, stopSandbox } from "../../sandbox/sandbox.ts";
import { command, fails, succeeds } from "../support/command.ts";
import { controlPlane, CP, prepare, QUICK } from "../e2e/harness/by-hand.ts";
import { Namespace, SMALL } from "../e2e/harness/namespace.ts";
import { follow, unread } from "../e2e/harness/runbook.ts";
import { sandbox } from "../e2e/harness/sandbox.ts";
import { Stack, strictSettings } from "../e2e/harness/stack.ts";

const KEYS = { "access-key": "runbooks", "secret-key": randomBytes(16).toString("hex") };

/** An object store outside the stack, with its data in a folder of the node, so that it can move to another sandbox. */
async function runStore(space: Namespace, stateDir: string) {
  const folder = join(stateDir, "node/var/lib", space.name);
  mkdirSync(folder, { recursive: true });
  chownSync(folder, 1000, 1000);
  const options = { namespace: space.name, image: IMAGE_TAGS.objectStore, nodeImage: IMAGE_TAGS.node, size: "1Gi" };
  const [, service, deployment] = JSON.parse(
    JSON.stringify(buildObjectStore({ ...options, imagePullPolicy: "Never" })),
  );
  deployment.spec.template.spec.volumes[0] = { name: "data", hostPath: { path: `/var/lib/${space.name}` } };
  await space.create();
  await space.putSecret("objectstore-creds", KEYS);
  await space.apply(service, deployment);
  return { folder, endpoint: `face-objectd.${space.name}.svc:9000` };
}

describe("the runbooks", function () {
  // Each step builds on the one before.
  this.bail(true);
  const stack = new Stack("books");
  const store = new Namespace("store");
  const secondStore = new Namespace("store");
  const newCluster = join(stack.directory, "new-cluster");
  const keyFile = join(stack.directory, `${stack.name}.keys`);
  const rows = ["first"];
  let storeFolder: string;

  async function addRow(row: string) {
    await stack.addRow(row);
    rows.push(row);
  }

  async function isWhole() {
    assert.deepEqual(await stack.rows(), rows);
    assert.equal((await stack.fetch()).tenant, "acme");
  }

  before(async () => {
    const { folder, endpoint } = await runStore(store, process.env.FACE_E2E_SANDBOX!);
    storeFolder = folder;
    const quick = { probes: { disabled: true }, resources: SMALL };
    const strict = await strictSettings("staging", stack);
    await stack.init({
      controlPlane: quick,
      "runners.etl": quick,
      ...strict,
      objectStore: { endpoint },
      envelopeKey: {},
    });
    await stack.setSecret("objectStoreAccessKey", KEYS["access-key"]);
    await stack.setSecret("objectStoreSecretKey", KEYS["secret-key"]);
    await succeeds(stack.up());
    await stack.addRow("first");
  });
  after(async () => {
    await stopSandbox(newCluster);
    for (const space of [stack, store]) space.cluster = secondStore.cluster;
    await Promise.all([stack, store, secondStore].map((space) => space.remove()));
  });

  it("add a second tenant, and remove it with the first untouched", async () => {
    const before = { versions: await stack.versions(), pods: await stack.podIds() };
    const second = new Stack("second", stack.directory);
    const { endpoint } = await runStore(secondStore, process.env.FACE_E2E_SANDBOX!);
    const variables = {
      SECOND: second.name,
      TENANT: "globex",
      STORE: endpoint,
      ACCESS_KEY: KEYS["access-key"],
      SECRET_KEY: KEYS["secret-key"],
    };
    await follow("second-tenant", 2, stack, variables);
    assert.deepEqual([(await second.fetch()).tenant, await second.rows()], ["globex", []]);
    for (const name of ["core-mesh-ca", "core-envelope-kek"])
      assert.notDeepEqual(await second.secret(name), await stack.secret(name));

    await follow("second-tenant", 1, stack, variables);
    await secondStore.remove();
    assert.equal(await second.get(`namespace/${second.name}`), undefined);
    assert.deepEqual({ versions: await stack.versions(), pods: await stack.podIds() }, before);
    await isWhole();
  });

  it("rotate the envelope key, keep the old one, and keep a copy of both", async () => {
    const stale = join(stack.directory, "stale.keys");
    const old = (await stack.secret("core-envelope-kek"))!.CORE_ENVELOPE_KEK!;
    await succeeds(stack.facectl("key", "export", stale));

    const printed = await follow("rotate-envelope-key", 2, stack);
    const { CORE_ENVELOPE_KEK: next, CORE_ENVELOPE_KEK_RETIRED: retired } = (await stack.secret("core-envelope-kek"))!;
    assert.ok(retired === old && next !== old && !printed.includes(old) && !printed.includes(next!));
    await addRow("under the second key");
    await isWhole();

    assert.equal(statSync(keyFile).mode & 0o777, 0o600);
    assert.ok(
      printed.includes(`face:envelopeKey.escrowed.fingerprint ${(await stack.get(CP)).status.envelopeKeyFingerprint}`),
    );
    await fails(stack.facectl("key", "export", keyFile), /is not overwritten/);
    await fails(stack.facectl("key", "verify", stale), /lacks the key sha256:/);
    writeFileSync(stale, `\ufeff${readFileSync(keyFile, "utf8").replaceAll("\n", "\r\n")}`);
    await succeeds(stack.facectl("key", "verify", stale));
    await stack.with({ "envelopeKey.generation": 1 }, () =>
      fails(stack.up(), /1 would drop keys that data is sealed with\. Set it back to 2/),
    );
  });

  it("rotate the mesh CA, the session secret and the admin password", async () => {
    const read = () =>
      Promise.all(["core-mesh-ca", "face-session", "face-control-plane-admin"].map((name) => stack.secret(name)));
    const before = await read();
    await follow("rotate-secrets", 4, stack);
    const after = await read();
    for (const [index, secret] of after.entries()) assert.notDeepEqual(secret, before[index]);
    const logIn = async (admin) =>
      (await stack.call("face-frontend", 80, "/auth/login", { method: "POST", body: JSON.stringify(admin) })).status;
    assert.deepEqual([await logIn(before[2]), await logIn(after[2])], [401, 200]);
    await isWhole();
  });

  it("restore the database to a point in time", async () => {
    await addRow("before the mistake");
    await sleep(4000);
    const TIME = new Date().toISOString().replace(/\.\d+Z/, ".000Z");
    await sleep(2000);
    await stack.addRow("the mistake");
    await sleep(2000);

    const OLD_BUCKET = (await stack.get("cp/face-control-plane")).status.dataLocation.litestreamBucket;
    const restore = (time: string) => stack.facectl("restore", "--database", "--yes", "--time", time);
    await fails(restore("2020-01-01T00:00:00Z"), /has nothing from before/);
    const { output: printed } = await succeeds(restore(TIME));
    assert.match(printed, new RegExp(`goes back to the last state that bucket ${OLD_BUCKET} has from before ${TIME}`));
    const [, reached, next] = /as it was at (\S+Z), from bucket .* next state that the bucket has is from (\S+Z)/.exec(
      printed,
    )!;
    assert.ok(Date.parse(reached!) <= Date.parse(TIME) && Date.parse(next!) > Date.parse(TIME));
    await isWhole();
    await stack.with({ "controlPlane.restoreFrom.timestamp": next }, () =>
      fails(stack.facectl("preview"), /will be refused: Bucket \S+-at-\w+ has a database already/),
    );
    // Every later restart must keep this row, although restoreFrom is still set.
    await addRow("after the restore");
  });

  it("recover on an empty cluster from the state and the bucket", async () => {
    const key = await stack.secret("core-envelope-kek");
    await stack.kubectl("delete", "cp,fi", "--all", "--cascade=foreground");
    await store.kubectl("delete", "deployment", "--all", "--cascade=foreground");
    const fresh = await startSandbox(newCluster);
    await succeeds(command("cp", ["--archive", storeFolder, join(newCluster, "node/var/lib")]));
    for (const space of [stack, store]) space.cluster = () => fresh;
    await runStore(store, newCluster);
    assert.deepEqual(await stack.list("crd"), []);

    await stack.kubectl("config", "rename-context", "face-sandbox", "new");
    await follow("recover", 1, stack, { CONTEXT: "new" });
    assert.deepEqual(await stack.secret("core-envelope-kek"), key);
    await isWhole();
  });

  it("recover from the escrow file when the state is gone too", async () => {
    const key = await stack.secret("core-envelope-kek");
    await stack.kubectl("delete", "namespace", stack.name);
    await succeeds(stack.pulumi("stack", "rm", "--force", "--yes", "--preserve-config"));
    await follow("recover", 3, stack);
    assert.deepEqual(await stack.secret("core-envelope-kek"), key);
    await isWhole();
  });

  it("recover from a killed update", async () => {
    stack.savesEachStep = true;
    await stack.with({ "runners.etl.nodeSelector": { disk: "none" } }, async () => {
      const running = stack.up();
      await stack.reaches("fi/etl", "Unschedulable");
      running.child.kill("SIGKILL");
      await running;
    });
    await fails(stack.up(), /currently locked/);
    // As when the kill comes between the opening of this file and its writing.
    const backend = fileURLToPath(sandbox().env.PULUMI_BACKEND_URL!);
    writeFileSync(join(backend, ".pulumi/stacks/face", `${stack.name}.json.attrs`), "");
    await fails(stack.pulumi("stack", "export"), /EOF/);
    await follow("recover", 2, stack);
    stack.savesEachStep = false;
    assert.deepEqual((await stack.state()).pending_operations ?? [], []);
    assert.equal((await stack.get("fi/etl")).spec.nodeSelector, undefined);
    await isWhole();
  });

  it("recover from a pod stuck on a dead node", async () => {
    // A Node with no kubelet stands in for the dead one, with a copy of the control plane's pod that never stops.
    const { metadata } = await stack.podOf("face-control-plane");
    const { containers, securityContext } = (await stack.podOf("face-frontend")).spec;
    const labels = { ...metadata.labels, "pod-template-hash": undefined };
    await stack.apply(
      { apiVersion: "v1", kind: "Node", metadata: { name: "dead", labels: { "kubernetes.io/os": "linux" } } },
      {
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name: "stuck", labels },
        spec: { nodeName: "dead", containers, securityContext },
      },
    );
    await stack.kubectl("delete", "pod", "stuck", metadata.name, "--wait=false");
    await until("the old pod to go", async () => !(await stack.get(`pod/${metadata.name}`)));
    await sleep(2000);
    assert.equal((await stack.podOf("face-control-plane")).spec.nodeName, undefined);

    await follow("recover", 1, stack, { NODE: "dead" });
    await isWhole();
  });

  it("adopt an installation made with kubectl", async () => {
    const adopted = new Stack("adopt");
    try {
      await prepare(adopted, { store: true });
      await adopted.apply(controlPlane({ ...QUICK, tenant: "initech", litestreamBucket: "by-hand" }));
      await adopted.ready(CP);
      await adopted.addRow("made by hand");
      const secrets = await adopted.versions("secrets");

      await adopted.init({ controlPlane: { ...QUICK, resources: SMALL }, runners: {} }, { meshCa: false });
      const found = [...(await follow("adopt", 1, adopted)).matchAll(/^([A-Z_]+)=(.*)$/gm)].map(([, name, value]) => [
        name,
        value,
      ]);
      await follow("adopt", 2, adopted, Object.fromEntries(found));
      assert.deepEqual(await adopted.versions("secrets"), secrets);
      assert.equal((await adopted.get(CP)).status.dataLocation.litestreamBucket, "by-hand");
      assert.deepEqual(await adopted.rows(), ["made by hand"]);
    } finally {
      await adopted.remove();
    }
  });

  it("have no block that was not run", () =>
    assert.deepEqual(
      [...unread].filter(([, blocks]) => blocks.length > 0).map(([page]) => page),
      [],
    ));
});
