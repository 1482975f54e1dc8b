import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { runRollback } from "../../cli/deploy/rollback.ts";
import { runSuspend } from "../../cli/deploy/suspend.ts";
import { runUp } from "../../cli/deploy/up.ts";
import { loadStack } from "../../cli/project/stacks.ts";
import { readStatus } from "../../cli/status/status.ts";
import { formatStatus } from "../../cli/status/status-table.ts";
import { planStack } from "../../model/stack/stack.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { BROKEN, imageOf, MemoryStacks } from "../support/memory-stacks.ts";

let world: MemoryStacks;
const SETTINGS = {
  edge: { host: "face.example.com", tlsSecret: "tls" },
  networkPolicies: {},
  runners: { etl: {}, idle: { suspend: true } },
};

const up = (settings: object = {}) => (
  world.add("dev", { ...SETTINGS, ...settings }),
  sleep(2).then(() => runUp(world.session, { stack: "dev" }))
);
const suspend = (action: "suspend" | "resume") =>
  sleep(2).then(() => runSuspend(world.session, { stack: "dev", action }));
const replicas = () =>
  Object.fromEntries(
    world.all("deployments", "dev").map(({ metadata, spec }) => [metadata.name.slice(5), spec.replicas]),
  );

async function status() {
  const stackStatus = await readStatus(
    await loadStack(world.directory, "dev"),
    world.directory,
    world.session.connect(world.configOf("dev")),
  );
  return { ...stackStatus, text: formatStatus([stackStatus], { wide: true }) };
}

/** As the API server notes who has set a field. */
function edit(
  plural: string,
  name: string,
  change: (object) => unknown,
  fieldsV1: object,
  manager = "kubectl-edit",
  subresource?: string,
) {
  const object = world.get(plural, "dev", name);
  change(object);
  object.metadata.managedFields.push({ manager, fieldsV1, subresource });
}

