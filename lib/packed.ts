import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The folder of prebuilt texts, beside the installed package's code. A checkout has no such folder. */
export const PACKED_FOLDER = "packed";

const texts = new Map<string, string>();

/** Gives a prebuilt text in an installed package, or calls `make` in a checkout. The result is cached. */
export function packedOr(file: string, make: () => string): string {
  const folder = join(import.meta.dirname, PACKED_FOLDER);
  const text = texts.get(file) ?? (existsSync(folder) ? readFileSync(join(folder, file), "utf8") : make());
  texts.set(file, text);
  return text;
}

/** Gives the texts that this process has asked for, by file. The package's build writes these out. */
export function textsToPack(): ReadonlyMap<string, string> {
  return texts;
}
