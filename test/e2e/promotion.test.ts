import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { addressOf } from "../sandbox/fixtures.ts";
import { fails, succeeds } from "../support/command.ts";
import { CP, QUICK } from "./harness/by-hand.ts";
import { SMALL } from "./harness/namespace.ts";
import { sandbox } from "./harness/sandbox.ts";
import { Stack, strictSettings } from "./harness/stack.ts";

const named = ({ tag, digest }) => `${tag}@${digest.split("@")[1]}`;

/** Moves the clock of the program and of the pack a year on. */
const LATER = `if (process.argv[1]?.includes("@pulumi/pulumi/cmd")) globalThis.Date = class extends Date {
  constructor(...given) { super(...(given.length > 0 ? given : [Date.now() + 365 * 86_400_000])); }
};`;

describe("promotion from dev to staging to prod", () => {
  const dev = new Stack("dev");
  const staging = new Stack("staging", dev.directory);
  const prod = new Stack("prod", dev.directory);
  const facectl = (...args: string[]) => dev.run(process.execPath, FACECTL, ...args);
  const promote = (from: Stack, to: Stack, ...flags: string[]) => facectl("promote", from.name, to.name, ...flags);
  const historyOf = async (stack: Stack) =>
    JSON.parse((await succeeds(stack.facectl("history", "--json"))).stdout).releases;

  /** Asserts that exactly these gates fail, and that the file stays as it is. */
  async function isRefused(from: Stack, to: Stack, expected: Record<string, RegExp>) {
    const before = to.text;
    const { code, stdout, output } = await promote(from, to, "--apply", "--json");
    assert.equal(code, 1, output);
    const failed = JSON.parse(stdout).targets[0].gates.filter(({ result }) => result === "failed");
    assert.deepEqual(
      failed.map(({ gate }) => gate),
      Object.keys(expected),
      output,
    );
    for (const { gate, reason } of failed) assert.match(reason, expected[gate]!);
    assert.equal(to.text, before);
  }

  async function isLeftClean(stack: Stack) {
    const locks = readdirSync(join(fileURLToPath(sandbox().env.PULUMI_BACKEND_URL!), ".pulumi/locks"), {
      recursive: true,
    });
    assert.deepEqual(
      locks.filter((path) => String(path).includes(stack.name) && String(path).endsWith(".json")),
      [],
    );
    assert.deepEqual((await stack.state()).pending_operations ?? [], []);
    assert.deepEqual(
      readdirSync(stack.directory).filter((name) => name.endsWith(".lock")),
      [],
    );
  }

  before(async () => {
    const quick = { ...QUICK, resources: SMALL };
    await dev.init({ controlPlane: { ...quick, objectStoreEndpoint: "" }, "runners.etl": quick });
    await staging.init({
      ...(await strictSettings("staging", staging)),
      "runners.etl": quick,
      promotion: { from: dev.name },
    });
    await prod.init({
      controlPlane: quick,
      ...(await strictSettings("prod", prod)),
      "runners.etl": quick,
      promotion: { from: staging.name },
    });
    const outputs = await Promise.all([dev, staging, prod].map((stack) => succeeds(stack.facectl("up"))));
    assert.match(outputs[1]!.output, /face-control-plane: Provisioning[^]*face-control-plane: Ready[^]*: verified\./);
    await staging.addRow("before");

    dev.set({ images: { backend: IMAGE_TAGS.backendNext, frontend: IMAGE_TAGS.frontendNext } });
    await dev.patch("fi/etl", { spec: { inference: { batch: 1 } } });
    const { output } = await succeeds(dev.facectl("up"));
    assert.match(output, /Warning: FaceInstance\/etl was edited by hand, and this update overwrites that/);
    // What dev's file says must not matter.
    dev.set({ "images.backend": "face.test/never-deployed:1" });
  });
  after(() => Promise.all([dev, staging, prod].map((stack) => stack.remove())));

  it("refuses dev to prod before it needs any cluster", () =>
    dev.with({ "cluster.context": "nowhere" }, () =>
      isRefused(dev, prod, { order: /takes its releases from staging/ }),
    ));

  it("refuses a target that sets an image elsewhere", () =>
    staging.with({ "runners.etl.image": sandbox().images.backend.digest }, () =>
      fails(promote(dev, staging), /sets face:runners\.etl\.image/),
    ));

  it("refuses at every gate that fails", () =>
    staging.with({ "promotion.soakMinutes": 60, "sleeve.replicas": 2, existingSecrets: ["license"] }, () =>
      isRefused(dev, staging, {
        soak: /for \d+[sm], and needs 60m/,
        secrets: /Secret license does not exist/,
        policies: /breaks required-secrets-exist/,
        "only-release": /also change (?=.*Deployment\/face-frontend)(?=.*PodDisruptionBudget\/face-frontend)/,
      }),
    ));

  it("has no override for a broken policy, and none without a reason", async () => {
    assert.equal(
      (await fails(promote(dev, staging, "--override", "policies", "--reason", "please"), /Only these gates/)).code,
      2,
    );
    await fails(promote(dev, staging, "--override", "soak"), /needs a --reason/);
  });

  it("edits only the digests, deploys nothing, and passes the gates again when the file is deployed", async () => {
    const { images } = sandbox();
    staging.text = `${staging.text}# a comment   with odd spacing\n`.replaceAll("\n", "\r\n");
    const expected = staging.text
      .replace(images.backend.digest, named(images.backendNext))
      .replace(images.frontend.digest, named(images.frontendNext));
    const { output } = await succeeds(promote(dev, staging));
    assert.match(output, /face-control-plane, face-runner-etl restart, with downtime: image/);
    assert.equal(staging.text, expected);
    assert.equal((await staging.fetch()).version, "1");

    const { stacks } = JSON.parse(
      (await staging.run(process.execPath, FACECTL, "status", staging.name, "--json")).stdout,
    );
    assert.equal(stacks[0].fileRelease.backend, named(images.backendNext));
    assert.ok(stacks[0].workloads.find(({ name }) => name === "face-control-plane").drifted);

    assert.match((await succeeds(staging.facectl("up", "--gates"))).output, /passed +only-release/);
    assert.equal((await staging.fetch()).version, "2");
  });

  it("gets the release to prod once when two promotions start together", async () => {
    const results = await Promise.all([promote(staging, prod, "--apply"), promote(staging, prod, "--apply")]);
    assert.deepEqual(results.map(({ code }) => code).sort(), [0, 1], results.map(({ output }) => output).join("\n"));
    assert.match(
      results.find(({ code }) => code === 1)!.output,
      /Another facectl is changing .* so nothing was changed/,
    );
    assert.equal((await prod.fetch()).version, "2");
    assert.deepEqual(
      (await historyOf(prod)).map(({ action, from, outcome }) => [action, from, outcome]),
      [
        ["promote", staging.name, "verified"],
        ["up", undefined, "verified"],
      ],
    );
    await isLeftClean(prod);
  });

  it("shows each stack on a line, and waits no more than it is told for a cluster that never answers", async () => {
    await prod.patch("fi/etl", { spec: { inference: { batch: 1 } } });
    await prod.ready("fi/etl");
    const kubeconfig = JSON.parse(readFileSync(sandbox().kubeconfig, "utf8"));
    kubeconfig.clusters.push({
      name: "silent",
      cluster: { server: `http://${await addressOf(createServer().unref())}` },
    });
    kubeconfig.contexts.push({ name: "silent", context: { ...kubeconfig.contexts[0].context, cluster: "silent" } });
    dev.env = { KUBECONFIG: join(dev.directory, "kubeconfig") };
    writeFileSync(dev.env.KUBECONFIG!, JSON.stringify(kubeconfig));
    await dev.with({ "cluster.context": "silent" }, async () => {
      const { code, stdout } = await facectl("status").finally(() => (dev.env = {}));
      assert.equal(code, 2);
      const [table = "", reasons = ""] = stdout.split("\n\n");
      assert.match(
        table,
        /^STACK.*\nprod-\w+ +Unhealthy +2 .* 0\.\d\.\d\ndev-\w+ +Unreachable .*\nstaging-\w+ +Healthy +2 .*$/,
      );
      assert.match(
        reasons.replace(/\n +/g, " "),
        /Edited by hand: spec.inference.batch is 1.*\ndev-\w+: .* silent .* not answered in 5 s/,
      );
    });
  });

  it("asks on a terminal, in colour, and shows that it is at work meanwhile", () =>
    prod.with({ "sleeve.replicas": 2 }, async () => {
      const line = `'${process.execPath}' '${FACECTL}' deploy ${prod.name}`;
      const env = { ...sandbox().env, TERM: "xterm-256color", NO_COLOR: undefined, CI: undefined };
      const child = spawn("script", ["--quiet", "--return", "--command", line, "/dev/null"], {
        cwd: prod.directory,
        env: { ...process.env, ...env },
      });
      let shown = "";
      child.stdout.setEncoding("utf8").on("data", (text) => (shown += text));
      await until("the question", () => shown.includes(`Update ${prod.name}? Type yes:`));
      child.stdin.write("no\n");
      assert.deepEqual(await once(child, "exit"), [1, null]);
      assert.match(shown, /⠋ \ds[^]*Preview of prod-\w+: .\[32mpassed[^]*Nothing was changed/);
      assert.equal((await prod.get("deployment/face-frontend")).spec.replicas, 1);
    }));

  describe("with a release that crashes", () => {
    const override = ["--override", "last-update", "--override", "soak", "--reason", "dev is scaled to zero"];
    let good: string;

    before(async () => {
      // Scaled to zero, dev takes the release without ever running it.
      dev.set({
        "images.backend": sandbox().images.backendCrashing.digest,
        "controlPlane.replicas": 0,
        "runners.etl.suspend": true,
      });
      await succeeds(dev.facectl("up"));
      good = staging.text;
      for (const stack of [dev, staging]) stack.savesEachStep = true;
    });

    it("stops within 30 s with the cause and the log, and stops at the first target", async () => {
      const running = facectl("promote", dev.name, staging.name, prod.name, "--apply", ...override);
      await staging.reaches(CP, "CrashLoop");
      const degradedAt = Date.now();
      const { output } = await fails(
        running,
        /face-backend keeps exiting/,
        /\n {2}\| \S/,
        /facectl rollback --stack staging/,
      );
      assert.ok(Date.now() - degradedAt < 30_000, `it took ${Date.now() - degradedAt} ms`);
      assert.doesNotMatch(output, new RegExp(`to ${prod.name}`));
      await isLeftClean(staging);
    });

    it("rolls back with no row lost, past a finding that the stack has already but not past a pending edit", async () => {
      await staging.with({ "envelopeKey.generation": 2 }, () =>
        fails(staging.facectl("rollback"), /never deployed: face:envelopeKey\.generation\./),
      );
      // From here on, the program and the pack take every exception for expired.
      const clock = join(staging.directory, "later.cjs");
      writeFileSync(clock, LATER);
      staging.env = { NODE_OPTIONS: `--require ${clock}` };
      const { output } = await succeeds(staging.facectl("rollback")).finally(() => (staging.env = {}));
      assert.match(output, /going back can lose[^]*advisory no-stand-ins: .* only warns here[^]*: verified\./);
      assert.equal(staging.text, good);
      assert.deepEqual(await staging.rows(), ["before"]);
      assert.equal((await staging.fetch()).version, "2");
    });

    it("shows in the history why", async () => {
      const { stdout } = await succeeds(staging.facectl("history"));
      assert.match(
        stdout,
        /rollback to \d+ .* verified\n.* promote from dev-\w+ .* failed, rolled back +overrode last-update: dev is scaled to zero; overrode soak/,
      );
      assert.match((await staging.pulumi("stack", "history")).stdout, /overrode last-update: dev is scaled to zero/);
    });

    it("goes back by itself when asked to, and still fails @long", async () => {
      const flags = ["--apply", "--rollback-on-failure", ...override, "--override", "not-rolled-back"];
      await fails(promote(dev, staging, ...flags), /: failed\.[^]*Rolling staging-\w+ back[^]*: verified\./);
      assert.equal(staging.text, good);
      assert.deepEqual(await staging.rows(), ["before"]);
    });

    it("refuses a second update while one waits, and ends as cleanly at Ctrl-C", async () => {
      dev.set({ "controlPlane.replicas": 1, "controlPlane.nodeSelector": { disk: "none" } });
      const running = dev.facectl("up");
      await until("the update to wait", () => running.soFar.output.includes("No node can take the pod"));
      // Another machine has its own copy of the project, so only Pulumi's lock stands between the two.
      const elsewhere = mkdtempSync(join(tmpdir(), "face-e2e-"));
      cpSync(dev.directory, elsewhere, { recursive: true, filter: (path) => !path.endsWith(".lock") });
      await fails(
        dev.facectl("up", "--cwd", elsewhere),
        /Another update of dev-\w+ is under way, so nothing was changed/,
      );
      rmSync(elsewhere, { recursive: true });

      running.child.kill("SIGINT");
      await until("the notice", () => running.soFar.output.includes("Stopping"));
      running.child.kill("SIGINT");
      await fails(running, /: interrupted\./);
      await isLeftClean(dev);
      assert.equal((await historyOf(dev))[0].outcome, "interrupted");
    });

    it("takes the change back under plain pulumi up, though the state never had it", async () => {
      dev.set({ "controlPlane.replicas": 0, "controlPlane.nodeSelector": undefined });
      await succeeds(dev.up());
      assert.equal((await dev.get(CP)).spec.nodeSelector, undefined);
    });
  });
});
