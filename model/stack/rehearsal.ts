/** What rehearsals have shown of a stack's releases. The newest are kept in a ConfigMap beside its record. */
import * as z from "zod";

export const REHEARSALS_NAME = "face-rehearsals";
export const REHEARSALS_KEY = "rehearsals.json";

const KEPT = 20;

const release = z.record(z.string(), z.string());

const checkResult = z.object({
  name: z.string(),
  passed: z.boolean(),
  seconds: z.number(),
  cause: z.string().optional(),
});
export type CheckResult = z.output<typeof checkResult>;

const boot = z.object({
  /** The release, with the digests that ran. */
  release,
  passed: z.boolean(),
  /** The time until the built-in checks passed. If they failed, `cause` says why, and no user's check ran. */
  readySeconds: z.number().optional(),
  cause: z.string().optional(),
  checks: z.array(checkResult),
});
export type Boot = z.output<typeof boot>;

const rehearsal = z.object({
  format: z.literal("1"),
  at: z.string(),
  backup: z.object({ id: z.string(), startedAt: z.string(), bytes: z.number() }),
  restoreSeconds: z.number(),
  candidate: boot,
  /** The boot of the deployed release on the data that the candidate left. It is absent if the two are equal. */
  rollback: boot.optional(),
});
export type Rehearsal = z.output<typeof rehearsal>;

/** Gives the rehearsals, oldest first. One that cannot be read is left out, and so passes no gate. */
export function readRehearsals(text = "[]"): Rehearsal[] {
  try {
    return (JSON.parse(text) as unknown[]).flatMap((stored) => rehearsal.safeParse(stored).data ?? []);
  } catch {
    return [];
  }
}

/** Appends a rehearsal. The parse drops its logs, since they may show the data. */
export function withRehearsal(earlier: readonly Rehearsal[], added: Rehearsal): string {
  return JSON.stringify([...earlier, rehearsal.parse(added)].slice(-KEPT));
}
