/** What a pipeline asks of facectl, over a cluster in memory, a real git repository and a stand-in for its host. */
import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { commentOnRequest, findCodeHost, proposeChanges } from "../../cli/ci/code-host.ts";
import { runRollback } from "../../cli/deploy/rollback.ts";
import { runSuspend } from "../../cli/deploy/suspend.ts";
import { runUp } from "../../cli/deploy/up.ts";
import { upInStages } from "../../cli/fleet/up-command.ts";
import { buildReport } from "../../cli/preview/report.ts";
import { Target } from "../../cli/project/target.ts";
import { rowsOf } from "../../cli/status/history.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { CodeHostStandIn } from "../support/code-hosts.ts";
import { BROKEN, imageOf, MemoryStacks } from "../support/memory-stacks.ts";

let world: MemoryStacks;

const NEVER_NOW = { opens: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, minutes: 60, timeZone: "UTC" };
const WAVES = { a: 1, b: 2 };
const release = (version: number) => ({ backend: imageOf("backend", version), frontend: imageOf("frontend", 1) });

function git(...args: string[]) {
  const flags = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "init.defaultBranch=main"];
  return execFileSync("git", [...flags, ...args], { cwd: world.directory, stdio: "pipe" })
    .toString()
    .trim();
}

function commit() {
  git("add", "--all");
  git("commit", "--allow-empty", "--message=change");
  return git("rev-parse", "HEAD");
}

const put = (stack: string, { promotion = {}, ...settings }: Record<string, unknown> = {}) =>
  world.add(stack, { ...settings, promotion: { wave: WAVES[stack], ...(promotion as object) } });

/** Gives the state of each stack that the command has taken. */
async function deploy(options: object = { pending: true }) {
  await sleep(2);
  world.said = [];
  const outcomes = await upInStages(world.session, [], { parallel: 1, gates: true, ...options } as never);
  return outcomes.map(({ stack, state }) => `${stack} ${state}`);
}

