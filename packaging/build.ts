/** `npm run prepare`: compiles the package into dist/ for installs, since Node strips no types under node_modules. */
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";
import { promisify } from "node:util";
import { build, type Plugin } from "esbuild";
import { REQUIRE_SHIM } from "../lib/bundle.ts";
import { bundleOwnProgram } from "../lib/programs.ts";
import { buildStarterProject } from "../cli/starter.ts";

const ROOT = dirname(import.meta.dirname);
const DIST = join(ROOT, "dist");

const LIBRARY = {
  index: "components/index.ts",
  frontier: "components/frontier/index.ts",
  "tenant-runtime": "components/tenant-runtime/index.ts",
  policies: "policies/index.ts",
};

/** What a checkout makes when it is asked, an install has ready: each `x.ts` with an `x.installed.ts` gives way to it. */
const installedVariants: Plugin = {
  name: "installed-variants",
  setup(own) {
    own.onResolve({ filter: /\/(programs|starter)\.ts$/ }, ({ resolveDir, path }) => ({
      path: join(resolveDir, path.replace(/\.ts$/, ".installed.ts")),
    }));
  },
};

/** Whatever is not Pulumi goes inside, so a command reads a few files, and a user's other packages change nothing. */
async function bundle(entryPoints: Record<string, string>, minify: boolean): Promise<void> {
  await build({
    entryPoints,
    minify,
    absWorkingDir: ROOT,
    outdir: DIST,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node22",
    external: ["@pulumi/*"],
    banner: { js: REQUIRE_SHIM },
    plugins: [installedVariants],
  });
}

function write(file: string, text: string): void {
  mkdirSync(dirname(join(DIST, file)), { recursive: true });
  writeFileSync(join(DIST, file), text);
}

rmSync(DIST, { recursive: true, force: true });
const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
const types = promisify(execFile)(process.execPath, [
  tsc,
  "--project",
  join(import.meta.dirname, "tsconfig.types.json"),
]);
await Promise.all([bundle(LIBRARY, false), bundle({ facectl: "cli/facectl.ts" }, true)]);
for (const folder of ["operator", "services"]) {
  for (const entry of readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })) {
    const program = relative(ROOT, entry.parentPath);
    if (entry.name === "main.ts") write(`programs/${program}.mjs`, bundleOwnProgram(program));
  }
}
write("starter.json", JSON.stringify(buildStarterProject()));
await types;
