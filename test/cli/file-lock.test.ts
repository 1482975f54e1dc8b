import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withFileLock } from "../../cli/project/file-lock.ts";
import { folderWith } from "../sandbox/fixtures.ts";

describe("the lock of a stack's file", () => {
  const LOCK = ".Pulumi.dev.yaml.lock";
  const TAKEOVER = `${LOCK}.lock`;
  const ended = spawnSync("true").pid;

  function projectWith(locks: Record<string, number>) {
    const folder = folderWith();
    writeFileSync(join(folder, "Pulumi.yaml"), "name: face\n");
    writeFileSync(join(folder, "Pulumi.dev.yaml"), "");
    for (const [name, pid] of Object.entries(locks)) writeFileSync(join(folder, name), String(pid));
    return folder;
  }

  for (const [what, locks] of [
    ["a command that was killed", { [LOCK]: ended }],
    ["a command that was killed as it took over from another", { [LOCK]: ended, [TAKEOVER]: ended }],
  ] as const)
    it(`is taken over from ${what}`, async () => {
      const folder = projectWith(locks);
      assert.equal(await withFileLock(folder, "dev", async () => "ran"), "ran");
      assert.deepEqual(readdirSync(folder).sort(), ["Pulumi.dev.yaml", "Pulumi.yaml"]);
    });

  for (const [what, locks] of [
    ["has it", { [LOCK]: process.pid }],
    ["is taking it over", { [LOCK]: ended, [TAKEOVER]: process.pid }],
  ] as const)
    it(`is refused while another command ${what}`, () =>
      assert.rejects(
        withFileLock(projectWith(locks), "dev", async () => {}),
        /Another facectl is changing/,
      ));
});
