/** Runs docs/tutorial.md as it is written, and compares the output that it shows. */
import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { enforcePolicies } from "../../sandbox/extras/node-network.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { Namespace } from "../e2e/harness/namespace.ts";
import { npm } from "../e2e/harness/package.ts";
import { sandbox } from "../e2e/harness/sandbox.ts";
import { command } from "../support/command.ts";

/** By the number of each step, its shell blocks, each with the output that the page shows after it. */
const unread = new Map(
  readFileSync(join(CHECKOUT, "docs/tutorial.md"), "utf8")
    .split(/^## /m)
    .map((section) => [
      parseInt(section) || section,
      [...section.matchAll(/^```sh\n([^]*?)^```\n(?:\n```text\n([^]*?)^```)?/gm)],
    ]),
);

/** Matches a line of the page whatever its padding, digests and times. `…` stands for any text. */
function patternOf(line: string) {
  const parts = line.trim().split(/(…|\s+|\b[0-9a-f]{12,}\b|\d{4}-\d\d-\d\d(?:T[\d:.]+Z)?|\b\d+ ?(?:s|min|m)\b)/);
  const varying = (part: string) => (part.trim() === "" ? "\\s+" : part === "…" ? ".*" : ".+");
  const literal = (part: string) => part.replace(/[^\w\s]/g, "\\$&");
  return RegExp(`^\\s*${parts.map((part, index) => (index % 2 ? varying(part) : literal(part))).join("")}\\s*$`, "m");
}

async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return String(port);
}

describe("the tutorial", function () {
  // Each step builds on the one before.
  this.bail(true);
  const root = mkdtempSync(join(tmpdir(), "face-tutorial-"));
  const shell = join(root, "shell");
  const dev = new Namespace("tutorial-dev");
  const staging = new Namespace("tutorial-staging");
  const vault = new Namespace("tutorial-vault");
  const stackFile = (name: string) =>
    parse(readFileSync(join(root, `face-tutorial/Pulumi.${name}.yaml`), "utf8")).config;
  const versionIn = async (space: Namespace) =>
    (await space.call("face-frontend", 80, "/api/fetch", { method: "POST" })).json().version;
  let variables: Record<string, string>;

  /** The sandbox has its providers under the versions of the checkout's SDKs. */
  const sdks = ["kubernetes", "random"].map((name) => {
    const { version } = JSON.parse(readFileSync(join(CHECKOUT, "node_modules/@pulumi", name, "package.json"), "utf8"));
    return `@pulumi/${name}@${version}`;
  });

  /** The lines that the page shows, and that no command has printed. */
  const unseen: object[] = [];

  /** Each block gets a shell of its own, with the variables, the functions and the folder that the last one left. */
  async function follow(step: number) {
    const blocks = unread.get(step)!.splice(0);
    assert.ok(blocks.length > 0, `step ${step} has no commands`);
    let said = "";
    for (const [, block, shown = ""] of blocks) {
      const script = `source '${shell}'
        trap '{ export -p; declare -f; printf "cd %q\\n" "$PWD"; } > "${shell}"; kill $(jobs -p) 2>/dev/null || true' EXIT
        set -aeuo pipefail
        ${block!
          .replace(/^([A-Z_]+)=\S+/gm, (line, name) => (name in variables ? `${name}='${variables[name]}'` : line))
          .replace('npm install "$PACKAGE"', `$& ${sdks.join(" ")} --prefer-offline --no-audit --no-fund`)}`;
      const result = await command("bash", ["-c", script], { cwd: root, env: sandbox().env });
      const output = result.output.replaceAll(dev.name, "tutorial-dev").replaceAll(staging.name, "tutorial-staging");
      if (process.env.FACE_SHOW_OUTPUT) console.log(`$ ${block}${output}`);
      assert.equal(result.code, block!.includes("# exits 1") ? 1 : 0, `${block}\n${output.slice(-6000)}`);
      for (const line of shown.split("\n").filter((line) => line.trim() && !patternOf(line).test(output)))
        unseen.push({ line, output });
      said += output;
    }
    return said;
  }

  before(async () => {
    await npm(CHECKOUT, "pack", "--pack-destination", root);
    const PACKAGE = join(root, readdirSync(root)[0]!);
    variables = { PACKAGE, DEV: dev.name, STAGING: staging.name, VAULT: vault.name, PORT: await findFreePort() };
    writeFileSync(shell, "");
  });
  after(async () => {
    await Promise.all([dev.remove(), staging.remove(), vault.remove()]);
    rmSync(root, { recursive: true });
  });

  it("makes a project from the package, with a dev stack that passes the check", async () => {
    for (const step of [1, 2]) await follow(step);
    assert.match(await follow(3), /Stack dev: passed/);
    assert.ok(stackFile("dev")["face:meshCaKey"].secure);
  });

  it("deploys dev", async () => {
    assert.match(await follow(4), /: verified\./);
    assert.equal(await versionIn(dev), "1");
  });

  it("deploys staging, once its findings have exceptions", async () => {
    assert.match(await follow(5), /\[no-stand-ins\][^]*Stack staging: passed[^]*: verified\./);
    assert.equal(await versionIn(staging), "1");
    await staging.addRow("before the promotion");
  });

  it("gives a new release to dev alone", async () => {
    await follow(6);
    assert.deepEqual([await versionIn(dev), await versionIn(staging)], ["2", "1"]);
  });

  it("promotes it to staging, which keeps its data", async () => {
    await follow(7);
    assert.equal(await versionIn(staging), "2");
    assert.ok(stackFile("staging")["face:images"].backend.endsWith(sandbox().images.backendNext.digest.split("@")[1]));
    assert.deepEqual(await staging.rows(), ["before the promotion"]);
  });

  it("backs dev up, and restores it", async () => {
    for (const step of [8, 9]) await follow(step);
    assert.deepEqual(await dev.rows(), ["kept"]);
  });

  it("rehearses on a copy", async () => {
    const enforcer = await enforcePolicies(sandbox());
    await follow(10).finally(() => enforcer.stop());
  });

  it("cleans up", async () => {
    await follow(11);
    for (const space of [dev, staging]) assert.equal(await space.get(`namespace/${space.name}`), undefined);
  });

  it("shows only what was printed", () => assert.deepEqual(unseen, []));

  it("has no block that was not run", () => assert.deepEqual([...unread.values()].flat(), []));
});
