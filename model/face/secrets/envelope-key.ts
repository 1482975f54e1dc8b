import { createHash } from "node:crypto";
import { ENVELOPE_KEY_BYTES } from "../contract.ts";
import type { WorkloadStatus } from "../kinds.ts";

/**
 * Gives the fingerprint of an envelope key in base64, or undefined if FACE would refuse the key. It is a hash of 256
 * random bits, so it is safe to show.
 */
export function fingerprintOf(key: string): string | undefined {
  const text = key.trim();
  const bytes = Buffer.from(text, "base64");
  if (!/^[\w+/-]+={0,2}$/.test(text) || bytes.length !== ENVELOPE_KEY_BYTES) return undefined;
  return `sha256:${createHash("sha256").update(bytes).digest("hex").slice(0, 32)}`;
}

/** Splits a list of retired keys at commas or white space, as FACE does. */
export function splitKeys(retired: string): string[] {
  return retired.split(/[\s,]+/).filter(Boolean);
}

export function retiredFingerprintsOf(retired: string): string[] {
  return splitKeys(retired).flatMap((key) => fingerprintOf(key) ?? []);
}

/** The fingerprints that a status records, the current key's first. */
export function keysIn(status: WorkloadStatus | undefined): string[] {
  return status?.envelopeKeyFingerprint
    ? [status.envelopeKeyFingerprint, ...(status.retiredKeyFingerprints ?? [])]
    : [];
}
