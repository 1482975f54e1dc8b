import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { parseDocument } from "yaml";
import { promoteOne } from "../../cli/deploy/promote.ts";
import { runRollback } from "../../cli/deploy/rollback.ts";
import { runUp } from "../../cli/deploy/up.ts";
import { Failure } from "../../cli/output/failure.ts";
import { covers } from "../../model/kube/covers.ts";
import { JOURNAL_ANNOTATION, readJournal } from "../../model/stack/journal.ts";
import { planStack } from "../../model/stack/stack.ts";
import { buildTenantDeployment } from "../../model/tenant-runtime/tenant.ts";
import { readTenantPod } from "../../model/tenant-runtime/variables.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { BROKEN, imageOf, MemoryStacks } from "../support/memory-stacks.ts";
import { SEEDED } from "../support/plans.ts";

let world: MemoryStacks;

/** The history tells its entries apart by the millisecond. */
const up = (stack: string, options = {}) => sleep(2).then(() => runUp(world.session, { stack, ...options }));
const rollback = (stack: string, options = {}) =>
  sleep(2).then(() => runRollback(world.session, { stack, ...options }));
const promote = (options = {}) =>
  sleep(2).then(() => promoteOne(world.session, "dev", "prod", { format: "text", ...options } as never));
const backend = (version: number) => ({ "images.backend": imageOf("backend", version) });
const BAD_SETTING = { "controlPlane.env": [{ name: "BREAK", value: "yes" }] };

function set(stack: string, settings: object) {
  const document = parseDocument(world.read(stack));
  for (const [key, value] of Object.entries(settings))
    document.setIn(["config", ...`face:${key}`.split(".")], document.createNode(value));
  world.write(stack, document.toString({ lineWidth: 0 }));
}
const deploy = (stack: string, settings: object, options = {}) => (set(stack, settings), up(stack, options));
const recordOf = (stack: string) => world.get("configmaps", stack, "face-installation");
const historyOf = (stack: string) => readJournal(recordOf(stack).metadata.annotations[JOURNAL_ANNOTATION]);
const podOf = (stack: string, workload: string) =>
  world.all("pods", stack).find(({ metadata }) => metadata.name.startsWith(workload));
const failedGates = ({ gates = [] }) => gates.filter(({ result }) => result === "failed").map(({ gate }) => gate);

async function begin() {
  world = new MemoryStacks();
  world.add("dev");
  world.add("prod", { promotion: { from: "dev" } });
  for (const stack of ["dev", "prod"]) assert.equal((await up(stack)).outcome, "verified", world.said.join("\n"));
}

