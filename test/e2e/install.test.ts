import { after, describe, it } from "mocha";
import assert from "node:assert/strict";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createCa } from "../../lib/pki/certificates.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { findProgram } from "../../sandbox/tools/programs.mjs";
import { folderWith } from "../sandbox/fixtures.ts";
import { command, fails, succeeds } from "../support/command.ts";
import { sandbox } from "./harness/sandbox.ts";
import { ACTIONLINT_FLAGS, initAndDeploy, install, npm } from "./harness/package.ts";
import { Namespace, SMALL } from "./harness/namespace.ts";
import { Stack } from "./harness/stack.ts";

describe("the package", () => {
  const root = mkdtempSync(join(tmpdir(), "face-install-"));
  const made: Namespace[] = [];
  let stack: Stack;
  after(async () => {
    for (const stack of made) await stack.remove();
    rmSync(root, { recursive: true });
  });

  it("installs from a tarball, and its new project deploys to Ready", async () => {
    await npm(CHECKOUT, "pack", "--pack-destination", root);
    made.push(
      (stack = await install(
        root,
        join(
          root,
          readdirSync(root).find((file) => file.endsWith(".tgz"))!,
        ),
      )),
    );
    await initAndDeploy(stack);
    await succeeds(stack.run("git", "init"));
    await succeeds(stack.run("actionlint", ...ACTIONLINT_FLAGS));
  });

  it("adds a customer with its secrets in one command, and leaves nothing if that fails", async () => {
    const name = `${stack.name}-b`;
    writeFileSync(join(root, "key"), "the secret key\r\n");
    const settings = [
      "environment=dev",
      "tenant=b",
      "cluster.context=face-sandbox",
      `promotion.from=${stack.name}`,
      "objectStore.endpoint=store:9000",
    ];
    const secrets = ["--secret-env=objectStoreAccessKey=ID", `--secret-file=objectStoreSecretKey=${join(root, "key")}`];
    const add = (...more: string[]) =>
      stack.run(
        "env",
        "ID=the id",
        ...more,
        stack.facectlPath,
        "add",
        name,
        "--extends=shared/base.yaml",
        ...settings,
        ...secrets,
      );
    const pulumi = findProgram("pulumi", sandbox().env.PATH);
    const failing = folderWith({
      pulumi: `#!/bin/sh\n[ "$1" != config ] || { echo out of order >&2; exit 1; }\nexec '${pulumi}' "$@"\n`,
    });
    await fails(add(`PATH=${failing}:${sandbox().env.PATH}`), /out of order/);
    assert.ok(!readdirSync(stack.directory).join().includes(name));
    await succeeds(add());
    await succeeds(stack.run(stack.facectlPath, "check", name));
    assert.equal(
      (await stack.run("pulumi", "config", "get", "face:objectStoreSecretKey", "--stack", name)).stdout,
      "the secret key\n",
    );
  });

  it("builds the same objects as the checkout, for every system, and previews with facectl", async () => {
    await stack.with({ frontier: {}, tenantRuntime: {} }, async () => {
      const checkout = stack.run(
        process.execPath,
        join(CHECKOUT, "cli/facectl.ts"),
        "render",
        "--pods",
        "--stack",
        stack.name,
      );
      assert.ok((await succeeds(stack.facectl("render", "--pods"))).stdout === (await succeeds(checkout)).stdout);
      const { impact } = JSON.parse((await succeeds(stack.facectl("preview", "--format=json"))).stdout);
      assert.deepEqual([...new Set(impact.map(({ namespace, effect }) => `${namespace} ${effect}`))].sort(), [
        "frontier starts",
        "paper-board starts",
      ]);
    });
  });

  it("runs the manual's own rule beside its rules, wherever those run", async () => {
    const manual = readFileSync(join(stack.directory, "node_modules/face-infra/docs/package.md"), "utf8");
    writeFileSync(
      join(stack.directory, "policies/rules.ts"),
      /```ts\n(import .*face-infra\/rules[^]*?)```/.exec(manual)![1]!,
    );
    stack.set({ "runners.etl.tenant": "other" });
    await fails(
      stack.preview(),
      /priority-class[^]*FaceInstance\/etl: its pods have no priority class/,
      /tenants-match/,
    );
    const checked = await fails(stack.run(process.execPath, stack.facectlPath, "check", stack.name));
    assert.match(checked.output, /warning \[priority-class\] FaceInstance\/etl/);
    await fails(stack.up(), /warning: \[priority-class\] FaceInstance\/etl/);
  });

  it("has types for a CommonJS program, under old and new module resolution", async () => {
    const folder = join(stack.directory, "typed");
    mkdirSync(folder);
    writeFileSync(join(folder, "package.json"), "{}");
    writeFileSync(
      join(folder, "index.ts"),
      `import type { Output } from "@pulumi/pulumi";
       import { Cluster, FaceInstallation } from "face-infra";
       import { FrontierInstallation } from "face-infra/frontier";
       import { TenantRuntime } from "face-infra/tenant-runtime";
       import { ALWAYS } from "face-infra/policies";
       const base = { cluster: new Cluster("cluster", { context: "dev" }), environment: "dev" } as const;
       const face = { ...base, namespace: "acme", tenant: "acme", images: { backend: "b", frontend: "f" } };
       export const url: Output<string> = new FaceInstallation("face", { ...face, runners: { etl: { computeUnits: 2 } } }).url;
       // @ts-expect-error
       new FaceInstallation("face", { ...face, runners: { etl: { computeUnits: "two" } } });
       // @ts-expect-error
       new FrontierInstallation("frontier", { ...base, frontier: { namespace: 1 } });
       // @ts-expect-error
       new TenantRuntime("runtime", { ...base, tenantRuntime: { router: { replicas: "three" } } });
       // @ts-expect-error
       ALWAYS.test;`,
    );
    for (const [module, moduleResolution] of [
      ["commonjs", "node10"],
      ["nodenext", "nodenext"],
    ]) {
      const compilerOptions = {
        module,
        moduleResolution,
        target: "es2022",
        strict: true,
        skipLibCheck: true,
        ignoreDeprecations: "6.0",
      };
      writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
      await succeeds(
        command(process.execPath, [join(CHECKOUT, "node_modules/typescript/bin/tsc"), "--noEmit"], { cwd: folder }),
      );
    }
  });

  it("has a CommonJS example that deploys several tenants, each with its own keys @long", async () => {
    await stack.kubectl("delete", "cp,fi,deployments", "--all", "--wait=false");
    const example = new Stack("loop", join(stack.directory, "tenants"));
    cpSync(join(stack.directory, "node_modules/face-infra/examples/tenants"), example.directory, { recursive: true });
    example.text = readFileSync(join(example.directory, "Pulumi.dev.yaml"), "utf8").replace(
      "etl: { tier: local }",
      `etl: { resources: ${JSON.stringify(SMALL)} }\n    controlPlane: { resources: ${JSON.stringify(SMALL)} }`,
    );
    const tenants = ["acme", "globex"].map((tenant) => ({
      tenant,
      space: Object.assign(new Namespace(""), { name: `${example.name}-${tenant}` }),
    }));
    made.push(...tenants.map(({ space }) => space));
    await succeeds(example.pulumi("stack", "init"));
    for (const { tenant } of tenants) {
      const { cert, key } = await createCa({ commonName: tenant, days: 30 });
      await succeeds(
        example.pulumi(
          "config",
          "set-all",
          `--secret=${tenant}MeshCaCert=${cert}`,
          `--secret=${tenant}MeshCaKey=${key}`,
        ),
      );
    }
    await succeeds(example.up());

    const keys = new Set();
    for (const { tenant, space } of tenants) {
      assert.equal((await space.call("face-frontend", 80, "/api/fetch", { method: "POST" })).json().tenant, tenant);
      keys.add((await space.secret("core-envelope-kek"))!.CORE_ENVELOPE_KEK);
    }
    assert.equal(keys.size, 2);
  });
});
