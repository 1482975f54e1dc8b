import { cp, mkdir, readdir, readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { cached, ensureCondaPackages } from "./cache.mjs";
import { findProgram, run, withProgress } from "./programs.mjs";

const SOURCES = join(import.meta.dirname, "go");

/** No inlining and no debug data: the binaries are a little slower, and build much sooner. */
const QUICK_BUILD = ["-trimpath", "-gcflags=all=-l -dwarf=false"];
const FLAGS = [
  ...QUICK_BUILD,
  "-gcflags=github.com/pulumi/pulumi-kubernetes/sdk/...=-N -l -dwarf=false",
  "-ldflags=-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v3.277.0",
];

/** Two Go modules, because the Kubernetes provider does not compile against the newer engine. */
const BUILDS = [
  { module: "engine", output: "/", packages: ["github.com/pulumi/pulumi/pkg/v3/cmd/pulumi", "./..."] },
  { module: "kubernetes", output: "/pulumi-resource-kubernetes", packages: ["."] },
];

/**
 * Builds Pulumi's real engine and Kubernetes provider, and stand-ins for the Node language host and the random
 * provider, whose sources are not published as Go modules. Gives the folder that holds all four.
 */
export async function buildPulumiFromSource(): Promise<string> {
  return cached("pulumi-source", [FLAGS, await readSources(SOURCES)], async (folder) => {
    const go = await ensureGo();
    const env = { ...process.env, GOGC: "400", GOWORK: "off" };
    await mkdir(folder);
    await withProgress("Building Pulumi from Go modules", "once, about 11 minutes on two cores", async () => {
      for (const { module, output, packages } of BUILDS) {
        await run(go, ["build", ...FLAGS, "-o", folder + output, ...packages], { cwd: join(SOURCES, module), env });
      }
    });
  });
}

/** A program that is built from a Go module of its own. */
export interface GoProgram {
  name: string;
  /** The folder of its go.mod. */
  module: string;
  /** The package that has its `main`. */
  main: string;
  flags?: readonly string[];
}

/** Gives the path of a static binary, which is built again only when the module's folder or the flags change. */
export async function ensureGoProgram({ name, module, main, flags = [] }: GoProgram): Promise<string> {
  const built = await cached(name, [flags, await readSources(module)], (folder) =>
    buildProgram({ name, module, main, flags }, folder),
  );
  return join(built, name);
}

/** A program that is built within a copy of someone else's Go module. */
export interface OverlaidGoProgram extends Pick<GoProgram, "name" | "main"> {
  /** The module's path and version, as `path@version`. */
  upstream: string;
  /** The module's hash, as go.sum would have it. */
  sum: string;
  /** The folder whose files are added to the copy, or replace its own. */
  overlay: string;
}

/** Gives the path of a static binary, and that of the module's copy. */
export async function ensureOverlaidGoProgram({
  name,
  main,
  upstream,
  sum,
  overlay,
}: OverlaidGoProgram): Promise<{ program: string; source: string }> {
  const built = await cached(name, [upstream, await readSources(overlay)], async (folder) => {
    const module = join(folder, "source");
    await mkdir(folder);
    const json = await run(await ensureGo(), ["mod", "download", "-json", upstream], { cwd: folder });
    const { Dir, Sum } = JSON.parse(json) as { Dir: string; Sum: string };
    if (Sum !== sum) throw new Error(`${upstream} has the hash ${Sum}, and should have ${sum}.`);
    await cp(Dir, module, { recursive: true });
    await run("chmod", ["-R", "u+w", module]);
    await cp(overlay, module, { recursive: true });
    await buildProgram({ name, module, main }, folder);
  });
  return { program: join(built, name), source: join(built, "source") };
}

async function buildProgram({ name, module, main, flags = [] }: GoProgram, folder: string): Promise<void> {
  const go = await ensureGo();
  const env = { ...process.env, CGO_ENABLED: "0", GOGC: "400", GOWORK: "off" };
  await withProgress(`Building ${name} from Go modules`, "once, about 3 minutes on two cores", () =>
    run(go, ["build", ...QUICK_BUILD, ...flags, "-o", join(folder, name), main], { cwd: module, env }),
  );
}

async function readSources(folder: string): Promise<string[][]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return Promise.all(files.sort().map(async (file) => [relative(folder, file), await readFile(file, "utf8")]));
}

/** The user's Go, if it accepts the modules' Go version. Otherwise conda-forge's, which may lag, fetches that version. */
export async function ensureGo(): Promise<string> {
  const foundGo = findProgram("go");
  const cwd = join(SOURCES, "engine");
  if (foundGo && (await run(foundGo, ["list", "-m"], { cwd }).catch(() => undefined))) return foundGo;
  const go = join(await ensureCondaPackages("go", ["go-nocgo>=1.26"]), "go");
  const root = await run(go, ["env", "GOROOT"], { cwd, env: { ...process.env, GOTOOLCHAIN: "auto" } });
  return join(root.trim(), "bin", "go");
}
