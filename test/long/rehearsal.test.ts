import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { enforcePolicies, type Extra } from "../../sandbox/extras/node-network.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { startSandbox, stopSandbox } from "../../sandbox/sandbox.ts";
import { grantRehearsals } from "../e2e/harness/access.ts";
import { QUICK } from "../e2e/harness/by-hand.ts";
import { leaksIn, secretsOf } from "../e2e/harness/leaks.ts";
import { Namespace, SMALL } from "../e2e/harness/namespace.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { objectsOf, rcloneOn, READER, Vault } from "../e2e/harness/vault.ts";
import { POLICIES } from "../e2e/production/flows.ts";
import { fails, succeeds } from "../support/command.ts";

const node = (name: string, script: string) => ({ name, image: IMAGE_TAGS.node, command: ["node", "-e", script] });

const HAS_THE_ROW = node(
  "rows",
  `fetch(process.env.FACE_URL + "/api/rows").then((reply) => reply.json()).then((rows) => {
    console.log(rows.length + " rows");
    process.exit(process.env.FACE_REHEARSAL && !rows.includes("of prod") ? 1 : 0);
  })`,
);

describe("rehearsals", () => {
  const prod = new Stack("prod");
  const staging = new Stack("staging", prod.directory);
  const vault = new Vault();
  const copy = Object.assign(new Namespace("copy"), { name: `${prod.name}-rehearsal` });
  // Enforcement is for a whole node, so this has one of its own.
  const stateDir = join(prod.directory, "sandbox");
  let enforcer: Extra | undefined;

  const rehearse = (...flags: string[]) => prod.facectl("rehearse", ...flags);
  const promote = (...flags: string[]) =>
    prod.run(process.execPath, FACECTL, "promote", staging.name, prod.name, ...flags);
  const callers = async () => new Set((await vault.kubectl("logs", "pod/phone")).split("\n").filter(Boolean));
  const holdings = async () =>
    (await copy.list("pods,secrets,pvc,deployments,jobs")).map(({ metadata }) => metadata.name);
  const hasGone = () => until("the namespace to go", async () => !(await copy.get(`namespace/${copy.name}`)));
  const stateOfProd = async () => ({
    pods: await prod.podIds(),
    rows: await prod.rows(),
    objects: await objectsOf(prod),
    versions: await prod.versions("secrets,deployments,services,pvc,networkpolicies"),
    backups: await vault.rclone(["lsl", "s3:backups"]).then((text) => text.split("\n").sort()),
  });
  const reaches = (run: ReturnType<typeof rehearse>, pattern: RegExp) =>
    until(
      `the command to say ${pattern}`,
      async () => {
        assert.equal(run.child.exitCode, null, run.soFar.output);
        return pattern.test(run.soFar.output);
      },
      240_000,
    );

  before(async () => {
    const enforcing = await startSandbox(stateDir);
    for (const space of [prod, staging, vault, copy]) space.cluster = () => enforcing;
    const backup = await vault.start();
    // On the API server's port, which the stack's own policies leave open to any address.
    const listen = "http.createServer((call, reply) => reply.end(console.log(call.url))).listen(6443)";
    await vault.kubectl(
      "run",
      "phone",
      `--image=${IMAGE_TAGS.node}`,
      "--port=6443",
      "--expose",
      "--",
      "node",
      "-e",
      listen,
    );
    const env = [{ name: "STAND_IN_DIALS", value: `http://phone.${vault.name}.svc:6443` }];
    const quick = { terminationGracePeriodSeconds: QUICK.terminationGracePeriodSeconds, resources: SMALL };
    await staging.init({
      controlPlane: { ...quick, objectStoreEndpoint: "" },
      runners: undefined,
      checks: [HAS_THE_ROW],
    });
    await succeeds(staging.facectl("up"));
    await prod.init(
      {
        crds: false,
        backup,
        networkPolicies: POLICIES,
        checks: [HAS_THE_ROW],
        controlPlane: { ...quick, env },
        "runners.etl": { ...quick, env },
        images: { backend: enforcing.images.backend.digest, frontend: enforcing.images.frontend.digest },
        existingSecrets: ["face-backup-reader"],
        promotion: { from: staging.name, rehearse: true },
      },
      { meshCa: false },
    );
    await succeeds(prod.facectl("mesh-ca"));
    await vault.giveKeysTo(prod);
    enforcer = await enforcePolicies(enforcing);
    await prod.create();
    await prod.putSecret("face-backup-reader", READER);
    await succeeds(prod.facectl("up"));
    await prod.addRow("of prod");
    await rcloneOn(prod, ["rcat", "s3:face/a/document"], "of prod");
    await sleep(3000);
  });
  after(async () => {
    await enforcer?.stop();
    await stopSandbox(stateDir);
    await prod.remove().catch(() => undefined);
  });

  it("say so when there is no backup, and leave nothing", async () => {
    await fails(rehearse(), /There is no good backup/);
    await hasGone();
    await succeeds(prod.facectl("backup", "create"));
  });

  it("refuse a class that keeps its volumes, someone else's namespace, and someone else's policy", async () => {
    const keeping = { metadata: { name: "keeping" }, provisioner: "example.com/none", reclaimPolicy: "Retain" };
    await prod.apply({ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", ...keeping });
    await prod.with({ rehearsal: { storageClassName: "keeping" } }, () => fails(rehearse(), /would keep the copy's/));

    await copy.create();
    await fails(rehearse(), /is someone else's/);
    await copy.kubectl("label", "namespace", copy.name, `runink.org/rehearsal-of=${prod.name}`);
    const spec = { podSelector: {}, policyTypes: ["Egress"], egress: [{ ports: [{ port: 443 }] }] };
    await copy.apply({ apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: "web" }, spec });
    await fails(rehearse(), /NetworkPolicy\/web .* may let the copy reach others/);
    assert.deepEqual(await holdings(), []);
    await copy.kubectl("delete", "namespace", copy.name);
  });

  it("drill a restore on a copy that has the keys, reaches nobody and can write to nothing of prod's", async () => {
    const before = await stateOfProd();
    const secrets = await secretsOf(prod);
    assert.deepEqual(await callers(), new Set([`/${prod.name}`]));
    const { output } = await succeeds(rehearse("--keep", "10m"));
    assert.match(output, /Restore drill[^]*: passed\n[^]*restored in \d+ s[^]*Ready in \d+ s[^]*check rows passed/);
    assert.doesNotMatch(output, /rollback/);
    assert.deepEqual(leaksIn({ output }, secrets), []);

    for (const workload of ["face-control-plane", "face-runner-etl"])
      assert.match(await copy.kubectl("logs", `deployment/${workload}`, "-c", "face-backend"), /was not answered/);
    assert.deepEqual(await callers(), new Set([`/${prod.name}`]));
    const resolve = 'dns.lookup("kubernetes.default.svc", (error) => console.log(error ? "unresolved" : "resolved"))';
    const asked = await copy.kubectl(
      "exec",
      "deployment/face-control-plane",
      "-c",
      "face-backend",
      "--",
      "node",
      "-e",
      resolve,
    );
    assert.equal(asked.trim(), "unresolved");
    const valuesIn = async (space: Namespace) =>
      (await space.list("secrets")).flatMap(({ metadata, data }) =>
        Object.entries(data).map(([key, value]) => [`${metadata.name}/${key}`, value]),
      );
    const real = new Set((await valuesIn(prod)).map(([, value]) => value));
    assert.deepEqual(
      (await valuesIn(copy)).flatMap(([name, value]) => (real.has(value) ? name : [])),
      ["core-envelope-kek/CORE_ENVELOPE_KEK", "face-control-plane-admin/email"],
    );
    await prod.assertImagesListed(copy);
    assert.deepEqual([await objectsOf(copy), before.objects.length], [before.objects, 1]);
    assert.deepEqual(await stateOfProd(), before);
  });

  it("hold a backend back in a kept copy whose policies no longer hold, and refuse to make another", async () => {
    await fails(rehearse(), /An earlier copy is kept until .* delete job face-rehearsal/);
    await copy.kubectl("scale", "deployment/face-control-plane", "deployment/face-runner-etl", "--replicas=0");
    await copy.kubectl("wait", "--for=delete", "pod", "--selector=app.kubernetes.io/name=face-backend");
    await enforcer!.stop();
    enforcer = undefined;
    await copy.kubectl("scale", "deployment/face-control-plane", "--replicas=1");
    const logOfIsolation = () => copy.kubectl("logs", "deployment/face-control-plane", "-c", "seal");
    await until("the seal to give up", async () => /does not enforce/.test(await logOfIsolation()), 120_000);
    assert.deepEqual(await callers(), new Set([`/${prod.name}`]));

    await copy.kubectl("delete", "job", "face-rehearsal", "--cascade=foreground");
    assert.deepEqual(await holdings(), []);
    await fails(rehearse(), /Nothing was restored.*does not enforce network policies/);
    await hasGone();
    enforcer = await enforcePolicies(prod.cluster());
  });

  it("refuse keys that can write to the backups", async () => {
    const before = await stateOfProd();
    await prod.putSecret("face-backup-reader", (await prod.secret("face-backup"))!);
    await fails(rehearse(), /face-backup-reader can write/).finally(() => prod.putSecret("face-backup-reader", READER));
    assert.deepEqual((await stateOfProd()).backups, before.backups);
  });

  it("remove the copy at Ctrl-C", async () => {
    const run = rehearse("--keep");
    await reaches(run, /Starting backend/);
    run.child.kill("SIGINT");
    await fails(run, /Interrupted/);
    assert.deepEqual(await holdings(), []);
    await hasGone();
  });

  it("leave the copy to Kubernetes after a kill, under its policies to the end, and run once at a time", async () => {
    const run = rehearse();
    await reaches(run, /Restoring backup/);
    await fails(rehearse(), /Another rehearsal is under way/);
    await reaches(run, /Starting backend/);
    await until("the keys", async () => (await holdings()).includes("core-envelope-kek"));
    run.child.kill("SIGKILL");
    await until("the copy to go", async () => (await holdings()).length === 0 || sleep(1000, false), 150_000);
    assert.ok(await copy.get("networkpolicy/face-default-deny"));
    assert.deepEqual(await callers(), new Set([`/${prod.name}`]));
  });

  it("pass a release that migrates, say that a rollback would not work, and open the gate", async () => {
    staging.set({ "images.backend": IMAGE_TAGS.backendMigrating });
    await succeeds(staging.facectl("up"));
    await fails(promote(), /failed +rehearsed: it was never tried/);
    const { stdout } = await succeeds(rehearse("--release-from", staging.name, "--json"));
    const { candidate, rollback } = JSON.parse(stdout);
    assert.deepEqual([candidate.passed, rollback.passed], [true, false]);
    assert.match(rollback.log.join(), /schema 3, which a later release wrote/);
    await hasGone();
    await prod.with({}, async () => {
      const { stdout: body } = await succeeds(promote("--format", "markdown"));
      assert.match(body, /### Rehearsal on a copy of `prod-\w+`: passed[^]*would NOT work/);
    });
  });

  it("stop a release that passes in staging and fails on prod's data, with prod still serving", async () => {
    await prod.addRow("legacy: from long ago");
    await sleep(3000);
    await succeeds(prod.facectl("backup", "create"));
    const before = await stateOfProd();
    const text = prod.text;
    await fails(rehearse("--release-from", staging.name), /legacy form cannot be migrated/, /: FAILED/, /would work/);
    await fails(promote("--apply"), /passed +healthy/, /failed +rehearsed: it failed on backup/);
    assert.deepEqual([await stateOfProd(), prod.text], [before, text]);
    assert.equal((await prod.call("face-frontend", 80, "/auth/config")).json().version, "1");
    await hasGone();
  });

  it("run under the manual's least access, and fail on the user's check", async () => {
    const env = await grantRehearsals(prod);
    await prod.with({ checks: [node("strict", "console.log('no invoice 7'); process.exit(3)")] }, async () => {
      prod.env = env;
      await fails(rehearse(), /\| no invoice 7/, /check strict failed: It exited with code 3/).finally(
        () => (prod.env = {}),
      );
    });
    assert.deepEqual(await holdings(), []);
    assert.doesNotMatch(JSON.stringify(await prod.get("configmap/face-rehearsals")), /no invoice/);
    assert.match(JSON.stringify(await prod.get("configmap/face-rehearsals")), /strict/);
  });
});
