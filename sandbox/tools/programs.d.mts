import type { Readable } from "node:stream";

/** The full path of an executable in `path`, which defaults to the PATH. */
export function findProgram(name: string, path?: string): string | undefined;

/** Runs a program silently and gives its standard output. Rejects with the end of its output if it fails. */
export function run(
  command: string,
  args: readonly string[],
  options?: { cwd?: string; env?: NodeJS.ProcessEnv; input?: Readable },
): Promise<string>;

/** Announces a long step and its usual duration on standard error, and shows signs of life until it ends. */
export function withProgress<T>(activity: string, estimate: string, work: () => Promise<T>): Promise<T>;
