/** The one builder of a control plane's or a runner's objects: the operator applies them and the rules read them. */
import type { V1Affinity } from "@kubernetes/client-node";
import { compact, type Manifest } from "../../kube/manifest.ts";
import { withHouseRules } from "../../pod/house-rules.ts";
import { PROTOCOL_ANNOTATION } from "../../pod/sidecars.ts";
import { buildAmbassador, meshPortOf, NO_SIDECAR, type Sidecar } from "./ambassador.ts";
import { buildBackendContainers, portsOf } from "./containers.ts";
import { buildBackendEnv } from "./env.ts";
import { buildBackendVolumes, claimNameOf } from "./volumes.ts";
import { APP, DEDICATED_TAINT, LABEL_PREFIXES, NAMES, PORTS } from "../contract.ts";
import { buildKeeperVolumes, KEEPER_PROTOCOL } from "../database/keeper.ts";
import type { WorkloadSpec } from "../specs.ts";
import type { Workload } from "./workload.ts";
import * as objects from "../../kube/objects.ts";

/** 30 s for the backend to drain, 30 s for Litestream to retry its last sync, and a margin. */
const DEFAULT_GRACE_SECONDS = 90;
const PULL_AND_RESTORE_SECONDS = 300;

export interface BackendObjects {
  claim: Manifest | undefined;
  service: Manifest;
  deployment: objects.Deployment;
}

export function buildBackend(workload: Workload, labels: Record<string, string> = {}): BackendObjects {
  const { name, namespace, spec, role, replicas } = workload;
  const identity = { app: NAMES.backend, name, namespace, labels: { ...labels, ...platformLabels(workload) } };
  const env = buildBackendEnv(workload);
  const volumes = buildBackendVolumes(workload, env);
  const { initContainers, containers } = buildBackendContainers(workload, env, volumes);
  const sidecar = buildSidecar(workload);
  const pod = {
    initContainers: [...initContainers, ...sidecar.containers],
    containers,
    volumes: [...volumes.volumes, ...buildKeeperVolumes(workload.namespaceFacts.keeper), ...sidecar.volumes],
    securityContext: volumes.securityContext,
    serviceAccountName: role === "server" ? NAMES.backend : name === NAMES.staticRunner ? name : NAMES.keeperAccount,
    // Of the backends, only the control plane calls the API server, to list ClientInstances.
    automountServiceAccountToken: role === "server",
    terminationGracePeriodSeconds: graceSecondsOf(spec),
    affinity: buildAffinity(identity, replicas <= 1 && spec.fence !== "keeper"),
    nodeSelector: spec.nodeSelector,
    tolerations: [{ key: DEDICATED_TAINT, operator: "Equal", value: APP }, ...(spec.tolerations ?? [])],
    priorityClassName: spec.priorityClassName,
    imagePullSecrets: spec.imagePullSecrets,
  };
  const rollout = { replicas, strategy: { type: "Recreate" }, progressDeadlineSeconds: rolloutSecondsOf(spec) };
  const meshPort = meshPortOf(spec);
  const ports = portsOf(workload)
    .map((servicePort) => (servicePort.name === "app" && meshPort ? { name: "mesh", port: meshPort } : servicePort))
    .map(({ name, port }) => ({ name, port, targetPort: port }));
  const { storage } = spec;
  return {
    claim: storage && objects.buildClaim(identity, claimNameOf(workload), storage.size, storage.storageClassName),
    service: objects.buildService(identity, ports),
    deployment: withHouseRules(
      objects.buildDeployment(identity, pod, rollout, {
        ...spec.podAnnotations,
        [PROTOCOL_ANNOTATION]: KEEPER_PROTOCOL,
      }),
      spec.pods,
      role === "server" ? [NAMES.staticRunner] : [],
    ),
  };
}

export function listBackend({ claim, service, deployment }: BackendObjects): Manifest[] {
  return [...(claim ? [claim] : []), service, deployment];
}

/** Makes the API server refuse to evict the workload's pod, ready or not. */
export function buildEvictionBlock({ metadata, spec }: objects.Deployment): Manifest {
  return {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { ...metadata, name: `${metadata.name}-data-at-risk` },
    spec: { selector: spec.selector, minAvailable: 1 },
  };
}

/** The longest that a healthy rollout can take: the old pod's stop, the pull and restore, and the boot. */
export function rolloutSecondsOf(spec: WorkloadSpec): number {
  return graceSecondsOf(spec) + PULL_AND_RESTORE_SECONDS + spec.probes.startupSeconds;
}

function buildSidecar({ spec, role, namespaceFacts }: Workload): Sidecar {
  const listenPort = meshPortOf(spec);
  if (!listenPort) return NO_SIDECAR;
  // A runner takes a fetch only from a mesh peer, so its sidecar speaks mTLS on both sides.
  const route = { mode: role === "runner" ? "bridge" : "terminate", listenPort, upstreamPort: PORTS[role] } as const;
  const program = spec.ambassador?.image ?? namespaceFacts.ambassador;
  return buildAmbassador(route, program, namespaceFacts.settings, spec.helperResources);
}

function graceSecondsOf(spec: WorkloadSpec): number {
  return spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
}

function platformLabels({ role, tenant }: Workload): Record<string, string> {
  const values = Object.entries({ app: APP, tenant, role: role === "server" ? "controlplane" : "runner" });
  return Object.fromEntries(
    LABEL_PREFIXES.flatMap((prefix) =>
      values.flatMap(([name, value]) => (value ? [[`${prefix}/${name}`, value]] : [])),
    ),
  );
}

/**
 * `Recreate` orders only rollouts: a deleted pod's successor starts while it still writes. Anti-affinity on a label
 * that all nodes share keeps the successor unscheduled until the old pod is gone.
 */
function buildAffinity(identity: objects.Identity, isFenced: boolean): V1Affinity {
  const fence = { labelSelector: { matchLabels: objects.selectorOf(identity) }, topologyKey: "kubernetes.io/os" };
  const spread = {
    labelSelector: { matchLabels: { [objects.APP_LABEL]: identity.app } },
    topologyKey: "kubernetes.io/hostname",
  };
  return {
    podAntiAffinity: compact({
      requiredDuringSchedulingIgnoredDuringExecution: isFenced ? [fence] : [],
      preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 50, podAffinityTerm: spread }],
    }),
  };
}
