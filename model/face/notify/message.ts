/** What a receiver is told, in words that suit any service. */
import { describeRelease, type Release } from "../../config/release.ts";
import type { Event } from "./settings.ts";

/** One thing that has happened to a stack. A webhook gets these fields as they are. */
export interface Notice {
  event: Event;
  /** A backup's pod knows only its namespace. */
  stack?: string;
  namespace: string;
  /** What was done, as in `promote from staging`. */
  action: string;
  outcome: string;
  ok: boolean;
  by?: string;
  release?: Release;
  cause?: string;
  reason?: string;
  overrides?: { gate: string; reason: string }[];
}

export interface Message {
  /** The last part of a CloudEvent's type. */
  type: Event | "wave";
  subject: string;
  ok: boolean;
  title: string;
  lines: string[];
  data: object;
}

export function eventsOf({ event, overrides = [] }: Notice): Event[] {
  return overrides.length > 0 ? [event, "override"] : [event];
}

export function messageOfNotice(notice: Notice): Message {
  const { event, ok, by, release, action, outcome } = notice;
  const subject = subjectOf(notice);
  const lines = [release && `Release: ${describeRelease(release)}`, by && `By: ${by}`, ...remarksOn(notice)];
  const title = `${subject}: ${action}: ${outcome}`;
  return { type: event, subject, ok, title, lines: lines.filter((line) => line !== undefined), data: notice };
}

/** One message for a whole wave. It has a line for each stack, and those that went wrong come first. */
export function messageOfWave(wave: number, notices: readonly Notice[]): Message {
  const failures = notices.filter(({ ok }) => !ok).length;
  const lines = notices
    .toSorted((a, b) => Number(a.ok) - Number(b.ok))
    .map((notice) => [`${subjectOf(notice)}: ${notice.action}: ${notice.outcome}.`, ...remarksOn(notice)].join(" "));
  const releases = new Set(notices.flatMap(({ release }) => (release ? `Release: ${describeRelease(release)}` : [])));
  const people = new Set(notices.flatMap(({ by }) => (by ? `By: ${by}` : [])));
  return {
    type: "wave",
    subject: String(wave),
    ok: failures === 0,
    title: `Wave ${wave}: ${failures === 0 ? "done" : `${failures} of ${notices.length} need attention`}`,
    lines: [...(releases.size === 1 ? releases : []), ...people, ...lines],
    data: { wave, notices },
  };
}

function subjectOf({ stack, namespace }: Notice): string {
  return stack ?? namespace;
}

function remarksOn({ cause, reason, overrides = [] }: Notice): string[] {
  const overridden = overrides.map((override) => `Overrode ${override.gate}: ${override.reason}`);
  return [cause, reason && `Reason: ${reason}`, ...overridden].filter((line): line is string => Boolean(line));
}
