/** Reads what an installation has in the cluster now. None of it reaches the state. */
import type { KubeClient, KubeObject } from "../../lib/kube/client.ts";
import { CLAIMS, CONFIG_MAPS, DEPLOYMENTS, NAMESPACES, SECRETS, type Secret } from "../../lib/kube/types.ts";
import { apiVersionOf } from "../../model/kube/crd.ts";
import { idOf } from "../../model/kube/manifest.ts";
import { RECORD_NAME } from "../../model/plan/record.ts";
import type { SystemNamespace } from "../../model/plan/system.ts";
import type { Plan, Running, System } from "../../model/plan/types.ts";
import { FORCE_ANNOTATION } from "./register.ts";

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

export async function observe(
  client: KubeClient,
  system: System,
  systemNamespace: SystemNamespace,
  plan: Plan,
): Promise<Observed> {
  const getAll = async (type: typeof SECRETS, names: readonly string[]): Promise<Map<string, KubeObject>> => {
    const found = await Promise.all(
      names.map((name) => client.get({ ...type, namespace: systemNamespace.namespace }, name)),
    );
    return new Map(found.flatMap((object) => (object ? [[object.metadata.name, object]] : [])));
  };
  const [namespace, record, secrets, claims, awaited] = await Promise.all([
    client.get(NAMESPACES, systemNamespace.namespace),
    client.get({ ...CONFIG_MAPS, namespace: systemNamespace.namespace }, RECORD_NAME),
    getAll(SECRETS, [
      ...declaredNames(plan, "Secret"),
      ...systemNamespace.existingSecrets,
      ...(system.foreignSecrets ?? []),
    ]),
    getAll(CLAIMS, declaredNames(plan, "PersistentVolumeClaim")),
    listAwaited(client, system, systemNamespace.namespace),
  ]);
  const byId = new Map(awaited.map((object) => [idOf(object), object]));
  return { namespace, record, secrets, claims, awaited: byId, running: runningAmong(awaited) };
}

/** The Deployments, and the custom resources that an operator builds them from. */
async function listAwaited(client: KubeClient, { kinds }: System, namespace: string): Promise<KubeObject[]> {
  const operated = kinds.flatMap((kind) =>
    kind.status ? { apiVersion: apiVersionOf(kind), plural: kind.plural } : [],
  );
  return (
    await Promise.all([DEPLOYMENTS, ...operated].map((type) => client.listIfServed({ ...type, namespace })))
  ).flat();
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
