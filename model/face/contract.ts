/** The names, ports and paths that FACE's image fixes. What differs between its builds is in `build.ts`. */

export const APP = "face";
export const BACKEND_UID = 1000;
export const DEFAULT_TENANT = "default-tenant";

export const NAMES = {
  controlPlane: "face-control-plane",
  staticRunner: "face-runner",
  sleeve: "face-frontend",
  objectStore: "face-objectd",
  operator: "face-operator",
  /** The name of the backend's container and of its ServiceAccount. */
  backend: "face-backend",
  litestream: "litestream",
  ambassador: "ambassador",
  keeper: "keeper",
  /** The ServiceAccount of the operator's runners, which only their keepers use. */
  keeperAccount: "face-keeper",
  backup: "face-backup",
  check: "face-check",
  rehearsal: "face-rehearsal",
} as const;

export const PORTS = {
  server: 7100,
  runner: 7102,
  raft: 7443,
  sleeve: 8080,
  sleeveService: 80,
  store: 9000,
  mesh: 8443,
  sleeveMesh: 8081,
} as const;

export const DEFAULT_OBJECT_STORE = `${NAMES.objectStore}:${PORTS.store}`;
export const DEFAULT_RUNNER_ENDPOINT = `${NAMES.staticRunner}:${PORTS.runner}`;
export const DEFAULT_RECORDS_BUCKET = "core";

/** The bucket that holds accounts, sessions and each tenant's files, unless it is given another name. */
export const APPFS_BUCKET = "face";

export const PATHS = {
  server: "/app/server",
  litestreamConfig: "/app/litestream.yml",
  data: "/data",
  database: "/data/face.db",
  raft: "/raft",
  connections: "/connections",
  appfs: "/connections/appfs",
  hostData: "/var/lib/core/face-data",
  hostRaft: "/var/lib/core/raft",
  hostConnections: "/var/lib/core/face-connections",
} as const;

const KEY_PAIR = { accessKey: "access-key", secretKey: "secret-key" } as const;

export const SECRETS = {
  session: { name: "face-session", key: "AUTH_JWT_SECRET" },
  envelope: { name: "core-envelope-kek", key: "CORE_ENVELOPE_KEK", retired: "CORE_ENVELOPE_KEK_RETIRED" },
  meshCa: { name: "core-mesh-ca", cert: "MESH_CA_CERT", key: "MESH_CA_KEY" },
  admin: { email: "email", password: "password" },
  sharedStore: { name: "objectstore-creds", ...KEY_PAIR },
  appStore: { name: "objectd-key-face-app", ...KEY_PAIR },
  litestreamStore: { name: "objectd-key-face-litestream", ...KEY_PAIR },
  vacuumStore: { name: "objectd-key-face-vacuum", ...KEY_PAIR },
  backup: { name: "face-backup", ...KEY_PAIR },
  backupReader: { name: "face-backup-reader", ...KEY_PAIR },
  oauth: { name: "face-oauth", clientId: "google-client-id", allowedEmails: "allowed-emails" },
  license: { name: "license", license: "LICENSE", publicKey: "LICENSE_PUBLIC_KEY" },
} as const;

export const ENVELOPE_KEY_BYTES = 32;
export const DEFAULT_ADMIN_EMAIL = "admin@face.invalid";

export function adminSecretName(controlPlane: string): string {
  return `${controlPlane}-admin`;
}

export function runnerName(instance: string): string {
  return `${NAMES.staticRunner}-${instance}`;
}

export const MESH_CA_HASH_ANNOTATION = "core.runink.org/mesh-ca-hash";
export const DEDICATED_TAINT = "core.runink.org/dedicated";
export const LABEL_PREFIXES = ["core.runink.org", "runink.org"] as const;
export const ROLE_LABEL = "runink.org/role";
export const GPU_RESOURCE = "nvidia.com/gpu";

export const INFERENCE_URL_VARIABLE = "INFERENCE_REMOTE_URL";
/** The operator reads this variable. */
export const PULL_POLICY_VARIABLE = "CORE_IMAGE_PULL_POLICY";

/** The operator sets these after `env`, so `env` cannot change them. */
export const RESERVED_VARIABLES: readonly string[] = ["FACE_TENANT", "RUNNER_ID", "FACE_APPFS_DIR"];

/** FACE no longer reads these. The value is the name that took over, if any. */
export const RETIRED_VARIABLES: ReadonlyMap<string, string | undefined> = new Map([
  ["REMOTE_LLAMA_URL", INFERENCE_URL_VARIABLE],
  ["LLAMA_REMOTE_URL", INFERENCE_URL_VARIABLE],
  ["LLAMA_API_KEY", "INFERENCE_API_KEY"],
  ["MESH_MTLS", undefined],
  ["ENABLE_ALTS", undefined],
  ["REQUIRE_MTLS_INGRESS", undefined],
  ["CORE_ENVELOPE_ENCRYPTION", undefined],
  ["GOOGLE_API_KEY", undefined],
]);

/** Variables that hold a secret, in the spellings of both revisions. */
export const SECRET_VARIABLES: ReadonlySet<string> = new Set([
  ...["CORE", "TIDE"].flatMap((prefix) =>
    ["ENVELOPE_KEK", "ENVELOPE_KEK_RETIRED", "HEALTH_TOKEN", "ROUTER_IDENTITY_KEY"].map((name) => `${prefix}_${name}`),
  ),
  ...["OBJECTSTORE", "OBJECTSTORE_VACUUM", "MINIO"].flatMap((use) => [`${use}_ACCESS_KEY`, `${use}_SECRET_KEY`]),
  SECRETS.session.key,
  SECRETS.meshCa.key,
  SECRETS.license.license,
  "ADMIN_PASSWORD",
  "INFERENCE_API_KEY",
  "RUNNER_ENROLL_TOKEN",
  "GOOGLE_CREDENTIALS_JSON",
  "HUBSPOT_API_KEY",
  "TWILIO_AUTH_TOKEN",
  "LLAMA_API_KEY",
  "GOOGLE_API_KEY",
]);
