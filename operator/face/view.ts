/** All that FACE's controllers can see of their namespace. */
import type { KubeObject } from "../../lib/kube/client.ts";
import type { LiveDeployment, LivePod } from "../../lib/kube/rollout.ts";
import {
  BUDGETS,
  CLAIMS,
  CONFIG_MAPS,
  DEPLOYMENTS,
  PODS,
  SECRETS,
  SERVICES,
  type Secret,
} from "../../lib/kube/types.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { CLIENT_INSTANCE, CONTROL_PLANE, FACE_INSTANCE, type WorkloadStatus } from "../../model/face/kinds.ts";
import { LEASES } from "../../model/face/database/ledger.ts";
import { programsFrom, SIDECARS, sourceNameOf } from "../../model/face/backend/sidecar-programs.ts";
import type { OperatorSettings, NamespaceFacts } from "../../model/face/backend/workload.ts";
import { APP_LABEL, INSTANCE_LABEL } from "../../model/kube/objects.ts";
import { readAll } from "../../model/kube/read.ts";
import { MANAGED_BY, type Cause } from "../../model/kube/status.ts";
import type { Manager } from "../runtime/manager.ts";

/** A ControlPlane or a FaceInstance as it is stored. Its spec is checked before use. */
export type Resource = KubeObject & { status?: WorkloadStatus };

/** A rollout that has not begun. An operator that restarts forgets it, and only waits and checks again. */
export interface PendingRollout {
  template: string | undefined;
  notBefore: number;
  /** The name of its trial pod. */
  trial?: string;
  /** The last result, which stands until the next one. */
  result?: { at: number; failure?: Cause };
}

export interface View {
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
  /** The sidecars' sources, and the copies that pods mount. */
  programs: WatchCache;
  /** Each workload's Lease holds its ledger and its `DataBinding`. */
  leases: WatchCache;
  budgets: WatchCache;
  /** The pending rollouts, by workload. */
  pendingRollouts: Map<string, PendingRollout>;
}

export function watchNamespace(manager: Manager, settings: OperatorSettings, now: () => Date): View {
  return {
    manager,
    settings,
    now,
    controlPlanes: manager.watchKind(CONTROL_PLANE),
    faceInstances: manager.watchKind(FACE_INSTANCE),
    clientInstances: manager.watchKind(CLIENT_INSTANCE),
    secrets: manager.watch(SECRETS),
    // This watch has no selector, so that someone else's object of the same name is seen and left alone.
    deployments: manager.watch(DEPLOYMENTS, { packed: true }),
    services: manager.watch(SERVICES),
    claims: manager.watch(CLAIMS),
    programs: manager.watch(CONFIG_MAPS, { labelSelector: `${APP_LABEL} in (${SIDECARS.map(sourceNameOf).join()})` }),
    leases: manager.watch(LEASES),
    budgets: manager.watch(BUDGETS),
    pendingRollouts: new Map(),
    pods: manager.watch(PODS, { labelSelector: `${MANAGED_BY.label}=${MANAGED_BY.operator}` }),
  };
}

export function podsOf(workload: string, view: View): LivePod[] {
  return view.pods.values().filter((pod) => pod.metadata.labels?.[INSTANCE_LABEL] === workload);
}

export function namespaceFactsOf(view: View): NamespaceFacts {
  const now = view.now().getTime();
  const isCurrent = ({ expiresAt }: { expiresAt?: string }): boolean => !expiresAt || Date.parse(expiresAt) > now;
  return {
    settings: view.settings,
    ...programsFrom((name) => view.programs.get(name)),
    hasSecret: (name) => view.secrets.get(name) !== undefined,
    clientInstances: readAll(view.clientInstances.values(), CLIENT_INSTANCE).map((instance) => ({
      ...instance,
      spec: { ...instance.spec, users: instance.spec.users?.filter(isCurrent) },
    })),
  };
}
