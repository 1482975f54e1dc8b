import { log, messageOf } from "./log.ts";

/** The time allowed for a drain. It fits in a pod's grace period of 30 s, even after a short preStop hook. */
const DRAIN_LIMIT_MS = 25_000;

/**
 * Runs a program until a signal ends it. `start` gives the function that drains it. An error that nothing catches, and
 * a drain that takes too long, end the process with code 1 and one line in the log.
 */
export function runProgram(name: string, start: () => Promise<() => Promise<void>>): void {
  const fail = (error: unknown): never => {
    log("error", `${name} cannot go on`, { error: messageOf(error) });
    process.exit(1);
  };
  // Until it has started, there is nothing to drain.
  let drain = (): Promise<void> => Promise.resolve();
  const stop = (): void => {
    setTimeout(() => fail("the drain took too long"), DRAIN_LIMIT_MS);
    drain().then(() => process.exit(0), fail);
  };
  process.on("uncaughtException", fail).once("SIGTERM", stop).once("SIGINT", stop);
  start().then((started) => (drain = started), fail);
}
