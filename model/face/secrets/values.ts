/** Judges the values of a backend's Secrets as FACE's boot does. The program and the operator both call this. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { SECRET_INVALID, type ReadSecret, type SecretFault } from "../../pod/secret-faults.ts";
import { readCertificate, readPrivateKey } from "../../values/pem.ts";
import { SECRETS } from "../contract.ts";
import { backendEnvOf, buildOfPod } from "../database/data-location.ts";
import { splitKeys } from "./envelope-key.ts";

/** FACE treats a blank value of these as unset, and then does not boot, or boots with no admin. */
const NEVER_BLANK = /^(AUTH_JWT_SECRET|ADMIN_(EMAIL|PASSWORD)|(OBJECTSTORE(_VACUUM)?|MINIO)_(ACCESS|SECRET)_KEY)$/;
const BASE64_OF_32_BYTES = /^[A-Za-z0-9+/]{43}=$/;
const REPLACE_CA = "Replace it: facectl mesh-ca --replace, then pulumi up.";

type Variable = Pick<SecretFault, "secret" | "key"> & { text: string };

/** The value that the backend would get for a variable, wherever `env` takes it from. */
export function readVariable(pod: V1PodSpec, name: string, read: ReadSecret): Variable | undefined {
  const variable = backendEnvOf(pod)?.find((variable) => variable.name === name);
  const reference = variable?.valueFrom?.secretKeyRef;
  const text = reference ? read(reference.name ?? "", reference.key) : variable?.value;
  return text === undefined ? undefined : { secret: reference?.name, key: reference?.key ?? name, text };
}

export function judgeBackendSecrets(
  pod: V1PodSpec,
  read: ReadSecret,
  now: Date,
): { faults: SecretFault[]; meshCaExpiresAt?: Date } {
  const { key, retired } = buildOfPod(pod).envelope;
  const faults = (backendEnvOf(pod) ?? []).flatMap(({ name }) => {
    const isKey = name === key || name === retired;
    const variable = isKey || NEVER_BLANK.test(name) ? readVariable(pod, name, read) : undefined;
    if (!variable) return [];
    const text = variable.text.trim();
    if (!isKey) return text === "" ? fault(variable, SECRET_INVALID, "is empty", "Give it a value.") : [];
    if ((name === key ? [text] : splitKeys(text)).every((keyText) => BASE64_OF_32_BYTES.test(keyText))) return [];
    return fault(variable, "EnvelopeKeyInvalid", "is not base64 of 32 bytes", "Put it back as it was exported.");
  });
  const meshCa = judgeMeshCa(pod, read, now);
  return { faults: [...faults, ...(meshCa.faults ?? [])], meshCaExpiresAt: meshCa.expiresAt };
}

function judgeMeshCa(pod: V1PodSpec, read: ReadSecret, now: Date): { expiresAt?: Date; faults?: SecretFault[] } {
  const [cert, key] = [SECRETS.meshCa.cert, SECRETS.meshCa.key].map((name) => readVariable(pod, name, read));
  if (!cert || !key) return {};
  const invalid = (variable: Variable, what: string, fix = REPLACE_CA): { faults: SecretFault[] } => ({
    faults: [fault(variable, "MeshCaInvalid", what, fix)],
  });
  const certificate = readCertificate(cert.text);
  const privateKey = readPrivateKey(key.text);
  if (!certificate) return invalid(cert, "is not a PEM certificate");
  if (!certificate.ca) return invalid(cert, "is a certificate that may not sign others, so it is no CA");
  if (!privateKey) return invalid(key, "is not an unencrypted PEM key");
  if (!certificate.checkPrivateKey(privateKey)) return invalid(key, "is not the key of the mesh CA's certificate");

  const from = new Date(certificate.validFrom);
  const expiresAt = new Date(certificate.validTo);
  if (now >= expiresAt)
    return { expiresAt, faults: [fault(cert, "MeshCaExpired", `expired at ${expiresAt.toISOString()}`, REPLACE_CA)] };
  if (now >= from) return { expiresAt };
  return { expiresAt, ...invalid(cert, `is not valid before ${from.toISOString()}`, "Check the clocks, or wait.") };
}

function fault({ secret, key }: Variable, reason: string, what: string, fix: string): SecretFault {
  return { reason, secret, key, what, fix };
}
