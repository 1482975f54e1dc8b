/** The names, ports and paths that Frontier's images and upstream's operator fix. */
export const TIERS = ["frontier", "frontlas"] as const;
export type Tier = (typeof TIERS)[number];

/** The first release that drains, serves metrics and runs as non-root. */
export const DEFAULT_IMAGES = {
  frontier: "docker.io/singchia/frontier:1.2.5",
  frontlas: "docker.io/singchia/frontlas:1.2.5",
} as const;

export const DEFAULT_PORTS = { servicebound: 30011, edgebound: 30012, controlplane: 40011, frontierplane: 40012 };

/** The ports of `/metrics`, `/healthz` and `/readyz`. The binaries always open them. */
export const METRICS_PORTS = { frontier: 9091, frontlas: 9092 } as const;

export const USER = 65532;

/** The only label of the Deployments and Services, and the only key in their selectors. */
export const SELECTOR_LABEL = "app";

export const OPERATOR_NAME = "frontier-operator";

/** The image's default arguments name this file. */
export const CONFIG_FILE = { directory: "/usr/conf", name: "frontier.yaml" } as const;

/** The two Secrets of edge TLS, by the field that names their source. */
export const TLS_SECRETS = {
  certificateKeySecretRef: {
    suffix: "edgebound-certkey-certificate",
    type: "kubernetes.io/tls",
    keys: ["tls.crt", "tls.key"],
    volume: "tls-secret",
    mountPath: "/app/conf/edgebound/tls/secret",
  },
  caCertificateSecretRef: {
    suffix: "edgebound-ca-certificate",
    type: "Opaque",
    keys: ["ca.crt"],
    volume: "tls-ca",
    mountPath: "/app/conf/edgebound/tls/ca",
  },
} as const;
export type TlsField = keyof typeof TLS_SECRETS;

/** Names a tier's Deployment, and is the value of its label. */
export function workloadName(cluster: string, tier: Tier): string {
  return `${cluster}-${tier}`;
}

export function selectorOfTier(cluster: string, tier: Tier): Record<string, string> {
  return { [SELECTOR_LABEL]: workloadName(cluster, tier) };
}

/** This path, on Frontlas's metrics port, is the only check of either program that depends on Redis. */
export const REDIS_CHECK_PATH = "/readyz";

/** The prefixes of Redis keys. A gateway's `NODE_NAME` follows each, and here that is its pod's name. */
export const REDIS_KEYS = {
  record: "frontlas:frontiers:frontier-",
  alive: "frontlas:alive:frontiers:frontier-",
} as const;
