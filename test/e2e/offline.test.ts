import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { decode, requireConfig } from "../../cli/project/stacks.ts";
import { covers } from "../../model/kube/covers.ts";
import { formatProblems, parseStack } from "../../model/stack/parse.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { command, succeeds } from "../support/command.ts";
import { shipped } from "../support/stacks.ts";
import { CP, putMeshCa } from "./harness/by-hand.ts";
import { ACTIONLINT_FLAGS } from "./harness/package.ts";
import { sandbox } from "./harness/sandbox.ts";
import { Stack } from "./harness/stack.ts";

const FIXTURES = join(CHECKOUT, "test/fixtures");

describe("facectl reads a stack file as the engine does", () => {
  const stack = new Stack("agree");
  const files: [string, string | Buffer, BufferEncoding?][] = [
    ...readdirSync(join(FIXTURES, "stacks")).map((name): [string, Buffer] => [
      name,
      readFileSync(join(FIXTURES, "stacks", name)),
    ]),
    ["the shipped prod stack", shipped("prod")],
    ["CRLF and a byte order mark", `\ufeff${shipped("dev").replaceAll("\n", "\r\n")}`],
    ["carriage returns alone", shipped("dev").replaceAll("\n", "\r")],
    ["UTF-16", `\ufeff${shipped("dev")}`, "utf16le"],
  ];

  let salt: string;
  before(async () => {
    await stack.init({}, { main: join(FIXTURES, "print-config.ts"), meshCa: false });
    salt = /^encryptionsalt: .*/m.exec(stack.text)![0];
  });
  after(() => stack.remove());

  for (const [name, content, encoding] of files) {
    it(name, async () => {
      // Without its salt the engine would save the file anew, in its own spelling.
      writeFileSync(stack.file, Buffer.from(`${String(content).trimEnd()}\n${salt}\n`, encoding));
      const parsed = await parseStack(readStackFile(decode(readFileSync(stack.file))).raw);
      const offline = parsed.ok ? { ...parsed.config, systems: undefined } : formatProblems(parsed.problems);

      stack.env = { RESULT: join(stack.directory, "result.json") };
      await succeeds(stack.pulumi("preview"));
      // The engine sorts the keys of a section, and with them the problems.
      const comparable = (json: string) =>
        ((value) => (typeof value === "string" ? value.split("\n").sort() : value))(JSON.parse(json));
      assert.deepEqual(comparable(JSON.stringify(offline)), comparable(readFileSync(stack.env.RESULT!, "utf8")));
    });
  }

  it("with shared files and the project's defaults, also once Pulumi has saved the file anew", async () => {
    const write = (file: string, text: string) => writeFileSync(join(stack.directory, file), text);
    const project = readFileSync(join(stack.directory, "Pulumi.yaml"), "utf8");
    write(
      "Pulumi.yaml",
      `${project}  adminEmail: { type: string, default: a@example.com }\n  face:sleeve: { value: { replicas: 7 } }\n  face:operator: { value: { install: false } }\n`,
    );
    write("base.yaml", `${shipped("dev")}  face:networkPolicies: {}\n  face:operator: { ambassador: true }\n`);
    write("more.yaml", "config:\n  face:extends: [base.yaml]\n  face:runners: { etl: { gpu: true }, two: {} }\n");
    stack.text = `config:\n  face:extends: [more.yaml]\n  face:networkPolicies: null\n  face:runners: { two: ~ }\n${salt}\n`;
    stack.env = { RESULT: join(stack.directory, "result.json") };
    for (const units of [1, 3]) {
      if (units > 1) await succeeds(stack.pulumi("config", "set", "--path", "face:runners.etl.computeUnits", "3"));
      await succeeds(stack.pulumi("preview"));
      const seen = JSON.parse(readFileSync(stack.env.RESULT!, "utf8"));
      assert.deepEqual(
        seen,
        JSON.parse(JSON.stringify({ ...(await requireConfig(stack.directory, stack.name)), systems: undefined })),
      );
      const { adminEmail, sleeve, operator, networkPolicies, runners } = seen;
      assert.deepEqual(
        [
          adminEmail,
          sleeve.replicas,
          operator,
          networkPolicies,
          Object.keys(runners),
          runners.etl.tier,
          runners.etl.computeUnits,
        ],
        ["a@example.com", 7, { ambassador: true, install: true }, undefined, ["etl"], "local", units],
      );
    }
    write("more.yaml", "config:\n  face:extends: [base.yaml]\n  face:sleeve: { replicas: many }\n");
    await succeeds(stack.pulumi("preview"));
    assert.match(readFileSync(stack.env.RESULT!, "utf8"), /face:sleeve\.replicas: .*\(more\.yaml:3\)/);
  });
});

