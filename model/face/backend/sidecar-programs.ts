/**
 * How this project's own sidecars reach the backends' pods. Pulumi keeps each bundle in a source ConfigMap, and the
 * operator copies that to a ConfigMap named after its content. So the operator's own bundle holds no sidecar, and an
 * edit to one of the programs restarts no other.
 */
import type { Manifest } from "../../kube/manifest.ts";
import { APP_LABEL } from "../../kube/objects.ts";
import { namespaceOf } from "../../plan/plan.ts";
import {
  bundleIn,
  DEFAULT_NODE_IMAGE,
  deliverProgram,
  type Bundler,
  type DeliveredProgram,
} from "../../pod/program.ts";

export const SIDECARS = ["ambassador", "keeper"] as const;
export type SidecarName = (typeof SIDECARS)[number];

export interface SidecarProgram extends DeliveredProgram {
  nodeImage: string;
}

/** A program is undefined when the namespace has no copy of it. */
export type SidecarPrograms = Partial<Record<SidecarName, SidecarProgram>>;

export function sourceNameOf(sidecar: SidecarName): string {
  return `face-${sidecar}`;
}

/** Builds a sidecar's ConfigMap and mounts for a workload that Pulumi applies itself. */
export function deliverSidecar(
  sidecar: SidecarName,
  { name, namespace, nodeImage = DEFAULT_NODE_IMAGE }: { name: string; namespace: string; nodeImage?: string },
  bundle: Bundler,
): SidecarProgram {
  return { ...deliverProgram(`${name}-${sidecar}`, namespace, bundle(`services/${sidecar}`)), nodeImage };
}

export function buildSource(sidecar: SidecarName, namespace: string, nodeImage: string, bundle: Bundler): Manifest {
  const name = sourceNameOf(sidecar);
  const { data } = deliverProgram(name, namespace, bundle(`services/${sidecar}`)).configMap;
  const metadata = { name, namespace, labels: { [APP_LABEL]: name } };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data: { ...(data as object), nodeImage } };
}

/** The copies that the operator makes of the sidecars' source ConfigMaps in a namespace. */
export function programsFrom(configMap: (name: string) => Manifest | undefined): SidecarPrograms {
  return Object.fromEntries(SIDECARS.map((sidecar) => [sidecar, copyOf(configMap(sourceNameOf(sidecar)))]));
}

const copies = new WeakMap<Manifest, SidecarProgram>();

function copyOf(source: Manifest | undefined): SidecarProgram | undefined {
  const bundle = bundleIn(source);
  if (!source || bundle === undefined) return undefined;
  const { nodeImage = DEFAULT_NODE_IMAGE } = source.data as Record<string, string | undefined>;
  const copy = copies.get(source) ?? {
    ...deliverProgram(source.metadata.name, namespaceOf(source), bundle),
    nodeImage,
  };
  copies.set(source, copy);
  return copy;
}

/** Gives the ConfigMap a name that stays, so that a new bundle changes no pod, and the next pod to start reads it. */
export function withStableName({ configMap, volume, ...program }: SidecarProgram): SidecarProgram {
  const { immutable, metadata, ...rest } = configMap;
  const name = metadata.labels?.[APP_LABEL] ?? "";
  return {
    ...program,
    configMap: { ...rest, metadata: { ...metadata, name } },
    volume: { ...volume, configMap: { name } },
  };
}
