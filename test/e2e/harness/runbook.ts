/** Runs the pages of docs/runbooks as they are written. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { parse } from "yaml";
import { isRecord } from "../../../model/values/json.ts";
import { CHECKOUT, FACECTL } from "../../../sandbox/project.ts";
import { command, succeeds } from "../../support/command.ts";
import { sandbox } from "./sandbox.ts";
import type { Stack } from "./stack.ts";

const FOLDER = join(CHECKOUT, "docs/runbooks");

/** By page, the blocks that have not been run yet. */
export const unread = new Map(
  readdirSync(FOLDER).map((file) => [
    file.replace(".md", ""),
    [...readFileSync(join(FOLDER, file), "utf8").matchAll(/^```(sh|yaml)\n([^]*?)^```/gm)],
  ]),
);

/** Runs the page's next `count` blocks: a shell block in the project's folder, a YAML block into the stack file. */
export async function follow(page: string, count: number, stack: Stack, variables: Record<string, string> = {}) {
  const bin = join(stack.directory, "bin");
  mkdirSync(bin, { recursive: true });
  writeFileSync(join(bin, "facectl"), `#!/bin/sh\nexec '${process.execPath}' '${FACECTL}' "$@"\n`, { mode: 0o755 });
  const env: Record<string, string> = {
    ...sandbox().env,
    KUBECONFIG: stack.cluster().kubeconfig,
    PATH: bin + delimiter + sandbox().env.PATH,
    STACK: stack.name,
    NAMESPACE: stack.name,
    KEY_FILE: join(stack.directory, `${stack.name}.keys`),
    ...variables,
  };
  let stdout = "";
  for (const [, language, block] of unread.get(page)!.splice(0, count)) {
    if (language === "yaml") stack.set(leavesOf(parse(block!.replace(/\$([A-Z_]+)/g, (_name, name) => env[name]!))));
    else
      stdout += (await succeeds(command("bash", ["-euo", "pipefail", "-c", block!], { cwd: stack.directory, env })))
        .stdout;
  }
  return stdout;
}

function leavesOf(section: object, prefix = ""): Record<string, unknown> {
  const leaves = Object.entries(section).map(([key, value]) => {
    const path = prefix + key.replace(/^face:/, "");
    return isRecord(value) ? leavesOf(value, `${path}.`) : { [path]: value };
  });
  return Object.assign({}, ...leaves);
}
