import { after, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { checkStacks } from "../../cli/offline/check.ts";
import { CHECKOUT, FACECTL } from "../../sandbox/project.ts";
import { command } from "../support/command.ts";
import { NOW } from "../support/plans.ts";
import { fillBlanks, shipped } from "../support/stacks.ts";

const directory = mkdtempSync(join(tmpdir(), "face-cli-"));
const put = (stack: string, text: string | Buffer) => writeFileSync(join(directory, `Pulumi.${stack}.yaml`), text);
/** With no PATH there is no engine, and with no HOME no kubeconfig. */
const facectl = (...args: string[]) =>
  command(process.execPath, [FACECTL, ...args], { cwd: directory, env: { PATH: "", HOME: directory } });
const said = async (...names: string[]) =>
  (await checkStacks(directory, names, NOW)).flatMap(({ diagnostics }) =>
    diagnostics.map(({ line, column, severity, id, message }) => `${line}:${column} ${severity} ${id} ${message}`),
  );

const DEV = shipped("dev");
const END = DEV.split("\n").length;

describe("facectl, offline", () => {
  beforeEach(() => {
    rmSync(directory, { recursive: true });
    mkdirSync(directory);
  });
  after(() => rmSync(directory, { recursive: true }));

  describe("check", () => {
    it("passes the shipped dev stack, and lists those that still have blanks", async () => {
      const { code, stdout } = await facectl("check", "--cwd", CHECKOUT);
      assert.equal(code, 0);
      assert.match(stdout, /^Stack dev: passed\nStack prod: skipped.*\nStack staging: skipped/);
      const named = await facectl("check", "prod", "--cwd", CHECKOUT);
      assert.equal(named.code, 1);
      assert.equal(named.stdout.match(/blank is not filled in/g)!.length, shipped("prod").match(/<fill in/g)!.length);
    });

    it("fails a stack that is partly filled in, and skips one that has only a new salt or comment", async () => {
      const staging = `# ours\n${shipped("staging")}encryptionsalt: v1:salt\n`.replaceAll("\n", "\r\n");
      writeFileSync(join(directory, "Pulumi.staging.yaml"), staging);
      writeFileSync(join(directory, "Pulumi.prod.yaml"), shipped("prod").replace(/["']?<fill in[^>]*>["']?/, "ours"));
      const { code, stdout } = await facectl("check", "--cwd", directory);
      assert.equal(code, 1);
      assert.match(stdout, /blank is not filled in[^]*Stack prod: failed.*\nStack staging: skipped/);
    });

    it("points at the line and column of an error, a finding and an exception", async () => {
      const added = [
        "  face:controlPlane:",
        "    replicas: 2",
        "    env:",
        "      - { name: A, value: b }",
        "      - { name: ADMIN_PASSWORD, value: hunter2 }",
        "  face:policyExceptions:",
        "    - { rule: one-writer, resource: ControlPlane/face-control-plane, reason: a trial, owner: ops, expires: 2027-01-10 }",
      ].join("\n");
      put("dev", DEV + added);
      assert.deepEqual(
        (await said()).map((line) => line.split(" ", 4).join(" ")),
        [
          `${END + 1}:5 notice one-writer Excepted:`,
          `${END + 4}:9 error no-literal-secrets ControlPlane/face-control-plane:`,
          `${END + 6}:7 warning policy-exceptions The`,
        ],
      );
      put("dev", (DEV + added.replace("value: b", "valu: b")).replaceAll("\n", "\r\n"));
      assert.deepEqual(await said(), [
        `${END + 3}:20 error config face:controlPlane.env[0].valu: there is no such key. Did you mean value?`,
      ]);
    });

    it("points an inherited image at face:images", async () => {
      const text = fillBlanks(shipped("prod"), { backend: "backend:1" });
      put("prod", text);
      put("staging", shipped("staging"));
      const line = text.split("\n").findIndex((candidate) => candidate.includes("face:images")) + 1;
      assert.deepEqual(
        (await said()).map((diagnostic) => diagnostic.split(" ", 3).join(" ")),
        Array(2).fill(`${line}:3 error images-pinned`),
      );
    });

    it("keeps config text from passing for a workflow command, and prints JSON", async () => {
      const exception = {
        rule: "one-writer",
        resource: "A/b",
        reason: "100%\n::error::forged\u001b[2J",
        owner: "ops",
        expires: new Date(Date.now() + 86_400_000 * 100).toISOString().slice(0, 10),
      };
      put("dev", `${DEV}  face:policyExceptions: ${JSON.stringify([exception])}`);
      const { code, stdout } = await facectl("check", "--format", "github");
      assert.equal(code, 0);
      const [annotation, ...rest] = stdout.trim().split("\n");
      assert.ok(
        annotation!.startsWith(`::warning file=Pulumi.dev.yaml,line=${END},col=27,title=policy-exceptions::`),
        annotation,
      );
      assert.ok(annotation!.includes("100%25 ::error::forged [2J"));
      assert.deepEqual(rest, ["Stack dev: passed, 1 warning"]);
      assert.equal(
        JSON.parse((await facectl("check", "--format=json")).stdout).stacks[0].diagnostics[0].id,
        "policy-exceptions",
      );
    });

    it("finds stacks that would collide", async () => {
      const prod = (blanks: Record<string, string>) => fillBlanks(shipped("prod"), blanks);
      put("staging", shipped("staging"));
      const collisions = async (a: string, b: string) => (
        put("a", a),
        put("b", b),
        (await said("a")).map((line) => /also has (.*?)(, on|\. [A-Z])/.exec(line)![1])
      );
      const elsewhere = { id: "11111111-1111-1111-1111-111111111111", bucket: "other", host: "other.example.com" };
      assert.deepEqual(await collisions(prod({}), prod({ context: "another-name" })), [
        "the namespace face-prod",
        "ownership of the CRDs of runink.org",
        "ownership of the CRDs of core.runink.org",
        "the object store objectd.face-prod:9000",
        "the backups in s3.example.com/backups/face-prod",
        "the host face.example.com",
      ]);
      assert.deepEqual(await collisions(prod({}), prod(elsewhere)), []);
      const beside = (blanks: Record<string, string>) =>
        prod({ ...blanks, host: "other.example.com" })
          .replace("namespace: face-prod", "namespace: other")
          .replace("crds: true", "crds: false");
      assert.deepEqual(await collisions(prod({}), beside({})), []);
      assert.deepEqual(await collisions(prod({}), beside({ endpoint: "objectd.face-prod.svc:9000" })), [
        "the object store objectd.face-prod:9000",
      ]);
      assert.deepEqual(
        await collisions(
          prod({ endpoint: "Store.example.com:443" }),
          prod({ ...elsewhere, endpoint: "store.example.com:443" }),
        ),
        ["the object store store.example.com:443"],
      );
    });

    const bomb = Array.from(
      { length: 30 },
      (_own, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}, *a${level}]`,
    );
    for (const [what, text, message] of [
      ["a file over 5 MB", `${DEV}#${"x".repeat(5 * 1024 * 1024)}`, /larger than 5 MB/],
      ["an alias bomb", ["a0: &a0 x", ...bomb].join("\n"), /expand without bound/],
      ["an alias of itself", "config: &a { face:runners: *a }", /expand without bound/],
      ["deep nesting", "[".repeat(20_000), /not valid YAML|expand without bound/],
      [
        "a section of 30,000 keys",
        `config:\n${Array.from({ length: 30_000 }, (_own, key) => `  x:${key}: y\n`).join("")}`,
        /is required/,
      ],
      ["a tab", "config:\n\tface:adminPassword: hunter2", /^2:1 .*not valid YAML/],
      ["a repeated key", `${DEV}  face:tenant: again`, /duplicate key/],
      ["a setting outside config", `${DEV}face:sleeve: {}`, /face:sleeve is outside config:/],
      ["another encoding", Buffer.from("# caf\xe9\nconfig: {}", "latin1"), /not UTF-8/],
    ] as const) {
      it(`refuses ${what} quickly and clearly`, async function () {
        this.timeout(10_000);
        put("dev", text);
        assert.match((await said()).join("\n"), message);
        assert.doesNotMatch((await said()).join(), /hunter2/);
      });
    }
  });

  describe("render", () => {
    it("prints the declared objects without Secrets, whatever the rules find, and the built ones on request", async () => {
      put(
        "dev",
        `${DEV}  face:controlPlane: { replicas: 2, podAnnotations: { note: "no", other: "a\\n---\\nkind: Secret" } }`,
      );
      const objectsOf = async (...flags: string[]) => {
        const { code, stdout } = await facectl("render", "--stack", "dev", ...flags);
        assert.equal(code, 0);
        assert.match(stdout, /^# +core-envelope-kek: CORE_ENVELOPE_KEK$/m);
        return new Map(
          parseAllDocuments(stdout, { version: "1.1" })
            .map((document) => document.toJS())
            .map((object) => [`${object.kind}/${object.metadata.name}`, object]),
        );
      };
      const [declared, all] = await Promise.all([objectsOf(), objectsOf("--pods")]);
      assert.deepEqual(
        [...all.keys()].filter((id) => id.startsWith("Secret/")),
        [],
      );
      assert.deepEqual(declared.get("ControlPlane/face-control-plane").spec.podAnnotations, {
        note: "no",
        other: "a\n---\nkind: Secret",
      });
      assert.deepEqual(
        [...all.keys()].filter((id) => !declared.has(id)),
        [
          "Service/face-control-plane",
          "Deployment/face-control-plane",
          "Service/face-runner-etl",
          "Deployment/face-runner-etl",
        ],
      );
    });
  });

  it("exits 2, with no stack trace, when it cannot run", async () => {
    put("dev", DEV);
    mkdirSync(join(directory, "policies"));
    const cases = [
      [["check", "prod"], /no Pulumi\.prod\.yaml .* The stacks here are: dev/],
      [["check", "--cwd", "absent"], /absent/],
      [["render"], /name one stack/],
      [["preview", "--stack", "dev"], /Pulumi CLI is not on the PATH/],
      [["mesh-ca", "--stack", "dev"], /Pulumi CLI is not on the PATH/],
      [["history", "--stack", "dev"], /kubectl is not on the PATH/],
    ] as const;
    for (const [args, message] of cases) {
      const { code, output } = await facectl(...args);
      assert.equal(code, 2, output);
      assert.match(output, message);
      assert.doesNotMatch(output, /\n\s+at /);
    }
    assert.deepEqual(readdirSync(directory).sort(), ["Pulumi.dev.yaml", "policies"]);
  });

  it("has help with an example for every command", async () => {
    const names = [
      ...(await facectl("--help")).stdout.split("Commands:")[1]!.matchAll(/^ {2}([a-z-]+) \[options\]/gm),
    ].map(([, name]) => name!);
    assert.ok(names.length >= 9);
    names.push("key export", "key verify");
    for (const name of names)
      assert.match((await facectl(...name.split(" "), "--help")).stdout, new RegExp(`Example:\\n  facectl ${name} `));
  });
});
