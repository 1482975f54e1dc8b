/** A stack's window for new releases. Only a stack that has one loads this. */
import { Cron } from "croner";
import type { Window } from "../config/promotion.ts";
import type { Problem } from "../values/problem.ts";

/** When the window next opens, or undefined if it never does. The time is at or before `now` if it is open. */
export function openingOf({ opens, minutes, timeZone }: Window, now: Date): Date | undefined {
  return new Cron(opens, { timezone: timeZone }).nextRun(new Date(now.getTime() - minutes * 60_000)) ?? undefined;
}

export function checkWindow(window: Window): Problem[] {
  const problem = (key: string, what: string, fix: string): Problem[] => [
    { path: ["promotion", "window", key], what, fix },
  ];
  try {
    new Date().toLocaleString("en", { timeZone: window.timeZone });
  } catch {
    return problem("timeZone", "there is no such zone", "Write its IANA name, such as Europe/Paris or UTC.");
  }
  const fix = 'Write the minute, the hour, the day, the month and the weekday, such as "0 22 * * mon-thu".';
  try {
    return openingOf(window, new Date()) ? [] : problem("opens", "no day fits it", fix);
  } catch {
    return problem("opens", "it is no cron expression", fix);
  }
}
