import type { V1Container, V1EnvVar, V1Probe } from "@kubernetes/client-node";
import { confined, sized } from "../../pod/hardening.ts";
import { imageFields } from "../../pod/image.ts";
import { overrideResources } from "../../pod/resources.ts";
import { meshPortOf } from "./ambassador.ts";
import type { BackendVolumes } from "./volumes.ts";
import { NAMES, PATHS, PORTS } from "../contract.ts";
import { buildKeeperSteps, LITESTREAM_MOUNTS, litestreamEnvOf, type Step } from "../database/keeper.ts";
import { hasReplica, type Workload } from "./workload.ts";

export const RESTORE_STEP = "litestream-restore";

const HELPER_RESOURCES = sized(["10m", "64Mi"], ["1", "512Mi"]);

/** How long FACE's stop is delayed, so that the ambassador closes its port first. */
const HAND_OVER_SECONDS = 2;

/** FACE's manual counts readiness failures at this period. */
const MANUAL_PERIOD_SECONDS = 10;

export function buildBackendContainers(
  workload: Workload,
  env: V1EnvVar[],
  volumes: BackendVolumes,
): { initContainers: V1Container[]; containers: V1Container[] } {
  const { role, spec } = workload;
  const port = PORTS[role];
  const handOver = { seconds: Math.min(HAND_OVER_SECONDS, spec.terminationGracePeriodSeconds ?? Infinity) };
  const backend: Step = {
    name: NAMES.backend,
    command: [PATHS.server, "serve", "--port", String(port)],
    ports: portsOf(workload).map(({ name, port }) => ({ name, containerPort: port, protocol: "TCP" })),
    env,
    resources: workload.resources,
    volumeMounts: volumes.mounts,
    ...buildProbes(workload),
    // The ambassador can hold a connection for the next pod only if this one never took it.
    ...(role === "server" && meshPortOf(spec) && { lifecycle: { preStop: { sleep: handOver } } }),
  };
  const complete = (step: Step): V1Container => ({
    ...imageFields(workload.spec.image, workload.namespaceFacts.settings),
    resources: overrideResources(HELPER_RESOURCES, workload.spec.helperResources),
    securityContext: confined(),
    ...step,
  });
  const steps = [...volumes.ownershipSteps, ...buildDatabaseSteps(workload, env, volumes)];
  return { initContainers: steps.map(complete), containers: [complete(backend)] };
}

export function portsOf({ role }: Workload): { name: string; port: number }[] {
  return [{ name: "app", port: PORTS[role] }, ...(role === "server" ? [{ name: "raft", port: PORTS.raft }] : [])];
}

/** Sidecars stop in reverse order: the backend drains, Litestream sends its last writes, and the keeper confirms that. */
function buildDatabaseSteps(workload: Workload, env: V1EnvVar[], { data }: BackendVolumes): Step[] {
  const keeper = buildKeeperSteps(workload, env, data);
  if (!workload.controlPlane.spec.objectStoreEndpoint) return keeper;
  const ensureBucket = { name: "ensure-bucket", command: [PATHS.server, "ensure-bucket"], env };
  if (!hasReplica(workload)) return [ensureBucket, ...keeper];
  const config = ["-config", PATHS.litestreamConfig];
  const database = env.find(({ name }) => name === "SQLITE_PATH")?.value ?? PATHS.database;
  const litestream = {
    env: litestreamEnvOf(env),
    volumeMounts: [data, ...(keeper.length > 0 ? LITESTREAM_MOUNTS : [])],
  };
  return [
    ensureBucket,
    ...keeper,
    {
      name: RESTORE_STEP,
      command: ["litestream", "restore", "-if-db-not-exists", "-if-replica-exists", ...config, database],
      ...litestream,
    },
    { name: NAMES.litestream, command: ["litestream", "replicate", ...config], restartPolicy: "Always", ...litestream },
  ];
}

/** The startup and readiness probes run every second, to cut downtime. Their time limits are the manual's. */
function buildProbes({ role, spec: { probes } }: Workload): Partial<V1Container> {
  if (probes.disabled) return {};
  const probe = (path: string, periodSeconds: number, failureThreshold: number): V1Probe => ({
    httpGet: { path, port: PORTS[role] },
    periodSeconds,
    failureThreshold,
    timeoutSeconds: probes.timeoutSeconds,
  });
  return {
    startupProbe: probe(probes.path, 1, probes.startupSeconds),
    readinessProbe: probe(
      probes.readinessPath ?? probes.path,
      1,
      probes.readinessFailureThreshold * MANUAL_PERIOD_SECONDS,
    ),
    livenessProbe: probe(probes.livenessPath ?? probes.path, 30, probes.livenessFailureThreshold),
  };
}
