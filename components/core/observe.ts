/** Reads what an installation has in the cluster now. None of it reaches the state. */
import type { KubeClient, KubeObject, ResourceType } from "../../lib/kube/client.ts";
import { CLAIMS, CONFIG_MAPS, DEPLOYMENTS, NAMESPACES, SECRETS, type Secret } from "../../lib/kube/types.ts";
import { apiVersionOf } from "../../model/kube/crd.ts";
import { idOf } from "../../model/kube/manifest.ts";
import { RECORD_NAME } from "../../model/plan/record.ts";
import type { SystemNamespace } from "../../model/plan/system.ts";
import type { Plan, Running, System } from "../../model/plan/types.ts";
import { FORCE_ANNOTATION } from "./register.ts";

/** One system of a stack, with a Plan of that system alone. */
export interface Subject {
  system: System;
  systemNamespace: SystemNamespace;
  plan: Plan;
}

export interface Observed {
  namespace: KubeObject | undefined;
  record: KubeObject | undefined;
  /** The live Secrets that the stack makes or lists, and the system's `foreignSecrets`, by name. */
  secrets: Map<string, Secret>;
  /** The live claims that the stack declares, by name. */
  claims: Map<string, KubeObject>;
  /** The live objects that an update may wait for, by `Kind/name`. */
  awaited: Map<string, KubeObject>;
  running: Running[];
}

export function declaredNames(plan: Plan, kind: string): string[] {
  return plan.declared.flatMap(({ object }) => (object.kind === kind ? object.metadata.name : []));
}

export async function observe(client: KubeClient, { system, systemNamespace, plan }: Subject): Promise<Observed> {
  const { namespace, existingSecrets } = systemNamespace;
  const getAll = async (type: ResourceType, names: readonly string[]): Promise<Map<string, KubeObject>> => {
    const found = await Promise.all(names.map((name) => client.get({ ...type, namespace }, name)));
    return new Map(found.flatMap((object) => (object ? [[object.metadata.name, object]] : [])));
  };
  const [liveNamespace, record, secrets, claims, awaited] = await Promise.all([
    client.get(NAMESPACES, namespace),
    client.get({ ...CONFIG_MAPS, namespace }, RECORD_NAME),
    getAll(SECRETS, [...declaredNames(plan, "Secret"), ...existingSecrets, ...(system.foreignSecrets ?? [])]),
    getAll(CLAIMS, declaredNames(plan, "PersistentVolumeClaim")),
    listAwaited(client, system, namespace),
  ]);
  const byId = new Map(awaited.map((object) => [idOf(object), object]));
  return { namespace: liveNamespace, record, secrets, claims, awaited: byId, running: runningAmong(awaited) };
}

/** The Deployments, and the custom resources that an operator builds them from. */
async function listAwaited(client: KubeClient, { kinds }: System, namespace: string): Promise<KubeObject[]> {
  const operated = kinds.flatMap((kind) =>
    kind.status ? { apiVersion: apiVersionOf(kind), plural: kind.plural } : [],
  );
  const lists = [DEPLOYMENTS, ...operated].map((type) => client.listIfServed({ ...type, namespace }));
  return (await Promise.all(lists)).flat();
}

/** Gives the Deployments that a stack applied, or that were built from its resources. It skips any made by hand. */
function runningAmong(objects: readonly KubeObject[]): Running[] {
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
  return objects.flatMap((workload) => {
    const owner = workload.metadata.ownerReferences?.map(({ uid }) => byUid.get(uid)).find(Boolean);
    const { annotations, deletionTimestamp } = (owner ?? workload).metadata;
    return workload.kind === "Deployment" && annotations?.[FORCE_ANNOTATION] && !deletionTimestamp
      ? { workload, owner }
      : [];
  });
}
