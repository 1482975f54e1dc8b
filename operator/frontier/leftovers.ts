/** Removes what a resource owns and no longer asks for: old Service names, TLS copies and config files. */
import type { KubeObject } from "../../lib/kube/client.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { workloadName } from "../../model/frontier/contract.ts";
import { FRONTLAS_ADDRESS_VARIABLE } from "../../model/frontier/deployments.ts";
import { buildConfigMap } from "../../model/frontier/edge-tls.ts";
import type { Resolved } from "../../model/frontier/resolve.ts";
import { literalOf } from "../../model/pod/env.ts";
import { ownedBy } from "../runtime/ownership.ts";
import { podsOf, type Resource, type View } from "./view.ts";

/** An object stays while a Frontier pod, or the Deployment's template, still mounts or dials it. */
export async function removeLeftovers(cluster: Resolved, owner: Resource, view: View): Promise<void> {
  const workload = workloadName(cluster.name, "frontier");
  const pods = [view.deployments.get(workload)?.spec.template, ...podsOf(workload, view)].flatMap(
    (holder) => holder?.spec ?? [],
  );
  const volumes = pods.flatMap((pod) => pod.volumes ?? []);
  const dialled = pods.flatMap(({ containers }) =>
    containers.map(({ env }) => literalOf(env, FRONTLAS_ADDRESS_VARIABLE)?.split(":")[0]),
  );
  const keepOnly = async <T extends KubeObject>(cache: WatchCache<T>, names: (string | undefined)[]): Promise<void> => {
    const leftovers = ownedBy(cache, owner).filter(({ metadata }) => !names.includes(metadata.name));
    for (const object of leftovers) await view.manager.client.delete(cache.collection, object);
  };

  await keepOnly(view.services, [...Object.values(cluster.services).map(({ name }) => name), ...dialled]);
  await keepOnly(view.secrets, [
    ...cluster.tlsCopies.flatMap(({ name, source }) => [name, source]),
    ...volumes.map(({ secret }) => secret?.secretName),
  ]);
  await keepOnly(view.configMaps, [
    buildConfigMap(cluster)?.metadata.name,
    ...volumes.map(({ configMap }) => configMap?.name),
  ]);
}
