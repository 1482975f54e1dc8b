import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Gives the package's version. This folder is one below its root, in a checkout and in an install alike. */
export function versionOf(): string {
  return (JSON.parse(readFileSync(join(import.meta.dirname, "..", "package.json"), "utf8")) as { version: string })
    .version;
}
