import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { findChanges } from "../../cli/offline/changes.ts";
import { checkStacks } from "../../cli/offline/check.ts";
import { loadAllStacks } from "../../cli/project/stacks.ts";
import { planStack } from "../../model/stack/stack.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { command } from "../support/command.ts";
import { NOW, SEEDED } from "../support/plans.ts";
import { shipped } from "../support/stacks.ts";

describe("a project in a workspace, with links out of its folder", () => {
  let root: string, project: string;
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: root, stdio: "pipe" });
  const put = (path: string, text: string) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  };
  const settings = (...lines: string[]) => `config:\n${lines.map((line) => `  face:${line}\n`).join("")}`;
  const stack = (name: string, shared: string, ...lines: string[]) =>
    settings(`extends: [../common/base.yaml, ${shared}]`, `namespace: ${name}`, "crds: false", ...lines);
  const FILES = {
    "common/base.yaml": (line: string) => `${shipped("dev")}  face:${line}\n`,
    "common/linked/more.yaml": (line: string) => settings(line),
    "infra/plain.yaml": (line: string) => settings(line),
    "infra/Pulumi.north.yaml": (line: string) => stack("north", "shared/more.yaml", line),
    "common/south.yaml": (line: string) => stack("south", "plain.yaml", line),
  };

  async function after(change: () => unknown) {
    await change();
    git("add", ".");
    const stacks = await loadAllStacks(project);
    const { touched, removed } = await findChanges(stacks, project, "HEAD");
    git("reset", "--hard");
    return { stacks, touched: touched.map(({ name }) => name), removed: removed.map(({ name }) => name) };
  }

  beforeEach(() => {
    root = mkdtempSync(join(tmpdir(), "face-changes-"));
    project = join(root, "infra");
    put("infra/Pulumi.yaml", "name: face\nruntime: nodejs\n");
    put("common/code/helper.ts", "");
    for (const [path, textWith] of Object.entries(FILES)) put(path, textWith("adminEmail: a@example.com"));
    for (const [target, link] of Object.entries({ linked: "shared", "south.yaml": "Pulumi.south.yaml", code: "lib" }))
      symlinkSync(`../common/${target}`, join(project, link));
    for (const args of [["init"], ["add", "."], ["commit", "--message=first"]]) git(...args);
  });
  afterEach(() => rmSync(root, { recursive: true }));

  it("lists a stack as touched exactly when its Plan differs", async () => {
    const plansOf = (stacks) =>
      new Map(stacks.map(({ name, config }) => [name, canonicalJson(planStack(config).declared)]));
    const before = plansOf(await loadAllStacks(project));
    const lines = ["sleeve: { replicas: 2 }", "namespaceLabels: { a: b }", "sleeve: { replicas: 1 }"];
    const edits = fc.array(fc.tuple(fc.constantFrom(...Object.keys(FILES)), fc.constantFrom(...lines)), {
      maxLength: 2,
    });
    const counts = new Set<number>();
    for (const drawn of await fc.sample(edits, { ...SEEDED, numRuns: 20 })) {
      const { stacks, touched } = await after(() =>
        drawn.forEach(([path, line]) => put(path, FILES[path](`adminEmail: a@example.com\n  face:${line}`))),
      );
      const differing = [...plansOf(stacks)].flatMap(([name, plan]) => (plan === before.get(name) ? [] : name));
      assert.deepEqual(touched, differing, JSON.stringify(drawn));
      counts.add(touched.length);
    }
    assert.equal(counts.size, 3);
  });

  it("counts every lock file, also above the project, and code behind a link", async () => {
    for (const path of ["pnpm-lock.yaml", "yarn.lock", "infra/bun.lock", "package-lock.json", "common/code/helper.ts"])
      assert.deepEqual((await after(() => put(path, "changed"))).touched, ["north", "south"], path);
    for (const path of ["other/yarn.lock", "other/index.ts", "infra/README.md"])
      assert.deepEqual((await after(() => put(path, "changed"))).touched, [], path);
  });

  it("names a stack whose file is deleted or renamed", async () => {
    const deleted = await after(() => rmSync(join(project, "Pulumi.south.yaml")));
    assert.deepEqual([deleted.touched, deleted.removed], [[], ["south"]]);
    const renamed = await after(() => renameSync(join(project, "Pulumi.north.yaml"), join(project, "Pulumi.up.yaml")));
    assert.deepEqual([renamed.touched, renamed.removed], [["up"], ["north"]]);
  });

  it("drops no setting in silence, and takes Pulumi's other files for no stacks", async () => {
    const said = async (text: string) => {
      put("infra/plain.yaml", text);
      return (await checkStacks(project, [], NOW))
        .flatMap(({ diagnostics }) => diagnostics.map(({ line, message }) => `${line} ${message}`))
        .join();
    };
    put("infra/Pulumi.north.deploy.yaml", "settings: {}\n");
    const frozen = settings("promotion: { frozen: audit }");
    assert.equal(await said(`---\n${frozen}---\n# the end\n`), "");
    assert.match(await said(`${settings("crds: false")}---\n${frozen}`), /^3 .*a second YAML document/);
    for (const word of ["Config", "confg", "settings"])
      assert.match(await said(frozen.replace("config", word)), /^1 .*Rename it to config:/);
  });

  it("names the stacks that a finding in a shared file affects, and judges the pods of checks", async () => {
    const check =
      "checks: [{ name: login, image: x:1, env: [{ name: P, valueFrom: { secretKeyRef: { name: nowhere, key: p } } }] }]";
    put("common/base.yaml", FILES["common/base.yaml"](check));
    const { stdout } = await command(process.execPath, [FACECTL, "check"], { cwd: project });
    assert.match(
      stdout,
      /base\.yaml:\d+:\d+: error \[required-secrets-exist\] Pod\/check-login: .*nowhere.* \(in north, south\)\n/,
    );
  });
});
