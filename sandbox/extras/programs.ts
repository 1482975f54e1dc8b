/** Programs that only some tests need. Each is fetched or built when it is first asked for, and never by `npm start`. */
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { cached, ensureCondaPackages } from "../tools/cache.mjs";
import { run } from "../tools/programs.mjs";
import { ensureGoProgram } from "../tools/source-build.ts";

/** The Kubernetes project's evaluator of NetworkPolicies. */
export function ensureEnforcer(): Promise<string> {
  return ensureGoProgram({ name: "enforcer", module: join(import.meta.dirname, "enforcer"), main: "." });
}

export async function ensureMinio(): Promise<string> {
  return join(await ensureCondaPackages("minio", ["minio-server=2025.01.20"]), "minio");
}

/** Gives the folder that has `crane` and `cosign`. */
export function ensureImageTools(): Promise<string> {
  return ensureCondaPackages("image-tools", ["crane=0.21.6", "cosign=3.0.4"]);
}

export async function ensureTraefik(): Promise<string> {
  return join(await ensureCondaPackages("traefik", ["traefik=3"]), "traefik");
}

/** Gives Debian's `program`. Its package is unpacked into the cache, since installing it would add a service. */
export async function unpackDebianProgram(name: string, program = name): Promise<string> {
  const root = await cached(name, "debian", async (cwd) => {
    await mkdir(cwd, { recursive: true });
    await run("apt-get", ["update"]).catch(() => undefined);
    await run("apt-get", ["download", name], { cwd });
    const [archive = ""] = await readdir(cwd);
    await run("dpkg-deb", ["--extract", archive, "."], { cwd });
    await rm(join(cwd, archive));
  });
  return join(root, "usr/bin", program);
}

/** Gives the folder that has `act`, which runs GitHub's workflows. */
export function ensureAct(): Promise<string> {
  return ensureCondaPackages("act", ["act=0.2.87"]);
}

/** Gives the folders that have `gitlab-ci-local` and the `rsync` that it needs. */
export async function ensureGitLabRunner(): Promise<string[]> {
  const version = "gitlab-ci-local@4.75.1";
  const root = await cached("gitlab-ci-local", version, async (folder) => {
    await run("npm", ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", version]);
  });
  return [join(root, "node_modules/.bin"), await ensureCondaPackages("rsync", ["rsync"])];
}
