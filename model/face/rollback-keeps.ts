/** The settings that a rollback keeps: FACE's keys, the location of its data, its backups, and a suspension. */
import type { System } from "../plan/types.ts";
import { SECRET_VARIABLES } from "./contract.ts";

const BACKEND = String.raw`^(controlPlane|staticRunner|runners\.[^.]+)`;

const FIELDS = [
  "name",
  "tenant",
  "objectStoreEndpoint",
  "objectStoreTls",
  "litestreamBucket",
  "restoreFrom",
  "acknowledge",
  "storage",
  "ephemeralDatabase",
  "raftNodeId",
];

const VARIABLES = [
  "OBJECTSTORE_ENDPOINT",
  "OBJECTSTORE_BUCKET",
  "FACE_APPFS_BUCKET",
  "FACE_DOCUMENTS_BUCKET",
  "MINIO_ENDPOINT",
  "MINIO_BUCKET",
  ...SECRET_VARIABLES,
];

export const ROLLBACK_KEEPS: System["rollbackKeeps"] = {
  settings: [
    /^(tenant|build|suspended|restoring|backup|notify|envelopeKey|clientInstance\.tenant|objectStore\.(endpoint|tls|bundled|size|storageClassName|buckets(\.\w+)?))$/,
    RegExp(`${BACKEND}\\.(${FIELDS.join("|")}|env\\.(${VARIABLES.join("|")}))$`),
  ],
  workloads: /^(staticRunner|runners\.[^.]+)$/,
};
