/** All that Frontier's controller can see of its namespace. */
import type { V2HorizontalPodAutoscalerSpec } from "@kubernetes/client-node";
import type { KubeObject } from "../../lib/kube/client.ts";
import type { LiveDeployment, LivePod } from "../../lib/kube/rollout.ts";
import { AUTOSCALERS, CONFIG_MAPS, DEPLOYMENTS, PODS, SECRETS, SERVICES, type Secret } from "../../lib/kube/types.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { SELECTOR_LABEL } from "../../model/frontier/contract.ts";
import { FRONTIER_CLUSTER, type FrontierStatus } from "../../model/frontier/kind.ts";
import type { Service } from "../../model/frontier/services.ts";
import type { Manager } from "../runtime/manager.ts";
import type { Records } from "./records.ts";

/** A FrontierCluster as it is stored. Its spec is checked before use. */
export type Resource = KubeObject & { status?: FrontierStatus };
export type LiveService = KubeObject & Pick<Service, "spec">;

export interface View {
  manager: Manager;
  now: () => Date;
  clusters: WatchCache<Resource>;
  services: WatchCache<LiveService>;
  secrets: WatchCache<Secret>;
  configMaps: WatchCache;
  deployments: WatchCache<LiveDeployment>;
  pods: WatchCache<LivePod>;
  autoscalers: WatchCache<KubeObject & { spec: V2HorizontalPodAutoscalerSpec }>;
  /** What has been seen in each resource's Redis, by the resource's name. */
  records: Map<string, Records>;
}

export function watchNamespace(manager: Manager): View {
  return {
    manager,
    now: () => new Date(),
    clusters: manager.watchKind(FRONTIER_CLUSTER),
    // These watches have no selector, so that someone else's object of the same name is seen and left alone.
    services: manager.watch(SERVICES),
    secrets: manager.watch(SECRETS),
    configMaps: manager.watch(CONFIG_MAPS),
    deployments: manager.watch(DEPLOYMENTS),
    pods: manager.watch(PODS, { labelSelector: SELECTOR_LABEL }),
    autoscalers: manager.watch(AUTOSCALERS),
    records: new Map(),
  };
}

/** The workload's pods, including those that are stopping. */
export function podsOf(workload: string, { pods }: View): LivePod[] {
  return pods.values().filter(({ metadata }) => metadata.labels?.[SELECTOR_LABEL] === workload);
}
