import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { CHECKOUT } from "../../../sandbox/project.ts";
import { succeeds } from "../../support/command.ts";
import type { Namespace } from "./namespace.ts";
import type { Stack } from "./stack.ts";

async function grant(file: string, stack: Stack, space: Namespace) {
  const manual = readFileSync(join(CHECKOUT, "docs", file), "utf8")
    .replace(/kind: Group, name: face-prod-(\w+)/g, `kind: ServiceAccount, namespace: ${stack.name}, name: $1`)
    .replaceAll("face-prod", space.name);
  await succeeds(space.tryKubectl(["--namespace=", "apply", "--filename=-"], manual));
}

async function loginOf(stack: Stack, name: string) {
  await stack.kubectl("create", "serviceaccount", name);
  const config = parse(readFileSync(stack.cluster().kubeconfig, "utf8"));
  config.users[0].user = { token: (await stack.kubectl("create", "token", name)).trim() };
  const KUBECONFIG = join(stack.directory, `${name}.kubeconfig`);
  writeFileSync(KUBECONFIG, JSON.stringify(config));
  return { KUBECONFIG };
}

/** Applies the manual's least access for a stack, with a ServiceAccount for each group, and gives their environments. */
export async function grantLeastAccess(stack: Stack, ...others: Namespace[]) {
  for (const space of [stack, ...others]) {
    await space.create();
    await grant("access.yaml", stack, space);
  }
  return { previewer: await loginOf(stack, "previewers"), deployer: await loginOf(stack, "deployers") };
}

export async function grantRehearsals(stack: Stack) {
  for (const file of ["access.yaml", "access-rehearsal.yaml"]) await grant(file, stack, stack);
  return loginOf(stack, "rehearsers");
}
