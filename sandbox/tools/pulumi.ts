import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, readFile, readlink, rename, rm, symlink, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { delimiter, dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { cached } from "./cache.mjs";
import { findProgram, withProgress } from "./programs.mjs";
import { buildPulumiFromSource } from "./source-build.ts";

export interface Pulumi {
  /** The folder that holds the `pulumi` command. */
  readonly bin: string;
  /** A source build keeps its providers in `bin`; an official engine downloads its own. */
  readonly origin: "path" | "release" | "source";
}

const PROVIDERS = ["kubernetes", "random"];
const require = createRequire(import.meta.url);

/**
 * Finds or gets Pulumi: the one on the PATH, else the official release, else a build from Go modules.
 * `FACE_TOOLCHAIN=source` goes straight to the last.
 */
async function ensurePulumi(): Promise<Pulumi> {
  if (process.env.FACE_TOOLCHAIN !== "source") {
    const onPath = findProgram("pulumi");
    // With a sandbox's variables set, the one on the PATH may be a source build, which has its providers beside it.
    if (onPath && !existsSync(`${onPath}-resource-random`)) return { bin: dirname(onPath), origin: "path" };
    const release = await installRelease().catch(() => undefined);
    if (release) return { bin: join(release, "bin"), origin: "release" };
  }
  return { bin: await buildPulumiFromSource(), origin: "source" };
}

function installRelease(): Promise<string> {
  return cached("pulumi-release", packageVersion("pulumi"), async (root) => {
    // A closed network may drop packets, and the installer has no time limit of its own.
    await fetch("https://get.pulumi.com/install.sh", { method: "HEAD", signal: AbortSignal.timeout(3000) });
    const { PulumiCommand } = await import("@pulumi/pulumi/automation/index.js");
    await withProgress("Downloading Pulumi", "once, about a minute", () => PulumiCommand.install({ root }));
  });
}

/**
 * The variables to lay over `process.env` so that `pulumi` keeps its state, plugins and passphrase in `stateDir`
 * and ignores the user's own login. Needs neither a cluster nor root.
 */
export async function pulumiEnvironment(stateDir: string, found?: Pulumi): Promise<Record<string, string>> {
  const pulumi = found ?? (await ensurePulumi());
  const home = resolve(stateDir, "pulumi-home");
  const backend = resolve(stateDir, "pulumi-state");
  for (const folder of [home, backend]) await mkdir(folder, { recursive: true, mode: 0o700 });
  for (const name of PROVIDERS) await linkProvider(name, pulumi, home);

  const path = [pulumi.bin, dirname(process.execPath), ...(process.env.PATH?.split(delimiter) ?? [])];
  return {
    PATH: [...new Set(path)].join(delimiter),
    PULUMI_HOME: home,
    PULUMI_BACKEND_URL: pathToFileURL(backend).href,
    PULUMI_CONFIG_PASSPHRASE: await ensurePassphrase(resolve(stateDir, "passphrase")),
    PULUMI_SKIP_UPDATE_CHECK: "true",
    NODE_COMPILE_CACHE: resolve(stateDir, "compile-cache"),
    ...(pulumi.origin === "source" && {
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
      PULUMI_IGNORE_AMBIENT_PLUGINS: "true", // or each run warns that the providers are on the PATH
    }),
  };
}

/** Puts a source-built provider where the engine looks for the npm package's version, or takes it away again. */
async function linkProvider(name: string, pulumi: Pulumi, home: string): Promise<void> {
  const program = `pulumi-resource-${name}`;
  const folder = join(home, "plugins", `resource-${name}-v${packageVersion(name)}`);
  const wanted = pulumi.origin === "source" ? join(pulumi.bin, program) : undefined;
  const path = join(folder, program);
  if ((await readlink(path).catch(() => undefined)) === wanted) return;
  if (!wanted) return rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await rename(await draftOf(path, (draft) => symlink(wanted, draft)), path);
}

/** Makes a file beside `path`, to be moved there whole: two processes may prepare one state folder at once. */
async function draftOf(path: string, make: (draft: string) => Promise<void>): Promise<string> {
  const draft = `${path}.${randomBytes(6).toString("hex")}`;
  await make(draft);
  return draft;
}

/** The state's secrets are sealed with this passphrase, so it is written once and never replaced. */
async function ensurePassphrase(file: string): Promise<string> {
  if (!existsSync(file)) {
    const draft = await draftOf(file, (draft) => writeFile(draft, randomBytes(24).toString("hex"), { mode: 0o600 }));
    await link(draft, file).catch((error: unknown) => {
      if (!existsSync(file)) throw error; // otherwise another process was quicker
    });
    await rm(draft);
  }
  return readFile(file, "utf8");
}

function packageVersion(name: string): string {
  return (require(`@pulumi/${name}/package.json`) as { version: string }).version;
}
