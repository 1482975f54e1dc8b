/** All that FACE's controllers can see of their namespace. */
import type { KubeObject, ResourceType } from "../../lib/kube/client.ts";
import { CLAIMS, DEPLOYMENTS, PODS, SECRETS, SERVICES, type Secret } from "../../lib/kube/types.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { apiVersionOf, type CustomKind } from "../../model/crd.ts";
import { CLIENT_INSTANCE, CONTROL_PLANE, FACE_INSTANCE, type WorkloadStatus } from "../../model/face/kinds.ts";
import { readAll } from "../../model/face/read.ts";
import type { OperatorSettings, Surroundings } from "../../model/face/workload.ts";
import { INSTANCE_LABEL } from "../../model/objects.ts";
import { MANAGED_BY } from "../../model/status.ts";
import type { Manager } from "../runtime/manager.ts";
import type { LiveDeployment, LivePod } from "../../lib/kube/rollout.ts";

/** A ControlPlane or a FaceInstance as it is stored. Its spec is checked before use. */
export type Resource = KubeObject & { status?: WorkloadStatus };

export interface Cluster {
  manager: Manager;
  settings: OperatorSettings;
  now: () => Date;
  controlPlanes: WatchCache<Resource>;
  faceInstances: WatchCache<Resource>;
  clientInstances: WatchCache;
  secrets: WatchCache<Secret>;
  deployments: WatchCache<LiveDeployment>;
  services: WatchCache;
  claims: WatchCache;
  pods: WatchCache<LivePod>;
}

export function watchCluster(manager: Manager, settings: OperatorSettings, now: () => Date): Cluster {
  const typeOf = (kind: CustomKind): ResourceType => ({ apiVersion: apiVersionOf(kind), plural: kind.plural });
  return {
    ...{ manager, settings, now },
    controlPlanes: manager.watch(typeOf(CONTROL_PLANE)),
    faceInstances: manager.watch(typeOf(FACE_INSTANCE)),
    clientInstances: manager.watch(typeOf(CLIENT_INSTANCE)),
    secrets: manager.watch(SECRETS),
    // Unfiltered, so that someone else's object of the same name is seen and left alone.
    deployments: manager.watch(DEPLOYMENTS),
    services: manager.watch(SERVICES),
    claims: manager.watch(CLAIMS),
    pods: manager.watch(PODS, `${MANAGED_BY.label}=${MANAGED_BY.operator}`),
  };
}

export function podsOf(workload: string, cluster: Cluster): LivePod[] {
  return cluster.pods.values().filter((pod) => pod.metadata.labels?.[INSTANCE_LABEL] === workload);
}

export function surroundingsOf(cluster: Cluster): Surroundings {
  const now = cluster.now().getTime();
  const isCurrent = ({ expiresAt }: { expiresAt?: string }): boolean => !expiresAt || Date.parse(expiresAt) > now;
  return {
    settings: cluster.settings,
    hasSecret: (name) => cluster.secrets.get(name) !== undefined,
    clientInstances: readAll(cluster.clientInstances.values(), CLIENT_INSTANCE).map((instance) => ({
      ...instance,
      spec: { ...instance.spec, users: instance.spec.users?.filter(isCurrent) },
    })),
  };
}
