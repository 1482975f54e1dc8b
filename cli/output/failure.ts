import { messageOf } from "../../lib/process/log.ts";

export const EXIT = { ok: 0, finding: 1, couldNotRun: 2 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** Ends a command with a message and no stack trace. */
export class Failure extends Error {
  readonly exitCode: ExitCode;
  constructor(exitCode: ExitCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.exitCode = exitCode;
  }
}

export function exitCodeOf(error: unknown): ExitCode {
  return error instanceof Failure ? error.exitCode : EXIT.couldNotRun;
}

/** Ends a command with a finding. */
export function refuse(message: string): never {
  throw new Failure(EXIT.finding, message);
}

/** Ends a command that could not run. */
export function cannotRun(message: string): never {
  throw new Failure(EXIT.couldNotRun, message);
}

/** Ends a command that makes new files, before it has written any. */
export function cannotWrite(reason: string): never {
  cannotRun(`Nothing was written. ${reason}`);
}

/** Prints why a command has failed, and gives its exit code. With `json`, standard output gets that as its result. */
export function reportFailure(error: unknown, { json, stack }: { json?: boolean; stack?: string }): ExitCode {
  console.error(messageOf(error));
  if (json) console.log(JSON.stringify({ ok: false, stack, error: messageOf(error) }, undefined, 2));
  return exitCodeOf(error);
}
