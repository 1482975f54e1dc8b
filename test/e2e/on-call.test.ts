import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { strFromU8, unzipSync } from "fflate";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { fails, succeeds } from "../support/command.ts";
import { startReceivers } from "../support/receivers.ts";
import { grantLeastAccess } from "./harness/access.ts";
import { CP, QUICK } from "./harness/by-hand.ts";
import { leaksIn, secretsOf } from "./harness/leaks.ts";
import { restartedBetween, SMALL } from "./harness/namespace.ts";
import { Stack } from "./harness/stack.ts";

const CONTROL_PLANE = "face-control-plane";
const SLEEVE = "face-frontend";
const GRACE = QUICK.terminationGracePeriodSeconds;

describe("the commands of the person on call, as the manual's deployer", () => {
  const stack = new Stack("on-call");
  let logins: Awaited<ReturnType<typeof grantLeastAccess>>;
  let slack: Awaited<ReturnType<typeof startReceivers>>;
  const shows = (pattern: RegExp, code: number, ms = 30_000) =>
    until(
      `the status to show ${pattern}`,
      async () => {
        const { code: exitCode, stdout } = await stack.facectl("status");
        assert.match(stdout, pattern);
        return (assert.equal(exitCode, code, stdout), true);
      },
      ms,
    );

  before(async () => {
    const env = [{ name: "STAND_IN_PRINTS_ENV", value: "1" }];
    const controlPlane = { terminationGracePeriodSeconds: GRACE, resources: SMALL, objectStoreEndpoint: "", env };
    await stack.init({ controlPlane, runners: undefined, inferenceUrl: `http://${SLEEVE}:80`, notify: { slack: {} } });
    slack = await startReceivers();
    await stack.setSecret("notifySlackUrl", `${slack.url}/slack/on-call`);
    logins = await grantLeastAccess(stack);
    stack.env = logins.deployer;
    await succeeds(stack.facectl("up"));
    await stack.addRow("kept");
  });
  after(() => stack.remove());

  it("finds nothing wrong, and writes a bundle without the secrets that a pod has printed", async () => {
    const file = join(stack.directory, "support.zip");
    const { output } = await succeeds(stack.facectl("doctor", "--bundle", file));
    assert.match(output, /^Doctor on \S+: no findings\n\nPassed: .*servers/);
    const files = Object.entries(unzipSync(readFileSync(file))).map(([name, bytes]) => [name, strFromU8(bytes)]);
    const secrets = await secretsOf(stack);
    const raw = await stack.kubectl("logs", `deployment/${CONTROL_PLANE}`, "--container=face-backend");
    assert.deepEqual(leaksIn({ raw, ...Object.fromEntries(files) }, secrets), ["raw"]);
    assert.match(files.find(([name]) => name!.endsWith("/face-backend.log"))![1]!, /CORE_ENVELOPE_KEK: '\[secret\]'/);
    assert.equal(statSync(file).mode & 0o777, 0o600);
    assert.deepEqual(await stack.list("pods", "--selector=runink.org/errand"), []);
    await fails(stack.facectl("doctor", "--bundle", file), /exists\. Name another file/);
  });

  it("prints the logs without those secrets", async () => {
    const { stdout } = await succeeds(stack.facectl("logs", CONTROL_PLANE, "--tail=500"));
    assert.match(stdout, /^\[face-control-plane-\S+\/face-backend\] +CORE_ENVELOPE_KEK: '\[secret\]'/m);
    assert.deepEqual(leaksIn({ stdout }, await secretsOf(stack)), []);
    assert.doesNotMatch(stdout, /^\[face-operator/m);
  });

  it("shows a hand edit with both values while it watches, and forgets it once it is undone", async () => {
    const watch = stack.facectl("status", "--watch");
    const last = (pattern: RegExp) =>
      until(`${pattern}`, () => (assert.match(watch.soFar.stdout.split("STACK").at(-1)!, pattern), true), 60_000);
    try {
      await last(/face-frontend +Ready\n/);
      await stack.patch(`service/${SLEEVE}`, [{ op: "replace", path: "/spec/ports/0/targetPort", value: 81 }]);
      await last(
        /Service\/face-frontend +Edited +Edited by hand: spec\.ports\.\w+\.targetPort is 81, and the stack has 8080/,
      );
      await stack.patch(`service/${SLEEVE}`, [{ op: "replace", path: "/spec/ports/0/targetPort", value: 8080 }]);
      await last(/^(?![^]*Edited)/);
    } finally {
      watch.child.kill("SIGINT");
    }
    await succeeds(watch);
  });

  it("restarts a workload and no other, and refuses while its successor could not start", async () => {
    const before = await stack.podIds();
    const meshCa = (await stack.secret("core-mesh-ca"))!;
    const putKey = (text: string) => stack.patch("secret/core-mesh-ca", { stringData: { MESH_CA_KEY: text } });
    await putKey("not a key");
    await fails(
      stack.facectl("restart", CONTROL_PLANE),
      /was not restarted\. MESH_CA_KEY of Secret core-mesh-ca is not/,
    );
    await putKey(meshCa.MESH_CA_KEY!);
    await stack.ready(CP);
    assert.deepEqual(await stack.podIds(), before);

    const logs = stack.facectl("logs", CONTROL_PLANE, "--follow", "--json", "--container=face-backend");
    await stack.with({ "promotion.frozen": "the audit" }, async () => {
      await succeeds(stack.facectl("restart", CONTROL_PLANE, "--override=frozen", "--reason=it hangs"));
      await succeeds(stack.facectl("restart", SLEEVE));
    });
    logs.child.kill();
    const lines = (await logs).stdout.trim().split("\n");
    assert.deepEqual([new Set(lines.map((line) => JSON.parse(line).pod)).size, new Set(lines).size], [2, lines.length]);
    assert.deepEqual(restartedBetween(before, await stack.podIds()), [CONTROL_PLANE, SLEEVE]);
    await shows(/^(?![^]*Edited)/, 0);
  });

  it("suspends and resumes, with the rows and the file as they were", async () => {
    const file = stack.text;
    await succeeds(stack.facectl("suspend", "--reason=a new disk"));
    assert.deepEqual(await stack.list("pods", `--selector=app.kubernetes.io/instance=${CONTROL_PLANE}`), []);
    await shows(/face-control-plane +Suspended/, 0);
    assert.match((await succeeds(stack.facectl("resume"))).output, /: verified\./);
    assert.deepEqual([stack.text, await stack.rows()], [file, ["kept"]]);
  });

  it("deploys what a previewer has reviewed, and does not verify it while a check of the user's fails", async () => {
    const check = (name: string, script: string, more = {}) => ({
      name,
      image: IMAGE_TAGS.node,
      command: ["node", "-e", script],
      ...more,
    });
    const env = [{ name: "PASS", valueFrom: { secretKeyRef: { name: `${CONTROL_PLANE}-admin`, key: "password" } } }];
    const checks = [
      check("slow", "console.log('waiting'); setTimeout(() => {}, 60_000)", { timeoutSeconds: 2 }),
      check("login", "console.log('refused ' + process.env.PASS); process.exit(3)", { env }),
      check(
        "rows",
        "fetch(process.env.FACE_URL + '/api/rows').then((own) => own.text()).then((text) => assert.match(text, /kept/))",
      ),
    ];
    await stack.with({ checks, namespaceLabels: { team: "a" } }, async () => {
      stack.env = logins.previewer;
      const preview = await succeeds(stack.facectl("preview")).finally(() => (stack.env = logins.deployer));
      await fails(
        stack.facectl("up", "--expect", /^Digest: (\w+)$/m.exec(preview.stdout)![1]!),
        /check rows: passed/,
        /failed\. The check slow failed\. It was still running after its 2 s\. The check login failed\. It exited with code 3/,
        /\| slow: waiting\n.*\| login: refused \[secret\]/,
      );
    });
    assert.deepEqual(await stack.list("pods", "--selector=runink.org/errand"), []);
  });

  it("shows the kubelet's words within 30 s of a probe's first failure @long", async () => {
    const probe = "/spec/template/spec/containers/0/readinessProbe/httpGet/port";
    await stack.patch(`deployment/${SLEEVE}`, [{ op: "replace", path: probe, value: 81 }]);
    await until("the event", async () => /:81.*connection refused/.test(await stack.kubectl("get", "events")), 60_000);
    await shows(/face-frontend +Provisioning .*ProbeFailing: The kubelet says: Readiness probe failed: .*:81/, 1);
  });

  it("has told Slack of all that, and still knows it once the record is lost", async () => {
    assert.deepEqual(
      slack.received.map(({ message }) => message[0].replace(`${stack.name}: `, "")),
      ["up: verified", `restart of ${CONTROL_PLANE}: done`, "suspend: deployed", "resume: verified", "up: failed"],
    );
    await stack.kubectl("delete", "configmap", "face-installation");
    const { releases } = JSON.parse((await succeeds(stack.facectl("history", "--json"))).stdout);
    assert.deepEqual(
      releases.map(({ action, outcome, reason, overrides }) => [action, outcome, reason ?? overrides?.[0].reason]),
      [
        ["up", "failed", undefined],
        ["resume", "applied", undefined],
        ["suspend", "applied", "a new disk"],
        [`restart of ${CONTROL_PLANE}`, "applied", "it hangs"],
        ["up", "applied", undefined],
      ],
    );
  });
});
