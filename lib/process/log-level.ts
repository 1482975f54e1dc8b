import type { Log } from "./log.ts";

const LEVELS = ["debug", "info", "warn", "error"] as const;

/** Drops what is less severe than `least`. */
export function atLeast(least: Parameters<Log>[0], log: Log): Log {
  const shown = new Set(LEVELS.slice(LEVELS.indexOf(least)));
  return (level, msg, fields) => {
    if (shown.has(level)) log(level, msg, fields);
  };
}
