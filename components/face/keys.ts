/** The envelope keys that the state holds, and the guard that keeps an update from dropping one that is in use. */
import * as pulumi from "@pulumi/pulumi";
import { secretValue } from "../../lib/kube/types.ts";
import { VENDOR_ENVELOPE_SECRET } from "../../model/face/build.ts";
import type { FaceConfig } from "../../model/face/config.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { keysIn, retiredFingerprintsOf } from "../../model/face/secrets/envelope-key.ts";
import type { WorkloadStatus } from "../../model/face/kinds.ts";
import { keepRandomBytes } from "../core/keep.ts";
import type { Observed } from "../core/observe.ts";
import type { Owner } from "../core/register.ts";
import { settle } from "../core/resolve.ts";

export const SECRETS_TYPE = "face:index:FaceSecrets";

/** An annotation on the envelope key's Secret. It is written with the keys, so a failed update leaves it right. */
export const GENERATION_ANNOTATION = "runink.org/key-generation";

/** Gives the envelope keys up to generation `newest`, the oldest first. Their resource names must never change. */
export function keepEnvelopeKeys(
  { parent, name }: Owner,
  newest: number,
  opts: pulumi.CustomResourceOptions = {},
): pulumi.Output<string>[] {
  return Array.from({ length: newest }, (_unused, index) =>
    keepRandomBytes(`${name}/envelope-key-${index + 1}`, "base64", { ...opts, parent }),
  );
}

/** Registers the keys under the installation, to check them before any part exists. The alias is for format 1. */
export function installationKeys(
  owner: Owner,
  { envelopeKey, existingSecrets }: FaceConfig,
  opts: pulumi.CustomResourceOptions,
): pulumi.Output<string>[] {
  if (existingSecrets.includes(SECRETS.envelope.name)) return [];
  const aliases = [{ parent: pulumi.createUrn(owner.name, SECRETS_TYPE, owner.parent) }];
  return keepEnvelopeKeys(owner, envelopeKey.generation, { ...opts, aliases });
}

/** Finds keys in use that the update would drop: those in the Secret, and those that the operator saw seal data. */
export async function findDroppedKeys(
  keys: readonly pulumi.Output<string>[],
  { secrets, running }: Observed,
  { controlPlane }: FaceConfig,
  restored: pulumi.Input<string> = "",
): Promise<string[]> {
  if (keys.length === 0) return [];
  const { name, key, retired } = SECRETS.envelope;
  const secret = secrets.get(name);
  const vendors = VENDOR_ENVELOPE_SECRET;
  if (!secret && secrets.has(vendors.name))
    return [
      `Secret ${vendors.name} has an envelope key, and this stack would make a second one. Copy its ${vendors.key} and ` +
        `${vendors.retired} into a Secret ${name}, as ${key} and ${retired}, and list that under face:existingSecrets.`,
    ];
  const inUse = new Set([
    ...retiredFingerprintsOf([key, retired].map((keyName) => secretValue(secret, keyName)).join()),
    ...running.flatMap(({ owner }) => keysIn(owner?.status as WorkloadStatus | undefined)),
  ]);
  // A key that this preview cannot know is new, and so is not in use.
  const kept = retiredFingerprintsOf(
    (await Promise.all([...keys, restored].map(settle))).map(({ value }) => value).join(),
  );
  const givenUp = controlPlane.acknowledge?.lostKeys ?? [];
  const dropped = [...inUse].filter((fingerprint) => !kept.includes(fingerprint) && !givenUp.includes(fingerprint));
  if (dropped.length === 0) return [];

  const generation = Number(secret?.metadata.annotations?.[GENERATION_ANNOTATION]);
  if (generation > keys.length)
    return [
      `face:envelopeKey.generation: ${keys.length} would drop keys that data is sealed with. Set it back to ${generation}.`,
    ];
  return [
    `FACE has keys that this stack did not make, and the update would drop them from Secret ${name}: ${dropped.join(", ")}. ` +
      "To keep them, run facectl key export, then start a new state and adopt the installation: see docs/runbooks/adopt.md. " +
      "If they came with a restore, put face:restoredEnvelopeKeys back. " +
      "If they sealed nothing that you need, list them under face:controlPlane.acknowledge.lostKeys.",
  ];
}
