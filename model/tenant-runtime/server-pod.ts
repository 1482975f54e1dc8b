/** The pod of the user's application: the base server's, and each tenant's. */
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { PRE_STOP_DELAY } from "../pod/availability.ts";
import { confined, DISTROLESS_UID, runAs } from "../pod/hardening.ts";
import { pullSecretRefs } from "../pod/image.ts";
import type { TenantPod } from "./variables.ts";

export type ServerPodOptions = Pick<TenantPod, "image" | "imagePullPolicy" | "imagePullSecrets" | "port"> &
  Pick<V1Container, "resources">;

export function buildServerPod(options: ServerPodOptions, env: Pick<V1Container, "env" | "envFrom">): V1PodSpec {
  const { image, imagePullPolicy, port, resources } = options;
  const health = { grpc: { port }, timeoutSeconds: 5 };
  const container = {
    name: "server",
    image,
    imagePullPolicy,
    ...env,
    ports: [{ name: "grpc", containerPort: port, protocol: "TCP" }],
    // A caller is waiting for the pod to start, so the probe runs every second.
    startupProbe: { ...health, periodSeconds: 1, failureThreshold: 300 },
    readinessProbe: { ...health, periodSeconds: 10 },
    livenessProbe: { tcpSocket: { port }, periodSeconds: 20, timeoutSeconds: 5 },
    lifecycle: PRE_STOP_DELAY,
    resources,
    securityContext: confined({ readOnlyRootFilesystem: true }),
    volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
  };
  return {
    securityContext: runAs(DISTROLESS_UID),
    containers: [container],
    volumes: [{ name: "tmp", emptyDir: { sizeLimit: "1Gi" } }],
    imagePullSecrets: pullSecretRefs(options),
  };
}
