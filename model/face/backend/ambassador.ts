/** The mTLS sidecar. */
import type { V1Container, V1Volume } from "@kubernetes/client-node";
import { fromField, fromSecret, literals } from "../../pod/env.ts";
import { confined, sized } from "../../pod/hardening.ts";
import { imageFields, type Pulling } from "../../pod/image.ts";
import { overrideResources } from "../../pod/resources.ts";
import type { Resources } from "../../values/fields.ts";
import { NAMES, PORTS, SECRETS } from "../contract.ts";
import type { SidecarProgram } from "./sidecar-programs.ts";
import type { WorkloadSpec } from "../specs.ts";

const HEALTH_PORT = 8444;

/**
 * A preStop hook that closes the port, since a Service with no other pod still routes to one that is stopping. A
 * refused connection waits in the sleeve's sidecar for the next pod, but an accepted one fails when FACE stops.
 */
const STOP_LISTENING = { preStop: { exec: { command: ["node", "--eval", "process.kill(1, 'SIGUSR2')"] } } };

export interface Route {
  mode: "terminate" | "originate" | "bridge";
  listenPort: number;
  /** The default is the pod's own address. */
  upstreamHost?: string;
  upstreamPort: number;
}

export interface Sidecar {
  containers: V1Container[];
  volumes: V1Volume[];
}

export const NO_SIDECAR: Sidecar = { containers: [], volumes: [] };

type WithAmbassador = Pick<WorkloadSpec, "ambassador">;

/** The ambassador's mTLS port, or undefined if the workload has no ambassador. */
export function meshPortOf({ ambassador }: WithAmbassador): number | undefined {
  return ambassador?.enabled ? (ambassador.listenPort ?? PORTS.mesh) : undefined;
}

export function needsOwnAmbassador({ ambassador }: WithAmbassador): boolean {
  return ambassador?.enabled === true && ambassador.image === undefined;
}

/** `program` is this project's ambassador, or another image. A native sidecar serves until its pod has drained. */
export function buildAmbassador(
  route: Route,
  program: SidecarProgram | string | undefined,
  pulling: Pulling,
  resources?: Resources,
): Sidecar {
  if (program === undefined) return NO_SIDECAR;
  const bundled = typeof program === "string" ? undefined : program;
  const { meshCa } = SECRETS;
  const health = { httpGet: { path: "/healthz", port: HEALTH_PORT }, timeoutSeconds: 5 };
  const container = {
    name: NAMES.ambassador,
    ...imageFields(typeof program === "string" ? program : program.nodeImage, pulling),
    ...bundled?.container,
    restartPolicy: "Always",
    env: [
      ...literals({ MODE: route.mode, LISTEN_PORT: route.listenPort, UPSTREAM_PORT: route.upstreamPort, HEALTH_PORT }),
      // FACE lets a caller from loopback use ModelService without a session, so the sidecar must not look like one.
      ...(route.upstreamHost
        ? literals({ UPSTREAM_HOST: route.upstreamHost })
        : [fromField("UPSTREAM_HOST", "status.podIP")]),
      fromSecret("CA_CERT", meshCa.name, meshCa.cert),
      fromSecret("CA_KEY", meshCa.name, meshCa.key),
    ],
    ports: [{ name: "mesh", containerPort: route.listenPort, protocol: "TCP" }],
    ...(bundled && {
      startupProbe: { ...health, periodSeconds: 1, failureThreshold: 60 },
      livenessProbe: { ...health, periodSeconds: 30 },
    }),
    ...(bundled && route.mode === "terminate" && { lifecycle: STOP_LISTENING }),
    resources: overrideResources(sized(["10m", "64Mi"], ["1", "256Mi"]), resources),
    securityContext: confined({ readOnlyRootFilesystem: true }),
  };
  return { containers: [container], volumes: bundled ? [bundled.volume] : [] };
}
