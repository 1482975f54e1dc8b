/**
 * The record: the ConfigMap that is applied last in each system's namespace. It gives the policy pack its inputs, says
 * what is deployed, and, being protected and dependent on all else, stops a `destroy` before anything is deleted.
 */
import * as z from "zod";
import { policyException } from "../config/exceptions.ts";
import { isSameRelease, type Release } from "../config/release.ts";
import { compact, type Manifest } from "../kube/manifest.ts";
import { secretKeysOf } from "../kube/objects.ts";
import { parseImage } from "../pod/image.ts";
import { containersOf } from "../pod/inspect.ts";
import { canonicalJson } from "../values/digest.ts";
import { ENVIRONMENTS } from "../values/fields.ts";
import { namespaceOf } from "./plan.ts";
import type { Plan, PlanInputs } from "./types.ts";
import { STORED_FORMAT, VERSION } from "./version.ts";

export const RECORD_NAME = "face-installation";

/** This many cover the releases that the history keeps. */
const MOST_EARLIER_DIGESTS = 200;

const json = <T extends z.ZodType>(schema: T): z.ZodPreprocess<T> =>
  z.preprocess((text, context) => {
    try {
      return JSON.parse(String(text)) as unknown;
    } catch {
      context.addIssue("not JSON");
      return z.NEVER;
    }
  }, schema);

const recordData = z.object({
  format: z.literal("1"),
  /** The version of face-infra that deployed it, from 0.3.0 on. */
  version: z.string().optional(),
  environment: z.enum(ENVIRONMENTS),
  /** The config key that holds the system, unless its keys are at the top level. */
  section: z.string().optional(),
  exceptions: json(z.array(policyException)),
  secrets: json(
    z.array(z.object({ name: z.string(), keys: z.array(z.string()), source: z.enum(["stack", "existing", "absent"]) })),
  ),
  /** The pods of the user's checks. They are no resources, so the policy pack can see them only here. */
  checks: json(z.array(z.custom<Manifest>())).optional().catch(undefined),
  signedImages: json(z.array(z.string())).optional().catch(undefined),
  /** The digests that have passed the gate `signed`, the oldest first. */
  acceptedDigests: json(z.array(z.string())).optional().catch(undefined),
  release: json(z.record(z.string(), z.string())),
  /** When the update that brought this release began. */
  since: z.string().optional(),
  previousRelease: json(z.record(z.string(), z.string())).optional(),
});
export type RecordData = z.output<typeof recordData>;

export type DeployedRelease = Pick<RecordData, "release" | "since" | "previousRelease">;

export function buildRecord(namespace: string, data: unknown): Manifest {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: RECORD_NAME, namespace }, data };
}

/** The part of the record's data that the rules read. */
export function recordDataOf(plan: Plan, namespace: string): Record<string, string | undefined> {
  const managed = plan.declared.filter(({ object }) => object.kind === "Secret" && namespaceOf(object) === namespace);
  const existing = plan.existingSecrets.filter((secret) => secret.namespace === namespace);
  const secrets = [
    ...managed.map(({ object }) => ({ name: object.metadata.name, keys: secretKeysOf(object), source: "stack" })),
    ...existing.map(({ name, keys, absent }) => ({ name, keys, source: absent ? "absent" : "existing" })),
  ];
  const checks = plan.checkPods.flatMap(({ object }) => (namespaceOf(object) === namespace ? object : []));
  const running = [...plan.pods, ...plan.checkPods]
    .filter(({ object }) => namespaceOf(object) === namespace)
    .flatMap(({ pod }) => containersOf(pod).map(({ image }) => image));
  const signedImages = plan.signedImages?.[namespace]?.filter((image) => running.includes(image)).sort();
  return compact({
    format: "1",
    version: VERSION,
    storedFormat: String(STORED_FORMAT),
    environment: plan.environment,
    section: plan.sections?.[namespace]?.[0]?.toString(),
    exceptions: canonicalJson(plan.exceptions),
    secrets: canonicalJson(secrets),
    checks: checks.length > 0 ? canonicalJson(checks) : undefined,
    signedImages: signedImages && canonicalJson(signedImages),
  });
}

/** Gives the record's `acceptedDigests`, for a Plan that has passed the gate `signed`. */
export function acceptedDigestsOf({ signedImages }: Plan, deployed: RecordData | undefined): string | undefined {
  if (!signedImages) return undefined;
  const current = new Set(
    Object.values(signedImages)
      .flat()
      .flatMap((image = "") => parseImage(image).digest ?? []),
  );
  const earlier = (deployed?.acceptedDigests ?? []).filter((digest) => !current.has(digest));
  return canonicalJson([...earlier.slice(-MOST_EARLIER_DIGESTS), ...current]);
}

/** The rest of the record's data, which changes only when the release does. */
export function releaseDataOf(
  release: Release,
  deployed: RecordData | undefined,
  now: Date,
): Record<string, string | undefined> {
  const isKept = deployed !== undefined && isSameRelease(deployed.release, release);
  const previous = isKept ? deployed.previousRelease : deployed?.release;
  return {
    release: canonicalJson(release),
    since: (isKept ? deployed.since : undefined) ?? now.toISOString(),
    previousRelease: previous && canonicalJson(previous),
  };
}

/** Merges the releases in the records of a stack's systems. One update gives all that it changes one `since`. */
export function releaseIn(records: readonly RecordData[]): DeployedRelease {
  const since = records
    .flatMap((record) => record.since ?? [])
    .sort()
    .at(-1);
  const merge = (pick: (record: RecordData) => Release): Release => Object.assign({}, ...records.map(pick)) as Release;
  const earlier = (record: RecordData): Release | undefined =>
    record.since === since ? record.previousRelease : undefined;
  return {
    release: merge((record) => record.release),
    since,
    previousRelease: records.some(earlier) ? merge((record) => earlier(record) ?? record.release) : undefined,
  };
}

export function isRecordObject(object: Manifest): boolean {
  return object.kind === "ConfigMap" && object.metadata.name === RECORD_NAME;
}

/** Gives undefined for a record that this version cannot read. */
export function readRecord(record: Manifest): RecordData | undefined {
  return recordData.safeParse(record.data).data;
}

/** Reads the rules' inputs from the records. The strictest environment wins; an unreadable record counts as prod. */
export function inputsFromRecords(objects: readonly Manifest[]): Omit<PlanInputs, "declared" | "systems"> {
  const records = objects.filter(isRecordObject).map((object) => ({
    namespace: namespaceOf(object),
    // The release is unknown while an image is still to be built, and the rules do not need it.
    data: recordData.omit({ release: true, since: true, previousRelease: true }).safeParse(object.data).data,
  }));
  const named = records.map(({ data }) => data?.environment);
  return {
    environment: named.includes(undefined) ? undefined : ENVIRONMENTS.findLast((name) => named.includes(name)),
    sections: Object.fromEntries(
      records.map(({ namespace, data }) => [namespace, data?.section ? [data.section] : []]),
    ),
    exceptions: records.flatMap(({ namespace, data }) => (data?.exceptions ?? []).map((e) => ({ ...e, namespace }))),
    checks: records.flatMap(({ data }) => data?.checks?.map((object) => ({ object })) ?? []),
    signedImages: Object.fromEntries(records.map(({ namespace, data }) => [namespace, data?.signedImages])),
    existingSecrets: records.flatMap(({ namespace, data }) =>
      (data?.secrets ?? []).map(({ name, keys, source }) => ({ namespace, name, keys, absent: source === "absent" })),
    ),
  };
}
