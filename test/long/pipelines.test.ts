/** Runs the pipelines that `facectl init` writes against the sandbox. The code hosts' APIs are a stand-in. */
import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CHECKOUT } from "../../sandbox/project.ts";
import { SMALL } from "../e2e/harness/namespace.ts";
import { install, npm } from "../e2e/harness/package.ts";
import { runOnGitHub, runOnGitLab, type Trigger } from "../e2e/harness/pipeline-runners.ts";
import { sandbox } from "../e2e/harness/sandbox.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { CodeHostStandIn, type Request } from "../support/code-hosts.ts";
import { fails, succeeds } from "../support/command.ts";

for (const [ci, runOn] of [
  ["github", runOnGitHub],
  ["gitlab", runOnGitLab],
] as const)
  describe(`the pipelines for ${ci}`, function () {
    this.bail(true);
    const host = new CodeHostStandIn();
    let root: string;
    let origin: string;
    let dev: Stack;
    let next: Stack;

    const git = async (...args: string[]) =>
      (
        await succeeds(dev.run("git", "-c", "user.name=tests", "-c", "user.email=tests@face.invalid", ...args))
      ).stdout.trim();
    const versions = () =>
      Promise.all(
        [dev, next].map(async (stack) => (await stack.call("face-frontend", 80, "/auth/config")).json().version),
      );

    async function run(trigger: Trigger) {
      const scratch = mkdtempSync(join(root, "run-"));
      const clone = join(scratch, "clone");
      await git("clone", "--quiet", origin, clone);
      if (trigger.on === "request") await git("-C", clone, "checkout", "--quiet", trigger.request.head);
      const result = await runOn({ host, clone, origin, scratch }, trigger);
      if (process.env.FACE_SHOW_OUTPUT) console.log(result.output);
      rmSync(scratch, { recursive: true });
      return result;
    }

    async function push(message: string, branch = "main") {
      await git("add", "--all");
      await git("commit", "--message", message);
      await git("push", "origin", `HEAD:refs/heads/${branch}`);
      return git("rev-parse", "HEAD");
    }

    /** Makes the merge that a code host makes for a request, and runs the request's pipeline. */
    async function review(request: Request, onlyJob?: string) {
      await git("fetch", "origin");
      await git("reset", "--hard", "origin/main");
      const base = await git("rev-parse", "HEAD");
      request.head = await git("rev-parse", request.head);
      await git("merge", "--no-ff", "--no-edit", request.head);
      await git("push", "--force", "origin", `HEAD:refs/pull/${request.number}/merge`);
      return run({ on: "request", request, base, onlyJob });
    }

    async function merge(request: Request) {
      await git("push", "origin", "HEAD:main");
      request.merged = await git("rev-parse", "HEAD");
    }

    before(async () => {
      root = mkdtempSync(join(tmpdir(), "face-pipelines-"));
      origin = join(root, "origin.git");
      await host.start();
      await npm(CHECKOUT, "pack", "--pack-destination", root);
      const tarball = readdirSync(root)[0]!;
      dev = await install(root, join(root, tarball), { isCopied: true });
      next = new Stack("next", dev.directory);
      dev.facectlPath = next.facectlPath = join(dev.directory, "node_modules/.bin/facectl");
      await succeeds(dev.run(dev.facectlPath, "init", `--ci=${ci}`));
      const shipped = readFileSync(join(dev.directory, "Pulumi.dev.yaml"), "utf8");
      for (const name of ["dev", "staging", "prod"]) rmSync(join(dev.directory, `Pulumi.${name}.yaml`));
      const { backend, frontend } = sandbox().images;
      for (const stack of [dev, next]) {
        stack.text = shipped;
        stack.set({
          namespace: stack.name,
          runners: undefined,
          "controlPlane.resources": SMALL,
          readyTimeoutSeconds: 150,
        });
        stack.set({ images: { backend: backend.digest, frontend: frontend.digest } });
        if (stack === next) stack.set({ crds: false, promotion: { from: dev.name, soakMinutes: 0 } });
        await succeeds(stack.pulumi("stack", "init"));
        await succeeds(stack.facectl("mesh-ca"));
      }
      writeFileSync(join(dev.directory, ".gitignore"), ".cache/\n", { flag: "a" });
      await git("init", "--bare", "--initial-branch=main", origin);
      await git("-C", origin, "config", "uploadpack.allowAnySHA1InWant", "true");
      await git("init", "--initial-branch=main");
      await git("remote", "add", "origin", origin);
      await push("Add two stacks");
    });
    after(async () => {
      await Promise.all([dev.remove(), next.remove()]);
      rmSync(root, { recursive: true });
    });

    it("deploy new stacks, each after its source", async () => {
      await succeeds(run({ on: "push" }));
      assert.deepEqual(await versions(), ["1", "1"]);
    });

    it("stop a change that breaks a rule", async () => {
      dev.set({ "controlPlane.env": [{ name: "AUTH_JWT_SECRET", value: "in clear" }] });
      await fails(review(host.open(await push("Set a key", "bad")), "check"), /AUTH_JWT_SECRET/);
      await git("reset", "--hard", "origin/main");
    });

    it("preview a change in one comment, and make up for its deploy if that was lost", async () => {
      dev.set({ "images.backend": sandbox().images.backendNext.digest });
      const request = host.open(await push("Release 2", "release"));
      await succeeds(review(request));
      assert.equal(request.comments.length, 1);
      assert.match(request.comments[0]!.body, /with downtime/);
      assert.deepEqual(Object.keys(request.reports), [`${dev.name}.json`]);
      await merge(request);
      writeFileSync(join(dev.directory, "README.md"), "A later change, which touches no stack.\n");
      await push("Reword the README");
      await succeeds(run({ on: "schedule" }));
      assert.deepEqual(await versions(), ["2", "1"]);
    });

    it("promote through a request, whose merge is deployed only as it was previewed", async () => {
      await succeeds(run({ on: "promote", from: dev.name, to: next.name }));
      const request = host.requests.at(-1)!;
      assert.match(request.body!, /with downtime/);
      request.head = `origin/${request.head}`;
      await succeeds(review(request));
      await merge(request);
      const { reports } = request;
      request.reports = {};
      await fails(run({ on: "push" }), /has no preview of/);
      request.reports = reports;
      await succeeds(run({ on: "push" }));
      assert.deepEqual(await versions(), ["2", "2"]);
    });

    it("give a release to no later stage once one has failed", async () => {
      const seen = async () => [(await next.get("cp/face-control-plane")).spec.image, await versions()];
      const before = await seen();
      for (const stack of [dev, next]) stack.set({ "images.backend": `face.test/absent@sha256:${"0".repeat(64)}` });
      await push("Release an image that does not exist");
      // Unlike GitHub, act ends a run once a called workflow has failed, so there the later stage does not begin.
      await fails(
        run({ on: "push" }),
        ci === "github" ? /Job 'deploy' failed/ : /--settings-only deploys no new release/,
      );
      assert.deepEqual(await seen(), before);
    });
  });
