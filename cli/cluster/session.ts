/** What the commands that deploy have in common: their output, their questions, Ctrl-C, and the messages they send. */
import { userInfo } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../lib/process/log.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { askUser } from "../output/ask.ts";
import { colourLines } from "../output/colour.ts";
import { oneLine } from "../output/diagnostics.ts";
import { EXIT, refuse, type ExitCode } from "../output/failure.ts";
import type { Named } from "../project/arguments.ts";
import { Engine } from "../project/engine.ts";
import { LiveInstallation, type ConnectOptions } from "./live-installation.ts";
import { sendNotices, type StackNotice } from "./notices.ts";

export type Say = (text: string) => void;

export interface CommonOptions {
  cwd: string;
  json?: boolean;
  wide?: boolean;
  reason?: string;
}

export type StackOptions = CommonOptions & Named;

export interface Session {
  directory: string;
  /** Why the user runs the command, for the history. */
  reason?: string;
  /** Prints a line for a person. With `--json` it goes to standard error. */
  say: Say;
  /** Prints like `say`, but keeps the text's line breaks. */
  print: Say;
  /** A signal that fires at Ctrl-C or SIGTERM. */
  interrupted: AbortSignal;
  /** Gives what the user typed, or undefined if there is no terminal. */
  ask: (question: string, options?: { isSecret?: boolean }) => Promise<string | undefined>;
  pause: (ms: number) => Promise<unknown>;
  connect: (config: StackConfig, options?: ConnectOptions) => Promise<LiveInstallation>;
  engine: (stack: string, env?: Record<string, string>) => Engine;
  /** What has happened so far. The receivers of `face:notify` are told of it when the command ends. */
  notices: StackNotice[];
}

/** Gives the name of whoever runs this command. In a pipeline, that is who has started it. */
export function actor(): string {
  return process.env.GITHUB_ACTOR ?? process.env.GITLAB_USER_LOGIN ?? userInfo().username;
}

/**
 * Runs a command. With `--json`, its result is all that reaches standard output. With `isQuiet`, standard output gets
 * only what the command itself writes there.
 */
export async function inSession(
  { cwd, json, isQuiet, reason }: CommonOptions & { isQuiet?: boolean },
  run: (session: Session) => Promise<{ ok: boolean }>,
): Promise<ExitCode> {
  const stream = json || isQuiet ? process.stderr : process.stdout;
  const print: Say = (text) => void stream.write(`${colourLines(text, stream)}\n`);
  const interruption = new AbortController();
  const interrupt = (): void => {
    print("Stopping. An update that is under way first saves its state.");
    interruption.abort();
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  const session: Session = {
    directory: cwd,
    reason: reason?.trim() || undefined,
    print,
    say: (text) => print(oneLine(text)),
    interrupted: interruption.signal,
    ask: (question, options) => askUser(question, { ...options, signal: interruption.signal }),
    pause: sleep,
    connect: (config, options) => LiveInstallation.connect(config, options),
    engine: (stack, env) => new Engine(cwd, stack, env),
    notices: [],
  };
  try {
    const result = await run(session);
    if (json) console.log(JSON.stringify(result, undefined, 2));
    return result.ok ? EXIT.ok : EXIT.finding;
  } catch (error) {
    // The last notice was only of a step, as when a restore has stopped the writers.
    const last = session.notices.at(-1)?.notice;
    if (last?.ok && last.event !== "deploy")
      Object.assign(last, { ok: false, outcome: "failed", cause: messageOf(error) });
    throw error;
  } finally {
    await sendNotices(session, session.notices);
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  }
}

/** Confirms an irreversible action. It rejects with `refusal` unless the user types the stack's name or gave --yes. */
export async function confirmByName(
  { ask }: Session,
  { stack, yes }: { stack: string; yes?: boolean },
  refusal: string,
): Promise<void> {
  const answer = yes ? stack : await ask("Type the stack's name to go on: ");
  if (answer !== stack) refuse(`${refusal}${answer === undefined ? " Without a terminal, add --yes." : ""}`);
}

/** Rejects if the user, on a terminal, does not agree. Without a terminal it goes on. */
export async function confirm({ ask }: Session, question: string): Promise<void> {
  const answer = (await ask(`${question} Type yes: `)) ?? "yes";
  if (answer !== "yes") refuse("Nothing was changed.");
}
