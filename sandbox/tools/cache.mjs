// The user's cache of tools. Plain JavaScript, for the launcher; cache.d.mts has the contracts.
import { createHash, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { findProgram, run, withProgress } from "./programs.mjs";

function cachePath(name, inputs) {
  const hash = createHash("sha256").update(JSON.stringify(inputs)).digest("hex").slice(0, 12);
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "face-infra", `${name}-${hash}`);
}

export async function cached(name, inputs, fill) {
  const entry = cachePath(name, inputs);
  if (existsSync(entry)) return entry;

  // A conda environment cannot be renamed, so an entry is published as a link to the folder that was filled.
  const folder = `${entry}.${randomBytes(4).toString("hex")}`;
  mkdirSync(dirname(entry), { recursive: true });
  rmSync(entry, { force: true }); // a link whose folder was deleted
  try {
    await fill(folder);
    symlinkSync(basename(folder), entry);
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    if (!existsSync(entry)) throw error; // otherwise another process was quicker
  }
  return entry;
}

export async function ensureCondaPackages(name, packages) {
  const prefix = await cached(name, packages, async (folder) => {
    const micromamba = findProgram("micromamba") ?? process.env.MAMBA_EXE;
    if (!micromamba) {
      throw new Error(
        `micromamba is needed to get ${packages.join(", ")}, and is not on the PATH.\n` +
          "Install it (https://mamba.readthedocs.io, or `brew install micromamba`) and run this again.",
      );
    }
    const args = ["create", "--yes", "--prefix", folder, "--override-channels", "--channel", "conda-forge"];
    await withProgress(`Getting ${name} from conda-forge`, "once, about a minute", () =>
      run(micromamba, [...args, ...packages]),
    );
  });
  return join(prefix, "bin");
}

export function ensureNode24() {
  return ensureCondaPackages("node", ["nodejs=24"]);
}
