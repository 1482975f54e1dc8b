import assert from "node:assert/strict";
import { copyFileSync, mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../../../sandbox/project.ts";
import { command, succeeds } from "../../support/command.ts";
import { SMALL } from "./namespace.ts";
import { PACK, Stack } from "./stack.ts";

export const npm = (cwd: string, ...args: string[]) =>
  succeeds(command("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd }));

/** Installs into a new folder in `root`. The sandbox has its providers under the versions of the checkout's SDKs. */
export async function install(root: string, source: string, { isCopied = false } = {}) {
  const stack = new Stack("installed", mkdtempSync(join(root, "project-")));
  const sdks = ["kubernetes", "random"].map((name) => {
    const { version } = JSON.parse(readFileSync(join(CHECKOUT, "node_modules/@pulumi", name, "package.json"), "utf8"));
    return `@pulumi/${name}@${version}`;
  });
  if (isCopied) copyFileSync(source, join(stack.directory, "face-infra.tgz"));
  await npm(stack.directory, "install", "--prefix", ".", isCopied ? "./face-infra.tgz" : source, ...sdks);
  return stack;
}

export async function initAndDeploy(stack: Stack) {
  await succeeds(stack.run("npx", "--no", "facectl", "init"));
  assert.match((await succeeds(stack.run("npx", "--no", "facectl", "check", "dev"))).stdout, /Stack dev: passed/);
  stack.facectlPath = join(stack.directory, "node_modules/.bin/facectl");
  stack.text = readFileSync(join(stack.directory, "Pulumi.dev.yaml"), "utf8");
  stack.set({ namespace: stack.name, "controlPlane.resources": SMALL, "runners.etl.resources": SMALL });
  await succeeds(stack.pulumi("stack", "init"));
  await succeeds(stack.facectl("mesh-ca"));
  await succeeds(stack.up(...PACK));
  assert.equal((await stack.fetch()).tenant, "acme");
}

/** actionlint 1.7 is older than the key `queue` of a concurrency group. */
export const ACTIONLINT_FLAGS = ["-ignore", 'unexpected key "queue" for "concurrency"'];
