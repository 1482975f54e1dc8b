/** Takes the place of programs.ts in the package, where the bundles were made when it was packed. */
import { readFileSync } from "node:fs";
import { join } from "node:path";

export function bundleOwnProgram(program: string): string {
  return readFileSync(join(import.meta.dirname, "programs", `${program}.mjs`), "utf8");
}
