/** Asks the user a question on the terminal. */
import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { isTerminal } from "./terminal.ts";

interface Question {
  /** Whether what is typed stays off the screen. */
  isSecret?: boolean;
  signal?: AbortSignal;
}

/** Gives undefined if there is no terminal, and an empty text if the user presses Ctrl-C or Ctrl-D. */
export async function askUser(question: string, { isSecret, signal }: Question = {}): Promise<string | undefined> {
  if (!isTerminal(process.stdin)) return undefined;
  const output = isSecret ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const terminal = createInterface({ input: process.stdin, output, terminal: true });
  // While it reads, Ctrl-C is only a key.
  terminal.on("SIGINT", () => {
    terminal.close();
    process.kill(process.pid, "SIGINT");
  });
  const closed = new Promise<string>((resolve) => terminal.on("close", () => resolve("")));
  if (isSecret) process.stderr.write(question);
  const answer = await Promise.race([terminal.question(question, { signal }).catch(() => ""), closed]);
  terminal.close();
  if (isSecret) process.stderr.write("\n");
  return answer.trim();
}
