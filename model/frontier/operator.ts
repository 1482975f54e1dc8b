/** The objects of Frontier's controller. */
import type { V1PolicyRule } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { buildOperatorObjects, type OperatorPodOptions } from "../pod/operator.ts";
import type { Bundler } from "../pod/program.ts";
import { OPERATOR_NAME } from "./contract.ts";
import { FRONTIER_CLUSTER } from "./kind.ts";

const WATCH = ["list", "watch"];
const KEEP = [...WATCH, "create", "patch"];
const { group, plural } = FRONTIER_CLUSTER;

/** The controller gets only the verbs that it uses. It cannot change a spec, or delete a Deployment. */
const RULES: V1PolicyRule[] = [
  { apiGroups: [group], resources: [plural], verbs: WATCH },
  // Some clusters require `finalizers` of whoever sets blockOwnerDeletion.
  { apiGroups: [group], resources: [`${plural}/status`, `${plural}/finalizers`], verbs: ["update"] },
  { apiGroups: ["apps"], resources: ["deployments"], verbs: KEEP },
  { apiGroups: [""], resources: ["services", "secrets", "configmaps"], verbs: [...KEEP, "delete"] },
  { apiGroups: [""], resources: ["pods"], verbs: WATCH },
  { apiGroups: [""], resources: ["events"], verbs: ["create"] },
  { apiGroups: ["autoscaling"], resources: ["horizontalpodautoscalers"], verbs: WATCH },
];

export function buildFrontierOperator(options: OperatorPodOptions, bundle: Bundler): Manifest[] {
  return buildOperatorObjects({ ...options, name: OPERATOR_NAME, program: "operator/frontier", rules: RULES }, bundle);
}
