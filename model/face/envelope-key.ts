import { createHash } from "node:crypto";
import { ENVELOPE_KEY_BYTES } from "./contract.ts";

/**
 * Identifies an envelope key, given as FACE takes it: base64 text. Undefined when FACE would refuse it.
 * It is a hash of 256 random bits, so it is safe to show.
 */
export function fingerprintOf(key: string): string | undefined {
  const text = key.trim();
  const bytes = Buffer.from(text, "base64");
  if (!/^[\w+/-]+={0,2}$/.test(text) || bytes.length !== ENVELOPE_KEY_BYTES) return undefined;
  return `sha256:${createHash("sha256").update(bytes).digest("hex").slice(0, 32)}`;
}

export function retiredFingerprintsOf(retired: string): string[] {
  return retired.split(/[\s,]+/).flatMap((key) => fingerprintOf(key) ?? []);
}
