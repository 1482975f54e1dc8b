/** The secrets of a new stack. They come from a prompt, a file or a variable, since an argument is there for all to see. */
import { readFileSync } from "node:fs";
import { decode } from "../../lib/project.ts";
import { suggest } from "../../model/config/wording.ts";
import { PROJECT } from "../../model/values/problem.ts";
import type { Session } from "../cluster/session.ts";
import { cannotWrite } from "../output/failure.ts";

export interface SecretOptions {
  secret?: string[];
  secretFile?: string[];
  secretEnv?: string[];
  yes?: boolean;
}

export const HOW_TO_GIVE =
  "Give a secret with --secret <setting>, --secret-file <setting>=<file> or --secret-env <setting>=<variable>.";

/** Gives the value of each secret setting that the options name. `known` has the names that there are. */
export async function readSecrets(
  session: Session,
  options: SecretOptions,
  known: readonly string[],
): Promise<Record<string, string>> {
  const parse = (given: string): [setting: string, source: string] => {
    const [name = "", ...source] = given.replace(`${PROJECT}:`, "").split("=");
    // What was typed in the place of a name may be the secret itself.
    if (!known.includes(name)) cannotWrite(`One of the options names no secret setting. ${suggest(name, known)}`);
    return [name, source.join("=")];
  };
  const files = (options.secretFile ?? [])
    .map(parse)
    .map(([name, file]) => [name, readSecretFile(name, file)] as const);
  const variables = (options.secretEnv ?? [])
    .map(parse)
    .map(([name, variable]) => [name, process.env[variable]] as const);
  const secrets: Record<string, string> = {};
  for (const [name, value = ""] of [...files, ...variables]) {
    if (value.trim() === "") cannotWrite(`The file or the variable for ${name} is empty, or is not set.`);
    secrets[name] = value.trim();
  }
  for (const [name, source] of (options.secret ?? []).map(parse)) {
    if (source) cannotWrite(`--secret takes only the name ${name}, and asks for its value. ${HOW_TO_GIVE}`);
    secrets[name] =
      (await askForSecret(session, name, options)) ?? cannotWrite(`${name} was not typed. ${HOW_TO_GIVE}`);
  }
  return secrets;
}

/** Gives undefined if there is no terminal, or if the user types nothing. */
export async function askForSecret(
  { ask }: Session,
  name: string,
  { yes }: SecretOptions,
): Promise<string | undefined> {
  return (yes ? undefined : await ask(`${PROJECT}:${name} (not shown): `, { isSecret: true })) || undefined;
}

function readSecretFile(name: string, file: string): string {
  try {
    return decode(readFileSync(file)).replaceAll("\r\n", "\n");
  } catch {
    return cannotWrite(`The file for ${name} cannot be read as text. Write --secret-file ${name}=<file>.`);
  }
}
