import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { grantLeastAccess } from "../e2e/harness/access.ts";
import { metricsOf, QUICK } from "../e2e/harness/by-hand.ts";
import { leaksIn, secretsOf } from "../e2e/harness/leaks.ts";
import { Namespace, SMALL } from "../e2e/harness/namespace.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { objectsOf, rcloneOn, Vault } from "../e2e/harness/vault.ts";
import { fails, succeeds } from "../support/command.ts";

const CONTROL_PLANE = "face-control-plane";

describe("backups and restores, when things go wrong", () => {
  const stack = new Stack("backups");
  const vault = new Vault();
  const json = async (...args: string[]) => JSON.parse((await succeeds(stack.facectl(...args, "--json"))).stdout);
  const post = async (path: string, body: string) =>
    (await stack.call(CONTROL_PLANE, 7100, path, { method: "POST", body })).json();
  const inPod = (workload: string, script: string) =>
    stack.kubectl("exec", `deployment/${workload}`, "-c", "face-backend", "--", "sh", "-c", script);
  const state = async () =>
    JSON.parse((await stack.get("lease/face.backup")).metadata.annotations["runink.org/backups"] ?? "{}");
  const show = ({ output }) => (process.env.FACE_SHOW_OUTPUT && console.log(output), output);
  let document: string;

  before(async () => {
    const backend = { terminationGracePeriodSeconds: 30, resources: SMALL, storage: { size: "1Gi" } };
    await stack.init({
      controlPlane: backend,
      runners: { etl: { ...backend, probes: QUICK.probes } },
      backup: await vault.start(),
    });
    await vault.giveKeysTo(stack);
    stack.env = (await grantLeastAccess(stack)).deployer;
    await succeeds(stack.facectl("up"));
    await stack.addRow("one");
    ({ id: document } = await post("/api/documents", "a document"));
    await inPod(
      CONTROL_PLANE,
      "mkdir /data/uploads && echo upload > /data/uploads/a && echo link > '/connections/a b'",
    );
    await inPod("face-runner-etl", "echo runner > /connections/own");
    await rcloneOn(
      stack,
      ["rcat", "s3:core/ünï cödé/[a]*.txt", "--metadata", "--metadata-set=nonce=abc"],
      "x".repeat(300_000),
    );
  });
  after(() => Promise.all([stack.remove(), vault.remove()]));

  it("are made on schedule, with no key in clear, and show in the status and the metrics", async () => {
    assert.match((await succeeds(stack.facectl("status"))).stdout, /There is no good backup yet/);
    await stack.patch("cronjob/face-backup", { spec: { schedule: "* * * * *" } });
    await until("a scheduled Job", async () => (await stack.list("jobs")).length > 0);
    await stack.patch("cronjob/face-backup", { spec: { schedule: "0 0 29 2 *" } });
    await stack
      .kubectl("wait", "--for=condition=Complete", "jobs", "--all", "--timeout=180s")
      .catch(async () => assert.fail(await stack.kubectl("logs", "--selector=job-name")));
    assert.match(
      show(await succeeds(stack.facectl("status"))),
      /Backup \(\d+[sm] old\): The last good backup is \d{8}-/,
    );
    assert.match(await metricsOf(stack), /^face_backup_late 0$/m);
    const stored = await vault.rclone(["cat", "s3:backups", "--exclude=*.gz"]);
    assert.deepEqual(leaksIn({ stored }, await secretsOf(stack)), []);
  });

  it("move under 2% of unchanged data, also when two runs start at once", async () => {
    for (const { backup } of await Promise.all([json("backup", "create"), json("backup", "create")])) {
      const total = (amount: string) => backup.parts.reduce((sum, part) => sum + part[amount], 0);
      assert.ok(total("copiedBytes") < 0.02 * total("bytes"), JSON.stringify(backup.parts));
    }
    assert.match(show(await succeeds(stack.facectl("backup", "verify"))), /is good: every object was read/);
  });

  it("hold more objects than the store lists on one page, in one folder and in many", async () => {
    const folder = join(stack.directory, "many");
    for (let index = 0; index < 2400; index++) {
      mkdirSync(join(folder, String(index % 2 && index % 20)), { recursive: true });
      writeFileSync(join(folder, String(index % 2 && index % 20), String(index)), String(index));
    }
    await rcloneOn(stack, ["copy", folder, "s3:core/many", "--transfers=16"]);
    const { backup } = await json("backup", "create");
    assert.equal(backup.parts.find(({ name }) => name === "bucket/core").objects, 2402);
    await succeeds(stack.facectl("backup", "verify"));
    await rcloneOn(stack, ["delete", "s3:core/many", "--disable=ListR"]);
  });

  it("are not good once their Job is killed, and the next one goes on", async () => {
    const running = stack.facectl("backup", "create");
    await until("a helper", async () => (await stack.list("pods", "--selector=runink.org/backup-of")).length > 0);
    const isRunning = ["--selector=job-name", "--field-selector=status.phase=Running"];
    const pod = await until("its pod's status", async () => (await stack.list("pods", ...isRunning))[0]);
    await stack.cluster().killContainer(pod.status.containerStatuses[0].containerID);
    await fails(running, /code 137/);
    show(await succeeds(stack.facectl("backup", "create")));
    assert.match(
      show(await succeeds(stack.facectl("backup", "list"))),
      /^BACKUP.*\n\S+ +\S+ +good .*\n\S+ +\S+ +unfinished/m,
    );
  });

  it("are damaged once an object is altered, which verify names, until the next one copies it again", async () => {
    const [stored] = (await vault.rclone(["lsf", "-R", "--files-only", "s3:backups/face/data/bucket/face"])).split(
      "\n",
    );
    await vault.rclone(["rcat", `s3:backups/face/data/bucket/face/${stored}`], "altered");
    show(
      await fails(
        stack.facectl("backup", "verify"),
        RegExp(`is damaged\\.\\n +bucket/face: "var/lib/documents/${document}" is missing or altered`),
      ),
    );
    await fails(stack.facectl("restore", "--yes"), /is damaged[^]*--skip-damaged/);
    await stack.kubectl("annotate", "--overwrite", "lease/face.backup", "runink.org/late-after-hours=0.001");
    await fails(stack.facectl("status"), /BackupLate: There is no good backup/);
    await until("the metric", async () => /^face_backup_late 1$/m.test(await metricsOf(stack)), 10_000);
    await stack.kubectl("annotate", "--overwrite", "lease/face.backup", "runink.org/late-after-hours=26");
    await succeeds(stack.facectl("backup", "create"));
    await succeeds(stack.facectl("backup", "verify"));
  });

  it("come back in a restore that is interrupted and run again, which can be taken back", async () => {
    const objects = await objectsOf(stack);
    await stack.addRow("two");
    await post("/api/documents", "a later document");
    await inPod(CONTROL_PLANE, "echo changed > /data/uploads/a && echo later > /raft/later");
    await fails(
      stack.facectl("restore"),
      /will be gone from FACE/,
      /No data was changed\. Without a terminal, add --yes/,
    );

    const first = stack.facectl("restore", "--yes");
    await until(
      "the restore to begin",
      async () =>
        (await state()).restore?.phase === "replacing" ||
        (first.child.exitCode !== null && assert.fail(first.soFar.output)),
      300_000,
    );
    first.child.kill("SIGINT");
    await fails(first, /the writers stay stopped\. To go on: facectl restore/);
    await fails(stack.facectl("resume"), /has replaced only some of the data/);
    await fails(stack.facectl("status"), /RestoreUnfinished/);
    const [, saved] = /To take that back: .* --backup (\S+)/.exec(
      show(await succeeds(stack.facectl("restore", "--yes"))),
    )!;
    assert.deepEqual([await stack.rows(), await objectsOf(stack)], [["one"], objects]);
    assert.equal(await inPod(CONTROL_PLANE, "cat /data/uploads/a; test ! -e /raft/later"), "upload\n");

    await succeeds(stack.facectl("restore", "--yes", "--no-save", "--backup", saved!));
    assert.deepEqual(await stack.rows(), ["one", "two"]);
  });

  it("bring the old release back if a checkpoint fails with the writers stopped", async () => {
    await stack.with({ "images.backend": IMAGE_TAGS.backendMigrating }, async () => {
      const update = stack.facectl("up");
      await until("the hold", async () => (await state()).hold, 300_000);
      await vault.kubectl("scale", "deployment/face-objectd", "--replicas=0");
      show(await fails(update, /The checkpoint failed, so the old release stays/));
      assert.equal((await stack.fetch()).version, "1");
      await vault.kubectl("scale", "deployment/face-objectd", "--replicas=1");
    });
    await succeeds(stack.facectl("up"));
  });

  it("let a release that runs well be rolled back with its data, and save what it has written", async () => {
    const rows = await stack.rows();
    stack.set({ "images.backend": IMAGE_TAGS.backendMigrating });
    await succeeds(stack.facectl("up"));
    await stack.addRow("after the upgrade");
    assert.match(show(await succeeds(stack.facectl("rollback", "--with-data", "--yes"))), /To take that back/);
    assert.deepEqual([(await stack.fetch()).version, await stack.rows()], ["1", rows]);
  });

  it("bring back every row and object from a backup and the age key, when all else is gone", async () => {
    await succeeds(stack.facectl("backup", "create"));
    const rows = await stack.rows();
    const objects = await objectsOf(stack);
    stack.env = {};
    await Namespace.prototype.remove.call(stack);
    await stack.kubectl("wait", "--for=delete", `namespace/${stack.name}`, "--timeout=180s");
    await succeeds(stack.pulumi("stack", "rm", "--yes", "--force", "--preserve-config"));
    await succeeds(stack.run("pulumi", "stack", "init", stack.name, "--no-select"));

    await fails(
      stack.facectl("restore", "--yes"),
      /is sealed with the key sha256:\w+, which the stack does not have\. Add --identity/,
    );
    const identity = join(stack.directory, "age.key");
    writeFileSync(identity, `# created by age-keygen\r\n${vault.identity}\r\n`);
    const output = show(await succeeds(stack.facectl("restore", "--yes", "--identity", identity)));
    assert.deepEqual(
      [await stack.rows(), await objectsOf(stack), await post("/api/documents/read", document)],
      [rows, objects, "a document"],
    );
    assert.equal(await inPod("face-runner-etl", "cat /connections/own"), "runner\n");
    assert.equal(await inPod(CONTROL_PLANE, "cat '/connections/a b'"), "link\n");
    assert.match(await rcloneOn(stack, ["lsjson", "s3:core/ünï cödé", "--metadata"]), /"nonce":"abc"/);
    assert.deepEqual(leaksIn({ output, file: stack.text }, await secretsOf(stack)), []);

    const { backups } = await json("backup", "list");
    const lost = backups.filter(({ isForeign }) => isForeign).map(({ id }) => id);
    assert.equal(lost.length, backups.length - 1);
    await fails(
      stack.facectl("backup", "delete", "--backup", lost[0]),
      /Of another installation[^]*Nothing was deleted/,
    );
    await succeeds(stack.facectl("backup", "delete", "--yes", ...lost.map((id) => `--backup=${id}`)));
    assert.deepEqual(
      (await json("backup", "list")).backups.map(({ id, state }) => [id, state]),
      [[backups[0].id, "good"]],
    );

    const exported = join(stack.directory, "all.keys");
    await succeeds(stack.facectl("key", "export", "--from=state", exported));
    await succeeds(stack.facectl("key", "verify", exported));
    await stack.with({ restoredEnvelopeKeys: undefined }, () =>
      fails(stack.up(), /put face:restoredEnvelopeKeys back/),
    );
  });
});
