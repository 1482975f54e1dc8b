/** The bundles of this project's in-cluster programs. */
import { hash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { bundleWithInputs } from "./bundle.ts";
import { CACHE_FOLDER } from "./compile-cache.ts";
import { packedOr } from "./packed.ts";

const ROOT = dirname(import.meta.dirname);

interface Cached {
  text: string;
  inputs: string[];
  stamp: string;
}

/** Gives the bundle of the program whose folder is `program`. */
export function bundleOwnProgram(program: string): string {
  return packedOr(`${program}.mjs`, () => bundleThroughCache(join(ROOT, program, "main.ts")));
}

/** A checkout bundles a program again only once one of the files that went into it has changed. */
function bundleThroughCache(entry: string): string {
  const file = join(CACHE_FOLDER, `${hash("sha256", entry)}.json`);
  const cached = existsSync(file) ? (JSON.parse(readFileSync(file, "utf8")) as Cached) : undefined;
  if (cached && cached.stamp === stampOf(cached.inputs)) return cached.text;

  const { text, inputs: sources } = bundleWithInputs(entry);
  const inputs = [...sources, join(ROOT, "package-lock.json"), join(ROOT, "lib", "bundle.ts")];
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(`${file}.${process.pid}`, JSON.stringify({ text, inputs, stamp: stampOf(inputs) }));
    renameSync(`${file}.${process.pid}`, file);
  } catch {
    // A checkout that cannot be written to works without the cache.
  }
  return text;
}

function stampOf(files: readonly string[]): string {
  return files.map((file) => statSync(file, { throwIfNoEntry: false })?.ctimeMs).join();
}
