/** Finds the envelope keys that a backup was sealed with, and that the stack lacks. */
import { readFileSync } from "node:fs";
import { Decrypter } from "age-encryption";
import { decode } from "../../lib/project.ts";
import type { BackupManifest } from "../../model/face/backup/manifest.ts";
import { fingerprintOf, splitKeys } from "../../model/face/secrets/envelope-key.ts";
import { refuse } from "../output/failure.ts";
import { readKeyFile } from "../keys/key.ts";

export interface KeySources {
  /** A file from `age-keygen`. */
  identity?: string;
  /** A file from `facectl key export`. */
  keys?: string;
}

/** Reads the key files at once, so that a mistake in one shows before anything is deployed. */
export function openKeySources({
  identity,
  keys,
}: KeySources): (backup: BackupManifest, had: readonly string[]) => Promise<string[]> {
  const exported = keys === undefined ? [] : readKeyFile(keys);
  const decrypter = identity === undefined ? undefined : decrypterFor(identity);
  return async ({ id, keys: needed, escrow }, had) => {
    const lacking = needed.filter((fingerprint) => !had.includes(fingerprint));
    if (lacking.length === 0) return [];
    const refuseIdentity = (): never =>
      refuse(
        `${identity ?? ""} does not open the keys in backup ${id}. Use the identity of one of the recipients that face:backup.escrowTo had then.`,
      );
    const escrowed =
      escrow && decrypter ? await decrypter.decrypt(Buffer.from(escrow, "base64"), "text").catch(refuseIdentity) : "";
    const found = new Map([...exported, ...splitKeys(escrowed)].map((key) => [fingerprintOf(key), key]));
    const absent = lacking.filter((fingerprint) => !found.has(fingerprint));
    if (absent.length === 0) return lacking.flatMap((fingerprint) => found.get(fingerprint) ?? []);
    const how = escrow ? "--identity with your age key, or " : "";
    refuse(
      `Backup ${id} is sealed with the key ${absent.join(" and ")}, which the stack does not have. Add ${how}--keys with a file from facectl key export.`,
    );
  };
}

function decrypterFor(file: string): Decrypter {
  const decrypter = new Decrypter();
  const identities = decode(readFileSync(file)).match(/AGE-SECRET-KEY-[\w-]+/g) ?? [];
  try {
    for (const identity of identities) decrypter.addIdentity(identity);
    if (identities.length > 0) return decrypter;
  } catch {
    // The library's error would quote the key.
  }
  refuse(`${file} has no valid age key. It needs a line that starts with AGE-SECRET-KEY-, as age-keygen writes it.`);
}
