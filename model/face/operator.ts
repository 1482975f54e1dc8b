/** The operator's own objects, and the RBAC of the pods that it builds. */
import type { V1EnvVar, V1PolicyRule } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { APP_LABEL, buildAccess } from "../kube/objects.ts";
import { literalOf, literals } from "../pod/env.ts";
import { PULL_POLICIES } from "../pod/image.ts";
import { podOf } from "../pod/inspect.ts";
import { buildOperatorObjects, type OperatorPodOptions } from "../pod/operator.ts";
import { DEFAULT_NODE_IMAGE, type Bundler } from "../pod/program.ts";
import { INFERENCE_URL_VARIABLE, NAMES, PULL_POLICY_VARIABLE } from "./contract.ts";
import { buildLease, FENCE_RULE, KEEPER_RULE, LEDGERS_OWNER } from "./database/keeper.ts";
import { CLIENT_INSTANCE, CONTROL_PLANE, FACE_INSTANCE } from "./kinds.ts";
import { buildSource } from "./backend/sidecar-programs.ts";
import type { OperatorSettings } from "./backend/workload.ts";

export interface OperatorOptions extends OperatorPodOptions {
  /** The default for resources whose `env` names none. */
  inferenceUrl?: string;
  /** If set, the operator gets this project's ambassador, which runs on this Node image. */
  ambassadorNodeImage?: string;
  /** The Node image of the backends' keepers; the operator's own by default, unless that is prebuilt. */
  keeperNodeImage?: string;
  /** Lets the keepers list pods, which `fence: keeper` needs. */
  keeperFence?: boolean;
}

const WATCH = ["list", "watch"];
const OWNERS = [CONTROL_PLANE.plural, FACE_INSTANCE.plural];

/** The operator gets only the verbs that it uses. It can delete no data, and change no Secret or spec. */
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
  { apiGroups: [""], resources: ["configmaps"], verbs: [...WATCH, "get", "create", "delete"] },
  // The only pods that the operator creates and deletes itself are trials.
  { apiGroups: [""], resources: ["pods"], verbs: [...WATCH, "create", "delete"] },
  // It reads one log: that of the pod which imports an earlier build's database.
  { apiGroups: [""], resources: ["pods/log"], verbs: ["get"] },
  { apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: [...WATCH, "create", "patch", "delete"] },
  { ...KEEPER_RULE, verbs: [...WATCH, "create", "patch"] },
  { apiGroups: [""], resources: ["events"], verbs: ["create"] },
];

export function buildOperator(options: OperatorOptions, bundle: Bundler): Manifest[] {
  const { namespace, ambassadorNodeImage } = options;
  const { keeperNodeImage = options.prebuilt ? DEFAULT_NODE_IMAGE : options.image } = options;
  const keeperRules = [KEEPER_RULE, ...(options.keeperFence ? [FENCE_RULE] : [])];
  const env = literals({
    [INFERENCE_URL_VARIABLE]: options.inferenceUrl,
    [PULL_POLICY_VARIABLE]: options.imagePullPolicy,
  });
  return [
    ...buildAccess(NAMES.backend, namespace, [
      { apiGroups: [CLIENT_INSTANCE.group], resources: [CLIENT_INSTANCE.plural], verbs: ["list"] },
      ...keeperRules,
    ]),
    ...buildAccess(NAMES.keeperAccount, namespace, keeperRules),
    buildLease(LEDGERS_OWNER, namespace),
    buildSource("keeper", namespace, keeperNodeImage, bundle),
    ...(ambassadorNodeImage ? [buildSource("ambassador", namespace, ambassadorNodeImage, bundle)] : []),
    ...buildOperatorObjects(
      { ...options, name: NAMES.operator, program: "operator/face", rules: OPERATOR_RULES, env },
      bundle,
    ),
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
