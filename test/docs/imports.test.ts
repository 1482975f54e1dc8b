import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { join } from "node:path";
import { ESLint } from "eslint";
import ts from "typescript-eslint";
import { CHECKOUT } from "../../sandbox/project.ts";

describe("the linter's import rules", function () {
  this.timeout(60_000);
  // The project's own config, without the type information that these rules do not use.
  const eslint = new ESLint({
    cwd: CHECKOUT,
    overrideConfig: ts.configs.disableTypeChecked,
    ruleFilter: ({ ruleId }) => ruleId === "project/imports",
  });
  const said = async (file: string, code: string) =>
    (await eslint.lintText(code, { filePath: join(CHECKOUT, file) }))[0]!.messages.map(({ message }) => message).join();

  for (const [file, path, expected] of [
    ["model/face/new.ts", "../../lib/bundle.ts", /^model may import only from model\./],
    ["lib/new.ts", "../model/values/json.ts", /^lib may import only from lib\./],
    ...["components", "policies", "operator", "services"].map((folder) => [
      `${folder}/new.ts`,
      "../cli/check.ts",
      /may import only/,
    ]),
    ["cli/deploy/new.ts", "../../components/index.ts", /^cli may import only/],
    ["sandbox/stand-ins/backend/new.ts", "../../../model/face/contract.ts", /^sandbox\/stand-ins may import only/],
    ["model/face/new.ts", "../frontier/kind.ts", /^One system never/],
    ["services/ambassador/new.ts", "../../model/tenant-runtime/tenant.ts", /^One system never/],
    ["components/core/new.ts", "../../model/face/config.ts", /^What all systems share/],
    ["operator/runtime/new.ts", "../face/view.ts", /^What all systems share/],
    ["model/values/new.ts", "../kube/crd.ts", /^A folder of model/],
    ["model/kube/new.ts", "../pod/env.ts", /^A folder of model/],
    ["model/pod/new.ts", "../config/base.ts", /^A folder of model/],
    ["model/config/new.ts", "../plan/plan.ts", /^A folder of model/],
    ["model/plan/new.ts", "../face/system.ts", /^A folder of model/],
    ["model/face/new.ts", "../stack/stack.ts", /^A folder of model/],
    ["model/loose.ts", "./values/json.ts", /^A folder of model/],
    ["model/plan/types.ts", "./judge.ts", /^This closes a circle: model\/plan\/judge.ts > .*types.ts\.$/],
    ["cli/cluster/new.ts", "../deploy/up.ts", /^A folder of cli/],
    ["cli/output/new.ts", "../loose.ts", /^A folder of cli/],
    ["model/stack/new.ts", "../frontier/system.ts", /^$/],
  ] as [string, string, RegExp][]) {
    it(`${expected.test("") ? "allow" : "forbid"} ${path} in ${file}`, async () => {
      for (const code of [`import type { A } from "${path}";`, `export * from "${path}";`, `await import("${path}");`])
        assert.match(await said(file, code), expected);
    });
  }
});
