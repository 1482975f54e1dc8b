/**
 * This project's own sidecars in a pod that cannot restart without downtime. A change to only their bundles, or to the
 * image that they run on, waits for the pod's next restart.
 */
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { templateOf } from "./inspect.ts";
import { PROGRAM_VOLUME } from "./program.ts";

/**
 * A pod whose sidecars can wait has this annotation. Its value numbers what the sidecars share with the operator and the
 * Jobs, so a release that raises it restarts the pod.
 */
export const PROTOCOL_ANNOTATION = "runink.org/sidecar-protocol";

/** On a Deployment that Pulumi applies, `<digest of the sidecars>/<digest of the rest>/<since when they wait>`. */
export const SIDECARS_ANNOTATION = "runink.org/applied-sidecars";

function canSidecarsWait(workload: Manifest): boolean {
  return templateOf(workload)?.metadata?.annotations?.[PROTOCOL_ANNOTATION] !== undefined;
}

export function isOwnSidecar({ volumeMounts = [] }: V1Container): boolean {
  return volumeMounts.some(({ name }) => name.endsWith(PROGRAM_VOLUME));
}

/** Gives `workload` with the sidecars' images and bundles that `other` has. With no `other`, it has none. */
export function withSidecarsOf<Workload extends Manifest>(workload: Workload, other?: V1PodSpec): Workload {
  if (!canSidecarsWait(workload)) return workload;
  const { template, ...spec } = workload.spec as { template: { spec: V1PodSpec } };
  const initContainers = template.spec.initContainers?.map((container) => {
    const { image, imagePullPolicy } = other?.initContainers?.find(({ name }) => name === container.name) ?? {};
    return isOwnSidecar(container) ? { ...container, image, imagePullPolicy } : container;
  });
  const volumes = template.spec.volumes?.map((volume) => {
    const name = other?.volumes?.find((candidate) => candidate.name === volume.name)?.configMap?.name;
    return volume.name.endsWith(PROGRAM_VOLUME) ? { ...volume, configMap: { name } } : volume;
  });
  return {
    ...workload,
    spec: { ...spec, template: { ...template, spec: { ...template.spec, initContainers, volumes } } },
  };
}

export function readSidecarsMark(
  workload: Manifest | undefined,
): Partial<Record<"sidecars" | "rest" | "since", string>> {
  const [sidecars, rest, since] = workload?.metadata.annotations?.[SIDECARS_ANNOTATION]?.split("/") ?? [];
  return { sidecars, rest, since };
}
