import type { V1PodSecurityContext, V1ResourceRequirements, V1SecurityContext } from "@kubernetes/client-node";

/** The `nonroot` user of distroless images. */
export const DISTROLESS_UID = 65532;

/** With `confined` on each container, this meets Pod Security `restricted`. */
export function runAs(uid: number): V1PodSecurityContext {
  return { runAsNonRoot: true, runAsUser: uid, runAsGroup: uid, seccompProfile: { type: "RuntimeDefault" } };
}

/** It adds `fsGroup` to `runAs`, for a pod that writes to a volume claim. */
export function runAsVolumeOwner(uid: number): V1PodSecurityContext {
  return { ...runAs(uid), fsGroup: uid, fsGroupChangePolicy: "OnRootMismatch" };
}

export function confined(extra: V1SecurityContext = {}): V1SecurityContext {
  return { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] }, ...extra };
}

type CpuAndMemory = readonly [cpu: string, memory: string];

export function sized(requests: CpuAndMemory, limits: CpuAndMemory): Required<Omit<V1ResourceRequirements, "claims">> {
  return { requests: { cpu: requests[0], memory: requests[1] }, limits: { cpu: limits[0], memory: limits[1] } };
}
