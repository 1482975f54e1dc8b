/** The logins to the second store. Under workload identity on EKS, a pod logs in as its ServiceAccount, with no key. */
import type { Manifest } from "../../kube/manifest.ts";
import { SECRETS } from "../contract.ts";
import type { BackupSettings } from "./settings.ts";

/** The ServiceAccount of the pods that restore in a rehearsal. */
export const READER_ACCOUNT = "face-backup-reader";

/** Annotates a ServiceAccount with its IRSA role. Without a role, EKS Pod Identity supplies the credentials. */
export function withRole(account: Manifest, roleArn: string | undefined): Manifest {
  if (!roleArn || account.kind !== "ServiceAccount") return account;
  const annotations = { "eks.amazonaws.com/role-arn": roleArn };
  return { ...account, metadata: { ...account.metadata, annotations } };
}

/** Where a pod gets its credentials: from STS for a role, and otherwise from the agent on its node. */
export function credentialUrlsOf(region: string, roleArn: string | undefined): string[] {
  return roleArn ? [`https://sts.${region}.amazonaws.com`] : ["http://169.254.170.23", "http://[fd00:ec2::23]"];
}

/** Says how to give a stack a read-only login to the backups for its rehearsals, if it has none. */
export function describeLackOfReader({
  backup,
  existingSecrets = [],
  givenSecrets = [],
}: {
  backup?: Pick<BackupSettings, "workloadIdentity">;
  existingSecrets?: readonly string[];
  givenSecrets?: readonly string[];
}): string | undefined {
  const identity = backup?.workloadIdentity;
  if (identity)
    return identity.roleArn && !identity.readerRoleArn ? "Set face:backup.workloadIdentity.readerRoleArn." : undefined;
  const { name } = SECRETS.backupReader;
  if (existingSecrets.includes(name) || givenSecrets.includes("backupReaderSecretKey")) return undefined;
  return `Set face:backupReaderAccessKey and face:backupReaderSecretKey, or list ${name} in face:existingSecrets.`;
}