describe("a pipeline", function () {
  this.timeout(60_000);
  const variables = { ...process.env };
  beforeEach(async () => {
    for (const name of ["GITHUB_ACTIONS", "GITLAB_CI"]) delete process.env[name];
    world = new MemoryStacks();
    for (const stack of ["b", "a"]) put(stack);
    git("init");
    commit();
    assert.deepEqual(await deploy(), ["a verified", "b verified"]);
  });
  afterEach(() => {
    world.remove();
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, variables);
  });

  it("makes up for a deploy that was lost, and then has nothing to do", async () => {
    put("b", { inferenceUrl: "http://other" });
    const lost = commit();
    put("a", { inferenceUrl: "http://other" });
    commit();
    assert.deepEqual(await deploy({ changedSince: lost }), ["a verified"]);
    assert.deepEqual([await deploy(), await deploy()], [["b verified"], []]);
  });

  it("makes the first deploy of a stack that has a source, once that runs its release", async () => {
    put("c", { promotion: { from: "b" }, images: release(2) });
    commit();
    assert.deepEqual(await deploy(), ["c failed"]);
    put("c", { promotion: { from: "b" } });
    commit();
    assert.deepEqual(await deploy(), ["c verified"]);
  });

  it("keeps a release for the window of its stack, and the later waves with it", async () => {
    put("a", { images: release(2), promotion: { window: NEVER_NOW } });
    put("b", { images: release(2) });
    commit();
    assert.deepEqual(await deploy(), []);
    assert.match(
      world.said.join("\n"),
      /^a: held\. the window of a opens at .*\nb: held\. Its release waits for a, which is held/,
    );
    put("a", { images: release(2), promotion: { window: { ...NEVER_NOW, opens: "* * * * *" } } });
    commit();
    assert.deepEqual(await deploy({ pending: true, unattended: true }), ["a verified", "b verified"]);
  });

  it("lets no release past a stage that has failed, in that run or a later one, but a setting", async () => {
    put("a", { images: release(BROKEN) });
    put("b", { images: release(BROKEN) });
    commit();
    assert.deepEqual(await deploy(), ["a failed", "b failed"]);
    assert.deepEqual(await deploy({ pending: true, unattended: true }), []);
    assert.equal(
      world.get("deployments", "b", "face-control-plane").spec.template.spec.containers[0].image,
      imageOf("backend", 1),
    );
    put("b", { inferenceUrl: "http://other" });
    commit();
    assert.deepEqual(await deploy(), ["a failed", "b verified"]);
  });

  it("undoes neither a suspension nor a rollback that nobody has committed yet", async () => {
    put("b", { images: release(2) });
    commit();
    await deploy();
    await sleep(1000);
    await runSuspend(world.session, { stack: "a", action: "suspend" });
    await runRollback(world.session, { stack: "b" });
    git("checkout", "--", ".");
    assert.deepEqual(await deploy(), []);
    assert.match(
      world.said.join("\n"),
      /a: current\. Its last deploy was not made from this branch.*\nb: failed\. .* rolled back/,
    );
  });

  it("does not bring back, empty, a stack whose namespace is lost, and still knows who deployed it and why", async () => {
    put("a", { images: release(2), promotion: { frozen: "the audit" } });
    const deployed = commit();
    await deploy({ override: ["frozen"], reason: 'a "CVE";\nurgent', changedSince: "HEAD~1" });
    put("a", { images: release(2) });
    commit();
    world.delete(world.get("configmaps", "a", "face-installation"));
    assert.deepEqual(await deploy(), []);
    assert.match(world.said.join(), /a: held\. It was deployed once, and has gone/);

    const [last, first] = rowsOf(undefined, await world.session.engine("a").history());
    assert.deepEqual(
      [last!.overrides, last!.commit, last!.release, last!.outcome],
      [[{ gate: "frozen", reason: 'a "CVE";\nurgent' }], deployed, release(2), "applied"],
    );
    assert.ok(first!.by && first!.by === last!.by);
  });

  it("keeps in Pulumi's history that a deploy failed its verification", async () => {
    world.answer = { status: 500 };
    await runUp(world.session, { stack: "a" });
    assert.deepEqual(
      rowsOf(undefined, await world.session.engine("a").history()).map(({ outcome }) => outcome),
      ["failed", "applied"],
    );
  });

  it("asks on a terminal before it changes a stack outside dev, and only then", async () => {
    const asked: string[] = [];
    world.session.ask = async (question) => (asked.push(question), "no");
    put("a", { inferenceUrl: "http://other" });
    assert.ok((await runUp(world.session, { stack: "a" })).ok);
    const storage = { size: "1Gi" };
    const strict = {
      environment: "staging",
      nodeImage: imageOf("node", 1),
      networkPolicies: {},
      controlPlane: { storage },
    };
    const existingSecrets = ["core-mesh-ca", "objectstore-creds"];
    world.add("c", { ...strict, objectStore: { endpoint: "store:9000" }, existingSecrets });
    await assert.rejects(runUp(world.session, { stack: "c" }), /Nothing was changed/);
    assert.ok((await runUp(world.session, { stack: "c", yes: true })).ok);
    assert.ok((await runUp(world.session, { stack: "c" })).ok);
    assert.deepEqual(asked, ["Update c? Type yes: "]);
  });

  for (const name of ["github", "gitlab"] as const) {
    describe(`on ${name}`, () => {
      let host: CodeHostStandIn;
      beforeEach(async () => {
        host = await new CodeHostStandIn().start();
        Object.assign(process.env, host.envOf(name, { number: 1 } as never));
      });

      async function merge(stack: string, settings: object) {
        put(stack, { ...settings });
        const target = await Target.open(world.directory, stack);
        const report = await buildReport(stack, await target.preview(world.session.engine(stack), {}));
        return host.open(`head${host.requests.length}`, {
          merged: commit(),
          reports: { [`${stack}.json`]: JSON.stringify(report) },
        });
      }

      it("holds each stack to the preview of the request that last touched it", async () => {
        const options = { pending: true, reviewed: true };
        await merge("b", { inferenceUrl: "http://one" });
        const second = await merge("a", { inferenceUrl: "http://two" });
        const { reports } = second;
        second.reports = {};
        assert.deepEqual(await deploy(options), ["a failed", "b verified"]);
        assert.match(world.said.join("\n"), /[#!]2 has no preview of a that has passed/);
        second.reports = { "a.json": host.requests[0]!.reports["b.json"]! };
        assert.deepEqual(await deploy(options), ["a failed"]);
        assert.match(world.said.join("\n"), /not those that were reviewed/);
        second.reports = reports;
        assert.deepEqual(await deploy(options), ["a verified"]);
      });

      it("keeps one comment of its own, however many others there are", async () => {
        const others = Array.from({ length: 120 }, (_item, id) => ({
          id,
          body: "<!-- face-preview --> of a person",
          isOurs: false,
        }));
        const request = host.open("head", { comments: others });
        for (const text of ["first", "second"]) await commentOnRequest(text);
        assert.deepEqual(
          request.comments.slice(120).map(({ body }) => body),
          ["<!-- face-preview -->\nsecond"],
        );
        Object.assign(process.env, { GITHUB_TOKEN: "wrong", FACE_GITLAB_TOKEN: "wrong" });
        await assert.rejects(commentOnRequest("third"), /HTTP 401\. Check the rights of the job's token\.$/);
      });

      it("proposes the stack files that have changed, and no other file", async () => {
        const remote = folderWith();
        git("init", "--bare", remote);
        git("remote", "add", "origin", remote);
        const propose = () =>
          proposeChanges(findCodeHost(), world.directory, ["Pulumi.a.yaml", "Pulumi.b.yaml"], {
            title: "Promote",
            body: "why",
          });
        assert.equal(await propose(), undefined);
        put("b", { images: release(2) });
        writeFileSync(join(world.directory, "stray"), "");
        assert.match((await propose())!, /\/1$/);
        assert.equal(
          git("--git-dir", remote, "show", "--name-only", "--format=%s", host.requests[0]!.head),
          "Promote\n\nPulumi.b.yaml",
        );
      });
    });
  }
});

describe("the workflows' long jobs", () => {
  it("queue, and end before their login does", () => {
    for (const [file, name] of [
      ["deploy-stage", "deploy"],
      ["rehearse", "rehearse"],
    ]) {
      const job = parse(readFileSync(join(CHECKOUT, `.github/workflows/${file}.yml`), "utf8")).jobs[name!];
      const seconds = job.steps.find(({ uses }) => uses?.endsWith("/setup")).with["login-seconds"];
      assert.ok(job.concurrency.queue === "max" && job["timeout-minutes"] * 60 < seconds, file);
    }
  });
});
