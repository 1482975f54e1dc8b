import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { generateHybridIdentity, generateX25519Identity } from "age-encryption";
import { findTrackedKeys } from "../../cli/offline/tracked-keys.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { CHECKOUT, FACECTL } from "../../sandbox/project.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { command, fails, succeeds } from "../support/command.ts";
import { shipped } from "../support/stacks.ts";

const git = (cwd: string, ...args: string[]) => succeeds(command("git", args, { cwd }));
const check = (cwd: string, args: string[] = [], env = {}) =>
  command(process.execPath, [FACECTL, "check", ...args], { cwd, env });

describe("private keys and git", () => {
  it("fail the check by file and line once git tracks them, and are never shown", async () => {
    const keys = [await generateX25519Identity(), await generateHybridIdentity(), randomBytes(32).toString("base64")];
    const root = folderWith({
      "infra/Pulumi.dev.yaml": shipped("dev"),
      "infra/my nötes.txt": `# created: today\r\n${keys[0]}\r\n`,
      "infra/copy": `# The envelope keys\n${SECRETS.envelope.key}=${keys[2]}\n`,
      "infra/about.md": `AGE-SECRET-KEY-1… and ${SECRETS.envelope.key}=<the key>\n`,
      above: `${keys[1]}\n`,
    });
    const cwd = join(root, "infra");
    await succeeds(check(cwd));
    await git(root, "init");
    await succeeds(check(cwd));

    await git(root, "add", "--all");
    // Moving the file away does not take it out of git.
    rmSync(join(cwd, "copy"));
    const { output } = await fails(check(cwd), /git rm --cached/);
    assert.deepEqual(output.match(/^.*: error \[tracked-key\] git tracks an \w+/gm), [
      "../above:1:1: error [tracked-key] git tracks an age",
      "copy:2:1: error [tracked-key] git tracks an envelope",
      "my nötes.txt:2:1: error [tracked-key] git tracks an age",
    ]);
    const { stdout } = await fails(check(cwd, ["--format", "json"]));
    assert.deepEqual([JSON.parse(stdout).passed, JSON.parse(stdout).trackedKeys.length], [false, 3]);
    for (const key of keys) assert.ok(!(output + stdout).includes(key.slice(20, 40)));
    await succeeds(check(cwd, [], { PATH: "" }));
  });

  it("are not in this repository, which ignores those that the manual names", async () => {
    assert.deepEqual(await findTrackedKeys(CHECKOUT), []);
    assert.equal((await git(CHECKOUT, "check-ignore", "prod.age", "prod.keys")).stdout, "prod.age\nprod.keys\n");
  });
});
