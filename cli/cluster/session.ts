/** What the commands that deploy have in common: their output, Ctrl-C, and one run at a time for each stack file. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { StackConfig } from "../../model/stack/stack.ts";
import { oneLine } from "../output/diagnostics.ts";
import { Engine } from "../project/engine.ts";
import { EXIT, Failure, type ExitCode } from "../output/failure.ts";
import { LiveInstallation } from "./live-installation.ts";

export type Say = (text: string) => void;

export interface CommonOptions {
  cwd: string;
  json?: boolean;
}

export interface Session {
  directory: string;
  /** Prints a line for a person. With `--json` it goes to standard error. */
  say: Say;
  /** Prints like `say`, but keeps the text's line breaks. */
  print: Say;
  /** A signal that fires at Ctrl-C or SIGTERM. */
  interrupted: AbortSignal;
  /** Gives what the user typed, or undefined if there is no terminal. */
  ask: (question: string) => Promise<string | undefined>;
  pause: (ms: number) => Promise<unknown>;
  connect: (config: StackConfig) => Promise<LiveInstallation>;
  engine: (stack: string, env?: Record<string, string>) => Engine;
}

/**
 * Runs a command. With `--json`, its result, or its failure, is all that reaches standard output.
 * With `isQuiet`, standard output gets only what the command itself writes there.
 */
export async function inSession(
  { cwd, json, isQuiet }: CommonOptions & { isQuiet?: boolean },
  run: (session: Session) => Promise<{ ok: boolean }>,
): Promise<ExitCode> {
  const print: Say = json || isQuiet ? console.error : console.log;
  const interruption = new AbortController();
  const interrupt = (): void => {
    print("Stopping. An update that is under way first saves its state.");
    interruption.abort();
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  try {
    const result = await run({
      directory: cwd,
      print,
      say: (text) => print(oneLine(text)),
      interrupted: interruption.signal,
      ask: (question) => ask(question, interruption.signal),
      pause: sleep,
      connect: (config) => LiveInstallation.connect(config),
      engine: (stack, env) => new Engine(cwd, stack, env),
    });
    if (json) console.log(JSON.stringify(result, undefined, 2));
    return result.ok ? EXIT.ok : EXIT.finding;
  } catch (error) {
    if (json && error instanceof Error) console.log(JSON.stringify({ ok: false, error: error.message }, undefined, 2));
    throw error;
  }
}

/** Confirms an irreversible action. It rejects with `refusal` unless the user types the stack's name or gave --yes. */
export async function confirmByName(
  { ask }: Session,
  { stack, yes }: { stack: string; yes?: boolean },
  refusal: string,
): Promise<void> {
  const answer = yes ? stack : await ask("Type the stack's name to go on: ");
  if (answer !== stack)
    throw new Failure(EXIT.finding, `${refusal}${answer === undefined ? " Without a terminal, add --yes." : ""}`);
}

async function ask(question: string, signal: AbortSignal): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  const terminal = createInterface(process.stdin, process.stderr);
  const answer = await terminal.question(question, { signal }).catch(() => "");
  terminal.close();
  return answer.trim();
}

/** Locks the stack file while `run` runs. Pulumi's own lock covers only the state. */
export async function withFileLock<T>(directory: string, file: string, run: () => Promise<T>): Promise<T> {
  const lock = join(directory, dirname(file), `.${basename(file)}.lock`);
  if (!tryLock(lock)) {
    const holder = Number(readFileSync(lock, "utf8"));
    // An empty lock is one that is being written.
    if (holder !== 0 && !isAlive(holder)) rmSync(lock, { force: true });
    if (!tryLock(lock)) {
      const message = `Another facectl is changing ${file}, so nothing was changed. Try again when it has ended (its lock is ${lock}).`;
      throw new Failure(EXIT.finding, message);
    }
  }
  try {
    return await run();
  } finally {
    rmSync(lock, { force: true });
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
