/** The objects of an operator that serves its own namespace. */
import type { V1EnvVar, V1PolicyRule } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { buildAccess, buildDeployment } from "../kube/objects.ts";
import type { Placement } from "../values/fields.ts";
import { fromField } from "./env.ts";
import { confined, runAs, sized } from "./hardening.ts";
import { imageFields, pullSecretRefs, type Pulling } from "./image.ts";
import { deliverProgram, type Bundler } from "./program.ts";
import { overrideResources, schedulingOf } from "./resources.ts";

export const OPERATOR_PORT = 8080;

export interface OperatorPodOptions extends Placement, Pulling {
  namespace: string;
  /** A stock Node image, or, with `prebuilt`, one made from the Dockerfile. */
  image: string;
  prebuilt?: boolean;
}

export interface OperatorProgram {
  name: string;
  program: Parameters<Bundler>[0];
  rules: V1PolicyRule[];
  env?: V1EnvVar[];
}

/** Builds the RBAC, the bundle and, last, the Deployment. With one replica and `Recreate`, it elects no leader. */
export function buildOperatorObjects(options: OperatorProgram & OperatorPodOptions, bundle: Bundler): Manifest[] {
  const { name, namespace, env = [] } = options;
  const program = options.prebuilt ? undefined : deliverProgram(name, namespace, bundle(options.program));
  const container = {
    name: "operator",
    ...imageFields(options.image, options),
    ...program?.container,
    env: [fromField("POD_NAMESPACE", "metadata.namespace"), ...env],
    ports: [{ name: "metrics", containerPort: OPERATOR_PORT, protocol: "TCP" }],
    readinessProbe: { httpGet: { path: "/readyz", port: OPERATOR_PORT }, periodSeconds: 2, timeoutSeconds: 5 },
    livenessProbe: { httpGet: { path: "/healthz", port: OPERATOR_PORT }, periodSeconds: 20, timeoutSeconds: 5 },
    resources: overrideResources(sized(["20m", "96Mi"], ["1", "256Mi"]), options.resources),
    securityContext: confined({ readOnlyRootFilesystem: true }),
  };
  const pod = {
    serviceAccountName: name,
    automountServiceAccountToken: true,
    securityContext: runAs(1000),
    containers: [container],
    volumes: program && [program.volume],
    imagePullSecrets: pullSecretRefs(options),
    ...schedulingOf(options),
  };
  return [
    ...buildAccess(name, namespace, options.rules),
    ...(program ? [program.configMap] : []),
    buildDeployment({ app: name, name, namespace }, pod, { replicas: 1, strategy: { type: "Recreate" } }),
  ];
}
