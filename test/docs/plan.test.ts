import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import ts from "typescript";
import { CHECKOUT, FACECTL } from "../../sandbox/project.ts";
import { command, fails } from "../support/command.ts";
import { fillBlanks, shipped } from "../support/stacks.ts";

describe("the page for rule authors", function () {
  this.timeout(60_000);
  const page = readFileSync(join(CHECKOUT, "docs/plan.md"), "utf8");

  it("lists the fields that the types have", () => {
    const files = ["model/plan/types.ts", "model/pod/inspect.ts"].map((file) => join(CHECKOUT, file));
    const program = ts.createProgram(files, { noResolve: true, types: [], lib: ["lib.es5.d.ts"] });
    const interfaces = files.flatMap((file) =>
      program.getSourceFile(file)!.statements.filter(ts.isInterfaceDeclaration),
    );
    for (const name of ["Rule", "Plan", "Declared", "Entry", "SecretReference", "ExistingSecret", "Violation"]) {
      const type = program
        .getTypeChecker()
        .getTypeAtLocation(interfaces.find((declaration) => declaration.name.text === name)!);
      const section = page.split(/^## /m).find((text) => text.startsWith(`${name}\n`))!;
      const listed = [...section.matchAll(/^\| `([a-z]\w*)`/gm)].map(([, field]) => field);
      assert.deepEqual(
        listed.sort(),
        type
          .getProperties()
          .map((field) => field.name)
          .sort(),
        name,
      );
    }
  });

  it("has an example that gives the finding that it shows", async () => {
    const [, rule, finding] = /```ts\n([^]*?)```[^]*?```text\n(.*)/.exec(page)!;
    const cwd = mkdtempSync(join(tmpdir(), "face-plan-"));
    try {
      mkdirSync(join(cwd, "policies"));
      writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
      writeFileSync(
        join(cwd, "policies/rules.ts"),
        rule!.replace("face-infra/rules", join(CHECKOUT, "policies/own.ts")),
      );
      writeFileSync(join(cwd, "Pulumi.yaml"), readFileSync(join(CHECKOUT, "Pulumi.yaml")));
      writeFileSync(
        join(cwd, "Pulumi.staging.yaml"),
        fillBlanks(shipped("staging")).replaceAll("registry.example.com", "other.example.com"),
      );
      const { output } = await fails(command(process.execPath, [FACECTL, "check", "staging"], { cwd }));
      assert.ok(output.includes(`[own-registry] ${finding}`), output);
    } finally {
      rmSync(cwd, { recursive: true });
    }
  });
});
