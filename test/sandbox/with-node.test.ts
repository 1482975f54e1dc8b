import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { folderWith } from "./fixtures.ts";

const ZOD = { "node_modules/zod": { version: "1.0.0" } };
const lock = (packages: object) => JSON.stringify({ packages });

/** A checkout that has only the launcher, and an `npm` that only fails. Gives the launcher's path. */
function checkout(installed?: object): string {
  const root = folderWith({
    "package-lock.json": lock({ "": {}, ...ZOD, "node_modules/for-aix": { version: "1.0.0", optional: true } }),
    "node_modules/.bin/npm": "#!/bin/sh\nexit 1\n",
    ...(installed && { "node_modules/.package-lock.json": lock(installed) }),
  });
  for (const file of ["with-node.mjs", "host.mjs", "tools/cache.mjs", "tools/programs.mjs"]) {
    cpSync(join(import.meta.dirname, "../../sandbox", file), join(root, "sandbox", file));
  }
  return realpathSync(join(root, "sandbox/with-node.mjs"));
}

const node = (...args: string[]) => spawnSync(process.execPath, args, { encoding: "utf8" });

describe("with-node", function () {
  this.timeout(10_000);

  it("installs nothing when the packages are current, and passes on the exit code", () => {
    const { status, stdout, stderr } = node(checkout(ZOD), "sh", "-c", "command -v npm; exit 7");
    assert.deepEqual([status, stderr], [7, ""]);
    assert.match(stdout, /node_modules\/\.bin\/npm\n$/);
  });

  const stale = { missing: undefined, incomplete: {}, "out of date": { "node_modules/zod": { version: "0.9.0" } } };
  for (const [state, installed] of Object.entries(stale)) {
    it(`installs first when the packages are ${state}, and stops if that fails`, () => {
      const { status, stdout, stderr } = node(checkout(installed), "echo", "ran");
      assert.deepEqual([status, stdout], [2, ""]);
      assert.match(stderr, /npm ci --ignore-scripts/);
    });
  }

  it("says first of all that a host cannot run the sandbox, and goes on", () => {
    const onMac = '--import=data:text/javascript,Object.defineProperty(process,"platform",{value:"darwin"})';
    assert.match(
      node(onMac, checkout(), "--check-host", "true").stderr,
      /^This host.*Linux.*\n.*policy preview.*\nInstalling/,
    );
  });

  it("passes a signal on to the command", async () => {
    const script = 'process.on("SIGTERM", () => process.exit(9)); console.log("up"); setTimeout(() => {}, 5000)';
    const launcher = spawn(process.execPath, [checkout(ZOD), "node", "-e", script]);
    await once(launcher.stdout, "data");
    launcher.kill("SIGTERM");
    assert.deepEqual(await once(launcher, "exit"), [9, null]);
  });
});