describe("facectl's deploys, over a cluster in memory", function () {
  this.timeout(60_000);
  beforeEach(begin);
  afterEach(() => world.remove());

  describe("a change of FACE's build", () => {
    const TIDE = { ...backend(2), build: "tide" };

    it("is promoted and rolled back with the images", async () => {
      await deploy("dev", TIDE);
      const { ok } = await promote({ apply: true });
      assert.ok(ok, world.said.join("\n"));
      assert.match(world.said.join("\n"), /knowledge\s+index[^]*insecure/);
      assert.deepEqual([world.configOf("prod").build, historyOf("prod").at(-1)!.release.build], ["tide", "tide"]);
      await rollback("prod");
      assert.doesNotMatch(world.read("prod"), /build/);
      assert.deepEqual(failedGates(await promote()), ["not-rolled-back"]);
    });

    it("lets no other edit through a promotion, and no file that has only the images", async () => {
      await deploy("dev", TIDE);
      set("prod", { "sleeve.replicas": 2 });
      assert.deepEqual(failedGates(await promote()), ["only-release"]);
      assert.deepEqual(failedGates(await deploy("prod", backend(2), { gates: true })), ["healthy"]);
    });
  });

  describe("the word verified", () => {
    const degraded = {
      phase: "Degraded",
      conditions: [{ type: "Ready", reason: "EnvelopeKeyMissing", message: "Gone." }],
    };
    const edited = [{ manager: "pulumi-kubernetes-1" }, { manager: "kubectl", fieldsV1: { "f:spec": {} } }];
    const cases: [what: string, damage: () => unknown, outcome: string, cause?: RegExp][] = [
      [
        "a Degraded backend",
        () => (world.get("controlplanes", "dev", "face-control-plane").status = degraded),
        "failed",
        /is Degraded\. Gone\..*--refresh/,
      ],
      [
        "a deleted Deployment",
        () => world.delete(world.get("deployments", "dev", "face-frontend")),
        "failed",
        /face-frontend is Absent/,
      ],
      [
        "a deleted Service",
        () => world.delete(world.get("services", "dev", "face-frontend")),
        "failed",
        /Service face-frontend is gone/,
      ],
      ["an error from the sleeve", () => (world.answer = { status: 502 }), "failed", /HTTP 502/],
      ["a tunnel that does not open", () => (world.answer = { unreached: "403" }), "deployed", /could not be asked/],
      [
        "a hand edit",
        () => {
          const { metadata, spec } = world.get("faceinstances", "dev", "etl");
          metadata.managedFields = edited;
          spec.computeUnits = 7;
        },
        "deployed",
        /edited by hand/,
      ],
      [
        "an injected sidecar",
        () => podOf("dev", "face-frontend").spec.containers.push({ name: "mesh", image: "mesh" }),
        "verified",
      ],
      [
        "an image from a mirror",
        () => (podOf("dev", "face-frontend").spec.containers[0].image = "mirror/frontend:1"),
        "verified",
      ],
    ];
    for (const [what, damage, outcome, cause] of cases) {
      it(`becomes ${outcome} with ${what} that the update leaves as it is`, async () => {
        const update = world.update.bind(world);
        world.update = (stack) => [update(stack), damage()][0] as never;
        const result = await up("dev");
        assert.deepEqual(
          [result.outcome, result.ok, historyOf("dev").at(-1)!.outcome],
          [outcome, outcome !== "failed", outcome],
        );
        assert.match(result.cause ?? "", cause ?? /^$/);
      });
    }

    it("is not said of an image that nothing runs", async () => {
      const { outcome, cause } = await deploy("dev", {
        ...backend(BROKEN),
        "controlPlane.replicas": 0,
        "runners.etl.suspend": true,
      });
      assert.deepEqual([outcome, cause], ["deployed", "No pod runs the image backend, so it is not verified."]);
    });

    it("waits for the tenants that are awake, and needs a pod on the server's image", async () => {
      const off = {
        tenant: undefined,
        namespace: undefined,
        inferenceUrl: undefined,
        existingSecrets: undefined,
        runners: undefined,
      };
      const tenantRuntime = { namespace: "own", server: { replicas: 0 } };
      world.add("own", { ...off, images: { runtimeServer: imageOf("server", 1) }, tenantRuntime });
      assert.match((await up("own")).cause!, /No pod runs the image runtimeServer/);

      const tenant = { id: "0190aaaa-0000-7000-8000-00000000000a", short: "0190aaaa" };
      const wake = (version: number) =>
        world.run(
          buildTenantDeployment(
            tenant,
            readTenantPod({ K8S_NAMESPACE: "own", TENANT_POD_IMAGE: imageOf("server", version) }),
          ),
        );
      wake(1);
      assert.equal((await up("own")).outcome, "verified");
      assert.match(
        (await deploy("own", { "images.runtimeServer": imageOf("server", 2) })).cause!,
        /runtime-t-0190aaaa is Provisioning\. It still has another image/,
      );
      wake(2);
      assert.equal((await up("own")).outcome, "verified");
    });
  });

  describe("the gates", () => {
    it("pass signed only after a preview that has verified the signatures", async () => {
      const signer = { identity: "ci", issuer: "https://id.example.com" };
      await deploy("prod", { signatures: { "docker.io": signer, "registry.example.com": signer } });
      await deploy("dev", backend(2));
      const signed = async () => (await promote()).gates!.find(({ gate }) => gate === "signed");
      world.refusal = "Refused, and nothing was changed:\n  - [signed] backend has no signature.";
      assert.deepEqual(await signed(), { gate: "signed", result: "failed", reason: "backend has no signature." });
      world.refusal = "The program has crashed.";
      assert.equal((await signed())?.result, "failed");
      world.refusal = undefined;
      assert.deepEqual([(await promote()).ok, (await signed())?.result], [true, "passed"]);
    });

    beforeEach(() => deploy("dev", backend(2)));

    const cases: [gate: string, cause: () => unknown][] = [
      ["order", () => set("prod", { "promotion.from": "other" })],
      ["last-update", () => ((world.answer = { status: 500 }), up("dev"))],
      [
        "healthy",
        () =>
          world.get("faceinstances", "dev", "etl") &&
          (world.get("faceinstances", "dev", "etl").status.conditions = [{ type: "Paused" }]),
      ],
      ["soak", () => set("prod", { "promotion.soakMinutes": 1 })],
      ["not-rolled-back", () => promote({ apply: true }).then(() => rollback("prod"))],
      ["policies", () => (set("prod", { "controlPlane.replicas": 2 }), world.update("prod"))],
      ["only-release", () => set("prod", { "sleeve.replicas": 2 })],
    ];
    for (const [gate, cause] of cases) {
      it(`can fail ${gate} alone, and leave the file as it is`, async () => {
        await cause();
        const before = world.read("prod");
        assert.deepEqual([failedGates(await promote()), world.read("prod")], [[gate], before]);
      });
    }

    it("fail secrets, and with it the rule that says the same", async () => {
      world.absentSecrets.add("core-mesh-ca");
      world.update("prod");
      assert.deepEqual(failedGates(await promote()), ["secrets", "policies"]);
    });

    it("take a target back when its deploy fails, if asked to, and refuse that release from then on", async () => {
      const before = world.read("prod");
      const update = world.update;
      world.update = () => ((world.update = update), { ok: false, events: [] });
      const { ok, rollback } = await promote({ apply: true, rollbackOnFailure: true });
      assert.deepEqual([ok, rollback?.outcome, world.read("prod")], [false, "verified", before]);
      assert.deepEqual(failedGates(await promote()), ["not-rolled-back"]);
    });

    it("fail for a source that has deployed the release and never run it", async () => {
      await deploy("dev", { ...backend(3), suspended: true });
      assert.deepEqual(failedGates(await promote()), ["last-update", "soak"]);
    });

    it("look for the source in the target's organisation", async () => {
      const { engine } = world.session;
      const asked = new Set<string>();
      world.session.engine = (stack) => (asked.add(stack), engine(stack.replace("acme/face/", "")));
      set("prod", backend(2));
      assert.equal((await up("acme/face/prod", { gates: true })).outcome, "verified");
      assert.deepEqual([...asked], ["acme/face/dev", "acme/face/prod"]);
    });

    it("pass beside a dead pod of the last release, and keep the version's name", async () => {
      const dead = structuredClone(podOf("prod", "face-control-plane"));
      world.put({ ...dead, metadata: { ...dead.metadata, namespace: "dev" }, status: { phase: "Failed" } });
      assert.ok((await promote({ apply: true })).ok);
      assert.ok(world.read("prod").includes(imageOf("backend", 2)));
      assert.match(world.said.join("\n"), /Updating prod to backend 2@2{12}, frontend 1@1{12}/);
    });

    it("count as soak only the time in which each image was Ready", async () => {
      const readyFor = (workload: string, minutes: number) =>
        (podOf("dev", workload).status.conditions[0].lastTransitionTime = new Date(Date.now() - minutes * 60_000));
      set("prod", { "promotion.soakMinutes": 30 });
      readyFor("face-control-plane", 40);
      assert.deepEqual(failedGates(await promote()), ["soak"]);
      readyFor("face-frontend", 40);
      assert.deepEqual(failedGates(await promote()), []);

      set("dev", { ...backend(BROKEN), "controlPlane.replicas": 0, "runners.etl.suspend": true });
      await sleep(2).then(() => world.update("dev"));
      set("prod", { "promotion.soakMinutes": 0 });
      assert.deepEqual(failedGates(await promote()), ["soak"]);
    });

    it("see an image that is set outside face:images, as the history then does", async () => {
      await promote({ apply: true });
      assert.deepEqual(
        failedGates(await deploy("prod", { "controlPlane.image": imageOf("backend", 3) }, { gates: true })),
        ["healthy"],
      );
      await up("prod");
      assert.equal(historyOf("prod").at(-1)!.release["controlPlane.image"], imageOf("backend", 3));
      assert.equal(JSON.parse(recordOf("prod").data.release)["controlPlane.image"], imageOf("backend", 3));
    });

    it("pass between stacks that hold different systems", async () => {
      const off = { enabled: false };
      const images = { "images.runtimeServer": imageOf("server", 1) };
      await deploy("dev", { ...images, tenantRuntime: { namespace: "runtime", controller: off, router: off } });
      assert.ok((await promote()).ok);
      assert.equal((await up("prod", { gates: true })).outcome, "verified");
    });

    for (const version of [2, BROKEN]) {
      it(`let a promotion be reverted in git, as a rollback: version ${version}`, async () => {
        const before = world.read("prod");
        await deploy("prod", backend(version));
        world.write("prod", before);
        const { outcome, gates } = await up("prod", { gates: true });
        const { action, left, to } = historyOf("prod").at(-1)!;
        assert.deepEqual(
          [outcome, gates, action, left!.backend, to],
          ["verified", undefined, "rollback", imageOf("backend", version), 1],
        );
      });
    }
  });

  describe("a rollback", () => {
    it("takes back a bad setting, and keeps the good release that it was made on", async () => {
      await deploy("dev", backend(2));
      const good = world.read("dev");
      assert.equal((await deploy("dev", BAD_SETTING)).outcome, "failed");
      world.said = [];
      assert.equal((await rollback("dev")).outcome, "verified");
      assert.deepEqual([world.read("dev"), historyOf("dev").at(-1)!.left], [good, undefined]);
      assert.match(
        world.said.join("\n"),
        /back to entry 2: .*\n {2}face:controlPlane\.env\.BREAK goes back\n\nPreview/,
      );
    });

    it("goes on backwards each time, and warns when the backend does", async () => {
      const texts = [world.read("dev")];
      for (const change of [backend(2), { "sleeve.replicas": 2 }, { "sleeve.replicas": 3 }]) {
        await deploy("dev", change);
        texts.push(world.read("dev"));
      }
      for (const [index, text] of texts.slice(0, -1).toReversed().entries()) {
        world.said = [];
        await rollback("dev");
        assert.deepEqual([world.read("dev"), /Warning: FACE migrates/.test(world.said.join())], [text, index === 2]);
      }
      await assert.rejects(rollback("dev"), /no earlier good deploy/);
    });

    it("never takes back a key, the place of the data, a claim's size or a runner", async () => {
      await deploy("dev", {
        "controlPlane.storage": { size: "1Gi" },
        "controlPlane.acknowledge": { storage: "claim" },
      });
      const bucket = { name: "OBJECTSTORE_BUCKET", value: "moved" };
      const lasting = {
        "envelopeKey.generation": 2,
        "controlPlane.storage.size": "2Gi",
        "controlPlane.litestreamBucket": "new",
        "runners.more": {},
      };
      set("dev", { ...lasting, "controlPlane.env": [bucket, { name: "NOTE", value: "new" }], "sleeve.replicas": 2 });
      set("dev", { "controlPlane.acknowledge": { litestreamBucket: "new", objectStoreBucket: "moved" } });
      assert.ok((await up("dev")).ok, world.said.join("\n"));
      await rollback("dev", { to: 2 });
      const { envelopeKey, controlPlane, runners, sleeve } = world.configOf("dev");
      assert.deepEqual(
        [
          envelopeKey.generation,
          controlPlane.storage.size,
          controlPlane.litestreamBucket,
          controlPlane.env,
          Object.keys(runners),
          sleeve.replicas,
        ],
        [2, "2Gi", "new", [bucket], ["etl", "more"], 1],
      );
    });

    for (const [edit, name] of [
      [{ "envelopeKey.generation": 2 }, "envelopeKey.generation"],
      [{ "sleeve.replicas": 4 }, "sleeve.replicas"],
      [{ adminPassword: { secure: "v1:new" } }, "adminPassword"],
      [{ "images.frontend": imageOf("frontend", 5) }, "images.frontend"],
    ] as const) {
      it(`names a pending edit of ${name}, and stops`, async () => {
        await deploy("dev", BAD_SETTING);
        set("dev", edit);
        const text = world.read("dev");
        const entries = historyOf("dev").length;
        await assert.rejects(rollback("dev"), RegExp(`never deployed: face:${name}\\.`));
        assert.deepEqual([world.read("dev"), historyOf("dev").length], [text, entries]);
      });
    }

    it("asks on a terminal, and goes only to an entry that was verified", async () => {
      await deploy("dev", BAD_SETTING);
      await assert.rejects(rollback("dev", { to: 2 }), /Entry 2 of dev is failed, not verified/);
      world.typed = "no";
      await assert.rejects(rollback("dev"), /^Error: Nothing was changed/);
      assert.match(world.read("dev"), /BREAK/);
    });

    it("goes back on the release alone to an entry of format 1", async () => {
      const { annotations } = recordOf("dev").metadata;
      const asFormat1 = ({ at, by, action, release, outcome, endedAt }) => ({
        at,
        by,
        action,
        release,
        outcome,
        endedAt,
      });
      await deploy("dev", backend(2));
      annotations[JOURNAL_ANNOTATION] = recordOf("dev").metadata.annotations[JOURNAL_ANNOTATION] = JSON.stringify(
        historyOf("dev").map(asFormat1),
      );
      assert.equal((await rollback("dev")).release!.backend, imageOf("backend", 1));
      assert.match(world.said.join(), /settings were not saved/);
    });

    it("saves no secret with the settings", async () => {
      await deploy("dev", { license: { secure: "v1:ciphertext" } });
      assert.match(JSON.stringify(world.all("configmaps", "dev")), /license\\":\\"[0-9a-f]{16}/);
      assert.doesNotMatch(JSON.stringify(world.all("configmaps", "dev")), /ciphertext/);
    });
  });

  it("say verified only when the cluster runs what the file says, and roll back only to what was verified", async () => {
    const stack = fc.constantFrom("dev", "prod");
    const change = fc.oneof(
      fc.constantFrom(1, 2, 3, BROKEN).map(backend),
      fc.constantFrom(
        BAD_SETTING,
        { "controlPlane.env": [] },
        { "sleeve.replicas": 2 },
        { "runners.etl.suspend": true },
      ),
    );
    const step = fc.tuple(
      fc.constantFrom("deploy", "deploy", "gated", "pulumi", "edit", "revert", "promote", "rollback", "rollback"),
      stack,
      change,
    );
    const seen = new Set();
    const property = fc.asyncProperty(fc.array(step, { minLength: 6, maxLength: 12 }), async (steps) => {
      world.remove();
      await begin();
      const commits = { dev: [world.read("dev")], prod: [world.read("prod")] };
      const configs = new Map(["dev", "prod"].map((name) => [`${name} 1`, world.configOf(name)]));
      for (const [verb, named, settings] of steps) {
        const name = verb === "promote" ? "prod" : named;
        if (verb === "revert") world.write(name, commits[name].at(-2) ?? commits[name][0]!);
        else if (verb !== "promote" && verb !== "rollback") set(name, settings);
        const commands = {
          edit: async () => ({}),
          pulumi: () => sleep(2).then(() => world.update(name)),
          promote: () => promote({ apply: true }),
          rollback: () => rollback(name),
        };
        const command = commands[verb]?.() ?? up(name, { gates: verb !== "deploy" });
        const { outcome } = await command.catch((error) => (error instanceof Failure ? {} : Promise.reject(error)));
        commits[name].push(world.read(name));
        seen.add(`${verb} ${outcome}`);

        const config = world.configOf(name);
        const last = historyOf(name).at(-1)!;
        if (verb === "rollback" && outcome) {
          assert.equal(historyOf(name).find(({ number }) => number === last.to)?.outcome, "verified");
          assert.deepEqual([outcome, config], ["verified", configs.get(`${name} ${last.to}`)]);
        }
        if (outcome !== "verified") continue;
        configs.set(`${name} ${last.number}`, config);
        for (const { object, pod } of planStack(config, { bundle: bundleOwnProgram }).pods) {
          const pods = world
            .all("pods", name)
            .filter(({ metadata }) => covers(metadata.labels, object.spec.selector.matchLabels));
          assert.equal(pods.length, object.spec.replicas);
          assert.ok(pods.every(({ spec, status }) => covers(spec, pod) && status.conditions[0].status === "True"));
        }
      }
    });
    await fc.assert(property, { ...SEEDED, numRuns: 20 });
    for (const expected of ["deploy failed", "revert verified", "promote verified", "rollback verified"])
      assert.ok(seen.has(expected), expected);
  });
});
