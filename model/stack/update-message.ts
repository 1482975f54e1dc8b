/** A deploy's message in Pulumi's own history, which outlasts the namespace: a line for people, and one of JSON. */
import * as z from "zod";
import { journalEntry, type JournalEntry } from "./journal.ts";

const lastingEntry = journalEntry
  .omit({ number: true, settings: true })
  .extend({ action: z.string(), outcome: journalEntry.shape.outcome.optional() });

/** It has an `outcome` only if that differs from the result of Pulumi's update. */
export type LastingEntry = z.output<typeof lastingEntry>;

type Act = Pick<LastingEntry, "action" | "from" | "to" | "restored">;

/** Says what was done, as in `promote from staging`. */
export function describeAction({ action, from, to, restored }: Act): string {
  return [action, from && `from ${from}`, to && `to ${to}`, restored && `of ${restored}`].filter(Boolean).join(" ");
}

/** Gives a clause for the reason, and one for each gate that was overridden. */
export function reasonsOf({ reason, overrides = [] }: Pick<JournalEntry, "reason" | "overrides">): string[] {
  const overridden = overrides.map((override) => `overrode ${override.gate}: ${override.reason}`);
  return reason ? [reason, ...overridden] : overridden;
}

export function formatUpdateMessage(entry: LastingEntry): string {
  const summary = [`facectl ${describeAction(entry)} by ${entry.by}`, ...reasonsOf(entry)].join("; ");
  return `${summary.replace(/\s+/g, " ")}\n${JSON.stringify(entry)}`;
}

/** Gives undefined for a message that this version of facectl did not write. */
export function parseUpdateMessage(message: string): LastingEntry | undefined {
  try {
    return lastingEntry.parse(JSON.parse(/^facectl .*\n(.*)$/.exec(message)?.[1] ?? ""));
  } catch {
    return undefined;
  }
}
