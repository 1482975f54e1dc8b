/** Combines a ControlPlane or a FaceInstance with its `NamespaceFacts` into all that its pod is built from. */
import { namespaceOf } from "../../plan/plan.ts";
import { sized } from "../../pod/hardening.ts";
import type { PullPolicy } from "../../pod/image.ts";
import { overrideResources } from "../../pod/resources.ts";
import type { Resources } from "../../values/fields.ts";
import { buildNamed, type FaceBuild } from "../build.ts";
import { APP, DEFAULT_TENANT, GPU_RESOURCE, runnerName } from "../contract.ts";
import type { ClientInstance, ControlPlane, FaceInstance } from "../kinds.ts";
import type { SidecarPrograms } from "./sidecar-programs.ts";
import type { ControlPlaneSpec, FaceInstanceSpec } from "../specs.ts";

/** What the operator's own environment adds to every pod. */
export interface OperatorSettings {
  inferenceUrl?: string;
  imagePullPolicy?: PullPolicy;
}

/** The rest of a namespace, as the operator sees it or as a Plan predicts it. */
export interface NamespaceFacts extends SidecarPrograms {
  settings: OperatorSettings;
  hasSecret: (name: string) => boolean;
  clientInstances: readonly ClientInstance[];
}

interface Common {
  /** The name of its Deployment and its Service. */
  name: string;
  namespace: string;
  build: FaceBuild;
  /** It is undefined when the runners name several tenants. FACE then uses its default. */
  tenant: string | undefined;
  replicas: number;
  resources: Required<Resources>;
  controlPlane: ControlPlane;
  clientInstance: ClientInstance | undefined;
  namespaceFacts: NamespaceFacts;
}

export type Workload = Common &
  ({ role: "server"; spec: ControlPlaneSpec } | { role: "runner"; spec: FaceInstanceSpec });

/** The distinct tenants that a control plane's runners name. */
export function tenantsNamedBy(instances: readonly FaceInstance[], controlPlane: ControlPlane): string[] {
  const runners = instances.filter(({ spec }) => spec.controlPlaneRef.name === controlPlane.metadata.name);
  return [...new Set(runners.map(({ spec }) => spec.tenant))].sort();
}

/** The tenant that a control plane is to serve. When its last runner goes, it keeps the one that it has data for. */
export function tenantOf(controlPlane: ControlPlane, instances: readonly FaceInstance[]): string | undefined {
  if (controlPlane.spec.tenant) return controlPlane.spec.tenant;
  const named = tenantsNamedBy(instances, controlPlane);
  if (named.length === 0) return controlPlane.status?.dataLocation?.tenant;
  return named.length === 1 ? named[0] : undefined;
}

/** The tenant under which a control plane reads its runners' results. */
export function tenantServedBy(controlPlane: ControlPlane, instances: readonly FaceInstance[]): string {
  return tenantOf(controlPlane, instances) ?? controlPlane.status?.dataLocation?.tenant ?? DEFAULT_TENANT;
}

export function resolveControlPlane(
  controlPlane: ControlPlane,
  tenant: string | undefined,
  namespaceFacts: NamespaceFacts,
): Workload {
  const { metadata, spec } = controlPlane;
  return {
    ...locate(controlPlane, tenant, namespaceFacts),
    role: "server",
    name: metadata.name,
    build: buildNamed(spec.build),
    spec,
    replicas: spec.replicas,
    resources: overrideResources(unitsOf(1), spec.resources),
  };
}

export function resolveRunner(
  instance: FaceInstance,
  controlPlane: ControlPlane,
  namespaceFacts: NamespaceFacts,
  name = runnerName(instance.metadata.name),
): Workload {
  const { spec } = instance;
  const defaults = unitsOf(spec.tier === "local" ? 1 : spec.computeUnits);
  if (spec.gpu) defaults.limits[GPU_RESOURCE] = "1";
  return {
    ...locate(controlPlane, spec.tenant, namespaceFacts),
    role: "runner",
    name,
    build: buildNamed(spec.build),
    spec,
    replicas: spec.suspend ? 0 : 1,
    resources: overrideResources(defaults, spec.resources),
  };
}

function locate(
  controlPlane: ControlPlane,
  tenant: string | undefined,
  namespaceFacts: NamespaceFacts,
): Omit<Common, "name" | "build" | "replicas" | "resources"> {
  const [clientInstance] = namespaceFacts.clientInstances
    .filter(({ spec }) => spec.app === APP && spec.tenant === tenant)
    .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return { namespace: namespaceOf(controlPlane), tenant, controlPlane, clientInstance, namespaceFacts };
}

function unitsOf(units: number): Required<Resources> {
  const cpu = units % 4 === 0 ? `${units / 4}` : `${units * 250}m`;
  const memory = units % 2 === 0 ? `${units / 2}Gi` : `${units * 512}Mi`;
  return sized([cpu, memory], [`${units}`, `${units}Gi`]);
}

/** Whether Litestream copies the workload's database to the store. */
export function hasReplica({ build, controlPlane }: Workload): boolean {
  return build.hasDatabase && controlPlane.spec.objectStoreEndpoint !== "";
}
