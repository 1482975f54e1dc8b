import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { checkStacks } from "../../cli/offline/check.ts";
import { formatLine } from "../../cli/output/diagnostics.ts";
import { requireConfig } from "../../cli/project/stacks.ts";
import { merge, overlay } from "../../model/stack/layers.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { command, fails, succeeds } from "../support/command.ts";
import { NOW, SEEDED } from "../support/plans.ts";
import { shipped } from "../support/stacks.ts";

let directory: string;

function put(file: string, ...lines: string[]) {
  mkdirSync(dirname(join(directory, file)), { recursive: true });
  writeFileSync(join(directory, file), `config:\n${lines.map((line) => `  ${line}\n`).join("")}`);
}
const stack = (name: string, ...lines: string[]) =>
  put(`Pulumi.${name}.yaml`, "face:extends: [shared/base.yaml]", `face:namespace: ${name}`, ...lines);
const base = (more = "") =>
  writeFileSync(join(directory, "shared/base.yaml"), `${shipped("dev")}  face:crds: false\n${more}`);
const configOf = async (name: string) => JSON.parse(JSON.stringify(await requireConfig(directory, name)));
const said = async (...names: string[]) =>
  (await checkStacks(directory, names, NOW)).flatMap(({ diagnostics }) => diagnostics.map(formatLine)).join("\n");
const facectl = (...args: string[]) => command(process.execPath, [FACECTL, ...args], { cwd: directory });

const NEXT_LINE = shipped("dev").split("\n").length + 1;

