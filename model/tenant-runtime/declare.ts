/** What Pulumi applies for the runtime, in an order that `kubectl apply` can follow too. */
import type { Manifest } from "../kube/manifest.ts";
import { buildNamespace, buildSecretOutline, type PodSecurity } from "../kube/objects.ts";
import type { Declared } from "../plan/types.ts";
import type { Bundler } from "../pod/program.ts";
import { buildAnchor } from "./anchor.ts";
import { SECTION, type RuntimeConfig, type Values } from "./config.ts";
import { NAMES, TOKEN_KEY } from "./contract.ts";
import { buildController } from "./controller.ts";
import { buildNetworkPolicies } from "./network-policies.ts";
import { buildRouter } from "./router.ts";
import { buildServer } from "./server.ts";

export const WORKLOADS = { server: buildServer, controller: buildController, router: buildRouter };
export type Workload = keyof typeof WORKLOADS;

export function enabledWorkloads(values: Values): Workload[] {
  return (Object.keys(WORKLOADS) as Workload[]).filter((workload) => values[workload].enabled);
}

/** The vendor does not document how its controller confines pods, so its images get only `baseline`. */
export function podSecurityOf({ vendorImages }: Values): PodSecurity {
  return vendorImages ? "baseline" : "restricted";
}

export function generatesToken({ vendorImages, existingSecrets }: Values): boolean {
  return !vendorImages && !existingSecrets.includes(NAMES.token);
}

export function declareRuntime(config: RuntimeConfig, bundle: Bundler): Declared[] {
  const { tenantRuntime: values } = config;
  const { namespace } = values;
  const from = (key: string, objects: Manifest[]): Declared[] =>
    objects.map((object) => ({ object, source: [SECTION, key] }));
  const protect = config.environment !== "dev";
  return [
    {
      object: buildNamespace(namespace, podSecurityOf(values), config.namespaceLabels),
      source: [SECTION, "namespace"],
      protect,
    },
    ...(generatesToken(values) ? [{ object: buildSecretOutline(NAMES.token, namespace, [TOKEN_KEY]) }] : []),
    ...from("networkPolicies", values.networkPolicies ? buildNetworkPolicies(namespace) : []),
    { object: buildAnchor(namespace) },
    ...enabledWorkloads(values).flatMap((workload) => from(workload, WORKLOADS[workload](config, bundle))),
  ];
}
