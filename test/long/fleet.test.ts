import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { QUICK } from "../e2e/harness/by-hand.ts";
import { SMALL } from "../e2e/harness/namespace.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { fails, succeeds } from "../support/command.ts";

describe("a fleet of four small stacks", () => {
  const staging = new Stack("staging");
  const fleet = ["a", "b", "c", "d"].map((name) => new Stack(`prod-${name}`, staging.directory));
  const [a, b, c, d] = fleet as [Stack, Stack, Stack, Stack];
  const sharedFile = join(staging.directory, "prod.yaml");
  const facectl = (...args: string[]) => staging.run(process.execPath, FACECTL, ...args);
  const PROMOTE = ["promote", staging.name, "--to", "prod-*", "--apply"];
  const versionOf = async (stack: Stack) => (await stack.call("face-frontend", 80, "/auth/config")).json().version;
  const statesIn = (output: string) =>
    [...output.slice(output.lastIndexOf("WAVE")).matchAll(/^\d +prod-\S+ +(\w+(?: begun)?)/gm)].map(
      ([, outcome]) => outcome,
    );

  before(async () => {
    const controlPlane = {
      terminationGracePeriodSeconds: QUICK.terminationGracePeriodSeconds,
      resources: SMALL,
      objectStoreEndpoint: "",
    };
    await staging.init({ controlPlane, runners: undefined }, { meshCa: false });
    await staging.with(
      {
        existingSecrets: undefined,
        namespace: undefined,
        tenant: undefined,
        crds: false,
        oauthClientId: "shared",
        promotion: { from: staging.name },
      },
      async () => writeFileSync(sharedFile, staging.text.replace(/^encryptionsalt.*/m, "")),
    );
    await succeeds(staging.facectl("mesh-ca"));
    await succeeds(staging.facectl("up"));
  });
  after(() => Promise.all([staging, ...fleet].map((space) => space.remove())));

  it("gets each customer from one command and a file of at most ten lines", async () => {
    for (const [index, stack] of fleet.entries()) {
      const assignments = [
        `tenant=customer-${index}`,
        `namespace=${stack.name}`,
        `promotion.wave=${[1, 2, 2, 3][index]}`,
      ];
      await succeeds(facectl("add", stack.name, "--extends", "prod.yaml", ...assignments));
      assert.ok(stack.text.trimEnd().split("\n").length <= 10, stack.text);
    }
    for (const pair of [
      [a, b],
      [c, d],
    ])
      await Promise.all(pair.map((stack) => succeeds(stack.facectl("up"))));
    assert.equal((await a.secret("face-oauth"))!["google-client-id"], "shared");
    assert.match((await succeeds(facectl("drift"))).stdout, /^No drift in 5 of 5 stacks/);
  });

  it("goes through the waves, and stops at the stack whose data the release cannot take", async () => {
    await c.addRow("legacy: from long ago");
    staging.set({ "images.backend": IMAGE_TAGS.backendMigrating });
    await succeeds(staging.facectl("up"));
    const shared = readFileSync(sharedFile, "utf8");
    const last = d.text;
    const { output } = await fails(facectl(...PROMOTE), RegExp(`${c.name} \\| .*legacy form cannot be migrated`));
    assert.deepEqual(statesIn(output), ["promoted", "promoted", "failed", "not begun"]);
    assert.ok(output.indexOf(`${c.name} | Updating`) < output.indexOf(`${b.name} | Wave 2: promoted`));
    assert.ok(!output.includes("\x1b"));
    assert.deepEqual([await versionOf(a), await versionOf(b), await versionOf(d)], ["3", "3", "1"]);
    assert.deepEqual([readFileSync(sharedFile, "utf8"), d.text], [shared, last]);
  });

  it("does not go past that stack when it is run again, though it was rolled back", async () => {
    await succeeds(c.facectl("rollback"));
    assert.deepEqual(await c.rows(), ["legacy: from long ago"]);
    const { output } = await fails(facectl(...PROMOTE), /not-rolled-back/);
    assert.deepEqual(statesIn(output), ["current", "current", "failed", "not begun"]);
  });

  it("goes on without it, with a live table on a terminal", async () => {
    const pods = await a.podIds();
    const line = [
      "stty cols 120 rows 30;",
      process.execPath,
      FACECTL,
      "promote",
      staging.name,
      "--apply",
      "--to",
      a.name,
      b.name,
      d.name,
    ].join(" ");
    const { stdout } = await succeeds(
      staging.run("env", "--unset=CI", "script", "--quiet", "--return", "--command", line, "/dev/null"),
    );
    assert.ok(stdout.includes("\x1b[2K") && stdout.includes("running"), stdout);
    assert.deepEqual(statesIn(stdout), ["current", "current", "promoted"]);
    assert.deepEqual([await versionOf(d), await a.podIds()], ["3", pods]);
  });

  it("refuses what was not reviewed, and deploys what was, down to a secret", async () => {
    const digestOf = async () => /^Digest: (\w+)$/m.exec((await succeeds(a.facectl("preview"))).stdout)![1]!;
    await a.setSecret("adminPassword", "the-first-password");
    a.set({ sleeve: { replicas: 2 } });
    const digest = await digestOf();
    const reviewed = a.text;
    await a.setSecret("adminPassword", "the-second-password");
    const { output } = await fails(
      a.facectl("up", "--expect", digest),
      /Not reviewed\n +update Secret\/face-control-plane-admin/,
    );
    assert.doesNotMatch(output, /the-\w+-password/);
    a.text = reviewed;
    await succeeds(a.facectl("up", "--expect", digest));
    assert.equal((await a.secret("face-control-plane-admin"))!.password, "the-first-password");
  });

  it("gives a first deploy and a new release the same digest each time", async () => {
    const fresh = new Stack("prod-e", staging.directory);
    // As an add that was interrupted leaves it.
    await succeeds(staging.run("pulumi", "stack", "init", fresh.name, "--no-select"));
    await succeeds(facectl("add", fresh.name, "--extends", "prod.yaml", "tenant=fresh"));
    await b.with({ "images.backend": IMAGE_TAGS.backendNext }, async () => {
      const digests = async () =>
        (await succeeds(facectl("preview", fresh.name, b.name))).stdout.match(/^Digest: .*/gm)!;
      const first = await digests();
      assert.deepEqual([first.length, await digests()], [2, first]);
    });
  });

  it("lists hand edits and missing objects, and changes nothing", async () => {
    await a.kubectl("scale", "deployment/face-frontend", "--replicas=0");
    await b.kubectl("delete", "service", "face-frontend");
    await until("the pods to go", async () => !(await a.get("deployment/face-frontend")).status.replicas);
    const versions = () =>
      Promise.all([a, b].map((space) => space.versions("deployments,services,secrets,configmaps")));
    const before = await versions();
    await fails(
      facectl("drift", "--wide", ...fleet.map(({ name }) => name)),
      RegExp(
        `${a.name} +Deployment/face-frontend +Edited.*\\n${b.name} +Service/face-frontend +Missing.*\\n\\nNo drift in 2 of 4`,
      ),
    );
    assert.deepEqual(await versions(), before);
  });
});
