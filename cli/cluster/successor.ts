/** Asks the API server whether it would admit a pod, without creating one. */
import type { V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";
import { isRefusal } from "../../lib/kube/client.ts";
import type { LivePod } from "../../lib/kube/rollout.ts";
import { CONFIG_MAPS, PODS } from "../../lib/kube/types.ts";
import { keyOf } from "../../model/kube/manifest.ts";
import type { Cause } from "../../model/kube/status.ts";
import type { Plan } from "../../model/plan/types.ts";
import { checkSuccessor } from "../../model/pod/successor.ts";
import type { LiveInstallation } from "./live-installation.ts";
import { isDenied } from "./workloads.ts";

/** Gives the API server's message if it refuses `request`. It rejects if RBAC denies the request. */
export function refusalOf(request: Promise<unknown>): Promise<string | undefined> {
  return request.then(
    () => undefined,
    (error: unknown) => {
      if (!isRefusal(error) || isDenied(error)) throw error;
      return error.message;
    },
  );
}

/** Finds why a new pod could not start, given that `predecessors` have stopped and `coming`'s ConfigMaps exist. */
export function checkNewPod(
  installation: LiveInstallation,
  template: V1PodTemplateSpec & { spec: V1PodSpec },
  namespace: string,
  predecessors: readonly LivePod[],
  coming?: Plan,
): Promise<Cause | undefined> {
  return checkSuccessor(
    template,
    predecessors.flatMap((predecessor) => predecessor.spec ?? []),
    {
      refusalOf: (pod) => refusalOf(installation.dryRun({ ...PODS, namespace }, pod, "create")),
      async keysOfConfigMap(name) {
        const planned = coming?.entries.find(({ object }) => keyOf(object) === `${namespace}/ConfigMap/${name}`);
        const found = planned?.object ?? (await installation.get({ ...CONFIG_MAPS, namespace }, name));
        return found && Object.keys(found.data ?? {});
      },
    },
  );
}
