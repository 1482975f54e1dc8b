/** The installation's backends as a run sees them: what they hold, and how to stop them. */
import { setTimeout as sleep } from "node:timers/promises";
import type { V1PodSpec } from "@kubernetes/client-node";
import type { KubeClient, KubeObject } from "../../lib/kube/client.ts";
import { isAlive, type LiveDeployment, type LivePod } from "../../lib/kube/rollout.ts";
import { DEPLOYMENTS, PODS } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import { NAMES } from "../../model/face/contract.ts";
import { backendEnvOf, placeIdOf, replicaLocationOf } from "../../model/face/database/data-location.ts";
import { LEASES, ledgerOn, type Place } from "../../model/face/database/ledger.ts";
import { bindingOn } from "../../model/face/database/binding.ts";
import { databaseStatusOf, type DatabaseStatus } from "../../model/face/database/status.ts";
import { APP_LABEL, INSTANCE_LABEL } from "../../model/kube/objects.ts";

export interface Writer {
  name: string;
  /** The pod template of its Deployment. */
  pod: V1PodSpec;
  replicas: number;
  /** Its pods that have not ended. */
  pods: LivePod[];
  lease?: KubeObject;
  placeId: string;
  /** It is undefined if the workload has never started on this store, or its ledger was deleted. */
  place?: Place;
  /** The fingerprints of the keys that its data is sealed with. */
  keys: string[];
  database: DatabaseStatus;
}

interface Cluster {
  client: KubeClient;
  namespace: string;
}

export async function listLeases({ client, namespace }: Cluster): Promise<KubeObject[]> {
  return (await client.list({ ...LEASES, namespace })).items;
}

export async function readWriters(cluster: Cluster, known?: readonly KubeObject[]): Promise<Writer[]> {
  const { client, namespace } = cluster;
  const query = { labelSelector: `${APP_LABEL}=${NAMES.backend}` };
  const { items: deployments } = await client.list<LiveDeployment>({ ...DEPLOYMENTS, namespace }, query);
  const { items: allPods } = await client.list<LivePod>({ ...PODS, namespace }, query);
  const leases = known ?? (await listLeases(cluster));
  return deployments.map((deployment) => {
    const { name } = deployment.metadata;
    const { replicas = 1, template } = deployment.spec;
    const pod = template.spec ?? { containers: [] };
    const pods = allPods.filter((live) => live.metadata.labels?.[INSTANCE_LABEL] === name && isAlive(live));
    const lease = leases.find(({ metadata }) => metadata.name === name);
    const placeId = placeIdOf(replicaLocationOf(backendEnvOf(pod) ?? []));
    const place = ledgerOn(lease).places[placeId];
    const keys = (bindingOn(lease) ?? bindingOn(deployment))?.keys ?? [];
    const database = databaseStatusOf(lease, pods, new Date());
    return { name, pod, replicas, pods, lease, placeId, place, keys, database };
  });
}

/** Whether the pod that was last given the database may still write to it. */
export function isRunning({ pods, place }: Writer): boolean {
  return pods.some(({ metadata }) => metadata.uid === place?.run);
}

export function isStopped({ replicas, pods }: Writer): boolean {
  return replicas === 0 && pods.length === 0;
}

/** Evicts the writers' pods, and waits for them to end. Set a hold first, so that their successors wait. */
export async function stopWriters(cluster: Cluster): Promise<void> {
  const pods = (await readWriters(cluster)).flatMap((writer) => writer.pods);
  for (const pod of pods) {
    await cluster.client.evict(pod).catch((error: unknown) => {
      throw new Error(`Pod ${pod.metadata.name} cannot be stopped: ${messageOf(error)}`);
    });
  }
  const graces = pods.map(({ spec }) => spec?.terminationGracePeriodSeconds ?? 30);
  await awaitEnd(cluster.client, pods, Math.max(0, ...graces) + 60);
}

export async function awaitEnd(client: KubeClient, pods: readonly LivePod[], seconds: number): Promise<void> {
  const end = Date.now() + seconds * 1000;
  for (const { metadata } of pods) {
    const { name, namespace, uid } = metadata;
    for (;;) {
      const pod = await client.get<LivePod>({ ...PODS, namespace }, name);
      if (pod?.metadata.uid !== uid || !isAlive(pod)) break;
      if (Date.now() > end) throw new Error(`Pod ${name} has not stopped in ${seconds} s, so its node may be down.`);
      await sleep(100);
    }
  }
}
