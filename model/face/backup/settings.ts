/** The schema of `face:backup`. */
import { bech32 } from "@scure/base";
import * as z from "zod";
import * as field from "../../values/fields.ts";
import { readSchedule } from "./schedule.ts";

const DEFAULT_RCLONE_IMAGE = "docker.io/rclone/rclone:1.73.3";

const count = (fallback: number, description: string): z.ZodDefault<z.ZodInt> =>
  z.int().min(0).max(1000).default(fallback).describe(description);

const keep = z.object({
  last: z.int().min(1).max(1000).default(3).describe("The newest ones, of each kind."),
  daily: count(7, "The last of each day, for this many days that have one."),
  weekly: count(4, "The same for weeks."),
  monthly: count(6, "The same for months."),
});
export type Keep = z.output<typeof keep>;

/** Google Cloud Storage allows underscores in a bucket's name, so this does too. */
const bucket = z
  .string()
  .regex(/^(?!.*\.\.)[a-z0-9][-_.a-z0-9]{1,61}[a-z0-9]$/, "Use 3 to 63 lower-case letters, digits, dashes and dots.");

const roleArn = z
  .string()
  .regex(
    /^arn:aws[-a-z]*:iam::\d{12}:role\/[\w+=,.@/-]+$/,
    "Write a role's ARN, such as arn:aws:iam::111122223333:role/face-backup.",
  );

const workloadIdentity = z.object({
  roleArn: roleArn.optional().describe("The role of the backups under IRSA. Leave it out under EKS Pod Identity."),
  readerRoleArn: roleArn.optional().describe("The role of a rehearsal under IRSA, which may only read."),
});

/** Unlike a pattern, a refinement does not show the value, which may be the private key. */
const recipient = z
  .string()
  .refine((text) => /^age1(pq1[02-9ac-hj-np-z]+|[02-9ac-hj-np-z]{58})$/.test(text), {
    error: "Write a public key from age-keygen, which starts with age1.",
    abort: true,
  })
  .refine(
    (text) => Boolean(bech32.decodeUnsafe(text, false)),
    "Its checksum is wrong, so a letter is mistyped. Copy it again from age-keygen -y.",
  );

export const backupSection = z.object({
  url: field.httpUrl
    .refine((url) => /^https?:\/\/[^/@]+\/?$/.test(url), "Give only the scheme, the host and the port.")
    .describe("The S3 store for the backups, such as https://s3.eu-west-1.amazonaws.com."),
  bucket: bucket.describe("Its bucket. The first backup makes it, if it is absent and the keys may."),
  region: z
    .string()
    .regex(/^\w[\w.:-]{0,62}$/, "Write a region such as eu-west-1, or auto.")
    .default("us-east-1")
    .describe("Its region."),
  workloadIdentity: workloadIdentity
    .optional()
    .describe("Logs in as the pods' ServiceAccount on EKS, and not with keys."),
  prefix: z
    .string()
    .regex(/^\w[\w.-]*(\/\w[\w.-]*)*$/, "Write a folder such as face/prod, with no slash at either end.")
    .optional()
    .describe("The folder in that bucket; face:namespace if unset."),
  schedule: z
    .string()
    .superRefine((text, context) => {
      const { fault } = readSchedule(text);
      if (fault) context.addIssue({ code: "custom", message: fault });
    })
    .default("17 2 * * *")
    .describe("When to back up, as cron fields in UTC."),
  lateAfterHours: z
    .number()
    .positive()
    .optional()
    .describe("The age at which the last good backup is late; the schedule's longest gap and two hours if unset."),
  keep: keep.prefault({}).describe("Which backups are kept."),
  escrowTo: z
    .array(recipient)
    .default([])
    .describe("age recipients. Each backup then carries the envelope keys, encrypted for them."),
  checkpoints: z
    .boolean()
    .default(true)
    .describe("Whether a new backend image waits for a backup of the stopped writers."),
  moreBuckets: z.array(bucket).default([]).describe("Buckets of FACE's store to copy besides its own."),
  image: field.image.default(DEFAULT_RCLONE_IMAGE).describe("The rclone image."),
  env: z.array(field.envVar).max(100).optional().describe("More variables for rclone, such as RCLONE_TRANSFERS."),
  ...field.placement,
});
export type BackupSettings = z.output<typeof backupSection>;
