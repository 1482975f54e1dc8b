import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { appendFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { CHECKOUT, createProject, FACECTL } from "../../sandbox/project.ts";
import { copyCheckout, unpackRelease } from "../support/checkout.ts";
import { fails, succeeds } from "../support/command.ts";
import { SMALL } from "./harness/namespace.ts";
import { sidecarInjector } from "./harness/platforms.ts";
import { Stack } from "./harness/stack.ts";
import { objectsOf, rcloneOn, Vault } from "./harness/vault.ts";

const CONTROL_PLANE = "face-control-plane";

/** The release of format 2. */
const RELEASED = "fa6e1f9";

describe("the backups of a stack that format 2 deployed, with a sidecar in each of their pods", function () {
  this.bail(true);
  const stack = new Stack("recovery");
  const vault = new Vault();
  const version = async () => (await stack.call(CONTROL_PLANE, 7100, "/auth/config")).json().version;
  const json = async (...args: string[]) => JSON.parse((await succeeds(stack.facectl(...args, "--json"))).stdout);
  const inPod = (script: string) =>
    stack.kubectl("exec", `deployment/${CONTROL_PLANE}`, "-c", "face-backend", "--", "sh", "-ec", script);
  const dataNow = async () => ({
    rows: await stack.rows(),
    objects: await objectsOf(stack),
    tags: (await rcloneOn(stack, ["lsjson", "s3:core", "--metadata"])).match(/"tag":"\w+"/g),
    files: await inPod(
      "cd /connections; find . -mindepth 1 -exec stat -c '%A %N' {} + | sort; find . -type f | sort | tr '\\n' '\\0' | xargs -0 cat",
    ),
  });
  const putObject = (tag: string) =>
    rcloneOn(stack, ["rcat", "s3:core/ünï [a]*", "--metadata", `--metadata-set=tag=${tag}`], "the same bytes");
  let released: { id: string; data: object };

  before(async () => {
    const folder = join(stack.directory, "released");
    const [backup] = await Promise.all([vault.start(), unpackRelease(RELEASED, folder)]);
    stack.facectlPath = join(folder, "cli/facectl.ts");
    const controlPlane = { resources: SMALL, storage: { size: "1Gi" } };
    await stack.init({ controlPlane, runners: undefined, backup }, { main: join(folder, "index.ts") });
    await vault.giveKeysTo(stack);
    await succeeds(stack.up());
    await stack.addRow("under format 2");
    await putObject("old");
    await inPod("cd /connections; echo one > 'a b'; chmod 640 'a b'; echo two > run; chmod 755 run");
    released = { id: (await json("backup", "create")).backup.id, data: await dataNow() };

    createProject(stack.directory);
    stack.facectlPath = FACECTL;
    await stack.apply(...sidecarInjector(stack.name));
    const listen =
      "http.createServer(async (call, reply) => reply.end(console.log(String(Buffer.concat(await call.toArray()))))).listen(8080)";
    await vault.kubectl(
      "run",
      "chat",
      `--image=${IMAGE_TAGS.node}`,
      "--port=8080",
      "--expose",
      "--",
      "node",
      "-e",
      listen,
    );
    stack.set({ "notify.slack.events": ["backup"] });
    await stack.setSecret("notifySlackUrl", `http://chat.${vault.name}.svc:8080`);
    await succeeds(stack.facectl("up"));
  });
  after(() => Promise.all([stack.remove(), vault.remove()]));

  it("leave the backend its pod when the next face-infra has another keeper", async () => {
    const next = join(stack.directory, "next");
    copyCheckout(next);
    symlinkSync(join(CHECKOUT, "node_modules"), join(next, "node_modules"));
    appendFileSync(join(next, "services/keeper/main.ts"), 'process.title = "the next keeper";\n');
    createProject(stack.directory, join(next, "index.ts"));
    stack.facectlPath = join(next, "cli/facectl.ts");
    stack.set({ "promotion.frozen": "the audit" });
    const before = await stack.podIds();
    const { output } = await succeeds(stack.facectl("up"));
    assert.match(output, /face-control-plane waits for the next restart: new sidecars[^]*: verified\./);
    assert.deepEqual(await stack.podIds(), before);
  });

  it("are made on schedule, by a Job that then makes way for the next", async () => {
    await stack.kubectl("create", "job", "scheduled", "--from=cronjob/face-backup");
    const pod = await until("its pod", async () => (await stack.list("pods", "--selector=job-name=scheduled"))[0]);
    assert.equal(pod.spec.containers.length, 2);
    await stack.kubectl("wait", "--for=delete", "job/scheduled", "--timeout=180s");
    const { backups } = await json("backup", "list");
    assert.deepEqual(
      backups.map(({ state, isForeign }) => [state, isForeign]),
      [
        ["good", false],
        ["good", false],
      ],
    );
  });

  it("have their login tried by the doctor", async () => {
    const login = (await stack.secret("face-backup"))!;
    await stack.putSecret("face-backup", { ...login, "secret-key": "mistyped" });
    await fails(stack.facectl("doctor"), /\[backups\] A backup could not use the second store.*SignatureDoesNotMatch/);
    await stack.putSecret("face-backup", login);
  });

  it("bring back whole what format 2 saved", async () => {
    await stack.addRow("after the upgrade of face-infra");
    await putObject("new");
    await inPod("cd /connections; rm 'a b'; echo changed > run; echo later > later");
    const { outcome } = await json("restore", "--yes", "--backup", released.id);
    assert.deepEqual([outcome, await dataNow()], ["verified", released.data]);
    assert.equal((await json("history")).releases[0].restored, `backup ${released.id}`);
  });

  it("have run no image that facectl images list lacks", () => stack.assertImagesListed());

  it("let a rollback take the data back too, with every row that was acknowledged before the upgrade", async () => {
    await inPod(`cd /connections; mkdir -m 500 empty; ln -s /nowhere link; echo odd > 'c\\d'`);
    const { rows: acknowledged, files } = await dataNow();
    stack.set({ "images.backend": IMAGE_TAGS.backendMigrating });
    const url = await stack.cluster().expose(stack.name, CONTROL_PLANE, 7100);
    const update = stack.up();
    // Until the old release stops answering.
    for (let isServing = true; isServing;) {
      const body = `row ${acknowledged.length}`;
      const reply = await fetch(`${url}/api/rows`, { method: "POST", body, signal: AbortSignal.timeout(5000) }).catch(
        () => undefined,
      );
      if ((isServing = reply?.status === 201)) acknowledged.push(body);
      await sleep(100);
    }
    await succeeds(update);
    assert.equal(await version(), "3");
    await stack.addRow("after the upgrade");
    await inPod("cd /connections; rm -r ./*");

    await fails(
      stack.facectl("rollback"),
      /schema 3, which a later release wrote/,
      /take that back too: facectl rollback \S+ --with-data/,
    );
    await succeeds(stack.facectl("rollback", "--with-data", "--yes"));
    assert.ok(acknowledged.length > 50);
    assert.equal((await dataNow()).files, files);
    const stored = await vault.rclone(["cat", "s3:backups/face/data", `--exclude=/*/*/${released.id}/**`]);
    assert.doesNotMatch(stored, /SQLite format 3|odd\n/);
    assert.deepEqual([await version(), (await stack.rows()).slice(0, acknowledged.length)], ["1", acknowledged]);
    assert.ok(
      !(await stack.rows()).includes("after the upgrade") && !(await objectsOf(stack)).join().includes("migrated"),
    );
  });

  it("have a last one made before the stack is destroyed, and nothing is deleted if that fails", async () => {
    const login = (await stack.secret("face-backup"))!;
    await stack.putSecret("face-backup", { ...login, "secret-key": "mistyped" });
    await fails(stack.facectl("destroy", "--yes"), /Nothing was deleted, since the last backup failed/);
    assert.match(await vault.kubectl("logs", "pod/chat"), /^\{"text":"\S+: checkpoint: failed".*SignatureDoesNotMatch/);
    await stack.putSecret("face-backup", login);
    const { output } = await succeeds(stack.facectl("destroy", "--yes"));
    const [, id] = /facectl restore \S+ --backup (\S+) --identity/.exec(output)!;
    const manifest = JSON.parse(await vault.rclone(["cat", `s3:backups/face/backups/${id}/manifest.json`]));
    assert.deepEqual([manifest.writersStopped, Boolean(manifest.escrow), await stack.list("cp")], [true, true, []]);
  });
});
