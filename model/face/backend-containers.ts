import type { V1Container, V1EnvVar, V1Probe } from "@kubernetes/client-node";
import { literals, mergeEnv } from "../pod/env.ts";
import { confined, sized } from "../pod/hardening.ts";
import { imageFields } from "../pod/image.ts";
import { buildBackendEnv } from "./backend-env.ts";
import { DATA_MOUNT, type BackendVolumes } from "./backend-volumes.ts";
import { NAMES, PATHS, PORTS } from "./contract.ts";
import type { WorkloadSpec } from "./specs.ts";
import type { Workload } from "./workload.ts";

export const RESTORE_FROM_STEP = "litestream-restore-from";

const STARTUP_PERIOD_SECONDS = 10;
const HELPER_RESOURCES = sized(["10m", "64Mi"], ["1", "512Mi"]);

type Step = Partial<V1Container> & { name: string };

export function buildBackendContainers(
  workload: Workload,
  volumes: BackendVolumes,
): { initContainers: V1Container[]; containers: V1Container[] } {
  const env = buildBackendEnv(workload);
  const port = PORTS[workload.role];
  const backend: Step = {
    name: NAMES.backend,
    command: [PATHS.server, "serve", "--port", String(port)],
    ports: portsOf(workload).map(({ name, port }) => ({ name, containerPort: port, protocol: "TCP" })),
    env,
    resources: workload.resources,
    volumeMounts: volumes.mounts,
    ...buildProbes(workload),
  };
  const complete = (step: Step): V1Container => ({
    ...imageFields(workload.spec.image, workload.surroundings.settings),
    resources: HELPER_RESOURCES,
    securityContext: confined(),
    ...step,
  });
  const replication = workload.controlPlane.spec.objectStoreEndpoint ? buildReplicationSteps(env, workload.spec) : [];
  return { initContainers: [...volumes.ownershipSteps, ...replication].map(complete), containers: [complete(backend)] };
}

export function portsOf({ role }: Workload): { name: string; port: number }[] {
  return [{ name: "app", port: PORTS[role] }, ...(role === "server" ? [{ name: "raft", port: PORTS.raft }] : [])];
}

function buildReplicationSteps(env: V1EnvVar[], { restoreFrom }: WorkloadSpec): Step[] {
  const config = ["-config", PATHS.litestreamConfig];
  const database = env.find(({ name }) => name === "SQLITE_PATH")?.value ?? PATHS.database;
  // Both Litestream containers get the same settings, overrides included, and none of FACE's keys.
  const litestream = {
    env: env.filter(({ name }) => /^(MINIO_|LITESTREAM_|SQLITE_PATH$)/.test(name)),
    volumeMounts: [DATA_MOUNT],
  };
  // It runs only if the step before found no replica, and fails if it finds none either.
  const seed = ({ bucket, timestamp }: NonNullable<typeof restoreFrom>): Step => ({
    name: RESTORE_FROM_STEP,
    command: [
      "litestream",
      "restore",
      "-if-db-not-exists",
      ...(timestamp ? ["-timestamp", timestamp] : []),
      ...config,
      database,
    ],
    ...litestream,
    env: mergeEnv(litestream.env, literals({ MINIO_BUCKET: bucket })),
  });
  return [
    { name: "ensure-bucket", command: [PATHS.server, "ensure-bucket"], env },
    {
      name: "litestream-restore",
      command: ["litestream", "restore", "-if-db-not-exists", "-if-replica-exists", ...config, database],
      ...litestream,
    },
    ...(restoreFrom ? [seed(restoreFrom)] : []),
    // A native sidecar stops after the backend, so its last sync carries the writes made during the drain.
    { name: NAMES.litestream, command: ["litestream", "replicate", ...config], restartPolicy: "Always", ...litestream },
  ];
}

function buildProbes({ role, spec: { probes } }: Workload): Partial<V1Container> {
  if (probes.disabled) return {};
  const probe = (path: string, periodSeconds: number, failureThreshold: number): V1Probe => ({
    httpGet: { path, port: PORTS[role] },
    periodSeconds,
    failureThreshold,
    timeoutSeconds: probes.timeoutSeconds,
  });
  return {
    startupProbe: probe(probes.path, STARTUP_PERIOD_SECONDS, Math.ceil(probes.startupSeconds / STARTUP_PERIOD_SECONDS)),
    readinessProbe: probe(probes.readinessPath ?? probes.path, 10, probes.readinessFailureThreshold),
    livenessProbe: probe(probes.livenessPath ?? probes.path, 30, probes.livenessFailureThreshold),
  };
}
