/** The one place that runs the Pulumi CLI. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { EXIT, Failure } from "../output/failure.ts";

const NO_PULUMI = "The Pulumi CLI is not on the PATH. Install it: https://www.pulumi.com/docs/install/";

export interface PulumiOptions {
  cwd: string;
  env?: Record<string, string>;
  /** The standard input. Pass a secret this way, since arguments are visible to every process. */
  input?: string;
  /** Asks Pulumi to stop once it has saved its state. */
  signal?: AbortSignal;
  /** Receives each line of standard output. A line for which it gives true is left out of the result. */
  onLine?: (line: string) => boolean;
}

/**
 * Gives Pulumi's output, or throws its error text. Pulumi runs outside the terminal's process group, so Ctrl-C
 * reaches it once, through `signal`: a second SIGINT would end it on the spot, and leave its lock behind.
 */
export function runPulumi(
  args: readonly string[],
  { cwd, env, input, signal, onLine }: PulumiOptions,
): Promise<string> {
  return new Promise((done, fail) => {
    const options = { cwd, env: { ...process.env, ...env }, detached: process.platform !== "win32" };
    const child = spawn("pulumi", [...args, "--non-interactive", "--color=never"], options);
    let stdout = "";
    let stderr = "";
    createInterface(child.stdout).on("line", (line) => (stdout += onLine?.(line) ? "" : `${line}\n`));
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
    child.stdin.on("error", () => undefined).end(input);

    const interrupt = (): void => void child.kill("SIGINT");
    if (signal?.aborted) interrupt();
    signal?.addEventListener("abort", interrupt);
    child.on("error", () => fail(new Failure(EXIT.couldNotRun, NO_PULUMI)));
    child.on("close", (code) => {
      signal?.removeEventListener("abort", interrupt);
      if (code === 0) done(stdout);
      else fail(new Failure(EXIT.couldNotRun, stderr.trim() || stdout.trim()));
    });
  });
}
