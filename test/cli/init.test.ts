import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildStarterProject } from "../../cli/offline/starter.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { command, fails, succeeds } from "../support/command.ts";

const init = (cwd: string) => command(process.execPath, [FACECTL, "init"], { cwd });

describe("facectl init", () => {
  it("keeps what package.json and .gitignore already say", async () => {
    const manifest = '\ufeff{\r\n\t"type":"commonjs", "x": 1.10\r\n}';
    const cwd = folderWith({ "package.json": manifest, ".gitignore": "*.keys\r\n.idea" });
    await succeeds(init(cwd));
    assert.equal(readFileSync(join(cwd, "package.json"), "utf8"), manifest.replace("commonjs", "module"));
    assert.equal(
      readFileSync(join(cwd, ".gitignore"), "utf8"),
      "*.keys\r\n.idea\r\nnode_modules/\r\n.Pulumi.*.lock\r\n*.age\r\n",
    );
  });

  for (const [files, message] of [
    [{ "package.json": "{}", "Pulumi.prod.yaml": "mine" }, /already has Pulumi\.prod\.yaml/],
    [{ "package.json": "{}", "server.js": "" }, /could break server\.js/],
    [{ "package.json": "{" }, /not valid JSON/],
    [{}, /Install face-infra there first/],
  ] as const) {
    it(`writes nothing beside ${JSON.stringify(files)}`, async () => {
      const cwd = folderWith(files);
      await fails(init(cwd), message);
      assert.deepEqual(
        Object.fromEntries(readdirSync(cwd).map((file) => [file, readFileSync(join(cwd, file), "utf8")])),
        files,
      );
    });
  }

  it("writes no path that only a checkout has", () => {
    for (const [file, text] of Object.entries(buildStarterProject())) {
      assert.doesNotMatch(text, /(?<!face-infra\/)\b(cli|components|model|docs|sandbox)\/\w|"\.\/index\.ts"/, file);
    }
  });
});
