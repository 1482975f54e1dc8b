/** Turns the stack config into Frontier's parts, for `declare` and the component alike. */
import { buildResource } from "../kube/crd.ts";
import { compact } from "../kube/manifest.ts";
import type { PodSecurity } from "../kube/objects.ts";
import { sized } from "../pod/hardening.ts";
import { pullSecretRefs } from "../pod/image.ts";
import type { OperatorPodOptions } from "../pod/operator.ts";
import type { FrontierConfig } from "./config.ts";
import { TIERS, type Tier } from "./contract.ts";
import { FRONTIER_CLUSTER, type FrontierCluster } from "./kind.ts";
import type { TierSpec } from "./spec.ts";
import { redisSpecOf, type ValkeyOptions } from "./valkey.ts";

/** The controller sets no resources, like upstream's. A stack does, since its rules and autoscaler need them. */
const DEFAULT_RESOURCES = sized(["100m", "128Mi"], ["2", "1Gi"]);

export interface Parts {
  podSecurity: PodSecurity;
  /** It is undefined when the spec names a Redis. */
  valkey: ValkeyOptions | undefined;
  /** The Secret with the bundled Valkey's password, unless someone else supplies it. */
  generatedSecret: string | undefined;
  operator: OperatorPodOptions;
  resource: FrontierCluster;
}

export function partsOf(config: FrontierConfig): Parts {
  const { imagePullPolicy, imagePullSecrets, frontier: section } = config;
  const { name, namespace, spec, existingSecrets } = section;
  const common = { namespace, imagePullPolicy, imagePullSecrets };
  const bundled = { ...section.valkey, ...common, name: `${name}-redis` };
  const valkey = spec.frontlas.redis ? undefined : bundled;
  const overridesSecurity = TIERS.some(
    (tier) => spec[tier].pod?.podSecurityContext ?? spec[tier].pod?.containerSecurityContext,
  );
  return {
    podSecurity: section.podSecurity ?? (overridesSecurity ? "baseline" : "restricted"),
    valkey,
    generatedSecret: valkey && !existingSecrets.includes(valkey.name) ? valkey.name : undefined,
    operator: { ...section.operator, ...common, image: config.nodeImage },
    resource: buildResource(
      FRONTIER_CLUSTER,
      { name, namespace },
      {
        frontier: { ...spec.frontier, ...fromStack(config, "frontier") },
        frontlas: {
          ...spec.frontlas,
          ...fromStack(config, "frontlas"),
          redis: spec.frontlas.redis ?? redisSpecOf(bundled),
        },
      },
    ),
  };
}

/** What the stack adds to a tier's spec. The spec's own values win. */
function fromStack(config: FrontierConfig, tier: Tier): TierSpec {
  const { image = config.images[tier], pod = {} } = config.frontier.spec[tier];
  const pullSecrets = [...(pod.imagePullSecrets ?? []), ...pullSecretRefs(config)];
  const pulling = compact({
    imagePullPolicy: pod.imagePullPolicy ?? config.imagePullPolicy,
    imagePullSecrets: [...new Map(pullSecrets.map((secret) => [secret.name, secret])).values()],
  });
  return { image, pod: { resources: DEFAULT_RESOURCES, ...pod, ...pulling } };
}
