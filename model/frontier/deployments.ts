/** The Deployments of Frontier and Frontlas. */
import type { V1EnvVar, V1LifecycleHandler, V1Probe } from "@kubernetes/client-node";
import type { Deployment } from "../kube/objects.ts";
import { fromField, literals } from "../pod/env.ts";
import { buildTlsMounts } from "./edge-tls.ts";
import { buildTierDeployment, shutdownOf } from "./pod.ts";
import type { Resolved } from "./resolve.ts";

/** The part of the grace period that is left after the drain, for closing the connections. */
const CLOSING_SECONDS = 10;
/** The duration that is assumed for a preStop hook whose sleep cannot be parsed. */
const ASSUMED_PRE_STOP_SECONDS = 10;

export const FRONTLAS_ADDRESS_VARIABLE = "FRONTLAS_ADDR";
const HEALTH_PATH = "/cluster/v1/health";

export function buildFrontier(cluster: Resolved): Deployment {
  const { ports, services } = cluster;
  const { graceSeconds, lifecycle } = shutdownOf(cluster, "frontier");
  const drainSeconds = Math.max(0, graceSeconds - secondsOf(lifecycle.preStop) - CLOSING_SECONDS);
  return buildTierDeployment(cluster, "frontier", {
    env: [
      ...variables({
        FRONTIER_SERVICEBOUND_PORT: ports.servicebound,
        FRONTIER_EDGEBOUND_PORT: ports.edgebound,
        FRONTIER_DRAIN_SECONDS: drainSeconds,
        [FRONTLAS_ADDRESS_VARIABLE]: `${services.frontlas.name}:${ports.frontierplane}`,
      }),
      // Frontier makes its id from this, and Frontlas refuses an id that is in use. A node may have several pods.
      fromField("NODE_NAME", "metadata.name"),
    ],
    livenessProbe: tcpProbe(ports.edgebound, 10, 20),
    readinessProbe: tcpProbe(ports.servicebound, 5, 10),
    ...buildTlsMounts(cluster),
  });
}

export function buildFrontlas(cluster: Resolved): Deployment {
  const { ports, spec } = cluster;
  const { addrs, redisType, db = 0, user, masterName, password, passwordSecret } = spec.frontlas.redis;
  return buildTierDeployment(cluster, "frontlas", {
    env: [
      ...variables({
        FRONTLAS_CONTROLPLANE_PORT: ports.controlplane,
        FRONTLAS_FRONTIERPLANE_PORT: ports.frontierplane,
        REDIS_ADDRS: addrs.join(","),
        REDIS_TYPE: redisType,
        REDIS_DB: db,
        REDIS_USER: user,
        MASTER_NAME: masterName,
      }),
      ...(passwordSecret
        ? [{ name: "REDIS_PASSWORD", valueFrom: { secretKeyRef: passwordSecret } }]
        : variables({ REDIS_PASSWORD: password })),
    ],
    livenessProbe: tcpProbe(ports.controlplane, 10, 20),
    readinessProbe: { httpGet: { path: HEALTH_PATH, port: ports.controlplane }, periodSeconds: 5 },
  });
}

/** It works like `literals`, but sets a variable without a value to an empty text, as upstream does. */
function variables(values: Record<string, string | number | undefined>): V1EnvVar[] {
  return Object.entries(values).map(([name, value]) => literals({ [name]: value })[0] ?? { name, value: "" });
}

function tcpProbe(port: number, initialDelaySeconds: number, periodSeconds: number): V1Probe {
  return { tcpSocket: { port }, initialDelaySeconds, periodSeconds, timeoutSeconds: 3, failureThreshold: 3 };
}

/** The duration of a preStop hook. It runs inside the grace period, before the signal that starts the drain. */
function secondsOf(preStop: V1LifecycleHandler | undefined): number {
  if (!preStop) return 0;
  const command = [preStop.exec?.command ?? []].flat().join(" ");
  const seconds = Number(preStop.sleep?.seconds ?? /\bsleep (\d+)s?(?![\w.])/.exec(command)?.[1]);
  return Number.isNaN(seconds) ? ASSUMED_PRE_STOP_SECONDS : seconds;
}
