import * as z from "zod";

export const policyException = z.object({
  rule: z.string().min(1).describe("The rule's id."),
  resource: z
    .string()
    .regex(/^[A-Z*][A-Za-z0-9*]*\/\S+$/, "Write Kind/name, as the finding does: FaceInstance/etl.")
    .describe("The object that the finding names, as Kind/name. A * stands for any run of characters."),
  reason: z.string().trim().min(1).describe("Why the breach is acceptable."),
  owner: z.string().trim().min(1).describe("Who answers for it."),
  expires: z.iso.date("Write a date as YYYY-MM-DD.").describe("The last day on which it applies, in UTC."),
});

/** An accepted finding. If it has a `namespace`, it covers only the objects in that namespace. */
export type PolicyException = z.output<typeof policyException> & { namespace?: string };

export type ExceptionState = "applies" | "expiring" | "expired" | "unused";

const DAY_MS = 24 * 60 * 60 * 1000;
const NOTICE_DAYS = 14;

export function isExpired(exception: PolicyException, now: Date): boolean {
  return now.getTime() >= Date.parse(exception.expires) + DAY_MS;
}

export function lastsOverAYear({ expires }: PolicyException, now: Date): boolean {
  return Date.parse(expires) > new Date(now).setUTCFullYear(now.getUTCFullYear() + 1);
}

export function stateOf(exception: PolicyException, matchesFinding: boolean, now: Date): ExceptionState {
  if (isExpired(exception, now)) return "expired";
  if (!matchesFinding) return "unused";
  return Date.parse(exception.expires) - now.getTime() <= NOTICE_DAYS * DAY_MS ? "expiring" : "applies";
}

export function describeException(exception: PolicyException, state: ExceptionState): string {
  const { rule, resource, reason, owner, expires } = exception;
  const verdicts: Record<ExceptionState, string> = {
    applies: `applies until ${expires}.`,
    expiring: `expires soon, on ${expires}. Fix the finding or renew the exception.`,
    expired: `expired on ${expires} and no longer applies. Fix the finding, and remove or renew the exception.`,
    unused: "matches no finding. Remove it, or correct its rule and resource.",
  };
  return `The exception to ${rule} for ${resource} (${owner}: ${reason}) ${verdicts[state]}`;
}
