/** What the controller and the routers may do in the cluster. */
import type { V1PolicyRule } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { buildAccess } from "../kube/objects.ts";
import type { Values } from "./config.ts";
import { NAMES } from "./contract.ts";

const allow = (onDeployments: string[], onServices: string[]): V1PolicyRule[] => [
  { apiGroups: ["apps"], resources: ["deployments"], verbs: onDeployments },
  { apiGroups: [""], resources: ["services"], verbs: onServices },
];

const WRITES = ["create", "patch", "delete"];
const CONTROLLER_RULES = [
  ...allow(["get", "list", "watch", ...WRITES], ["get", ...WRITES]),
  // The controller lists pods only to say why one is not ready.
  { apiGroups: [""], resources: ["pods"], verbs: ["list"] },
  { apiGroups: [""], resources: ["configmaps"], resourceNames: [NAMES.anchor], verbs: ["get"] },
  // Some clusters require `finalizers` of whoever sets blockOwnerDeletion.
  { apiGroups: [""], resources: ["configmaps/finalizers"], resourceNames: [NAMES.anchor], verbs: ["update"] },
];

const VENDOR_VERBS = ["get", "list", "create", "update", "patch", "delete"];
const VENDOR_RULES = allow(VENDOR_VERBS, VENDOR_VERBS);

export function buildControllerAccess({ namespace, vendorImages }: Values): Manifest[] {
  const name = NAMES.controller;
  if (!vendorImages) return buildAccess(name, namespace, CONTROLLER_RULES);
  return buildAccess(name, namespace, VENDOR_RULES).map((object) => {
    if (object.kind === "ServiceAccount") return object;
    const roleRef = object.roleRef && { roleRef: { ...object.roleRef, kind: "ClusterRole" } };
    return { ...object, kind: `Cluster${object.kind}`, metadata: { name }, ...(roleRef as object) };
  });
}

/** The vendor's router has no address for a controller, so it is assumed to create and wake tenants itself. */
export function buildRouterAccess({ namespace, vendorImages }: Values): Manifest[] {
  const rules = vendorImages ? VENDOR_RULES : allow(["get", "list", "watch", "patch"], ["get"]);
  return buildAccess(NAMES.router, namespace, rules);
}
