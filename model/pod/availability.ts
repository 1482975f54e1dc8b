/** What keeps a Service answering while its pods are replaced, or a node is lost. */
import type { V1TopologySpreadConstraint } from "@kubernetes/client-node";
import { selectorOf, type Identity } from "../kube/objects.ts";

export const NO_DOWNTIME = { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };

/** This hook keeps a pod serving until the Service has stopped sending to it. */
export const PRE_STOP_DELAY = { preStop: { sleep: { seconds: 3 } } };

export function spreadOverNodes(identity: Identity): V1TopologySpreadConstraint[] {
  const labelSelector = { matchLabels: selectorOf(identity) };
  return [{ labelSelector, topologyKey: "kubernetes.io/hostname", maxSkew: 1, whenUnsatisfiable: "ScheduleAnyway" }];
}
