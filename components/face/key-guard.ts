/** Keeps an update from dropping an envelope key. */
import type { KubeObject } from "../../lib/kube/client.ts";
import { secretValue } from "../../lib/kube/types.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { retiredFingerprintsOf } from "../../model/face/envelope-key.ts";
import { GENERATION_ANNOTATION } from "./secrets.ts";

/** Why `secret` must not be written with the generations up to `wanted`. */
export function findDroppedKeys(secret: KubeObject, wanted: number): string[] {
  const { name, retired } = SECRETS.envelope;
  if (secret.metadata.name !== name) return [];
  const keys = 1 + retiredFingerprintsOf(secretValue(secret, retired) ?? "").length;
  const generation = Number(secret.metadata.annotations?.[GENERATION_ANNOTATION]) || wanted;
  if (keys > generation) {
    return [
      `Secret ${name} has keys that this stack did not make, and an update could drop them. ` +
        "Run facectl key export, then start a new state and adopt the installation: see docs/runbooks/adopt.md.",
    ];
  }
  const lowered = `face:envelopeKey.generation: ${wanted} would drop keys that data is sealed with. Set it back to ${generation}.`;
  return generation > wanted ? [lowered] : [];
}
