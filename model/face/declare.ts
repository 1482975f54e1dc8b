/** What Pulumi applies for FACE, in an order that `kubectl apply` can follow too. */
import { buildCrd, buildResource } from "../kube/crd.ts";
import type { Manifest } from "../kube/manifest.ts";
import { buildNamespace, buildSecretOutline } from "../kube/objects.ts";
import type { Declared } from "../plan/types.ts";
import type { Bundler } from "../pod/program.ts";
import type { Path } from "../values/problem.ts";
import { needsOwnAmbassador } from "./backend/ambassador.ts";
import { buildBackups } from "./backup/objects.ts";
import type { FaceConfig } from "./config.ts";
import { APP, NAMES } from "./contract.ts";
import { buildEdge } from "./edge.ts";
import { buildMonitoring } from "./monitoring.ts";
import { buildNetworkPolicies } from "./network-policies.ts";
import { buildObjectStore } from "./object-store.ts";
import { buildOperator } from "./operator.ts";
import { partsOf, type Parts } from "./parts.ts";
import { chooseSecretSources } from "./secrets/sources.ts";
import { deliverSidecar, withStableName } from "./backend/sidecar-programs.ts";
import { buildSleeve } from "./sleeve.ts";
import type { ClientInstanceSpec } from "./specs.ts";
import { buildStaticRunner } from "./backend/static-runner.ts";
import type { NamespaceFacts } from "./backend/workload.ts";
import * as kinds from "./kinds.ts";

export function declareFace(config: FaceConfig, bundle: Bundler): Declared[] {
  const { namespace } = config;
  const parts = partsOf(config);
  const protect = config.environment !== "dev";
  const from = (source: Path, objects: Manifest | Manifest[] | undefined): Declared[] =>
    [objects ?? []].flat().map((object) => ({ object, source }));

  const controlPlane = buildControlPlane({ ...parts.controlPlane, namespace });
  const namespaceFacts = namespaceFactsOf(config, parts, bundle);
  return [
    ...from(["crds"], config.crds ? kinds.FACE_KINDS.map(buildCrd) : []),
    { object: buildNamespace(namespace, parts.podSecurity, config.namespaceLabels), source: ["namespace"], protect },
    ...Object.entries(chooseSecretSources(parts.secrets)).map(([name, values]) => ({
      object: buildSecretOutline(name, namespace, Object.keys(values)),
      protect,
    })),
    ...from(["networkPolicies"], buildNetworkPolicies(config, parts)),
    ...from(["objectStore"], parts.objectStore && buildObjectStore(parts.objectStore)),
    ...from(["operator"], parts.operator && buildOperator(parts.operator, bundle)),
    ...from(["backup"], parts.backup && buildBackups(parts.backup, bundle)),
    ...from(["clientInstance"], [...namespaceFacts.clientInstances]),
    ...from(["controlPlane"], controlPlane),
    ...Object.entries(parts.runners).flatMap(([name, spec]) =>
      from(["runners", name], buildResource(kinds.FACE_INSTANCE, { name, namespace }, spec)),
    ),
    ...from(
      ["staticRunner"],
      parts.staticRunner && buildStaticRunner(parts.staticRunner, controlPlane, namespaceFacts),
    ),
    ...from(["sleeve"], buildSleeve(parts.sleeve, bundle)),
    ...from(["edge"], parts.edge && buildEdge(parts.edge)),
    ...from(["monitoring"], config.monitoring && buildMonitoring({ ...config.monitoring, namespace })),
  ];
}

/** A ControlPlane whose Secrets the stack supplies, so the operator creates none. */
export function buildControlPlane({
  name,
  namespace,
  spec,
  escrowedKey,
}: Parts["controlPlane"] & { namespace: string }): kinds.ControlPlane {
  const annotations = {
    [kinds.CREATE_SECRETS_ANNOTATION]: "false",
    ...(escrowedKey && { [kinds.ESCROW_ANNOTATION]: escrowedKey }),
  };
  return buildResource(kinds.CONTROL_PLANE, { name, namespace, annotations }, spec);
}

export function buildClientInstance(namespace: string, spec: ClientInstanceSpec): kinds.ClientInstance {
  return buildResource(kinds.CLIENT_INSTANCE, { name: APP, namespace }, spec);
}

/** The namespace as the config describes it, for the static runner. */
export function namespaceFactsOf(config: FaceConfig, parts: Parts, bundle: Bundler): NamespaceFacts {
  const hasSidecar = parts.staticRunner && needsOwnAmbassador(parts.staticRunner);
  const identity = { name: NAMES.staticRunner, namespace: config.namespace, nodeImage: config.nodeImage };
  const secrets = new Set([...config.existingSecrets, ...Object.keys(chooseSecretSources(parts.secrets))]);
  return {
    settings: { inferenceUrl: config.inferenceUrl, imagePullPolicy: config.imagePullPolicy },
    ambassador: hasSidecar ? withStableName(deliverSidecar("ambassador", identity, bundle)) : undefined,
    keeper: parts.staticRunner && withStableName(deliverSidecar("keeper", identity, bundle)),
    hasSecret: (name) => secrets.has(name),
    clientInstances: parts.clientInstance ? [buildClientInstance(config.namespace, parts.clientInstance)] : [],
  };
}
