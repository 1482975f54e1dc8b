/** The pod of the controller or of a router, with this project's program or the vendor's image. */
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { compact, type Manifest } from "../kube/manifest.ts";
import { fromSecret } from "../pod/env.ts";
import { confined, DISTROLESS_UID, runAs, sized } from "../pod/hardening.ts";
import { pullSecretRefs } from "../pod/image.ts";
import { deliverProgram, type Bundler } from "../pod/program.ts";
import { overrideResources } from "../pod/resources.ts";
import type { RuntimeConfig } from "./config.ts";
import { NAMES, PORTS, TOKEN_KEY } from "./contract.ts";
import { imageOfPart } from "./images.ts";

const probe = (path: string, periodSeconds: number, failureThreshold = 3): object => ({
  httpGet: { path, port: PORTS.health },
  periodSeconds,
  failureThreshold,
  timeoutSeconds: 5,
});

/** `bundles` has the ConfigMap of this project's program, if that runs. */
export function buildProgramPod(
  config: RuntimeConfig,
  part: "controller" | "router",
  bundle: Bundler,
  fields: Partial<V1Container>,
): { pod: V1PodSpec; bundles: Manifest[] } {
  const { namespace, vendorImages, [part]: values } = config.tenantRuntime;
  const program = vendorImages ? undefined : deliverProgram(NAMES[part], namespace, bundle(`services/tenant-${part}`));
  const container = compact({
    name: part,
    ...imageOfPart(config, part),
    ...fields,
    ...(program && {
      ...program.container,
      env: [...(fields.env ?? []), fromSecret("ROUTER_TOKEN", NAMES.token, TOKEN_KEY)],
      ports: [...(fields.ports ?? []), { name: "metrics", containerPort: PORTS.health, protocol: "TCP" }],
      startupProbe: probe("/readyz", 1, 300),
      readinessProbe: probe("/readyz", 10),
      livenessProbe: probe("/healthz", 20),
    }),
    resources: overrideResources(sized(["50m", "64Mi"], ["200m", "256Mi"]), values.resources),
    securityContext: confined({ readOnlyRootFilesystem: true }),
  });
  const pod = {
    serviceAccountName: NAMES[part],
    automountServiceAccountToken: true,
    securityContext: runAs(DISTROLESS_UID),
    containers: [container],
    volumes: program && [program.volume],
    imagePullSecrets: pullSecretRefs(config),
  };
  return { pod, bundles: program ? [program.configMap] : [] };
}
