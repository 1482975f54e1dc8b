/** What the pod tells its keeper. */
import { requireEnv } from "../../lib/process/env.ts";
import type { DatabaseVolume } from "../../model/face/database/ledger.ts";
import type { BuildName } from "../../model/face/build.ts";

export interface Settings {
  workload: string;
  namespace: string;
  pod: string;
  /** The pod's uid. */
  run: string;
  node: string;
  database: string;
  placeId: string;
  volume: DatabaseVolume;
  /** It is undefined without an object store. */
  store?: { endpoint: string; bucket: string; tls: boolean };
  restoreFrom?: { bucket: string; timestamp?: string };
  /** Fingerprints of the envelope keys that FACE will have; empty if they are not known. */
  keys: string[];
  /** The spec's `acknowledge.lostRows`. */
  lostRows?: string;
  /** Whether the workload keeps files on host paths, which no replica brings to another node. */
  hasFilesOnNode?: boolean;
  /** With `fence: keeper`, the label selector of the workload's pods. */
  fence?: string;
  /** FACE's build, unless that is the default. */
  build?: BuildName;
  /** It is set if FACE only reads the database, into this other place. `from` is the image that wrote it. */
  importing?: { placeId: string; from: string };
}

export function readSettings(): Settings {
  const { MINIO_ENDPOINT, STORE_TLS, RESTORE_BUCKET, RESTORE_TIMESTAMP, LOST_ROWS, KEY_FINGERPRINTS } = process.env;
  const { IMPORT_FROM } = process.env;
  return {
    workload: requireEnv("WORKLOAD"),
    namespace: requireEnv("POD_NAMESPACE"),
    pod: requireEnv("POD_NAME"),
    run: requireEnv("POD_UID"),
    node: requireEnv("NODE_NAME"),
    database: requireEnv("SQLITE_PATH"),
    placeId: requireEnv("PLACE"),
    volume: requireEnv("VOLUME") as DatabaseVolume,
    store: MINIO_ENDPOINT
      ? { endpoint: MINIO_ENDPOINT, bucket: requireEnv("MINIO_BUCKET"), tls: STORE_TLS === "true" }
      : undefined,
    restoreFrom: RESTORE_BUCKET ? { bucket: RESTORE_BUCKET, timestamp: RESTORE_TIMESTAMP } : undefined,
    keys: KEY_FINGERPRINTS ? KEY_FINGERPRINTS.split(",") : [],
    lostRows: LOST_ROWS,
    hasFilesOnNode: process.env.FILES_ON_NODE === "true",
    fence: process.env.FENCE,
    build: process.env.BUILD as BuildName | undefined,
    importing: IMPORT_FROM ? { placeId: requireEnv("IMPORT_PLACE"), from: IMPORT_FROM } : undefined,
  };
}
