/** Takes the place of starter.ts in the package, where the files were made when it was packed. */
import { readFileSync } from "node:fs";
import { join } from "node:path";

export function buildStarterProject(): Record<string, string> {
  return JSON.parse(readFileSync(join(import.meta.dirname, "starter.json"), "utf8")) as Record<string, string>;
}
