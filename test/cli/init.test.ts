import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { checkStacks } from "../../cli/offline/check.ts";
import { buildStarterProject } from "../../cli/offline/starter.ts";
import { loadStack, requireConfig } from "../../cli/project/stacks.ts";
import type { RawConfig } from "../../model/stack/parse.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { command, fails, succeeds } from "../support/command.ts";
import { NOW } from "../support/plans.ts";
import { shipped } from "../support/stacks.ts";

const init = (cwd: string, ...flags: string[]) => command(process.execPath, [FACECTL, "init", ...flags], { cwd });

describe("facectl init", function () {
  this.timeout(20_000);

  it("writes a dev that passes the check as it is, and shared files that give what the shipped stacks do", async () => {
    const cwd = folderWith({ "package.json": "{}", "README.md": "mine" });
    const flags = [
      "--registry=ghcr.io/acme/",
      "--tag=1.10",
      "--context=arn:aws:eks:a #b",
      "--tenant=no",
      "--ci=gitlab",
    ];
    const { files } = JSON.parse((await succeeds(init(cwd, "--json", ...flags))).stdout);
    assert.ok(files.includes(".gitlab-ci.yml") && !files.join().includes(".github"));
    assert.equal(readFileSync(join(cwd, "README.md"), "utf8"), "mine");
    assert.deepEqual(
      (await checkStacks(cwd, [], NOW)).map(({ status }) => status),
      ["passed", "skipped", "skipped"],
    );
    const { images, cluster, tenant } = JSON.parse(JSON.stringify(await requireConfig(cwd, "dev")));
    assert.deepEqual(
      [images.backend, cluster.context, tenant],
      ["ghcr.io/acme/face-backend:1.10", "arn:aws:eks:a #b", "no"],
    );

    const rest = ({ tenant, nodeImage, inferenceUrl, ...settings }: RawConfig) => settings;
    for (const stack of ["staging", "prod"])
      assert.deepEqual(rest((await loadStack(cwd, stack)).layers!.raw), rest(readStackFile(shipped(stack)).raw));
  });

  it("writes nothing for a value that the check would refuse", async () => {
    const cwd = folderWith({ "package.json": "{}" });
    const flags = ["--registry=https://ghcr.io", "--tenant=A b", "--tag=1"];
    await Promise.all(
      flags.map((flag) => fails(init(cwd, flag), RegExp(`Nothing was written. ${flag.split("=")[0]}: `))),
    );
    assert.deepEqual(readdirSync(cwd), ["package.json"]);
  });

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
    for (const [file, text] of Object.entries({ ...buildStarterProject(), ...buildStarterProject({}, "gitlab") })) {
      assert.doesNotMatch(text, /(?<!face-infra\/)\b(cli|components|model|docs|sandbox)\/\w|"\.\/index\.ts"/, file);
    }
  });
});
