/** The gates that say when a stack takes a new release. They need no cluster. */
import type { StackConfig } from "../../model/stack/stack.ts";

export interface Timing {
  gate: "frozen" | "window";
  passes: boolean;
  reason: string;
}

/** Evaluates the timing gates that the stack has configured. */
export async function checkTiming(stack: string, { promotion }: StackConfig, now = new Date()): Promise<Timing[]> {
  const { frozen, window } = promotion ?? {};
  const gates: Timing[] = frozen ? [{ gate: "frozen", passes: false, reason: `${stack} is frozen: ${frozen}` }] : [];
  if (!window) return gates;
  const opening = (await import("../../model/stack/window.ts")).openingOf(window, now);
  const passes = opening !== undefined && opening <= now;
  const local = (time: number): string =>
    `${new Date(time).toLocaleString("sv", { timeZone: window.timeZone }).slice(0, 16)} in ${window.timeZone}`;
  const when = !opening ? "never opens" : passes ? "is open" : `opens at ${local(opening.getTime())}`;
  return [...gates, { gate: "window", passes, reason: `the window of ${stack} ${when}` }];
}
