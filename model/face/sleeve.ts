import type { Manifest } from "../kube/manifest.ts";
import { budgetsFor, buildDeployment, buildService } from "../kube/objects.ts";
import { NO_DOWNTIME, PRE_STOP_DELAY, spreadOverNodes } from "../pod/availability.ts";
import { literals } from "../pod/env.ts";
import { confined, DISTROLESS_UID, runAs, sized } from "../pod/hardening.ts";
import { imageFields, pullSecretRefs, type Pulling } from "../pod/image.ts";
import type { Bundler } from "../pod/program.ts";
import { overrideResources, schedulingOf } from "../pod/resources.ts";
import type { Placement, Resources } from "../values/fields.ts";
import { buildAmbassador, NO_SIDECAR } from "./backend/ambassador.ts";
import { NAMES, PORTS } from "./contract.ts";
import { deliverSidecar } from "./backend/sidecar-programs.ts";

export interface SleeveOptions extends Placement, Pulling {
  namespace: string;
  image: string;
  /** The control plane that it forwards to; `face-control-plane` by default. */
  controlPlaneName?: string;
  /** The default is 1. */
  replicas?: number;
  podAnnotations?: Record<string, string>;
  /** Set it when the control plane has its ambassador. Without `image`, this project's runs on `nodeImage`. */
  ambassador?: { port: number; image?: string; nodeImage?: string; resources?: Resources };
}

export function buildSleeve(options: SleeveOptions, bundle: Bundler): Manifest[] {
  const { namespace, controlPlaneName = NAMES.controlPlane, replicas = 1, ambassador } = options;
  const identity = { app: NAMES.sleeve, name: NAMES.sleeve, namespace };
  const bundled =
    ambassador && !ambassador.image
      ? deliverSidecar("ambassador", { ...identity, nodeImage: ambassador.nodeImage }, bundle)
      : undefined;
  const route = { mode: "originate", listenPort: PORTS.sleeveMesh, upstreamHost: controlPlaneName } as const;
  const sidecar = ambassador
    ? buildAmbassador(
        { ...route, upstreamPort: ambassador.port },
        ambassador.image ?? bundled,
        options,
        ambassador.resources,
      )
    : NO_SIDECAR;
  const backend = ambassador ? `127.0.0.1:${PORTS.sleeveMesh}` : `${controlPlaneName}:${PORTS.server}`;
  const page = { httpGet: { path: "/", port: PORTS.sleeve }, timeoutSeconds: 5 };
  const container = {
    name: NAMES.sleeve,
    ...imageFields(options.image, options),
    env: literals({ PORT: PORTS.sleeve, WEB_DIR: "/web", BACKEND_ADDR: `http://${backend}` }),
    ports: [{ name: "http", containerPort: PORTS.sleeve, protocol: "TCP" }],
    readinessProbe: { ...page, periodSeconds: 3 },
    livenessProbe: { ...page, periodSeconds: 30 },
    lifecycle: PRE_STOP_DELAY,
    resources: overrideResources(sized(["20m", "64Mi"], ["500m", "256Mi"]), options.resources),
    securityContext: confined({ readOnlyRootFilesystem: true }),
  };
  const pod = {
    securityContext: runAs(DISTROLESS_UID),
    initContainers: sidecar.containers,
    containers: [container],
    volumes: sidecar.volumes,
    topologySpreadConstraints: spreadOverNodes(identity),
    imagePullSecrets: pullSecretRefs(options),
    ...schedulingOf(options),
  };
  return [
    ...(bundled ? [bundled.configMap] : []),
    buildService(identity, [{ name: "http", port: PORTS.sleeveService, targetPort: PORTS.sleeve }]),
    ...budgetsFor(identity, replicas),
    buildDeployment(identity, pod, { replicas, strategy: NO_DOWNTIME }, options.podAnnotations),
  ];
}
