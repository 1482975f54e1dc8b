/** The guards: pure checks for reasons not to touch a workload's pods. Each says what is wrong, and the fix. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { secretValue, type Secret } from "../../lib/kube/types.ts";
import { needsOwnAmbassador } from "../../model/face/backend/ambassador.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { buildOfPod, dataLocationOf, describeUnacknowledged } from "../../model/face/database/data-location.ts";
import { findDatabaseFault } from "../../model/face/database/faults.ts";
import { fingerprintOf, retiredFingerprintsOf } from "../../model/face/secrets/envelope-key.ts";
import type { DataBinding } from "../../model/face/database/binding.ts";
import { judgeBackendSecrets, readVariable } from "../../model/face/secrets/values.ts";
import { sourceNameOf } from "../../model/face/backend/sidecar-programs.ts";
import type { Workload } from "../../model/face/backend/workload.ts";
import type { Cause } from "../../model/kube/status.ts";
import { describeGap, secretGaps, secretReferencesOf } from "../../model/pod/inspect.ts";
import { describeSecretFault, findBinaryVariables, type ReadSecret } from "../../model/pod/secret-faults.ts";
import { findTinyMemory } from "../../model/pod/successor.ts";

export type SecretLookup = (name: string) => Secret | undefined;

const RESTORE = "Put it back with pulumi up --refresh, or from your copy of the key.";

export function resolveVariable(pod: V1PodSpec, name: string, secrets: SecretLookup): string | undefined {
  return readVariable(pod, name, readerOf(secrets))?.text;
}

export function checkPrograms({ spec, namespaceFacts }: Workload): Cause | undefined {
  if (!namespaceFacts.keeper) {
    const message = `ConfigMap ${sourceNameOf("keeper")} is not in this namespace. Put it back with pulumi up --refresh.`;
    return { reason: "KeeperMissing", message };
  }
  if (!needsOwnAmbassador(spec) || namespaceFacts.ambassador) return undefined;
  const fix = "Set face:operator.ambassador to true in the stack, or set ambassador.image.";
  return {
    reason: "AmbassadorMissing",
    message: `ConfigMap ${sourceNameOf("ambassador")} is not in this namespace. ${fix}`,
  };
}

/** Finds settings that the API server accepts, but with which the pod could not start or would lose its data. */
export function checkPod(pod: V1PodSpec): Cause | undefined {
  const fault = findDatabaseFault(pod) ?? findTinyMemory(pod);
  return fault && { reason: "SpecInvalid", message: `The spec is refused: ${fault.what}. ${fault.fix}` };
}

export function checkSecrets(pod: V1PodSpec, secrets: SecretLookup): Cause | undefined {
  const keysOf = (name: string): string[] | undefined => secrets(name) && Object.keys(secrets(name)?.data ?? {});
  const gaps = secretGaps(secretReferencesOf(pod), keysOf);
  if (gaps.length === 0) return undefined;
  return {
    reason: gaps.every(({ exists }) => exists) ? "SecretKeyMissing" : "SecretMissing",
    message: `${gaps.map(describeGap).join("; ")}. Create what is missing in this namespace.`,
  };
}

/** The fingerprints of the keys that the backend would get, the current one first. */
export function keysGivenTo(pod: V1PodSpec, secrets: SecretLookup): string[] {
  const { envelope } = buildOfPod(pod);
  const current = resolveVariable(pod, envelope.key, secrets) ?? "";
  const retired = resolveVariable(pod, envelope.retired, secrets) ?? "";
  return [fingerprintOf(current) ?? [], retiredFingerprintsOf(retired)].flat();
}

/** Checks that the pod gets every key that its data needs. `keys` is what to record if the pod is rolled. */
export function checkEnvelopeKey(
  { spec, controlPlane }: Workload,
  pod: V1PodSpec,
  knownKeys: readonly string[],
  secrets: SecretLookup,
): { keys: string[]; problem?: Cause } {
  const { name, key, retired } = SECRETS.envelope;
  const givenUp = [spec, controlPlane.spec].flatMap(({ acknowledge }) => acknowledge?.lostKeys ?? []);
  const needed = knownKeys.filter((fingerprint) => !givenUp.includes(fingerprint));
  const refuse = (reason: string, message: string): { keys: string[]; problem: Cause } => ({
    keys: needed,
    problem: { reason, message },
  });

  const text = resolveVariable(pod, buildOfPod(pod).envelope.key, secrets);
  if (text === undefined) {
    if (needed.length === 0) return { keys: [] };
    const message = `The data is sealed with key ${needed.join(", ")}, but ${key} of Secret ${name} is gone. No new key is made.`;
    return refuse("EnvelopeKeyMissing", `${message} ${RESTORE}`);
  }
  const current = fingerprintOf(text);
  if (current === undefined) {
    const fix = needed.length > 0 ? RESTORE : "Make one with: openssl rand -base64 32";
    return refuse("EnvelopeKeyInvalid", `${key} of Secret ${name} is not base64 of 32 bytes. ${fix}`);
  }
  const present = keysGivenTo(pod, secrets);
  const lost = needed.filter((fingerprint) => !present.includes(fingerprint));
  if (lost.length === 0) return { keys: [...new Set([current, ...needed])] };
  return refuse(
    "EnvelopeKeyChanged",
    `The data is sealed with key ${lost.join(", ")}, which Secret ${name} no longer holds, so the pods are not ` +
      `rolled. ${RESTORE} To rotate, keep the old key in ${retired}.`,
  );
}

/** A runner also takes its control plane's acknowledgement, since it follows that to a new store or tenant. */
export function checkDataLocation(workload: Workload, pod: V1PodSpec, { location }: DataBinding): Cause | undefined {
  const acknowledgements = [workload.spec.acknowledge, workload.controlPlane.spec.acknowledge];
  const message = location && describeUnacknowledged(location, dataLocationOf(pod), acknowledgements);
  return message ? { reason: "DataChangeUnacknowledged", message } : undefined;
}

export function checkSecretValues(
  pod: V1PodSpec,
  secrets: SecretLookup,
  now: Date,
): { meshCaExpiresAt?: Date; problem?: Cause } {
  const read = readerOf(secrets);
  const { faults, meshCaExpiresAt } = judgeBackendSecrets(pod, read, now);
  const fault = findBinaryVariables(pod, read)[0] ?? faults[0];
  return {
    meshCaExpiresAt,
    problem: fault && { reason: fault.reason, message: describeSecretFault(fault) },
  };
}

function readerOf(secrets: SecretLookup): ReadSecret {
  return (name, key) => secretValue(secrets(name), key);
}
