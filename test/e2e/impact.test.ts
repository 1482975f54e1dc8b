import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { appendFileSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { CHECKOUT, createProject } from "../../sandbox/project.ts";
import { copyCheckout } from "../support/checkout.ts";
import { fails, succeeds } from "../support/command.ts";
import { grantLeastAccess } from "./harness/access.ts";
import { QUICK } from "./harness/by-hand.ts";
import { restartedBetween, SMALL } from "./harness/namespace.ts";
import { sandbox } from "./harness/sandbox.ts";
import { Stack } from "./harness/stack.ts";

const [CONTROL_PLANE, SLEEVE, OPERATOR, STATIC, RUNNER] = [
  "control-plane",
  "frontend",
  "operator",
  "runner",
  "runner-etl",
].map((name) => `face-${name}`);
const BACKENDS = [CONTROL_PLANE, STATIC, RUNNER];
const NEW_VERSION = "a new version of face-infra";
const inBackends = (...causes: string[]) => Object.fromEntries(BACKENDS.map((name) => [name, causes]));

describe("facectl preview, with the least access that the manual gives", () => {
  const stack = new Stack("impact");
  const backend = { ...QUICK, resources: SMALL };
  let access;

  before(async () => {
    const controlPlane = { ...backend, objectStoreEndpoint: "", managedRunnerEndpoint: `${RUNNER}:7102` };
    await stack.init({ controlPlane, runners: { etl: backend }, staticRunner: backend });
    access = await grantLeastAccess(stack);
    stack.env = access.deployer;
    await succeeds(stack.facectl("up"));
  });
  after(() => stack.remove());

  it("lets the doctor check all that a deployer needs, and a previewer read every object", async () => {
    const [{ findings, unchecked }] = JSON.parse((await stack.facectl("doctor", "--json")).stdout).stacks;
    // The sandbox has no model server.
    assert.deepEqual([findings.map(({ check }) => check), unchecked], [["servers"], []]);
    stack.env = access.previewer;
    assert.doesNotMatch((await succeeds(stack.facectl("status"))).stdout, /Not checked/);
    await fails(
      stack.facectl("doctor"),
      /^1\. \[rights\] Your login lacks rights that a deploy needs: .*create, delete/m,
    );
  });

  function useNextVersion() {
    const next = join(stack.directory, "next");
    copyCheckout(next);
    symlinkSync(join(CHECKOUT, "node_modules"), join(next, "node_modules"));
    const builder = join(next, "model/face/backend/env.ts");
    writeFileSync(
      builder,
      readFileSync(builder, "utf8").replace("RAFT_ADVERTISE_HOST: name", 'RAFT_ADVERTISE_HOST: name + ".next"'),
    );
    appendFileSync(join(next, "services/keeper/main.ts"), 'process.title = "the next keeper";\n');
    createProject(stack.directory, join(next, "index.ts"));
    stack.facectlPath = join(next, "cli/facectl.ts");
  }

  const set = (settings: Record<string, unknown>) => () => stack.set(settings);
  const changes: [what: string, change: () => unknown, restarts: Record<string, string[]>][] = [
    [
      "a change to each of three workloads @long",
      set({
        "images.frontend": IMAGE_TAGS.frontendNext,
        "controlPlane.env": [{ name: "FACE_ADMIT_MAX", value: 2 }],
        "runners.etl.computeUnits": 2,
      }),
      { [SLEEVE]: ["image"], [CONTROL_PLANE]: ["env FACE_ADMIT_MAX"], [RUNNER]: ["resources"] },
    ],
    [
      "a new Secret, and one key of another",
      () => stack.setSecret("license", "first").then(set({ adminEmail: "ops@example.com" })),
      inBackends("Secret license", "Secret face-control-plane-admin"),
    ],
    [
      "the backend's image, the inference URL and a ClientInstance @long",
      set({
        "images.backend": IMAGE_TAGS.backendNext,
        inferenceUrl: "http://other:8080",
        clientInstance: { users: [{ email: "ada@example.com" }] },
      }),
      {
        ...inBackends("image", "env INFERENCE_REMOTE_URL", "env AUTH_SEED_USERS"),
        [OPERATOR]: ["env INFERENCE_REMOTE_URL"],
      },
    ],
    [
      "a scale, a deprecated field, a reserved variable, a Secret that no pod uses, a new runner and a new Node image",
      async () => {
        await stack.setSecret("objectStoreAppAccessKey", "id");
        await stack.setSecret("objectStoreAppSecretKey", "key");
        stack.set({
          "sleeve.replicas": 2,
          "runners.etl.inference": { batch: 8 },
          "runners.etl.env": [{ name: "RUNNER_ID", value: "x" }],
          "runners.second": backend,
          nodeImage: sandbox().images.node.digest,
        });
      },
      { [OPERATOR]: ["image"] },
    ],
    ["a version of this project", useNextVersion, { [CONTROL_PLANE]: [NEW_VERSION], [OPERATOR]: [NEW_VERSION] }],
  ];
  for (const [what, change, restarts] of changes) {
    it(`predicts exactly the restarts for ${what}`, async () => {
      const before = await stack.podIds();
      await change();
      stack.env = access.previewer;
      const { impact } = JSON.parse((await succeeds(stack.facectl("preview", "--format=json"))).stdout);
      stack.env = access.deployer;
      await succeeds(stack.up());

      const predicted = impact.filter(({ effect }) => effect === "restarts");
      const after = await stack.podIds();
      assert.deepEqual(predicted.map(({ workload }) => workload).sort(), restartedBetween(before, after));
      assert.deepEqual(restartedBetween(before, after), Object.keys(restarts).sort());
      assert.deepEqual(
        impact.filter(({ effect }) => effect === "starts").map(({ workload }) => workload),
        Object.keys(after).filter((name) => !(name in before)),
      );
      if (OPERATOR in restarts && !(RUNNER in restarts))
        for (const runner of [RUNNER, STATIC])
          assert.equal(impact.find(({ workload }) => workload === runner)?.effect, "waits", runner);
      for (const { workload, causes, downtime } of predicted) {
        for (const cause of restarts[workload]!) assert.ok(causes.includes(cause), `${workload}: ${causes}`);
        assert.equal(downtime, BACKENDS.includes(workload));
      }
    });
  }

  it("says that the next version's keeper waits in the runners, until facectl restarts one", async () => {
    const waiting = async () =>
      JSON.parse((await succeeds(stack.facectl("status", "--json"))).stdout)
        .stacks[0].workloads.filter(({ remarks }) => remarks.some(({ reason }) => reason === "SidecarsWaiting"))
        .map(({ name }) => name);
    assert.deepEqual(await waiting(), [STATIC, RUNNER, "face-runner-second"]);
    for (const workload of [RUNNER, STATIC]) {
      await succeeds(stack.facectl("restart", workload));
      const keeper = await stack.kubectl(
        "exec",
        `deployment/${workload}`,
        "-c",
        "keeper",
        "--",
        "cat",
        "/program/main.mjs",
      );
      assert.ok(keeper.includes("the next keeper"));
    }
    assert.deepEqual(await waiting(), ["face-runner-second"]);
  });

  it("finds a successor that cannot start where its access allows, and says where it does not", () =>
    stack.with({ "staticRunner.priorityClassName": "absent" }, async () => {
      await fails(stack.facectl("preview"), /face-runner will be refused: .* no PriorityClass with name absent/);
      stack.env = access.previewer;
      assert.match((await succeeds(stack.facectl("preview"))).stdout, /Not checked\n.*you may not create pods/);
      stack.env = access.deployer;
    }));

  it("does not let the static runner start empty once it has had a database, until that is acknowledged", async () => {
    const inRunner = (...args: string[]) =>
      stack.kubectl("exec", `deployment/${STATIC}`, "-c", "face-backend", "--", ...args);
    // The stand-in's runner makes no database, so this makes one for it.
    await inRunner("touch", "/data/face.db");
    await until("the ledger", async () =>
      (await stack.kubectl("get", `lease/${STATIC}`, "--output=yaml")).includes('"hasData":true'),
    );
    await inRunner("rm", "/data/face.db");
    await stack.kubectl("delete", "pod", (await stack.podOf(STATIC)).metadata.name);
    const [, lostRows] = await until(
      "the refusal",
      async () => {
        const { stdout } = await fails(stack.run(process.execPath, stack.facectlPath, "status", "--wide", stack.name));
        return /face-runner +Degraded +DatabaseMissing: .*lostRows to (\S+)/.exec(stdout) ?? assert.fail(stdout);
      },
      60_000,
    );
    stack.set({ "staticRunner.acknowledge": { lostRows } });
    await succeeds(stack.up());
  });

  it("reports removals, findings, exceptions and a change that the operator will refuse, in that order", async () => {
    const exception = {
      rule: "same-image",
      resource: "FaceInstance/none",
      reason: "<b>@everyone</b> `x`",
      owner: "ops",
      expires: "2999-01-01",
    };
    stack.set({
      "runners.second": undefined,
      tenant: "globex",
      "controlPlane.replicas": 2,
      policyExceptions: [exception],
    });
    const { stdout, code } = await fails(stack.facectl("preview", "--format=markdown"));
    assert.equal(code, 1);
    const inOrder = [
      /^### Preview of `impact-\w+`: FAILED/,
      /\*\*Data\*\*\n\n- .*It leaves the data of tenant acme behind/,
      /\*\*Deletions and replacements\*\*\n\n- delete `FaceInstance\/second`/,
      /- \*\*mandatory\*\* `one-writer`: `ControlPlane\/face-control-plane: its 2 replicas/,
      /- \*\*advisory\*\* `no-deprecated-fields`/,
      /- ``The exception to same-image for FaceInstance\/none \(ops: <b>@everyone<\/b> `x`\) matches no finding/,
      /`face-control-plane`, `face-runner-etl` \*\*will be refused\*\*: `Changing tenant from "acme" to "globex"/,
      /`face-runner-second` stops/,
      /- update `ControlPlane\/face-control-plane`\n[^]* {2}- `spec.tenant`: `"acme"` → `"globex"`/,
    ];
    assert.match(stdout, new RegExp(inOrder.map(({ source }) => source).join("[^]*")));
  });

  it("says when the cluster could not be reached, and exits 2 when it cannot run", async () => {
    stack.env = { KUBECONFIG: join(stack.directory, "empty") };
    writeFileSync(stack.env.KUBECONFIG!, "apiVersion: v1\nkind: Config\n");
    assert.match(
      (await stack.facectl("preview")).stdout,
      /Not checked against the cluster\. The cluster could not be read/,
    );
    stack.env = { PULUMI_CONFIG_PASSPHRASE: "wrong" };
    assert.equal((await fails(stack.facectl("preview"), /passphrase/)).code, 2);
  });
});
