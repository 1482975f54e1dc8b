// Finds and runs other programs. Plain JavaScript, for the launcher; programs.d.mts has the contracts.
import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { clearInterval, setInterval } from "node:timers";

const HEARTBEAT_MS = 20_000;
const SHOWN_LINES = 20;

export function findProgram(name, path = process.env.PATH ?? "") {
  const candidates = path.split(delimiter).filter(Boolean);
  return candidates.map((folder) => join(folder, name)).find(isExecutable);
}

function isExecutable(file) {
  try {
    const stats = statSync(file);
    return stats.isFile() && (stats.mode & 0o111) !== 0;
  } catch {
    return false;
  }
}

export function run(command, args, { input, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { ...options, stdio: [input ? "pipe" : "ignore", "pipe", "pipe"] });
    let stdout = "";
    let both = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (both += text));
    // A program that stops reading says why with its exit code.
    input?.on("error", reject).pipe(child.stdin.on("error", () => input.destroy()));
    child.on("error", (error) => reject(new Error(`${command} could not be started: ${error.message}`)));
    child.on("close", (code, signal) => {
      if (code === 0) return resolve(stdout);
      const tail = both.trimEnd().split("\n").slice(-SHOWN_LINES).join("\n");
      reject(new Error(`${[basename(command), ...args].join(" ")} ended with ${signal ?? code}:\n${tail}`));
    });
  });
}

export async function withProgress(activity, estimate, work) {
  const started = Date.now();
  const elapsed = () => `${Math.round((Date.now() - started) / 1000)} s`;
  console.error(`${activity} (${estimate})`);
  const heartbeat = setInterval(() => console.error(`  ${activity}: ${elapsed()} so far`), HEARTBEAT_MS);
  try {
    const result = await work();
    console.error(`  ${activity}: done in ${elapsed()}`);
    return result;
  } finally {
    clearInterval(heartbeat);
  }
}
