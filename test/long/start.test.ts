import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { appendFileSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { copyCheckout } from "../support/checkout.ts";
import { command, succeeds } from "../support/command.ts";

describe("npm start and npm stop on a fresh clone", () => {
  const clone = mkdtempSync(join(tmpdir(), "face-clone-"));
  // The machine's own Node, if the launcher put another in front of it.
  const folders = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes("node_modules"));
  const PATH = [...folders.filter((folder) => folder !== dirname(process.execPath)), dirname(process.execPath)].join(
    delimiter,
  );
  const inClone = (line: string, env = {}) =>
    succeeds(command("bash", ["-ec", line], { cwd: clone, env: { PATH, ...env } }));
  let url: string;

  before(async () => {
    copyCheckout(clone);
    await inClone("git init --quiet && git add --all");
  });
  after(async () => {
    await inClone("npm stop");
    rmSync(clone, { recursive: true });
  });

  it("deploys, and prints a URL and a way to the password that both work", async () => {
    const { output } = await inClone("npm start");
    url = /Ready at (http:\/\/127\.0\.0\.1:\d+)/.exec(output)![1]!;
    assert.match(await (await fetch(url)).text(), /stand-in/i);

    const { stdout: password } = await inClone(`source .sandbox/env; ${/kubectl get secret.*/.exec(output)![0]}`);
    const login = await fetch(`${url}/auth/login`, {
      method: "POST",
      body: JSON.stringify({ email: "admin@face.invalid", password }),
    });
    assert.equal(login.status, 200);
    assert.match((await inClone("source .sandbox/env; facectl status")).stdout, /face-control-plane +Ready/);
  });

  it("changes nothing the second time, and leaves the checkout clean", async () => {
    const { output } = await inClone("npm start");
    assert.match(output, /Updating \(dev\)[^]*Resources:\n\s+\d+ unchanged\n/);
    assert.ok(output.includes(url));
    assert.equal((await inClone("git diff --name-only; git ls-files --others --exclude-standard")).stdout, "");
  });

  it("ends every process and mount", async () => {
    const inUse = () => readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && cwdOf(pid).startsWith(clone));
    assert.ok(inUse().length > 0);
    await inClone("npm stop");
    assert.deepEqual(inUse(), []);
    assert.ok(!readFileSync("/proc/self/mountinfo", "utf8").includes(clone));
    await assert.rejects(fetch(url));
  });

  it("says so first on a host without root, and runs the policy preview", async () => {
    rmSync(join(clone, ".sandbox"), { recursive: true, force: true });
    const notRoot = join(clone, ".git", "not-root.cjs");
    writeFileSync(notRoot, "process.getuid = () => 1000;");
    const odd = "  other:account:   012345678901\n";
    appendFileSync(join(clone, "Pulumi.dev.yaml"), odd);
    const { output } = await inClone("npm start --silent", { NODE_OPTIONS: `--require ${notRoot}` });
    assert.match(output, /^This host cannot run the sandbox: it needs root[^]*✅ face@[^]*The preview passed/);
    assert.ok(readFileSync(join(clone, ".sandbox/project/Pulumi.dev.yaml"), "utf8").includes(odd));
  });
});

function cwdOf(pid: string) {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return "";
  }
}