describe("stacks that share files", function () {
  this.timeout(30_000);
  beforeEach(() => {
    directory = mkdtempSync(join(tmpdir(), "face-shared-"));
    mkdirSync(join(directory, "shared"));
    base();
  });
  afterEach(() => rmSync(directory, { recursive: true }));

  it("merge sections by key, replace lists whole, and remove what is null", async () => {
    base(
      "  face:networkPolicies: {}\n  face:imagePullSecrets: [a, b]\n  face:sleeve: { replicas: 3, nodeSelector: { a: b } }\n",
    );
    stack(
      "one",
      "face:imagePullSecrets: [c]",
      "face:networkPolicies: null",
      "face:sleeve: { nodeSelector: { c: d } }",
      "face:runners: { etl: ~, gone: null, new: {} }",
    );
    const { imagePullSecrets, networkPolicies, sleeve, runners, tenant } = await configOf("one");
    assert.deepEqual(
      [imagePullSecrets, networkPolicies, sleeve, Object.keys(runners), tenant],
      [["c"], undefined, { replicas: 3, nodeSelector: { a: "b", c: "d" } }, ["new"], "acme"],
    );
  });

  it("apply a file that two others extend once, before both", async () => {
    put("shared/eu/a.yaml", "face:extends: [../base.yaml]", "face:tenant: from-a");
    put("shared/b.yaml", "face:extends: base.yaml", "face:adminEmail: b@example.com");
    put("Pulumi.one.yaml", "face:extends: [shared/eu/a.yaml, 'shared\\b.yaml']");
    const { tenant, adminEmail } = await configOf("one");
    assert.deepEqual([tenant, adminEmail], ["from-a", "b@example.com"]);
  });

  it("take a default of the project only for a key that no other file has", async () => {
    const declared =
      "  face:extends: [shared/base.yaml]\n  tenant: other\n  face:sleeve:\n    value:\n      replicas: 4\n  unset: { type: string }\n";
    writeFileSync(join(directory, "Pulumi.yaml"), `name: face\nconfig:\n${declared}`);
    put("Pulumi.one.yaml", "face:namespace: one");
    assert.deepEqual([(await configOf("one")).tenant, (await configOf("one")).sleeve.replicas], ["acme", 4]);
    writeFileSync(join(directory, "Pulumi.yaml"), `name: face\nconfig:\n${declared.replace("4", "-4")}`);
    assert.match(await said(), /^Pulumi\.yaml:7:7: error .*face:sleeve\.replicas/);
  });

  const mistakes: [string, () => unknown, RegExp][] = [
    [
      "a bad value",
      () => base("  face:sleeve: { replicas: many }\n"),
      RegExp(`^shared/base\\.yaml:${NEXT_LINE}:18: error .*replicas`),
    ],
    [
      "a bad value over a good one",
      () => stack("one", "face:runners: { etl: { tier: big } }"),
      /^Pulumi\.one\.yaml:4:26: error/,
    ],
    ["a finding", () => base("  face:controlPlane: { replicas: 2 }\n"), RegExp(`^shared/base\\.yaml:${NEXT_LINE}:`)],
    [
      "a circle",
      () => base("  face:extends: [../Pulumi.one.yaml]\n"),
      /^shared\/base.*circle: Pulumi\.one\.yaml > shared\/base\.yaml > Pulumi\.one/,
    ],
    [
      "a file that extends itself",
      () => base("  face:extends: [./base.yaml]\n"),
      /circle: shared\/base\.yaml > shared\/base\.yaml\./,
    ],
    [
      "an absent file",
      () => put("Pulumi.one.yaml", "face:extends:", "- shared/base.yaml", "- bsae.yaml"),
      /^Pulumi\.one\.yaml:4:5: .*bsae\.yaml cannot be read: there is no such file/,
    ],
    [
      "an absolute path",
      () => put("Pulumi.one.yaml", "face:extends: [/base.yaml]"),
      /not a path from this file's folder/,
    ],
    ["broken YAML", () => base("  face:sleeve: {\n"), /^shared\/base\.yaml:\d+:\d+: .*not valid YAML/],
    ["a ciphertext", () => base("  face:meshCaCert: { secure: v1:abc }\n"), /^shared\/base.*cannot hold a secret/],
    [
      "a secret in clear, though the stack overrides it",
      () => (base("  face:adminPassword: hunter2\n"), stack("one", "face:adminPassword: { secure: v1:abc }")),
      /^(?!.*hunter2)shared\/base.*face:adminPassword: a shared file cannot hold a secret/,
    ],
    [
      "a provider's key",
      () => base("  aws:region: eu-west-1\n"),
      RegExp(`^shared/base\\.yaml:${NEXT_LINE}:3: .*never see`),
    ],
    [
      "a key with no value",
      () => stack("one", "face:runners:", "  etl:"),
      /^Pulumi\.one\.yaml:5:5: .*Write null to remove/,
    ],
  ];
  for (const [what, make, expected] of mistakes) {
    it(`point to the file and the line of ${what}`, async () => {
      stack("one");
      make();
      assert.match(await said(), expected);
    });
  }

  it("can always override a shared file to get any settings", async () => {
    const { section } = fc.letrec((tie) => ({
      section: fc.dictionary(fc.constantFrom("a", "b", "constructor"), tie("value"), { noNullPrototype: true }),
      value: fc.oneof(
        { maxDepth: 3 },
        fc.integer({ min: 0, max: 1 }),
        fc.array(fc.nat(1), { maxLength: 1 }),
        tie("section"),
      ),
    }));
    await fc.assert(
      fc.property(section, section, (below, wanted) =>
        assert.deepEqual(merge(below, overlay(below, wanted) ?? {}), wanted),
      ),
      SEEDED,
    );
  });

  it("are shown by facectl config with each value's source, and without secrets", async () => {
    stack(
      "one",
      "face:images: { backend: mine:2 }",
      "face:adminPassword: hunter2",
      "face:controlPlane: { env: [{ name: A_TOKEN, value: hunter3 }] }",
    );
    const { output } = await fails(facectl("config", "--stack", "one"), /this secret is not encrypted/);
    assert.match(
      output,
      /face:images\.backend +Pulumi\.one\.yaml:4 +"mine:2"\nface:images\.frontend +shared\/base\.yaml:12 /,
    );
    assert.match(output, /face:existingSecrets .*\["core-mesh-ca"\]/);
    assert.doesNotMatch(output, /hunter/);
  });

  it("say a mistake in a shared file once", async () => {
    base("  face:sleeve: { replicas: many }\n");
    for (const name of ["one", "two"]) stack(name);
    assert.match(
      (await fails(facectl("check"))).stdout,
      /^shared.*\nStack one: failed, 1 error\nStack two: failed, 1 error\n$/,
    );
  });

  const collisions: [string, string, RegExp][] = [
    [
      "a host",
      "face:edge: { host: face.example.com, tlsSecret: tls }",
      /stack b and 1 more also have the host face\.example\.com/,
    ],
    [
      "a bucket, through env",
      "face:controlPlane: { env: [{ name: MINIO_ENDPOINT, value: 's3.example.com:443' }] }",
      /the object store s3\.example\.com:443/,
    ],
    ["the CRDs", "face:crds: true", /ownership of the CRDs/],
  ];
  for (const [what, line, expected] of collisions) {
    it(`are found to share ${what}`, async () => {
      for (const name of ["a", "b", "c"]) stack(name, line);
      assert.match(await said("a"), expected);
    });
  }

  it("are found to promote in a circle", async () => {
    stack("a", "face:promotion: { from: b }");
    stack("b", "face:promotion: { from: a }");
    assert.match(await said("a"), /would come from itself/);
  });

  it("get no new stack from facectl add if it would collide or lack a value", async () => {
    base("  face:tenant2: x\n");
    await fails(facectl("add", "two", "--extends", "shared/base.yaml"), /no such key/, /Nothing was written/);
    base();
    stack("one");
    await fails(
      facectl("add", "two", "--extends", "shared/base.yaml", "namespace=one"),
      /stack one also has the namespace/,
    );
    await fails(facectl("add", "one", "--extends", "shared/base.yaml"), /exists already/);
    const add = ["add", "two", "--extends", "shared/base.yaml", "namespace=two"];
    const refusals = await Promise.all([
      fails(facectl(...add, "adminPassword=hunter2"), /adminPassword is a secret/),
      fails(facectl(...add, "--secret", "adminPassword=hunter2"), /takes only the name/),
      fails(facectl(...add, "--secret-env", "adminPassword=hunter2"), /is empty, or is not set/),
      fails(facectl(...add, "objectStore.endpoint=store:9000"), /face:objectStoreAccessKey[^]*Give a secret with/),
    ]);
    assert.doesNotMatch(refusals.map(({ output }) => output).join(), /hunter2/);
    assert.deepEqual(readdirSync(directory).sort(), ["Pulumi.one.yaml", "shared"]);
  });

  it("are listed in stages, and only where a change touches them", async () => {
    const git = (...args: string[]) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
        cwd: directory,
        stdio: "pipe",
      });
    const list = async (...flags: string[]) =>
      JSON.parse((await succeeds(facectl("stacks", "--json", ...flags))).stdout).stacks.map(
        ({ stack, stage }) => `${stage} ${stack}`,
      );
    stack("a", "face:promotion: { from: dev }");
    stack("b", "face:promotion: { from: dev, wave: 10 }", "face:sleeve: { replicas: 2 }");
    stack("c", "face:promotion: { from: dev, wave: 9 }", "face:adminPassword: { secure: v1:one }");
    stack("dev");
    writeFileSync(join(directory, "index.ts"), "");
    for (const args of [["init"], ["add", "."], ["commit", "--message=first"]]) git(...args);
    assert.deepEqual(await list(), ["1 dev", "2 c", "3 b", "4 a"]);

    const changed = async (change: () => unknown) => {
      change();
      git("add", ".");
      return list("--changed-since", "HEAD").finally(() => git("reset", "--hard"));
    };
    assert.deepEqual(
      await changed(
        () => (base("  # a remark\n  face:sleeve: { replicas: 1 }\n"), stack("a", "face:promotion: { frozen: audit }")),
      ),
      [],
    );
    assert.deepEqual(await changed(() => base("  face:sleeve: { replicas: 3 }\n")), ["1 dev", "2 c", "3 a"]);
    assert.deepEqual(await changed(() => (stack("new"), stack("c", "face:adminPassword: { secure: v1:two }"))), [
      "1 c",
      "1 new",
    ]);
    assert.equal((await changed(() => writeFileSync(join(directory, "index.ts"), "1"))).length, 4);
    await fails(facectl("stacks", "--changed-since", "nowhere"), /cannot be compared with nowhere/);
  });
});
