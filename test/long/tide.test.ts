/** A stack of FACE's later build, with the stand-in for that. */
import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { enforcePolicies, type Extra } from "../../sandbox/extras/node-network.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { SMALL } from "../e2e/harness/namespace.ts";
import { sandbox } from "../e2e/harness/sandbox.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { rcloneOn, Vault } from "../e2e/harness/vault.ts";
import { POLICIES } from "../e2e/production/flows.ts";
import { fails, succeeds } from "../support/command.ts";

const CONTROL_PLANE = "face-control-plane";
const BUCKETS = { records: "acme-records", appfs: "acme-appfs", documents: "acme-documents" };
const HAS_THE_ROW = `fetch(process.env.FACE_URL + "/api/rows").then((reply) => reply.json())
  .then((rows) => process.exit(process.env.FACE_REHEARSAL && !rows.includes("kept") ? 1 : 0))`;

describe("a stack of the build tide", function () {
  this.bail(true);
  const stack = new Stack("tide");
  const vault = new Vault();
  let enforcer: Extra | undefined;
  const inPod = (script: string) =>
    stack.kubectl("exec", `deployment/${CONTROL_PLANE}`, "-c", "face-backend", "--", "sh", "-c", script);
  const call = async (path: string, body?: string) =>
    (await stack.call("face-frontend", 80, `/api/${path}`, body ? { method: "POST", body } : {})).json();

  before(async () => {
    const backend = { resources: SMALL, ambassador: { enabled: true }, terminationGracePeriodSeconds: 10 };
    await stack.init({
      build: "tide",
      "images.backend": IMAGE_TAGS.backendTide,
      "objectStore.buckets": BUCKETS,
      controlPlane: backend,
      runners: { etl: backend },
      networkPolicies: POLICIES,
      backup: await vault.start(),
      checks: [{ name: "rows", image: IMAGE_TAGS.node, command: ["node", "-e", HAS_THE_ROW] }],
    });
    await vault.giveKeysTo(stack);
    await vault.giveReaderKeysTo(stack);
    enforcer = await enforcePolicies(sandbox());
  });
  after(() => Promise.all([enforcer?.stop(), stack.remove(), vault.remove()]));

  it("serves a fetch, from its own buckets and with no Litestream", async () => {
    assert.match((await succeeds(stack.facectl("up"))).output, /: verified\./);
    assert.deepEqual(await stack.fetch(), { tenant: "acme", runnerId: "face-runner-etl", version: "tide" });
    assert.deepEqual((await rcloneOn(stack, ["lsf", "s3:"])).match(/[\w-]+/g), Object.values(BUCKETS).sort());
    assert.doesNotMatch(JSON.stringify((await stack.podOf(CONTROL_PLANE)).spec), /litestream/i);
    await succeeds(stack.facectl("status"));
    await call("rows", "kept");
  });

  it("gets its rows, documents and files back from a backup", async () => {
    const { id } = await call("documents", "a document");
    await inPod("mkdir /data/uploads && echo upload > /data/uploads/a");
    await succeeds(stack.facectl("backup", "create"));
    await call("rows", "a mistake");
    await inPod("rm -r /data/uploads");
    await rcloneOn(stack, ["delete", `s3:${BUCKETS.documents}`]);
    await succeeds(stack.facectl("restore", "--yes"));
    assert.deepEqual([await call("rows"), await call("documents/read", id)], [["kept"], "a document"]);
    assert.equal(await inPod("cat /data/uploads/a"), "upload\n");
    await fails(stack.facectl("restore", "--database", "--time", new Date().toISOString(), "--yes"), /has no database/);
  });

  it("is rehearsed on that data", async () => {
    await succeeds(stack.facectl("backup", "create"));
    assert.match((await succeeds(stack.facectl("rehearse"))).stdout, /The check rows passed/);
  });

  it("names the setting for an image of the other build, and is rolled back from it with its data", async () => {
    stack.set({ "images.backend": IMAGE_TAGS.backend });
    await fails(stack.facectl("up"));
    await fails(stack.facectl("status"), /earlier build, core\. Set face:build to core/);
    await succeeds(stack.facectl("rollback", "--with-data", "--yes"));
    assert.deepEqual(await call("rows"), ["kept"]);
  });
});
