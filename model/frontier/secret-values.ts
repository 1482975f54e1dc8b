/** Judges the values of the Secrets that Frontier's pods read. The program and the controller both call this. */
import { APP_LABEL } from "../kube/objects.ts";
import { readAll } from "../kube/read.ts";
import type { Plan } from "../plan/types.ts";
import { SECRET_INVALID, type ReadSecret, type SecretFault } from "../pod/secret-faults.ts";
import { readCertificate, readPrivateKey } from "../values/pem.ts";
import { FRONTIER_CLUSTER } from "./kind.ts";
import { resolveCluster, type TlsCopy } from "./resolve.ts";
import { PASSWORD_KEY, VALKEY_APP } from "./valkey.ts";

export function judgeFrontierSecrets({ object, origin }: Plan["pods"][number], read: ReadSecret): SecretFault[] {
  const { name, labels } = object.metadata;
  if (labels?.[APP_LABEL] === VALKEY_APP && read(name, PASSWORD_KEY)?.trim() === "")
    return [fault(name, PASSWORD_KEY, "is empty, which would open Redis to anyone")];
  return readAll([origin.object], FRONTIER_CLUSTER)
    .flatMap((resource) => resolveCluster(resource).tlsCopies)
    .flatMap(({ source = "", keys }) => judgeTlsSource(source, keys, read));
}

/** Frontier skips a key pair that does not load, and would pass its probes while it refuses every client. */
export function judgeTlsSource(name: string, [cert, key]: TlsCopy["keys"], read: ReadSecret): SecretFault[] {
  const certText = read(name, cert);
  const keyText = key && read(name, key);
  if (certText === undefined) return [];
  const certificate = readCertificate(certText);
  if (!certificate) return [fault(name, cert, "is not a PEM certificate")];
  if (!key || keyText === undefined) return [];
  const privateKey = readPrivateKey(keyText);
  if (!privateKey) return [fault(name, key, "is not an unencrypted PEM key")];
  return certificate.checkPrivateKey(privateKey) ? [] : [fault(name, key, `is not the key of ${cert}`)];
}

function fault(secret: string, key: string, what: string): SecretFault {
  return { reason: SECRET_INVALID, secret, key, what, fix: "Replace it." };
}
