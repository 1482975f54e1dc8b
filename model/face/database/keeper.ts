/**
 * The keeper: the sidecar that chooses the database before FACE starts, and then watches its replica. A build with no
 * database has one too, to keep FACE from starting during a restore or a checkpoint.
 */
import type { V1Container, V1EnvVar, V1PolicyRule, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import type { Manifest } from "../../kube/manifest.ts";
import { APP_LABEL, INSTANCE_LABEL } from "../../kube/objects.ts";
import { fromField, literals } from "../../pod/env.ts";
import { confined } from "../../pod/hardening.ts";
import { imageFields } from "../../pod/image.ts";
import { PROGRAM_VOLUME } from "../../pod/program.ts";
import { NAMES, PATHS } from "../contract.ts";
import { placeIdOf, replicaLocationOf } from "./data-location.ts";
import { KEEPER_FILES, KEEPER_PORT, LEASES, type DatabaseVolume } from "./ledger.ts";
import type { SidecarProgram } from "../backend/sidecar-programs.ts";
import { hasReplica, type Workload } from "../backend/workload.ts";

export type Step = Partial<V1Container> & { name: string };

/**
 * An older keeper may run beside a newer operator and newer Jobs. Raise this with any change that it could not follow:
 * to the ledger, to the backups' Lease, or to its endpoints.
 */
export const KEEPER_PROTOCOL = "1";

export const COPY_STEP = "litestream-copy";

/** The operator puts the fingerprints of a pod's envelope keys in this annotation. */
export const KEYS_ANNOTATION = "runink.org/keys";

/** A keeper reads and writes ledgers. It needs `FENCE_RULE` too only with `fence: keeper`. */
export const KEEPER_RULE: V1PolicyRule = {
  apiGroups: ["coordination.k8s.io"],
  resources: [LEASES.plural],
  verbs: ["get", "create", "patch"],
};

export const FENCE_RULE: V1PolicyRule = { apiGroups: [""], resources: ["pods"], verbs: ["list"] };

/** The Lease that owns the ledgers of the operator's workloads, so that they end with the installation. */
export const LEDGERS_OWNER = "face.ledgers";

export function buildLease(name: string, namespace: string): Manifest {
  return { apiVersion: LEASES.apiVersion, kind: "Lease", metadata: { name, namespace } };
}

const SHARED_MOUNT: V1VolumeMount = { name: NAMES.keeper, mountPath: KEEPER_FILES.directory };
const PROGRAM = `keeper-${PROGRAM_VOLUME}`;
const TOKEN = "keeper-token";

/** Litestream's containers mount the keeper's config over the image's, and the folder of the socket. */
export const LITESTREAM_MOUNTS: V1VolumeMount[] = [
  SHARED_MOUNT,
  { name: SHARED_MOUNT.name, mountPath: PATHS.litestreamConfig, subPath: KEEPER_FILES.config, readOnly: true },
];

/** The Node image has no Litestream, and no certificates for it. */
const COPY = [
  `cp -f "$$(command -v litestream)" ${KEEPER_FILES.litestream}`,
  `cp -f ${PATHS.litestreamConfig} ${KEEPER_FILES.imageConfig}`,
  `{ cat /etc/ssl/certs/ca-certificates.crt "$NODE_EXTRA_CA_CERTS" || true; } > ${KEEPER_FILES.certificates} 2> /dev/null`,
].join(" && ");

export function databaseVolumeOf({ spec, namespaceFacts }: Workload): DatabaseVolume {
  // Without a keeper, nothing would tell a stale file from a current one.
  if (spec.ephemeralDatabase || !namespaceFacts.keeper) return "emptyDir";
  return spec.storage ? "claim" : "hostPath";
}

/** Both of Litestream's containers and the keeper get the same settings, overrides included, and none of FACE's keys. */
export function litestreamEnvOf(env: readonly V1EnvVar[]): V1EnvVar[] {
  return env.filter(({ name }) => /^(MINIO_|LITESTREAM_|SQLITE_PATH$)/.test(name));
}

export function buildKeeperSteps(workload: Workload, env: readonly V1EnvVar[], data: V1VolumeMount): Step[] {
  const { name, spec, replicas, controlPlane, namespaceFacts } = workload;
  const { keeper: program, settings } = namespaceFacts;
  if (!program) return [];
  const isReplicated = hasReplica(workload);
  const location = replicaLocationOf(env);
  const keeper: Step = {
    name: NAMES.keeper,
    ...imageFields(program.nodeImage, settings),
    command: program.container.command,
    restartPolicy: "Always",
    env: [
      ...litestreamEnvOf(env).filter((variable) => isReplicated || variable.name === "SQLITE_PATH"),
      ...literals({
        WORKLOAD: name,
        PLACE: placeIdOf(location),
        VOLUME: databaseVolumeOf(workload),
        BUILD: location.build,
        RESTORE_BUCKET: spec.restoreFrom?.bucket,
        RESTORE_TIMESTAMP: spec.restoreFrom?.timestamp,
        LOST_ROWS: spec.acknowledge?.lostRows,
        FILES_ON_NODE: workload.role === "server" && !spec.storage ? "true" : "",
        FENCE:
          spec.fence === "keeper" && replicas <= 1 ? `${APP_LABEL}=${NAMES.backend},${INSTANCE_LABEL}=${name}` : "",
        NODE_NO_WARNINGS: 1,
        ...(isReplicated &&
          controlPlane.spec.objectStoreTls && {
            STORE_TLS: "true",
            SSL_CERT_FILE: KEEPER_FILES.certificates,
            NODE_EXTRA_CA_CERTS: KEEPER_FILES.certificates,
          }),
      }),
      fromField("POD_NAMESPACE", "metadata.namespace"),
      fromField("POD_NAME", "metadata.name"),
      fromField("POD_UID", "metadata.uid"),
      fromField("KEY_FINGERPRINTS", `metadata.annotations['${KEYS_ANNOTATION}']`),
      fromField("NODE_NAME", "spec.nodeName"),
    ],
    volumeMounts: [
      data,
      SHARED_MOUNT,
      ...(program.container.volumeMounts ?? []).map((mount) => ({ ...mount, name: PROGRAM })),
      { name: TOKEN, mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", readOnly: true },
    ],
    // The keeper may wait for a person to act, and a restart would not help.
    startupProbe: { httpGet: { path: "/readyz", port: KEEPER_PORT }, periodSeconds: 1, failureThreshold: 1_000_000 },
    securityContext: confined({ readOnlyRootFilesystem: true }),
  };
  const copy = {
    name: COPY_STEP,
    command: ["sh", "-c", COPY],
    volumeMounts: [SHARED_MOUNT],
    securityContext: keeper.securityContext,
  };
  return isReplicated ? [copy, keeper] : [keeper];
}

/** Only the keeper mounts the ServiceAccount token, so that a runner's backend still has none. */
export function buildKeeperVolumes(program: SidecarProgram | undefined): V1Volume[] {
  if (!program) return [];
  const sources = [
    { serviceAccountToken: { path: "token", expirationSeconds: 3600 } },
    { configMap: { name: "kube-root-ca.crt", items: [{ key: "ca.crt", path: "ca.crt" }] } },
  ];
  return [
    { name: SHARED_MOUNT.name, emptyDir: { sizeLimit: "512Mi" } },
    { ...program.volume, name: PROGRAM },
    { name: TOKEN, projected: { sources } },
  ];
}
