import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { parseDocument } from "yaml";
import { runDestroy } from "../../cli/deploy/destroy.ts";
import { promoteOne } from "../../cli/deploy/promote.ts";
import { runRollback } from "../../cli/deploy/rollback.ts";
import { loadStack } from "../../cli/project/stacks.ts";
import { Target } from "../../cli/project/target.ts";
import { runUp } from "../../cli/deploy/up.ts";
import { formatDrift, readDrift } from "../../cli/status/drift.ts";
import { formatBody } from "../../cli/fleet/wave-command.ts";
import { runWaves } from "../../cli/fleet/waves.ts";
import { reportRemoval } from "../../cli/preview/command.ts";
import { buildReport } from "../../cli/preview/report.ts";
import { withRehearsal } from "../../model/stack/rehearsal.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { imageOf, MemoryStacks } from "../support/memory-stacks.ts";
import { SEEDED } from "../support/plans.ts";

let world: MemoryStacks;

const WAVES = { a: 1, b: 2, c: 2, d: 3 };
const QUIET = { onLine() {}, onChange() {} };
const NEVER_NOW = { opens: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, minutes: 60, timeZone: "UTC" };

/** The history tells its entries apart by the millisecond. */
const up = (stack: string, options = {}) => sleep(2).then(() => runUp(world.session, { stack, ...options }));
const rollback = (stack: string) => sleep(2).then(() => runRollback(world.session, { stack }));
const failedGates = ({ gates = [] }) => gates.filter(({ result }) => result === "failed").map(({ gate }) => gate);
const shared = () => readFileSync(join(world.directory, "shared.yaml"), "utf8");

function edit(text: string, settings: object) {
  const document = parseDocument(text);
  for (const [key, value] of Object.entries(settings)) {
    const path = ["config", ...`face:${key}`.split(".")];
    if (value === undefined) document.deleteIn(path);
    else document.setIn(path, document.createNode(value));
  }
  return document.toString({ lineWidth: 0 });
}
const set = (stack: string, settings: object) => world.write(stack, edit(world.read(stack), settings));
const deploy = (stack: string, settings: object) => (set(stack, settings), up(stack));
const share = (settings: object, text = shared()) =>
  writeFileSync(join(world.directory, "shared.yaml"), edit(text, settings));

async function waves(options = {}) {
  await sleep(2);
  const all = await runWaves(
    world.session,
    "dev",
    Object.keys(WAVES).reverse(),
    { apply: true, format: "text", parallel: 1, ...options } as never,
    QUIET,
  );
  return Object.fromEntries(all.map(({ stack, state }) => [stack, state]));
}

/** Gives what mends it. */
function breakUpdatesOf(stack: string) {
  const update = world.update;
  world.update = (stackName) => (stackName === stack ? { ok: false, events: [] } : update.call(world, stackName));
  return () => (world.update = update);
}

