/** This release of face-infra, and what it can read. */
import type { Manifest } from "../kube/manifest.ts";

/** A test holds this to the version in package.json. */
export const VERSION = "0.3.0";

/** Raise this whenever a release stores something that the one before would misread or undo. */
export const STORED_FORMAT = 3;

/** Says why this release must leave a stack alone, if a later one has written its record. */
export function describeNewerFormat(record: Manifest | undefined): string | undefined {
  const { storedFormat = "0", version = "unknown" } = (record?.data ?? {}) as Record<string, string | undefined>;
  if (Number(storedFormat) <= STORED_FORMAT) return undefined;
  return (
    `face-infra ${version} has deployed ${record?.metadata.namespace ?? ""} in stored format ${storedFormat}, and this ` +
    `is ${VERSION}, which knows formats up to ${STORED_FORMAT}. Install face-infra ${version} or later.`
  );
}
