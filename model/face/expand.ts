/** What the operator will build, worked out with the operator's own builders. */
import type { Manifest } from "../kube/manifest.ts";
import { buildSecretOutline } from "../kube/objects.ts";
import { readAll } from "../kube/read.ts";
import { MANAGED_BY } from "../kube/status.ts";
import { namespaceOf } from "../plan/plan.ts";
import type { Built } from "../plan/types.ts";
import { buildBackend, listBackend, type BackendObjects } from "./backend/objects.ts";
import { adminSecretName, SECRETS } from "./contract.ts";
import { CLIENT_INSTANCE, CONTROL_PLANE, CREATE_SECRETS_ANNOTATION, FACE_INSTANCE } from "./kinds.ts";
import { isOperator, settingsOfOperator } from "./operator.ts";
import { programsFrom } from "./backend/sidecar-programs.ts";
import {
  resolveControlPlane,
  resolveRunner,
  tenantOf,
  type NamespaceFacts,
  type Workload,
} from "./backend/workload.ts";

export function expandFace(objects: readonly Manifest[]): Built[] {
  return [...Map.groupBy(objects, namespaceOf)].flatMap(([namespace, inNamespace]) =>
    expandNamespace(namespace, inNamespace),
  );
}

export function buildOperated(workload: Workload): BackendObjects {
  return buildBackend(workload, { [MANAGED_BY.label]: MANAGED_BY.operator });
}

export function createsSecrets(controlPlane: Manifest): boolean {
  return controlPlane.metadata.annotations?.[CREATE_SECRETS_ANNOTATION] !== "false";
}

/** The Secrets that the operator makes when they are absent, with their keys. */
export function operatorSecretsOf(controlPlane: Manifest): { name: string; keys: string[] }[] {
  if (!createsSecrets(controlPlane)) return [];
  const { session, envelope, admin } = SECRETS;
  return [
    { name: session.name, keys: [session.key] },
    { name: envelope.name, keys: [envelope.key] },
    { name: adminSecretName(controlPlane.metadata.name), keys: [admin.email, admin.password] },
  ];
}

function expandNamespace(namespace: string, objects: readonly Manifest[]): Built[] {
  const secrets = new Set(objects.filter(({ kind }) => kind === "Secret").map(({ metadata }) => metadata.name));
  const namespaceFacts: NamespaceFacts = {
    settings: settingsOfOperator(objects.find(isOperator)),
    hasSecret: (name) => secrets.has(name),
    clientInstances: readAll(objects, CLIENT_INSTANCE),
    ...programsFrom((name) => objects.find(({ kind, metadata }) => kind === "ConfigMap" && metadata.name === name)),
  };
  const instances = readAll(objects, FACE_INSTANCE);
  const build = (workload: Workload, from: Manifest): Built[] =>
    listBackend(buildOperated(workload)).map((object) => ({ object, from }));

  return readAll(objects, CONTROL_PLANE).flatMap((controlPlane) => [
    ...operatorSecretsOf(controlPlane)
      .filter(({ name }) => !secrets.has(name))
      .map(({ name, keys }) => ({ object: buildSecretOutline(name, namespace, keys), from: controlPlane.read })),
    ...build(resolveControlPlane(controlPlane, tenantOf(controlPlane, instances), namespaceFacts), controlPlane.read),
    ...instances
      .filter(({ spec }) => spec.controlPlaneRef.name === controlPlane.metadata.name)
      .flatMap((instance) => build(resolveRunner(instance, controlPlane, namespaceFacts), instance.read)),
  ]);
}
