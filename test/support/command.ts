import assert from "node:assert/strict";
import { spawn, type ChildProcess } from "node:child_process";

export interface Result {
  code: number | null;
  stdout: string;
  /** Standard output and standard error together. */
  output: string;
}

export interface CommandOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string;
}

/** Runs a program to its end, whatever its exit code. */
export function command(program: string, args: string[], options: CommandOptions = {}) {
  const child: ChildProcess = spawn(program, args, { cwd: options.cwd, env: { ...process.env, ...options.env } });
  const result: Result = { code: null, stdout: "", output: "" };
  child.stdout!.setEncoding("utf8").on("data", (text) => (result.stdout += text));
  for (const stream of [child.stdout!, child.stderr!])
    stream.setEncoding("utf8").on("data", (text) => (result.output += text));
  child.stdin!.on("error", () => {}).end(options.input);
  const ended = new Promise<Result>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ ...result, code }));
  });
  return Object.assign(ended, { child, soFar: result });
}

export async function succeeds(running: Promise<Result>): Promise<Result> {
  const result = await running;
  assert.equal(result.code, 0, result.output.slice(-6000));
  return result;
}

/** Asserts a failure that says each of `expected` and shows no stack trace. */
export async function fails(running: Promise<Result>, ...expected: RegExp[]): Promise<Result> {
  const result = await running;
  assert.notEqual(result.code, 0, `it did not fail:\n${result.output.slice(-6000)}`);
  for (const pattern of expected) assert.match(result.output, pattern);
  assert.doesNotMatch(result.output, /\n\s+at .*:\d+:\d+/);
  return result;
}