describe("a deployed stack, over a cluster in memory", function () {
  this.timeout(30_000);
  beforeEach(async () => {
    world = new MemoryStacks();
    assert.equal((await up()).outcome, "verified", world.said.join("\n"));
  });
  afterEach(() => world.remove());

  describe("in facectl status", () => {
    it("is unhealthy without any one of its objects, and names it", async () => {
      assert.deepEqual([(await status()).exitCode, (await status()).objects], [0, []]);
      const { entries } = planStack(world.configOf("dev"), { bundle: bundleOwnProgram });
      const objects = [...entries.map(({ object }) => object), world.get("secrets", "dev", "core-mesh-ca")];
      assert.ok(objects.length > 35);
      for (const { kind, metadata } of objects) {
        const live = world.get(`${kind.toLowerCase()}s`, metadata.namespace, metadata.name);
        world.delete(live);
        const { exitCode, objects: shown, text } = await status();
        assert.deepEqual(
          [exitCode, shown.map(({ resource, state }) => `${resource} ${state}`)],
          [1, [`${kind}/${metadata.name} Missing`]],
        );
        if (metadata.name !== "face-installation")
          assert.match(text, RegExp(`${metadata.name}\\S* +(Missing|Absent|does not exist)`));
        world.put(live);
      }
    });

    it("tells a scale to zero by hand from one that the stack declares", async () => {
      world.run({
        ...world.get("deployments", "dev", "face-control-plane"),
        spec: { ...world.get("deployments", "dev", "face-control-plane").spec, replicas: 0 },
      });
      const { exitCode, text } = await status();
      assert.equal(exitCode, 1);
      assert.match(text, /face-control-plane +Stopped +ScaledToZero[^]*face-runner-idle +Suspended/);
    });

    it("names an edited field and both values, but no secret, and forgets an edit that was undone", async () => {
      const fields = { "f:spec": { "f:rules": {} } };
      edit("ingresss", "face-frontend", ({ spec }) => (spec.rules[0].host = "other"), fields);
      edit(
        "controlplanes",
        "face-control-plane",
        ({ spec }) => Object.assign(spec, { revision: "abc" }).env.push({ name: "API_TOKEN", value: "hunter2" }),
        { "f:spec": {} },
      );
      const { exitCode, text } = await status();
      assert.equal(exitCode, 1);
      assert.match(
        text,
        /Ingress\/face-frontend +Edited +Edited by hand: spec\.rules\[0\]\.host is "other", and the stack has "face\.example\.com"\./,
      );
      assert.match(
        text,
        /face-control-plane +Ready +Edited by hand: spec\.env\.API_TOKEN is "\[secret\]", and the stack has unset\./,
      );

      edit("ingresss", "face-frontend", ({ spec }) => (spec.rules[0].host = "face.example.com"), fields);
      edit("controlplanes", "face-control-plane", ({ spec }) => spec.env.pop(), {});
      assert.equal((await status()).exitCode, 0);
    });

    it("takes neither a default, a restart, an autoscaler nor an edit of the file for a hand edit", async () => {
      const restart = { "f:spec": { "f:template": { "f:metadata": { "f:annotations": { "f:at": {} } } } } };
      edit(
        "deployments",
        "face-frontend",
        ({ spec }) => (Object.assign(spec, { revisionHistoryLimit: 10 }).template.metadata.annotations = { at: "now" }),
        restart,
      );
      edit(
        "deployments",
        "face-operator",
        ({ spec }) => (spec.replicas = 1),
        { "f:spec": { "f:replicas": {} } },
        "kube-controller-manager",
        "scale",
      );
      world.add("dev", { ...SETTINGS, controlPlane: { terminationGracePeriodSeconds: 7 } });
      const { exitCode, text } = await status();
      assert.equal(exitCode, 0);
      assert.match(
        text,
        /face-control-plane +Ready +Differs from the file: spec\.terminationGracePeriodSeconds is unset, and the stack has 7/,
      );
      assert.doesNotMatch(text, /by hand/);
    });

    it("sees a field that was removed, which leaves no trace of who did it", async () => {
      delete world.get("ingresss", "dev", "face-frontend").spec.tls;
      assert.match((await status()).text, /Ingress\/face-frontend +Edited .*spec\.tls is unset/);
    });

    it("shows after a failed deploy what runs, the failure and the next command, until a rollback", async () => {
      await up({ images: { backend: imageOf("backend", 2), frontend: imageOf("frontend", BROKEN) } });
      const { exitCode, text } = await status();
      assert.equal(exitCode, 1);
      assert.match(text, /^dev +Unhealthy +backend 2@2{12}, frontend 1@1{12} /m);
      assert.match(
        text,
        /^dev: Deploy 2, of backend 2@2{12}, frontend 9@9{12} by .* failed\.\ndev: Its Ready pods run backend 2@2{12}, no frontend\.\ndev: To go back: facectl rollback dev\./m,
      );
      await sleep(2).then(() => runRollback(world.session, { stack: "dev" }));
      assert.doesNotMatch((await status()).text, /^dev:/m);
    });
  });

  describe("under facectl suspend and resume", () => {
    it("stops the writers alone, and returns to the very file and to the runners that ran", async () => {
      const file = world.read("dev");
      const before = replicas();
      assert.ok((await suspend("suspend")).ok);
      assert.deepEqual(replicas(), { ...before, "control-plane": 0, "runner-etl": 0 });
      assert.equal((await status()).exitCode, 0);
      assert.ok((await suspend("suspend")).ok);
      assert.equal((await suspend("resume")).outcome, "verified");
      assert.deepEqual([world.read("dev"), replicas()], [file, before]);
    });

    it("stays suspended through a rollback", async () => {
      await up({ images: { backend: imageOf("backend", 2), frontend: imageOf("frontend", 2) } });
      await suspend("suspend");
      assert.ok((await sleep(2).then(() => runRollback(world.session, { stack: "dev", to: 1 }))).ok);
      assert.equal(replicas()["control-plane"], 0);
    });

    it("changes nothing if the file has other edits, or the user says no", async () => {
      world.typed = "no";
      await assert.rejects(suspend("suspend"), /Nothing was changed/);
      world.add("dev", { ...SETTINGS, inferenceUrl: "http://other" });
      const file = world.read("dev");
      await assert.rejects(suspend("suspend"), /This would also change ControlPlane\/face-control-plane/);
      assert.deepEqual([world.read("dev"), replicas()["control-plane"]], [file, 1]);
    });
  });
});
