/** `npm run prepare`: compiles the package into dist/ for installs, since Node strips no types under node_modules. */
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";
import { promisify } from "node:util";
import { build, type BuildOptions } from "esbuild";
import { REQUIRE_SHIM } from "../lib/bundle.ts";
import { PACKED_FOLDER, textsToPack } from "../lib/packed.ts";
import { bundleOwnProgram } from "../lib/programs.ts";
import { buildStarterProject } from "../cli/offline/starter.ts";

const ROOT = dirname(import.meta.dirname);
const DIST = join(ROOT, "dist");

const EXPORTS = {
  index: "components/index.ts",
  frontier: "components/frontier/index.ts",
  "tenant-runtime": "components/tenant-runtime/index.ts",
  policies: "policies/index.ts",
  rules: "policies/own.ts",
};

const LIBRARY: BuildOptions = {
  entryPoints: EXPORTS,
  outdir: DIST,
  format: "esm",
  splitting: true,
  banner: { js: REQUIRE_SHIM },
};

/** Small libraries are bundled, so that few files are read and a user's other packages change nothing. */
const COMMON = {
  absWorkingDir: ROOT,
  bundle: true,
  platform: "node",
  target: "node22",
  external: ["@pulumi/*", "@kubernetes/*", "@peculiar/*", "reflect-metadata"],
} satisfies BuildOptions;

/** The CLI is CommonJS, since an `import` of a Node module also loads the parts that `require` loads on demand. */
const COMMAND: BuildOptions = {
  entryPoints: ["cli/facectl.ts"],
  outfile: join(DIST, "cli.cjs"),
  format: "cjs",
  minify: true,
  define: { "import.meta.dirname": "__dirname", "import.meta.filename": "__filename", "import.meta.url": "__filename" },
};

/**
 * The CLI's entry script. Node would keep compiled code in the temporary folder, where another user could replace it.
 * zod's JIT is off, since a command parses too little to gain from it.
 */
const LAUNCHER = `#!/usr/bin/env node
const { XDG_CACHE_HOME, HOME } = process.env;
const cache = XDG_CACHE_HOME || (HOME && HOME + "/.cache");
require("node:module").enableCompileCache?.(cache && cache + "/facectl/modules");
globalThis.__zod_globalConfig = { jitless: true };
require("./cli.cjs");
`;

function write(file: string, text: string, mode = 0o644): void {
  mkdirSync(dirname(join(DIST, file)), { recursive: true });
  writeFileSync(join(DIST, file), text, { mode });
}

rmSync(DIST, { recursive: true, force: true });
const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
const typesProject = join(import.meta.dirname, "tsconfig.types.json");
const types = promisify(execFile)(process.execPath, [tsc, "--project", typesProject]);
await Promise.all([LIBRARY, COMMAND].map((options) => build({ ...COMMON, ...options })));
write("facectl.cjs", LAUNCHER, 0o755);
for (const folder of ["operator", "services"]) {
  for (const entry of readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })) {
    const program = relative(ROOT, entry.parentPath);
    if (entry.name === "main.ts") bundleOwnProgram(program);
  }
}
buildStarterProject();
for (const [file, text] of textsToPack()) write(join(PACKED_FOLDER, file), text);
await types;
