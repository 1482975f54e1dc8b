import type * as pulumi from "@pulumi/pulumi";
import type { Cluster } from "./cluster.ts";
import type { LoadedConfig } from "./stack-config.ts";

/**
 * Loads Frontier and the tenant runtime, each only if the config switches it on. Gives a function that installs them
 * and returns their outputs. Call this before you create the `Cluster`: the installations that it checks together
 * must be constructed with no `await` in between.
 */
export async function loadOtherSystems(config: LoadedConfig): Promise<(cluster: Cluster) => pulumi.Inputs> {
  const frontier = config.frontier && { args: config.frontier, ...(await import("./frontier/index.ts")) };
  const runtime = config.tenantRuntime && {
    args: config.tenantRuntime,
    ...(await import("./tenant-runtime/index.ts")),
  };
  return (cluster) => {
    const crds = frontier && config.crds ? new frontier.FrontierCrds("frontier-crds", { cluster }) : undefined;
    return {
      ...(frontier && {
        frontier: new frontier.FrontierInstallation("frontier", { ...frontier.args, cluster, crds }).outputs,
      }),
      ...(runtime && {
        tenantRuntime: new runtime.TenantRuntime("tenant-runtime", { ...runtime.args, cluster }).outputs,
      }),
    };
  };
}
