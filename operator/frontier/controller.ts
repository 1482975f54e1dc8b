/** Starts Frontier's controller, and says which change queues which resource. */
import { SELECTOR_LABEL, TIERS, workloadName } from "../../model/frontier/contract.ts";
import type { Manager } from "../runtime/manager.ts";
import { reconcile } from "./reconcile.ts";
import { watchNamespace } from "./view.ts";

export function addFrontierController(manager: Manager): void {
  const view = watchNamespace(manager);
  const queue = manager.control("frontiercluster", (name) => reconcile(name, view));

  const wake = (isConcerned: (name: string) => boolean): void => {
    for (const { metadata } of view.clusters.values()) if (isConcerned(metadata.name)) queue.add(metadata.name);
  };
  const wakeWorkload = (workload: string | undefined): void =>
    wake((name) => TIERS.some((tier) => workloadName(name, tier) === workload));

  view.clusters.onChange(({ metadata }) => queue.add(metadata.name));
  view.deployments.onChange(({ metadata }) => wakeWorkload(metadata.name));
  view.pods.onChange(({ metadata }) => wakeWorkload(metadata.labels?.[SELECTOR_LABEL]));
  // A spec may give these objects any name, so a change queues every resource.
  for (const cache of [view.services, view.secrets, view.configMaps, view.autoscalers])
    cache.onChange(() => wake(() => true));
}
