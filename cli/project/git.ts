/** What the commands ask of the git repository around a project. */
import { execFileSync } from "node:child_process";

/** Gives git's output. It throws an error whose message is the first line of git's own. */
export function git(cwd: string, args: readonly string[], options: { input?: string; env?: object } = {}): Buffer {
  try {
    const env = { ...process.env, ...options.env };
    return execFileSync("git", args, { cwd, input: options.input, env, stdio: "pipe", maxBuffer: Infinity });
  } catch (error) {
    const said = String((error as { stderr?: Buffer }).stderr ?? "Install git.");
    throw new Error(said.split("\n", 1)[0], { cause: error });
  }
}

/** Gives the lines of git's output, or undefined if git fails. */
export function tryGit(cwd: string, ...args: string[]): string[] | undefined {
  try {
    return String(git(cwd, args)).split("\n").filter(Boolean);
  } catch {
    return undefined;
  }
}

/** Gives the commit that is checked out, if it has `file` and no tracked file differs from it. */
export function findCleanCommit(cwd: string, file: string): string | undefined {
  const isTracked = tryGit(cwd, "ls-files", "--error-unmatch", "--", file) !== undefined;
  const isClean = isTracked && tryGit(cwd, "status", "--porcelain", "--untracked-files=no")?.length === 0;
  return isClean ? tryGit(cwd, "rev-parse", "HEAD")?.[0] : undefined;
}
