/** The move of a stack from FACE's build core to tide, and back, with the stand-ins for both. */
import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { until } from "../../sandbox/cluster/until.ts";
import { enforcePolicies, type Extra } from "../../sandbox/extras/node-network.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { CP } from "../e2e/harness/by-hand.ts";
import { restartedBetween, SMALL } from "../e2e/harness/namespace.ts";
import { sandbox } from "../e2e/harness/sandbox.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { Vault } from "../e2e/harness/vault.ts";
import { POLICIES } from "../e2e/production/flows.ts";
import { fails, succeeds } from "../support/command.ts";

const CONTROL_PLANE = "face-control-plane";
const TIDE = { build: "tide", "images.backend": IMAGE_TAGS.backendTide };
const CORE = { build: undefined, "images.backend": IMAGE_TAGS.backend };
const HAS_THE_ROW = `fetch(process.env.FACE_URL + "/api/rows").then((reply) => reply.json())
  .then((rows) => process.exit(process.env.FACE_REHEARSAL && !rows.includes("first") ? 1 : 0))`;

describe("the move from core to tide", function () {
  this.bail(true);
  const stack = new Stack("move");
  const vault = new Vault();
  let enforcer: Extra | undefined, key: unknown, firstBackup: string;
  const inPod = (script: string) =>
    stack.kubectl("exec", `deployment/${CONTROL_PLANE}`, "-c", "face-backend", "--", "sh", "-c", script);
  const call = async (path: string, body?: string) =>
    (await stack.call("face-frontend", 80, `/api/${path}`, body ? { method: "POST", body } : {})).json();
  const kill = (workload: string) =>
    stack.kubectl("delete", "pod", "-l", `app.kubernetes.io/instance=${workload}`, "--grace-period=1", "--wait=false");

  async function assertServes(version: string, rows: string[]) {
    assert.deepEqual([(await stack.fetch()).version, await call("rows")], [version, rows]);
    assert.equal(await inPod("cat /data/uploads/a"), "upload\n");
    assert.deepEqual(await stack.secret("core-envelope-kek"), key);
    await succeeds(stack.facectl("status"));
  }

  before(async () => {
    const backend = { resources: SMALL, terminationGracePeriodSeconds: 10 };
    await stack.init({
      controlPlane: backend,
      runners: { etl: backend },
      staticRunner: backend,
      readyTimeoutSeconds: 300,
      networkPolicies: POLICIES,
      backup: await vault.start(),
      checks: [{ name: "rows", image: IMAGE_TAGS.node, command: ["node", "-e", HAS_THE_ROW] }],
    });
    await vault.giveKeysTo(stack);
    await vault.giveReaderKeysTo(stack);
    enforcer = await enforcePolicies(sandbox());
    await succeeds(stack.facectl("up"));
    await call("rows", "first");
    await inPod("mkdir /data/uploads && echo upload > /data/uploads/a");
    key = await stack.secret("core-envelope-kek");
    firstBackup = /^Backup (\S+) of/m.exec((await succeeds(stack.facectl("backup", "create"))).output)![1]!;
  });
  after(() => Promise.all([enforcer?.stop(), stack.remove(), vault.remove()]));

  it("is rehearsed on a copy", async () => {
    await stack.with(TIDE, async () => {
      assert.match((await succeeds(stack.facectl("rehearse"))).stdout, /build tide[^]*The check rows passed/);
    });
  });

  it("is one update, which keeps the rows, the files and the key", async () => {
    await call("rows", "second");
    stack.set(TIDE);
    assert.match((await succeeds(stack.facectl("up"))).output, /knowledge index[^]*: verified\./);
    await assertServes("tide", ["first", "second"]);
    assert.doesNotMatch(JSON.stringify((await stack.podOf(CONTROL_PLANE)).spec), /litestream/i);
    await call("rows", "under tide");
  });

  it("is not taken back without the data, by facectl or by hand", async () => {
    const pods = await stack.podIds();
    await stack.with(CORE, () => fails(stack.facectl("up"), /not changed from tide to core/));
    await stack.with({}, () => fails(stack.facectl("rollback", "--yes"), /rollback --with-data/));
    await stack.patch(CP, { spec: { build: "core" } });
    await stack.reaches(CP, "BuildChangeRefused");
    await stack.patch(CP, { spec: { build: "tide" } });
    await stack.ready(CP);
    assert.deepEqual(restartedBetween(pods, await stack.podIds()), []);
  });

  let saved: string;
  it("is undone by a rollback with data", async () => {
    const { output } = await succeeds(stack.facectl("rollback", "--with-data", "--yes"));
    saved = /--backup (\S+)/.exec(output.split("To take that back")[1]!)![1]!;
    assert.doesNotMatch(stack.text, /face:build/);
    await assertServes("1", ["first", "second"]);
  });

  it("survives a kill of the operator and the pod at each stage, under plain Pulumi", async () => {
    await call("rows", "third");
    stack.set(TIDE);
    const updating = stack.up();
    const isRunning = async (path: string) =>
      (await stack.list("pods", "-l", `app.kubernetes.io/instance=${CONTROL_PLANE}`)).some(
        ({ spec, status }) =>
          status.containerStatuses?.[0].state.running &&
          spec.containers[0].image === IMAGE_TAGS.backendTide &&
          spec.containers[0].env.some(({ value }) => value === path),
      );
    await stack.reaches(CP, "Checkpointing", 180_000);
    await kill("face-operator");
    await stack.reaches(CP, "Importing");
    await Promise.all([kill("face-operator"), kill(CONTROL_PLANE)]);
    for (const path of ["/data/face.db", "/data/unused.db"]) {
      await until(`a pod with ${path}`, () => isRunning(path), 120_000);
      await Promise.all([kill("face-operator"), kill(CONTROL_PLANE)]);
    }
    await succeeds(updating);
    await assertServes("tide", ["first", "second", "third"]);
  });

  it("gives back what the rollback had replaced, as that advised", async () => {
    await succeeds(stack.facectl("restore", "--backup", saved, "--yes"));
    await assertServes("tide", ["first", "second", "under tide"]);
  });

  it("goes back to a backup of core while it is suspended", async () => {
    await fails(stack.facectl("restore", "--backup", firstBackup, "--yes"), /is of FACE's build core/);
    stack.set({ ...CORE, suspended: true });
    await succeeds(stack.facectl("up"));
    await succeeds(stack.facectl("restore", "--backup", firstBackup, "--yes"));
    await succeeds(stack.facectl("resume"));
    await assertServes("1", ["first"]);
  });

  it("fails, and is undone, if FACE cannot read the database", async () => {
    await call("rows", "legacy: a row");
    stack.set(TIDE);
    await fails(stack.facectl("up"), /The import is not known to have worked/);
    await fails(stack.facectl("backup", "create"), /has not finished its move/);
    await succeeds(stack.facectl("rollback", "--with-data", "--yes"));
    await assertServes("1", ["first", "legacy: a row"]);
  });
});

describe("the promotion of tide to a stack of core that has its data on a claim", function () {
  this.bail(true);
  const source = new Stack("move-source");
  const target = new Stack("move-target", source.directory);
  const vault = new Vault();
  let enforcer: Extra | undefined;
  const promote = () => source.run(process.execPath, FACECTL, "promote", source.name, target.name, "--apply");
  const served = async () => [
    (await target.fetch()).version,
    (await target.call("face-frontend", 80, "/api/rows")).json(),
  ];

  before(async () => {
    const backend = { resources: SMALL, terminationGracePeriodSeconds: 10 };
    await source.init({ ...TIDE, controlPlane: backend, runners: undefined });
    await target.init({
      controlPlane: { ...backend, storage: { size: "1Gi" } },
      runners: { etl: backend },
      crds: false,
      readyTimeoutSeconds: 300,
      networkPolicies: POLICIES,
      backup: await vault.start(),
      checks: [{ name: "rows", image: IMAGE_TAGS.node, command: ["node", "-e", HAS_THE_ROW] }],
      promotion: { from: source.name, rehearse: true },
    });

    await vault.giveKeysTo(target);
    await vault.giveReaderKeysTo(target);
    enforcer = await enforcePolicies(sandbox());
    await succeeds(source.facectl("up"));
    await succeeds(target.facectl("up"));
    await target.addRow("first");
    await succeeds(target.facectl("backup", "create"));
  });
  after(() => Promise.all([enforcer?.stop(), source.remove(), target.remove(), vault.remove()]));

  it("waits for a rehearsal of the move, and then keeps the rows", async () => {
    await fails(promote(), /failed +rehearsed: it was never tried/);
    const { stdout } = await succeeds(target.facectl("rehearse", "--release-from", source.name));
    assert.match(stdout, /build tide[^]*The check rows passed/);
    await target.addRow("second");
    assert.match((await succeeds(promote())).output, /knowledge index/);
    assert.match(target.text, /face:build: "tide"/);
    assert.deepEqual(await served(), ["tide", ["first", "second"]]);
  });

  it("is undone by a rollback with data", async () => {
    await succeeds(target.facectl("rollback", "--with-data", "--yes"));
    assert.deepEqual(await served(), ["1", ["first", "second"]]);
  });
});