describe("a fleet, over a cluster in memory", function () {
  this.timeout(60_000);
  beforeEach(async () => {
    world = new MemoryStacks();
    world.add("dev");
    share({ promotion: { from: "dev" } }, world.read("dev"));
    for (const [stack, wave] of Object.entries(WAVES))
      world.write(stack, edit("config:\n  face:extends: [shared.yaml]\n", { namespace: stack, promotion: { wave } }));
    set("dev", { "images.backend": imageOf("backend", 2) });
    for (const stack of ["dev", ...Object.keys(WAVES)]) assert.equal((await up(stack)).outcome, "verified");
  });
  afterEach(() => world.remove());

  describe("in waves", () => {
    it("stops at a failure, goes on from there, and writes only to each stack's own file", async () => {
      const mend = breakUpdatesOf("c");
      const before = shared();
      const untouched = world.read("d");
      assert.deepEqual(await waves(), { a: "promoted", c: "failed", b: "not begun", d: "not begun" });
      assert.deepEqual(await waves({ parallel: 4 }), { a: "current", c: "failed", b: "not begun", d: "not begun" });
      assert.equal(world.read("d"), untouched);
      mend();
      assert.deepEqual(await waves(), { a: "current", c: "promoted", b: "promoted", d: "promoted" });
      assert.equal(shared(), before);
      assert.equal(world.read("d"), `${untouched}  face:images:\n    backend: "${imageOf("backend", 2)}"\n`);
    });

    it("takes several stacks of a wave at once, and no more than it is told", async () => {
      const engine = world.session.engine;
      const busy = new Set();
      const most = new Array<string>();
      world.session.engine = (stack) => {
        const realEngine = engine(stack);
        const slowly = async (options) => (
          most.push([...busy.add(stack)].sort().join()),
          await sleep(300),
          busy.delete(stack),
          realEngine.up(options)
        );
        return { ...realEngine, up: slowly } as never;
      };
      await waves({ parallel: 2 });
      assert.deepEqual([most[0], most[2], most[3]], ["a", "b,c", "d"]);
    });

    it("deploys no stack whose gates have passed only after another has failed", async () => {
      const engine = world.session.engine;
      world.session.engine = (stack) => {
        const realEngine = engine(stack);
        return {
          ...realEngine,
          preview: (options) => sleep(stack === "b" ? 500 : 0).then(() => realEngine.preview(options)),
        } as never;
      };
      breakUpdatesOf("c");
      const before = world.read("b");
      assert.deepEqual(await waves({ parallel: 2 }), { a: "promoted", b: "not begun", c: "failed", d: "not begun" });
      assert.equal(world.read("b"), before);
    });

    it("writes a pull request that has each override, with the user's words as code", async () => {
      set("a", { "promotion.frozen": "@all [see](x)" });
      const options = { format: "markdown", override: ["frozen"], reason: "urgent", parallel: 2 } as never;
      await promoteOne(world.session, "dev", "a", options);
      const body = formatBody(await runWaves(world.session, "dev", ["a", "b"], options, QUIET));
      for (const text of [body, world.said.join()])
        assert.match(text, /[Oo]verr\w+ frozen: `a is frozen: @all \[see\]\(x\)`/);
      assert.match(body, /### Preview of `a`, `b`: passed/);
    });

    it("begins no stack after Ctrl-C", async () => {
      const stop = new AbortController();
      const update = world.update;
      world.session.interrupted = stop.signal;
      world.update = (stack) => (stop.abort(), update.call(world, stack));
      assert.deepEqual(await waves(), { a: "promoted", b: "not begun", c: "not begun", d: "not begun" });
    });

    it("passes over a stack that is frozen or outside its window, but never over a whole wave", async () => {
      set("a", { "promotion.window": NEVER_NOW });
      set("b", { "promotion.frozen": "the audit" });
      assert.deepEqual(await waves(), { a: "held", b: "not begun", c: "not begun", d: "not begun" });
      set("a", { "promotion.window.minutes": 1440 });
      assert.deepEqual(await waves(), { a: "promoted", b: "held", c: "promoted", d: "promoted" });
    });

    it("is not let past a failure by freezing the stack that failed", async () => {
      breakUpdatesOf("b");
      await waves();
      set("b", { "promotion.frozen": "we are looking into it" });
      assert.deepEqual(await waves(), { a: "current", b: "failed", c: "current", d: "not begun" });
    });

    it("finishes the wave of a stack that does not answer, and begins no other", async () => {
      const { connect } = world.session;
      world.session.connect = (config) =>
        config["namespace"] === "c" ? Promise.reject(new Error("down")) : connect(config);
      assert.deepEqual(await waves(), { a: "promoted", c: "unreachable", b: "promoted", d: "not begun" });
    });

    it("stops at a gate, and at a stack that has broken since it got the release", async () => {
      set("d", { "sleeve.replicas": 2 });
      assert.equal((await waves()).d, "failed");
      world.delete(world.get("deployments", "a", "face-frontend"));
      breakUpdatesOf("a");
      assert.deepEqual(await waves(), { a: "failed", b: "current", c: "current", d: "not begun" });
    });
  });

  describe("with a freeze or a window", () => {
    for (const [gate, value] of Object.entries({ frozen: "the audit", window: NEVER_NOW })) {
      it(`takes no new release past ${gate}, but a change of settings and a rollback`, async () => {
        const promote = (options = {}) =>
          promoteOne(world.session, "dev", "a", { apply: true, format: "text", ...options } as never);
        set("a", { [`promotion.${gate}`]: value, "sleeve.replicas": 2 });
        assert.equal((await up("a", { gates: true })).outcome, "verified");
        assert.deepEqual(failedGates(await promote()), [gate]);
        assert.equal((await promote({ override: [gate], reason: "urgent" })).outcome, "verified");
        set("a", { "promotion.wave": 7 });
        assert.equal((await rollback("a")).outcome, "verified");
        assert.deepEqual([world.configOf("a").promotion[gate], world.configOf("a").promotion.wave], [value, 7]);

        set("dev", { promotion: { [gate]: value }, "images.backend": imageOf("backend", 3) });
        assert.deepEqual(failedGates(await up("dev", { gates: true })), [gate]);
      });
    }
  });

  it("counts a stack for its wave only once it has verified the release", async () => {
    await deploy("a", { suspended: true });
    const stopped = { a: "unverified", b: "not begun", c: "not begun", d: "not begun" };
    assert.deepEqual([await waves(), await waves()], [stopped, stopped]);
    await deploy("b", { suspended: true });
    set("b", { "images.backend": imageOf("backend", 2) });
    assert.deepEqual([(await up("b", { gates: true })).ok, world.said.at(-1)!.includes("for its wave")], [false, true]);
    await deploy("a", { suspended: undefined });
    assert.deepEqual(await waves(), { a: "current", b: "unverified", c: "promoted", d: "promoted" });
  });

  it("restarts no backend while it is frozen or outside its window, whatever changes", async () => {
    const CHANGES = {
      release: { "images.backend": imageOf("backend", 2) },
      variable: { "controlPlane.env": [{ name: "SOME", value: "thing" }] },
      size: { "runners.etl.computeUnits": 3 },
      node: { nodeImage: "node:26" },
      sleeve: { "sleeve.replicas": 2 },
      label: { "pods.labels": { team: "a" } },
    };
    const backends = (stack: string) =>
      world.all("pods", stack).flatMap(({ metadata: { name } }) => (/control-plane|runner/.test(name) ? name : []));
    const stacks = ["e", "f", "g"];
    for (const stack of stacks) {
      world.add(stack, {
        objectStore: { endpoint: "s3:9000" },
        existingSecrets: ["core-mesh-ca", "objectstore-creds"],
      });
      await up(stack);
    }
    const draw = fc.record({
      stack: fc.constantFrom(...stacks),
      hold: fc.constantFrom({ "promotion.frozen": "the audit" }, { "promotion.window": NEVER_NOW }),
      changes: fc.subarray(Object.keys(CHANGES), { minLength: 1, maxLength: 2 }),
      gates: fc.boolean(),
    });
    const outcomes = new Set<boolean>();
    for (const { stack, hold, changes, gates } of await fc.sample(draw, { ...SEEDED, numRuns: 16 })) {
      const before = { text: world.read(stack), pods: backends(stack) };
      set(stack, Object.assign({}, hold, ...changes.map((name) => CHANGES[name])));
      const { ok } = await up(stack, { gates });
      assert.deepEqual(backends(stack), before.pods, changes.join());
      assert.equal(
        ok,
        changes.every((name) => name === "node" || name === "sleeve"),
        changes.join(),
      );
      outcomes.add(ok);
      if (!ok) world.write(stack, before.text);
    }
    assert.equal(outcomes.size, 2);

    const before = backends("a");
    set("a", { "promotion.frozen": "the audit", "promotion.window": undefined, ...CHANGES.variable });
    assert.equal((await up("a", { override: ["frozen"], reason: "urgent" })).outcome, "verified");
    assert.notDeepEqual(backends("a"), before);
    const { journal } = (await (await world.session.connect(world.configOf("a"))).deployed())!;
    assert.deepEqual(journal.at(-1)!.overrides, [{ gate: "frozen", reason: "urgent" }]);
    assert.ok((await deploy("a", { suspended: true })).ok);
  });

  it("has an edit of a declared annotation listed as drift, and not one that only asks for a restart", async () => {
    await deploy("a", {
      edge: { host: "a.example.com", annotations: { allow: "us" } },
      "sleeve.podAnnotations": { tier: "web" },
    });
    const edited = async () =>
      (
        await readDrift(
          world.directory,
          await loadStack(world.directory, "a"),
          world.session.connect(world.configOf("a")),
        )
      ).objects.map(({ resource }) => resource);
    const annotate = (object, metadata, name: string, within = (fields: object) => fields) => {
      metadata.annotations[name] = "changed";
      const fieldsV1 = within({ "f:metadata": { "f:annotations": { [`f:${name}`]: {} } } });
      object.metadata.managedFields.push({ manager: "kubectl", fieldsV1 });
    };
    const sleeve = world.get("deployments", "a", "face-frontend");
    const inTemplate = (fields: object) => ({ "f:spec": { "f:template": fields } });
    annotate(sleeve, sleeve.spec.template.metadata, "kubectl.kubernetes.io/restartedAt", inTemplate);
    assert.deepEqual(await edited(), []);
    annotate(sleeve, sleeve.spec.template.metadata, "tier", inTemplate);
    const ingress = world.get("ingresss", "a", "face-frontend");
    annotate(ingress, ingress.metadata, "allow");
    assert.deepEqual(await edited(), ["Deployment/face-frontend", "Ingress/face-frontend"]);
  });

  it("is left alone once a later face-infra has stored a newer format", async () => {
    const installation = await world.session.connect(world.configOf("a"));
    const { data } = world.get("configmaps", "a", "face-installation");
    assert.equal(data.version, JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8")).version);
    await installation.refuseNewerFormat();
    Object.assign(data, { version: "9.1.0", storedFormat: "10" });
    await assert.rejects(installation.refuseNewerFormat(), /stored format 10.* Install face-infra 9\.1\.0 or later/);
  });

  it("may lose a stack's file only once that stack is gone", async () => {
    const verdictOn = async (state: () => Promise<object>) => (await reportRemoval("a", { state } as never)).verdict;
    assert.equal(await verdictOn(async () => ({ resources: [{ type: "kubernetes:core/v1:Secret" }] })), "failed");
    assert.equal(await verdictOn(async () => ({})), "passed");
    assert.equal(await verdictOn(() => Promise.reject(new Error("error: no stack named 'a' found"))), "passed");
    await assert.rejects(verdictOn(() => Promise.reject(new Error("the backend is down"))));
  });

  it("destroys no stack whose last backup nobody could open", async () => {
    await deploy("a", {
      backup: { url: "https://s3.example.com", bucket: "backups" },
      existingSecrets: ["core-mesh-ca", "face-backup"],
    });
    const { engine } = world.session;
    const runs: unknown[] = [];
    const destroy = async ({ previewOnly = false }) => (runs.push(previewOnly), { ok: true, events: [] });
    world.session.engine = (stack) => ({ ...engine(stack), destroy }) as never;
    const options = { cwd: world.directory, stack: "a", yes: true };
    await assert.rejects(runDestroy(world.session, options), /Nothing was deleted.*facectl key export/);
    await runDestroy(world.session, { ...options, save: false });
    assert.deepEqual(runs, [true, true, false]);
  });

  it("takes a change of settings, and no release, after another stack has failed", async () => {
    set("a", { "sleeve.replicas": 2 });
    assert.equal((await up("a", { gates: true, settingsOnly: true })).outcome, "verified");
    set("a", { "images.backend": imageOf("backend", 2) });
    await assert.rejects(up("a", { gates: true, settingsOnly: true }), /deploys no new release/);
  });

  it("rolls a change of a shared file back in the stack's own", async () => {
    share({ networkPolicies: {}, sleeve: { replicas: 3 }, runners: { etl: { gpu: true } } });
    await up("a");
    const before = shared();
    assert.equal((await rollback("a")).outcome, "verified");
    const { networkPolicies, sleeve, runners } = world.configOf("a");
    assert.deepEqual([networkPolicies, sleeve.replicas, runners.etl.gpu, shared()], [undefined, 1, false, before]);
    assert.match(world.read("a"), /face:networkPolicies: null/);
  });

  it("refuses to deploy once a shared file has changed under it", async () => {
    const target = await Target.open(world.directory, "a");
    share({ adminEmail: "new@example.com" });
    assert.throws(() => target.save(), /shared\.yaml has changed since it was checked/);
  });

  describe("held to a review", () => {
    async function review(stack = "a") {
      const run = await (await Target.open(world.directory, stack)).preview(world.session.engine(stack), {});
      const report = await buildReport(stack, run);
      const file = join(world.directory, "report.json");
      writeFileSync(file, JSON.stringify(report));
      return { digest: report.digest!, file };
    }

    it("deploys those changes, and refuses others with the difference", async () => {
      set("a", { "sleeve.replicas": 2, "runners.etl.gpu": true });
      const { digest, file } = await review();
      const reviewed = world.read("a");
      set("a", { "runners.etl.gpu": undefined, "runners.etl.computeUnits": 4 });
      await assert.rejects(up("a", { expect: file }), ({ message }) => {
        assert.match(
          message,
          /Not reviewed\n +update FaceInstance\/etl\n +spec\.computeUnits: 1 → 4\n\nReviewed, but no longer so\n.*\n +spec\.gpu/,
        );
        return !message.includes("face-frontend");
      });
      await assert.rejects(up("a", { expect: digest }), /not those that were reviewed/);
      await assert.rejects(up("a", { expect: "abc" }), /--expect takes the digest/);
      assert.equal(world.get("deployments", "a", "face-frontend").spec.replicas, 1);
      world.write("a", reviewed);
      assert.equal((await up("a", { expect: digest })).outcome, "verified");
    });

    it("tells apart what a report hides: a masked value, and a secret", async () => {
      const digests = new Set();
      for (const value of ["one", "two", "one"]) {
        set("a", { controlPlane: { env: [{ name: "MY_AUTH", value }] } });
        set("b", { license: { secure: value } });
        digests.add((await review("a")).digest).add((await review("b")).digest);
      }
      assert.equal(digests.size, 4);
    });
  });

  it("needs a rehearsal of this release that passed, on a recent backup and with every check", async () => {
    const backup = { url: "https://s3.example.com", bucket: "backups" };
    set("a", {
      backup,
      existingSecrets: ["core-mesh-ca", "face-backup", "face-backup-reader"],
      "promotion.rehearse": true,
    });
    await up("a");
    const rehearsal = ({ version = 2, passed = true, hours = 47 }) => ({
      format: "1" as const,
      at: "",
      restoreSeconds: 1,
      backup: { id: "the-id", startedAt: new Date(Date.now() - hours * 3_600_000).toISOString(), bytes: 1 },
      candidate: {
        release: { backend: imageOf("backend", version), frontend: imageOf("frontend", 1) },
        passed,
        checks: [],
      },
    });
    const reasonAfter = async (...all: object[]) => {
      const [last, ...earlier] = all.map(rehearsal).reverse();
      const data = { "rehearsals.json": last ? withRehearsal(earlier, last) : "damaged" };
      world.put({ kind: "ConfigMap", metadata: { name: "face-rehearsals", namespace: "a" }, data });
      const text = world.read("a");
      const { gates } = await promoteOne(world.session, "dev", "a", { format: "text" } as never);
      world.write("a", text);
      const { result, reason } = gates!.find(({ gate }) => gate === "rehearsed")!;
      return `${result}: ${reason}`;
    };
    assert.match(await reasonAfter(), /^failed: it was never tried.*facectl rehearse a --release-from dev/);
    assert.match(await reasonAfter({ version: 1 }), /^failed: it was never tried/);
    assert.match(await reasonAfter({}, { passed: false }), /^failed: it failed/);
    assert.match(await reasonAfter({ hours: 49 }), /^failed: .* 2d old/);
    assert.match(await reasonAfter({}, { version: 1, passed: false }), /^passed/);
    set("a", { checks: [{ name: "new", image: "check:1" }] });
    assert.match(await reasonAfter({}), /^failed: it passed without the check new/);
  });

  it("has its hand edits and missing objects listed by facectl drift, but not an edit of a file", async () => {
    world.delete(world.get("services", "a", "face-frontend"));
    const sleeve = world.get("deployments", "b", "face-frontend");
    sleeve.spec.replicas = 5;
    sleeve.metadata.managedFields.push({ manager: "kubectl", fieldsV1: { "f:spec": { "f:replicas": {} } } });
    set("c", { "sleeve.podAnnotations": { a: "b" } });
    const connect = (stack: string) =>
      stack === "d" ? Promise.reject(new Error("down")) : world.session.connect(world.configOf(stack));
    const all = await Promise.all(
      Object.keys(WAVES).map(async (stack) =>
        readDrift(world.directory, await loadStack(world.directory, stack), connect(stack)),
      ),
    );
    assert.deepEqual(
      all.map(({ exitCode }) => exitCode),
      [1, 1, 0, 2],
    );
    assert.match(
      formatDrift(all),
      /a +Service\/face-frontend +Missing.*\nb +Deployment\/face-frontend +Edited .* is 5.*\nd +Unchecked +down\n\nNo drift in 1 of 4/,
    );
  });
});