describe("a stack file that Pulumi would respell", () => {
  const stack = new Stack("bytes");
  after(() => stack.remove());

  it("gets a mesh CA and a salt, and no other change from mesh-ca or a preview", async () => {
    await stack.init({}, { meshCa: false });
    const odd = `${shipped("dev")}  other:account:   012345678901 # theirs\n  other:v: [ 1.10 ]`.replaceAll(
      "\n",
      "\r\n",
    );
    const real = join(stack.directory, "real.yaml");
    writeFileSync(real, odd);
    rmSync(stack.file);
    symlinkSync(real, stack.file);
    assert.match((await stack.facectl("preview")).output, /Secret core-mesh-ca/);
    assert.equal(stack.text, odd);

    await succeeds(stack.facectl("mesh-ca"));
    const withoutCiphers = () => readFileSync(real, "utf8").replace(/"v1:[^"]+"/g, "…");
    const added = "\r\n  face:meshCaKey:\r\n    secure: …\r\n  face:meshCaCert:\r\n    secure: …\r\nencryptionsalt: …";
    const expected = odd.replace("\r\n    - core-mesh-ca", " []") + added;
    const first = stack.text;
    assert.equal(withoutCiphers(), expected);
    await succeeds(stack.facectl("mesh-ca", "--replace"));
    assert.deepEqual([withoutCiphers(), stack.text === first], [expected, false]);
    assert.match((await succeeds(stack.pulumi("config", "get", "face:meshCaCert"))).stdout, /^-----BEGIN CERTIFICATE/);
  });
});

describe("facectl render", () => {
  const stack = new Stack("render");
  after(() => stack.remove());

  it("gives objects that kubectl brings to Ready, and the pods that the operator then builds @long", async () => {
    await stack.init({ "controlPlane.env": [{ name: "NORWAY", value: "no" }] }, { meshCa: false });
    const random = () => randomBytes(32).toString("base64");
    await stack.create();
    await putMeshCa(stack);
    await stack.putSecret("core-envelope-kek", { CORE_ENVELOPE_KEK: random() });
    await stack.putSecret("face-session", { AUTH_JWT_SECRET: random() });
    await stack.putSecret("face-control-plane-admin", { email: "admin@example.com", password: random() });
    await stack.putSecret("objectstore-creds", { "access-key": "face", "secret-key": random() });

    const { stdout } = await succeeds(stack.facectl("render"));
    const apply = () => stack.tryKubectl(["apply", "--server-side", "--force-conflicts", "--filename=-"], stdout);
    // On a cluster without the CRDs, kubectl needs a second pass for the custom resources.
    if ((await apply()).code !== 0) await succeeds(apply());
    await stack.ready(CP, "fi/etl");
    assert.equal((await stack.fetch()).tenant, "acme");

    const built = parseAllDocuments((await succeeds(stack.facectl("render", "--pods"))).stdout, { version: "1.1" }).map(
      (document) => document.toJS(),
    );
    const predicted = built.find(
      ({ kind, metadata }) => kind === "Deployment" && metadata.name === "face-control-plane",
    );
    assert.ok(covers((await stack.get("deployment/face-control-plane")).spec, predicted.spec));
  });
});

describe("the workflows", () => {
  it("are clean under actionlint", async () => {
    const folder = join(CHECKOUT, ".github/workflows");
    const files = readdirSync(folder).map((name) => join(folder, name));
    assert.ok(files.length > 0);
    await succeeds(command("actionlint", [...ACTIONLINT_FLAGS, ...files], { cwd: CHECKOUT, env: sandbox().env }));
  });
});
