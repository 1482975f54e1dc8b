/** `face:promotion`: where a stack's releases come from, and when it takes them. */
import * as z from "zod";

const window = z.object({
  opens: z
    .string()
    .regex(/^(\S+ +){4}\S+$/, 'Write five cron fields in quotes, such as "0 22 * * mon-thu".')
    .describe("When it opens, as five cron fields."),
  minutes: z.int().min(1).max(44_640).describe("How long it stays open."),
  timeZone: z.string().min(1).describe("The zone of those fields, such as Europe/Paris."),
});
export type Window = z.output<typeof window>;

export const promotionSection = z.object({
  from: z
    .string()
    .regex(/^[\w.-]+$/, "Write a stack's name, as in its file's name.")
    .optional()
    .describe("The only stack that releases come from."),
  soakMinutes: z.number().min(0).default(0).describe("How long a release must have run there."),
  rehearse: z.boolean().optional().describe("Whether a release must have passed facectl rehearse for this stack."),
  backupAgeHours: z.number().positive().default(48).describe("How old the backup of that rehearsal may be."),
  wave: z.int().min(0).optional().describe("Lower waves get a release first, and stacks without one last."),
  window: window.optional().describe("The times at which it takes a new release."),
  ciEnvironment: z
    .string()
    .regex(/^[\w.-]{1,200}$/, "Use letters, digits, dashes, dots and underscores.")
    .optional()
    .describe("The GitHub environment of its deploys, which stacks may share; the stack's name if unset."),
  frozen: z
    .string()
    .max(500)
    .regex(/^(?!(true|false|yes|no|on|off)$)\s*\S/i, "Give the reason in words or, to end the freeze, remove the key.")
    .optional()
    .describe("Why it takes no new release for now."),
});
export type Promotion = z.output<typeof promotionSection>;
