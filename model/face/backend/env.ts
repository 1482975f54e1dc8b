import type { V1EnvVar } from "@kubernetes/client-node";
import { fromField, fromSecret, literals, mergeEnv } from "../../pod/env.ts";
import { digestOf } from "../../values/digest.ts";
import {
  adminSecretName,
  APPFS_BUCKET,
  DEFAULT_RECORDS_BUCKET,
  INFERENCE_URL_VARIABLE,
  PATHS,
  PORTS,
  RESERVED_VARIABLES,
  SECRETS,
} from "../contract.ts";
import type { Workload } from "./workload.ts";

/** Merges the operator's variables, then the user's, then `RESERVED_VARIABLES`. A later one wins. */
export function buildBackendEnv(workload: Workload): V1EnvVar[] {
  const { role, spec, name, tenant, build, namespaceFacts } = workload;
  return mergeEnv(
    literals({
      SERVICE_ROLE: role,
      PORT: PORTS[role],
      SQLITE_PATH: build.sqlitePath,
      RAFT_DATA_DIR: PATHS.raft,
      FACE_CONNECTIONS_DIR: PATHS.connections,
      [INFERENCE_URL_VARIABLE]: namespaceFacts.settings.inferenceUrl,
      EMBEDDING_URL: spec.embeddingUrl,
      FACE_ADMIT_MAX: 1,
      FACE_ADMIT_QUEUE: 32,
      ...build.defaults,
    }),
    [fromField("POD_NAMESPACE", "metadata.namespace"), fromField("POD_NAME", "metadata.name")],
    roleEnv(workload),
    objectStoreEnv(workload),
    secretEnv(workload),
    clientInstanceEnv(workload).filter((variable) => !build.unread.has(variable.name)),
    (spec.env ?? []).filter((variable) => !RESERVED_VARIABLES.includes(variable.name)),
    literals({ FACE_TENANT: tenant, RUNNER_ID: name, FACE_APPFS_DIR: PATHS.appfs }),
  );
}

/**
 * The replica's path inside a bucket is fixed by the image, so each workload needs a bucket of its own. The hash
 * keeps `a-b`/`c` apart from `a`/`b-c`, and long names apart once they are cut.
 */
export function defaultLitestreamBucket(namespace: string, workload: string): string {
  return `${`${namespace}-${workload}`.slice(0, 54).replace(/-+$/, "")}-${digestOf([namespace, workload], 8)}`;
}

function roleEnv(workload: Workload): V1EnvVar[] {
  if (workload.role === "runner") return literals({ INFERENCE_MODEL: workload.spec.inference?.model });
  const { spec, name } = workload;
  return literals({
    RAFT_NODE_ID: spec.raftNodeId,
    RAFT_MTLS_ADDR: `:${PORTS.raft}`,
    RAFT_PEERS: `${spec.raftNodeId}@${name}:${PORTS.raft}`,
    RAFT_ADVERTISE_HOST: name,
    MANAGED_RUNNER_ENDPOINT: spec.managedRunnerEndpoint,
    SCHEDULE_EXECUTE_FETCH: spec.scheduleExecuteFetch ? "true" : undefined,
  });
}

function objectStoreEnv({ controlPlane, spec, namespace, name, build, namespaceFacts }: Workload): V1EnvVar[] {
  const { objectStoreEndpoint, objectStoreTls, buckets } = controlPlane.spec;
  if (!objectStoreEndpoint) return [];
  const keyPair = (prefix: string, dedicated: { name: string }): V1EnvVar[] => {
    const secret = namespaceFacts.hasSecret(dedicated.name) ? dedicated.name : SECRETS.sharedStore.name;
    return [
      fromSecret(`${prefix}_ACCESS_KEY`, secret, SECRETS.sharedStore.accessKey),
      fromSecret(`${prefix}_SECRET_KEY`, secret, SECRETS.sharedStore.secretKey),
    ];
  };
  return [
    ...literals({
      OBJECTSTORE_ENDPOINT: `${objectStoreTls ? "https://" : ""}${objectStoreEndpoint}`,
      MINIO_ENDPOINT: build.hasDatabase ? objectStoreEndpoint : undefined,
      // This also names the folder of /data, which must be the same for each build.
      MINIO_BUCKET: spec.litestreamBucket ?? defaultLitestreamBucket(namespace, name),
      ...(build.namesBuckets && {
        OBJECTSTORE_BUCKET: buckets?.records ?? DEFAULT_RECORDS_BUCKET,
        FACE_APPFS_BUCKET: buckets?.appfs ?? APPFS_BUCKET,
        FACE_DOCUMENTS_BUCKET: buckets?.documents ?? build.documentsBucket,
      }),
    }),
    ...keyPair("OBJECTSTORE", SECRETS.appStore),
    ...keyPair("OBJECTSTORE_VACUUM", SECRETS.vacuumStore),
    ...(build.hasDatabase ? keyPair("MINIO", SECRETS.litestreamStore) : []),
  ];
}

function secretEnv({ controlPlane, build }: Workload): V1EnvVar[] {
  const { session, envelope, meshCa, admin, oauth, license } = SECRETS;
  const adminSecret = adminSecretName(controlPlane.metadata.name);
  const sameName = (secret: string, key: string, optional = false): V1EnvVar => fromSecret(key, secret, key, optional);
  return [
    sameName(session.name, session.key),
    fromSecret(build.envelope.key, envelope.name, envelope.key),
    fromSecret(build.envelope.retired, envelope.name, envelope.retired, true),
    sameName(meshCa.name, meshCa.cert),
    sameName(meshCa.name, meshCa.key),
    fromSecret("ADMIN_EMAIL", adminSecret, admin.email),
    fromSecret("ADMIN_PASSWORD", adminSecret, admin.password),
    fromSecret("OIDC_CLIENT_ID", oauth.name, oauth.clientId, true),
    fromSecret("AUTH_ALLOWED_EMAILS", oauth.name, oauth.allowedEmails, true),
    sameName(license.name, license.license, true),
    sameName(license.name, license.publicKey, true),
  ];
}

function clientInstanceEnv({ clientInstance }: Workload): V1EnvVar[] {
  if (!clientInstance) return [];
  const { tenant, users, subscription } = clientInstance.spec;
  return literals({
    FACE_CLIENT_INSTANCE: clientInstance.metadata.name,
    TENANT_ID: tenant,
    AUTH_SEED_USERS: users?.map(({ email, role }) => `${email}=${role}`).join(","),
    SUBSCRIPTION_TIER: subscription?.tier,
    SUBSCRIPTION_STATUS: subscription?.status,
    SUBSCRIPTION_SEATS: subscription?.seats,
  });
}
