/** The file that `source .sandbox/env` reads. */
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { CHECKOUT, FACECTL } from "./project.ts";
import { findProgram } from "./tools/programs.mjs";

const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** Run in the checkout, `pulumi` and `facectl` work on `project`, so that they write no salt into tracked files. */
export function writeShellEnv(stateDir: string, project: string, env: Readonly<Record<string, string>>): void {
  const bin = join(stateDir, "bin");
  mkdirSync(bin, { recursive: true });
  const commands = { pulumi: [findProgram("pulumi", env.PATH) ?? "pulumi"], facectl: [process.execPath, FACECTL] };
  for (const [name, command] of Object.entries(commands)) {
    const script = [
      "#!/bin/sh",
      `[ "$(pwd -P)" != ${quote(CHECKOUT)} ] || cd ${quote(project)}`,
      `exec ${command.map(quote).join(" ")} "$@"`,
    ];
    writeFileSync(join(bin, name), `${script.join("\n")}\n`, { mode: 0o755 });
  }
  const variables = { ...env, PATH: [bin, env.PATH].join(delimiter) };
  const lines = Object.entries(variables).map(([name, value]) => `export ${name}=${quote(value)}\n`);
  writeFileSync(join(stateDir, "env"), lines.join(""), { mode: 0o600 });
}
