import { after, describe, it } from "mocha";
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkStacks } from "../../cli/offline/check.ts";
import { isTerminal } from "../../cli/output/terminal.ts";
import { CHECKOUT, FACECTL } from "../../sandbox/project.ts";
import { command, fails, succeeds } from "../support/command.ts";
import { findingsOf, NOW, planOf } from "../support/plans.ts";
import { shipped } from "../support/stacks.ts";

describe("the manner of facectl's commands", function () {
  this.timeout(60_000);
  const cwd = mkdtempSync(join(tmpdir(), "face-manner-"));
  const put = (name: string, more = "") =>
    writeFileSync(
      join(cwd, `Pulumi.${name}.yaml`),
      `${shipped("dev").replace("face-dev", `face-${name}`)}  face:crds: false\n${more}`,
    );
  const facectl = (...args: string[]) =>
    command(process.execPath, [FACECTL, ...args], { cwd, env: { PATH: "", HOME: cwd } });
  const warnings = async (name: string) =>
    (await checkStacks(cwd, [name], NOW))[0]!.diagnostics.filter(({ severity }) => severity === "warning");
  for (const name of ["eu-a", "eu-b", "us-a"]) put(name);
  after(() => rmSync(cwd, { recursive: true }));

  it("takes a stack as an argument or as --stack, and several by a pattern", async () => {
    const [first, second] = await Promise.all([facectl("render", "eu-b"), facectl("render", "--stack", "eu-b")]);
    assert.ok(first.stdout.includes("namespace: face-eu-b") && first.stdout === second.stdout);
    const { stdout } = await succeeds(facectl("check", "eu-*", "-s", "*-a"));
    assert.deepEqual(stdout.match(/(?<=^Stack )[\w-]+/gm), ["eu-a", "eu-b", "us-a"]);
  });

  it("runs to its end and keeps its exit code when its reader has gone, and fails if its output is lost", async () => {
    const unread = facectl("render", "eu-b", "--pods");
    const refused = facectl("backup", "create", "eu-a", "eu-b");
    for (const { child } of [unread, refused]) for (const stream of [child.stdout!, child.stderr!]) stream.destroy();
    const unsaved = command("sh", ["-c", '"$@" > /dev/full', "sh", process.execPath, FACECTL, "render", "eu-b"], {
      cwd,
    });
    assert.deepEqual([(await unread).code, (await refused).code, (await unsaved).code], [0, 1, 2]);
  });

  it("refuses no stack, two, or a pattern where it takes one, and a pattern that matches none", async () => {
    const refusals = [
      ["rollback"],
      ["destroy", "eu-*"],
      ["resume", "eu-a", "--stack", "eu-b"],
      ["restart", "eu-a"],
      ["key", "export", "-s", "eu-a"],
    ];
    for (const { code } of await Promise.all(refusals.map((args) => fails(facectl(...args), /name one stack/))))
      assert.equal(code, 2);
    await fails(facectl("status", "asia-*"), /No stack matches asia-\*\. The stacks here are: eu-a, eu-b, us-a/);
  });

  it("takes the terminal of a CI job for none, so that nothing waits for an answer", () => {
    const { CI } = process.env;
    const answers = ["", "true"].map((value) => ((process.env.CI = value), isTerminal({ isTTY: true })));
    process.env.CI = CI ?? "";
    assert.deepEqual(answers, [true, false]);
  });

  it("prints JSON alone with --json, for a result and for a failure, and knows up as deploy", async () => {
    const commands = [
      ["check"],
      ["render", "eu-a"],
      ["stacks"],
      ["preview", "asia"],
      ["deploy", "asia"],
      ["key", "verify", "eu-a", "x"],
    ];
    const results = await Promise.all(commands.map((args) => facectl(...args, "--json")));
    assert.deepEqual(
      results.map(({ stdout }) => Object.keys(JSON.parse(stdout))[0]),
      ["passed", "apiVersion", "stacks", "ok", "ok", "ok"],
    );
  });

  it("prints its version", async () =>
    assert.equal(
      (await succeeds(facectl("--version"))).stdout.trim(),
      JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8")).version,
    ));

  it("completes commands, options, choices and stacks in bash", async () => {
    const lines = [
      "sus",
      "status eu-a ''",
      "check --format g",
      "up --stack us",
      "doctor --b",
      "key ex",
      "promote us-a eu-",
    ];
    const script = `facectl() { "${process.execPath}" "${FACECTL}" "$@"; }; source <(facectl completion bash)
      ask() { COMP_WORDS=(facectl "$@"); COMP_CWORD=$#; _facectl; echo "\${COMPREPLY[*]}"; }
      ${lines.map((line) => `ask ${line}`).join("\n")}`;
    assert.deepEqual((await succeeds(command("bash", ["-c", script], { cwd }))).stdout.trim().split("\n"), [
      ...["suspend", "eu-a eu-b us-a", "github", "us-a", "--bundle", "export", "eu-a eu-b"],
    ]);
  });

  it("has the doctor say what is wrong with a machine that has no tools", async () => {
    const { code } = await fails(
      facectl("doctor", "eu-a"),
      /1\. \[cluster\] kubectl is not on the PATH/,
      /2\. \[tools\] The Pulumi CLI is not/,
      /Not checked/,
    );
    assert.equal(code, 1);
  });

  it("warns of a stack that is named for prod and says dev", async () => {
    const names = ["prod", "acme-production", "prod2", "product", "preprod", "non-prod"];
    for (const name of names) put(name);
    const counts = await Promise.all(names.map(async (name) => (await warnings(name)).length));
    assert.deepEqual(counts, [1, 1, 1, 0, 0, 0]);
    assert.match(
      (await warnings("prod"))[0]!.message,
      /^face:environment: the stack is named for production, but says dev/,
    );
  });

  it("warns of an exception that lasts more than a year", async () => {
    const isWarnedOf = async (expires: string) => {
      put(
        "long",
        `  face:policyExceptions: [{ rule: same-image, resource: "*/x", reason: r, owner: o, expires: "${expires}" }]\n`,
      );
      return (await warnings("long")).some(({ message }) => /expires: it is more than a year away/.test(message));
    };
    assert.deepEqual([await isWarnedOf("2028-01-01"), await isWarnedOf("2028-01-02")], [false, true]);
  });

  it("has no finding on a suspended prod that it has not on a running one", () =>
    assert.deepEqual(findingsOf(planOf("prod", { suspended: true })), findingsOf(planOf("prod"))));

  it("lets an exception's pattern cover what it matches, and no more", () => {
    const runners = Object.fromEntries(["etl-a", "etl-b", "web"].map((name) => [name, { image: "other:1" }]));
    const policyExceptions = [
      { rule: "same-image", resource: "FaceInstance/etl-*", reason: "r", owner: "o", expires: "2027-06-01" },
    ];
    const findings = findingsOf(planOf("dev", { runners, policyExceptions })).filter(
      ({ rule }) => rule === "same-image",
    );
    assert.deepEqual(
      findings.map(({ excepted }) => excepted),
      [true, true, false],
    );
  });
});
