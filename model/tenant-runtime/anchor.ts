/**
 * The anchor: the ConfigMap that owns every tenant's Deployment. Pulumi deletes in the foreground, so the anchor goes
 * only after the last tenant's pod, and the network policies go after the anchor. This needs no controller.
 */
import type { V1OwnerReference } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { NAMES } from "./contract.ts";

interface Live {
  metadata: { uid: string; deletionTimestamp?: string; ownerReferences?: { uid: string }[] };
}

export function buildAnchor(namespace: string): Manifest {
  const annotations = { "kubernetes.io/description": "Deleting this deletes every tenant's Deployment." };
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: NAMES.anchor, namespace, annotations } };
}

/** Gives an owner reference to the anchor. It throws if the anchor is missing or being deleted. */
export function referenceTo(anchor: Live | undefined): V1OwnerReference {
  if (!anchor || anchor.metadata.deletionTimestamp) {
    const fix = "Once it is gone, run the update with --refresh.";
    throw new Error(`ConfigMap ${NAMES.anchor}, which owns the tenants, is missing or being deleted. ${fix}`);
  }
  const { uid } = anchor.metadata;
  return { uid, apiVersion: "v1", kind: "ConfigMap", name: NAMES.anchor, blockOwnerDeletion: true };
}

/** The fields, by JSON pointer, that make the anchor own a Deployment; undefined if it does. No pod restarts. */
export function adoptionOf({ metadata }: Live, reference: { uid: string }): Record<string, unknown> | undefined {
  const { ownerReferences: owners = [] } = metadata;
  return owners.some(({ uid }) => uid === reference.uid)
    ? undefined
    : { "/metadata/ownerReferences": [...owners, reference] };
}
