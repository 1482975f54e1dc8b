/** Decides which of a stack's secrets a rehearsal's copy gets. Any other secret is replaced by random text. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { containersOf, secretReferencesOf, type SecretReference } from "../../pod/inspect.ts";
import { BUILDS } from "../build.ts";
import { SECRETS } from "../contract.ts";

/** Without these the data would not open, or FACE would not boot. */
const CARRIED_VARIABLES: string[] = [
  ...Object.values(BUILDS).flatMap(({ envelope }) => [envelope.key, envelope.retired]),
  SECRETS.license.license,
  SECRETS.license.publicKey,
];

/** The copy never gets these, since each gives access to the stack's own store, backups or FACE. */
const WITHHELD_VARIABLES = /^(OBJECTSTORE_|MINIO_|LITESTREAM_|BACKUP_|MESH_CA_|ADMIN_|AUTH_JWT_SECRET$)/;

export interface SecretUse extends SecretReference {
  /** The stack's Secret to copy the value from. If it is undefined, the value is random. */
  from?: string;
}

function referencesAt(pod: V1PodSpec, isVariable: (name: string) => boolean): string[] {
  return containersOf(pod)
    .flatMap(({ env = [] }) => env.filter(({ name }) => isVariable(name)))
    .flatMap(({ valueFrom }) => (valueFrom?.secretKeyRef ? idOf(valueFrom.secretKeyRef) : []));
}

function idOf({ name, key }: { name?: string; key?: string }): string {
  return `${name ?? ""}/${key ?? ""}`;
}

/**
 * `original` are the stack's own pods. A `trusted` pod runs no code of FACE's, and so gets the secrets that the user
 * gave it: a check gets its login, and a restore its variables for rclone.
 */
export function secretUsesOf(pod: V1PodSpec, original: readonly V1PodSpec[], trusted: boolean): SecretUse[] {
  const withheld = original.flatMap((container) => referencesAt(container, (name) => WITHHELD_VARIABLES.test(name)));
  const carried = referencesAt(pod, (name) => CARRIED_VARIABLES.includes(name));
  const named = trusted ? referencesAt(pod, () => true) : [];
  const isOfStore = (name: string): boolean =>
    Object.values(SECRETS).some((secret) => "accessKey" in secret && secret.name === name);
  const isRestore = referencesAt(pod, (name) => name === "BACKUP_SECRET_KEY").length > 0;
  return secretReferencesOf(pod).map((use) => {
    if (isRestore && use.name === SECRETS.backup.name) return { ...use, from: SECRETS.backupReader.name };
    const isGiven = named.includes(idOf(use)) && !withheld.includes(idOf(use)) && !isOfStore(use.name);
    return !use.reachesContainer || carried.includes(idOf(use)) || isGiven ? { ...use, from: use.name } : use;
  });
}
