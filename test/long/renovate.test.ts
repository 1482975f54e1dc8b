import { it } from "mocha";
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buildStarterProject } from "../../cli/offline/starter.ts";
import { cached } from "../../sandbox/tools/cache.mjs";
import { command, succeeds } from "../support/command.ts";
import { fillBlanks } from "../support/stacks.ts";

const RENOVATE = "renovate@44.121.2";

it("Renovate finds the images of a new project's stacks that have no source, and no others", async () => {
  const prefix = await cached("renovate", RENOVATE, (folder) =>
    succeeds(command("npm", ["install", "--prefix", folder, "--ignore-scripts", "--omit=optional", RENOVATE])),
  );
  const cwd = mkdtempSync(join(tmpdir(), "face-renovate-"));
  const digest = `sha256:${"0".repeat(64)}`;
  const blanks = { backend: `registry.test:5000/backend:1.4.1@${digest}`, frontend: "registry.test/frontend:1.4.1" };
  for (const [file, text] of Object.entries(buildStarterProject())) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    const filled = /^Pulumi\.\w+\.yaml$/.test(file) ? fillBlanks(text, blanks) : text;
    writeFileSync(join(cwd, file), filled.replace(/(?<=backend: ).*stand-in.*/, blanks.backend));
  }
  const env = { LOG_FORMAT: "json", LOG_LEVEL: "info", RENOVATE_BASE_DIR: join(cwd, ".renovate") };
  const renovate = command(join(prefix, "node_modules/.bin/renovate"), ["--platform=local", "--dry-run=extract"], {
    cwd,
    env,
  });
  const { stdout } = await succeeds(renovate).finally(() => rmSync(cwd, { recursive: true }));
  const line = stdout.split("\n").find((text) => text.includes('"packageFiles"')) ?? assert.fail(stdout);
  const [found, ...others] = JSON.parse(line).packageFiles.regex;
  assert.deepEqual([found.packageFile, others], ["Pulumi.dev.yaml", []]);
  assert.deepEqual(
    found.deps.map(({ depName, currentValue, currentDigest }) => [depName, currentValue, currentDigest]),
    [
      ["registry.test:5000/backend", "1.4.1", digest],
      ["face.test/face-frontend-stand-in", "1", undefined],
      ["face.test/node", "24", undefined],
      ["face.test/seaweedfs", "4.09", undefined],
    ],
  );
});
