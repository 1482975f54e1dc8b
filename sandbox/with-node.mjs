// Runs a command with a Node that can load this project, and with the project's packages installed.
//   node sandbox/with-node.mjs [--check-host] <command> [args]
// It has to work on a fresh clone under Node 20, so it and its imports are plain JavaScript with no dependencies.
import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { sandboxObstacle } from "./host.mjs";
import { ensureNode24 } from "./tools/cache.mjs";
import { run, withProgress } from "./tools/programs.mjs";

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));

/** Node runs TypeScript without a flag from 22.18 and from 23.6. */
function stripsTypes(version) {
  const [major, minor] = version.split(".").map(Number);
  return major > 23 || (major === 23 && minor >= 6) || (major === 22 && minor >= 18);
}

/** Compares the lock file with npm's record of what it installed, which lacks other platforms' optional packages. */
function packagesAreCurrent() {
  const record = join(ROOT, "node_modules", ".package-lock.json");
  if (!existsSync(record)) return false;
  const [locked, installed] = [join(ROOT, "package-lock.json"), record].map(
    (file) => JSON.parse(readFileSync(file, "utf8")).packages,
  );
  return Object.entries(locked).every(([path, { version, integrity, optional }]) =>
    installed[path]
      ? installed[path].version === version && installed[path].integrity === integrity
      : optional || !path,
  );
}

/** Ends this process as the command ends: with its exit code, or by its signal. */
function handOver(command, args, env) {
  const child = spawn(command, args, { env, stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", (error) => fail(`${command} could not be started: ${error.message}`));
  child.on("exit", (code, signal) => {
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
    process.exit(code ?? 128 + constants.signals[signal]);
  });
}

function fail(message) {
  console.error(message);
  process.exit(2);
}

async function main(argv) {
  const checkHost = argv[0] === "--check-host";
  const [command, ...args] = argv.slice(checkHost ? 1 : 0);
  if (!command) fail("usage: node sandbox/with-node.mjs [--check-host] <command> [args]");

  const obstacle = checkHost && sandboxObstacle();
  if (obstacle) {
    console.error(`This host cannot run the sandbox: ${obstacle}.`);
    console.error("The policy preview, which needs no cluster, runs instead.");
  }

  const nodeFolder = stripsTypes(process.versions.node) ? dirname(process.execPath) : await ensureNode24();
  const PATH = [join(ROOT, "node_modules", ".bin"), nodeFolder, process.env.PATH].join(delimiter);
  const env = { ...process.env, PATH };
  if (!packagesAreCurrent()) {
    await withProgress("Installing npm packages", "about a minute", () =>
      run("npm", ["ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund"], { cwd: ROOT, env }),
    );
  }
  handOver(command, args, env);
}

main(process.argv.slice(2)).catch((error) => fail(error.message));
