/** Lets one command at a time change a stack file. Pulumi's own lock covers only the state. */
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { refuse } from "../output/failure.ts";
import { findStackFile } from "./stacks.ts";

/** A lock is empty while it is being written. One that stays empty for longer was left by a command that was killed. */
const WRITING_MS = 5000;

export async function withFileLock<T>(directory: string, stack: string, run: () => Promise<T>): Promise<T> {
  const file = findStackFile(directory, stack);
  const lock = join(directory, dirname(file), `.${basename(file)}.lock`);
  if (!tryLock(lock)) {
    takeOver(lock);
    if (!tryLock(lock))
      refuse(
        `Another facectl is changing ${file}, so nothing was changed. Try again when it has ended (its lock is ${lock}).`,
      );
  }
  try {
    return await run();
  } finally {
    rmSync(lock, { force: true });
  }
}

/** Removes a stale lock under a second lock. Otherwise two commands could both find it stale, and both go on. */
function takeOver(lock: string): void {
  const takeover = `${lock}.lock`;
  removeIfStale(takeover);
  if (!tryLock(takeover)) return;
  removeIfStale(lock);
  rmSync(takeover, { force: true });
}

function removeIfStale(lock: string): void {
  try {
    const holder = readFileSync(lock, "utf8");
    const isStale = holder === "" ? Date.now() - statSync(lock).mtimeMs > WRITING_MS : !isAlive(Number(holder));
    // The holder may have ended since it was read, and another command may have the lock now.
    if (isStale && readFileSync(lock, "utf8") === holder) rmSync(lock);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
}

function tryLock(lock: string): boolean {
  try {
    writeFileSync(lock, String(process.pid), { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
