/** The operator's own objects, and the access of the pods that it builds. */
import type { V1EnvVar, V1PolicyRule } from "@kubernetes/client-node";
import type { Manifest } from "../manifest.ts";
import { APP_LABEL, buildAccess, buildDeployment } from "../objects.ts";
import { fromField, literalOf, literals } from "../pod/env.ts";
import { confined, runAs, sized } from "../pod/hardening.ts";
import { imageFields, PULL_POLICIES, pullSecretRefs, type Pulling } from "../pod/image.ts";
import { podOf } from "../pod/inspect.ts";
import { deliverProgram } from "../pod/program.ts";
import { overrideResources } from "../pod/resources.ts";
import type { Bundler } from "../system.ts";
import { AMBASSADOR, buildAmbassadorSource } from "./ambassador.ts";
import type { Placement } from "./config.ts";
import { INFERENCE_URL_VARIABLE, NAMES, PULL_POLICY_VARIABLE } from "./contract.ts";
import { CLIENT_INSTANCE, CONTROL_PLANE, FACE_INSTANCE } from "./kinds.ts";
import type { OperatorSettings } from "./workload.ts";

export const OPERATOR_PORT = 8080;

export interface OperatorOptions extends Placement, Pulling {
  namespace: string;
  /** A stock Node image, or, with `prebuilt`, one made from the Dockerfile. */
  image: string;
  prebuilt?: boolean;
  /** The default for resources whose `env` names none. */
  inferenceUrl?: string;
  /** Gives it this project's ambassador, to run on this Node image. */
  ambassadorNodeImage?: string;
}

const WATCH = ["list", "watch"];
const OWNERS = [CONTROL_PLANE.plural, FACE_INSTANCE.plural];

/** Only the verbs that it uses. It deletes only old copies of the ambassador, and cannot change a Secret or a spec. */
const OPERATOR_RULES: V1PolicyRule[] = [
  { apiGroups: [CONTROL_PLANE.group], resources: OWNERS, verbs: WATCH },
  {
    apiGroups: [CONTROL_PLANE.group],
    // Some clusters require `finalizers` of whoever sets blockOwnerDeletion.
    resources: OWNERS.flatMap((plural) => [`${plural}/status`, `${plural}/finalizers`]),
    verbs: ["update"],
  },
  { apiGroups: [CLIENT_INSTANCE.group], resources: [CLIENT_INSTANCE.plural], verbs: WATCH },
  { apiGroups: ["apps"], resources: ["deployments"], verbs: [...WATCH, "create", "patch"] },
  { apiGroups: [""], resources: ["services", "persistentvolumeclaims"], verbs: [...WATCH, "create", "patch"] },
  { apiGroups: [""], resources: ["secrets"], verbs: [...WATCH, "create"] },
  { apiGroups: [""], resources: ["configmaps"], verbs: [...WATCH, "create", "delete"] },
  { apiGroups: [""], resources: ["pods"], verbs: WATCH },
  { apiGroups: [""], resources: ["events"], verbs: ["create"] },
];

export function buildOperator(options: OperatorOptions, bundle: Bundler): Manifest[] {
  const { namespace, nodeSelector, tolerations, priorityClassName } = options;
  const name = NAMES.operator;
  const program = options.prebuilt ? undefined : deliverProgram(name, namespace, bundle("operator"));
  const container = {
    name: "operator",
    ...imageFields(options.image, options),
    ...program?.container,
    env: [
      fromField("POD_NAMESPACE", "metadata.namespace"),
      ...literals({ [INFERENCE_URL_VARIABLE]: options.inferenceUrl, [PULL_POLICY_VARIABLE]: options.imagePullPolicy }),
    ],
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
    nodeSelector,
    tolerations,
    priorityClassName,
  };
  return [
    ...buildAccess(NAMES.backend, namespace, [
      { apiGroups: [CLIENT_INSTANCE.group], resources: [CLIENT_INSTANCE.plural], verbs: ["list"] },
    ]),
    ...buildAccess(name, namespace, OPERATOR_RULES),
    ...(program ? [program.configMap] : []),
    ...(options.ambassadorNodeImage
      ? [buildAmbassadorSource(namespace, bundle(AMBASSADOR), options.ambassadorNodeImage)]
      : []),
    buildDeployment({ app: name, name, namespace }, pod, { replicas: 1, strategy: { type: "Recreate" } }),
  ];
}

export function isOperator(object: Manifest): boolean {
  return object.kind === "Deployment" && object.metadata.labels?.[APP_LABEL] === NAMES.operator;
}

/** The settings that an operator's Deployment gives it. */
export function settingsOfOperator(deployment: Manifest | undefined): OperatorSettings {
  const env: V1EnvVar[] | undefined = deployment && podOf(deployment)?.containers[0]?.env;
  return readOperatorSettings((name) => literalOf(env, name));
}

export function readOperatorSettings(read: (variable: string) => string | undefined): OperatorSettings {
  const policy = read(PULL_POLICY_VARIABLE);
  const imagePullPolicy = PULL_POLICIES.find((name) => name === policy);
  if (policy && !imagePullPolicy)
    throw new Error(`${PULL_POLICY_VARIABLE} must be one of ${PULL_POLICIES.join(", ")}.`);
  return { inferenceUrl: read(INFERENCE_URL_VARIABLE), imagePullPolicy };
}
