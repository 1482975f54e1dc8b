import { createRequire } from "node:module";
import { resolve } from "node:path";
import type * as Esbuild from "esbuild";

/** CommonJS dependencies call `require` for Node's own modules, which an ES module lacks. */
export const REQUIRE_SHIM =
  'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);';

/**
 * Bundles a program into one minified ES module that needs nothing but Node.
 * The text holds no path, version or date, so equal sources give equal bytes on any machine.
 */
export function bundleProgram(entry: string): string {
  return bundleWithInputs(entry).text;
}

/** Gives the bundle, and the paths of the files that went into it. */
export function bundleWithInputs(entry: string): { text: string; inputs: string[] } {
  const { outputFiles, metafile } = loadEsbuild().buildSync({
    metafile: true,
    entryPoints: [entry],
    bundle: true,
    minify: true,
    write: false,
    format: "esm",
    platform: "node",
    target: "node22",
    legalComments: "none",
    logLevel: "silent",
    banner: { js: REQUIRE_SHIM },
  });
  const text = outputFiles.map((file) => file.text).join("");
  return { text, inputs: Object.keys(metafile.inputs).map((path) => resolve(path)) };
}

/** Loads esbuild without its worker thread, which costs more than a build. It reads the variable as it loads. */
function loadEsbuild(): typeof Esbuild {
  process.env.ESBUILD_WORKER_THREADS = "0";
  const esbuild = createRequire(import.meta.url)("esbuild") as typeof Esbuild;
  delete process.env.ESBUILD_WORKER_THREADS;
  return esbuild;
}
