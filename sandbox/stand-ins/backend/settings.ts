import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

export type Env = Readonly<Partial<Record<string, string>>>;

/** Whether this image stands in for FACE's later build. */
export function isLaterBuild(env: Env): boolean {
  return env.STAND_IN_BUILD === "tide";
}

/** A variable's value. A blank one counts as unset. */
export function setting(env: Env, name: string): string | undefined {
  const value = env[name]?.trim();
  return value === "" ? undefined : value;
}

/** A secret, through SECRET_BACKEND: from a file of SECRETS_DIR if that is `file`, and otherwise from the variable. */
export function secret(env: Env, name: string): string | undefined {
  const backend = setting(env, "SECRET_BACKEND") ?? "env";
  if (backend === "env") return setting(env, name);
  if (backend !== "file") throw new Error(`unknown SECRET_BACKEND "${backend}"`);
  const folder = setting(env, "SECRETS_DIR") ?? "/var/run/secrets";
  const file = [name, name.toLowerCase().replaceAll("_", "-")].map((base) => join(folder, base)).find(existsSync);
  return setting(file ? { [name]: readFileSync(file, "utf8") } : env, name);
}

/** Runs `work`, and puts `context`, one of FACE's documented log fragments, in front of any error. */
export async function failingAs<T>(context: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new Error(`${context}: ${(error as Error).message}`, { cause: error });
  }
}
