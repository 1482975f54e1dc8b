/** The runtime's names, ports and defaults. The in-cluster programs import this, so it imports nothing. */

export const NAMES = {
  server: "runtime-server",
  controller: "runtime-controller",
  router: "runtime-router",
  tenant: "runtime-tenant",
  /** The ConfigMap that owns the tenants' Deployments. */
  anchor: "runtime-tenants",
  /** The Secret whose value proves to the controller that a caller is a router. */
  token: "runtime-router-token",
} as const;

export const TOKEN_KEY = "token";

export const PORTS = { grpc: 50051, router: 8080, health: 8081 } as const;

/** Succeeds on a router's health port when identity can be reached and the controller accepts the router. */
export const DEPENDENCIES_PATH = "/dependencies";

export const TENANT_LABEL = "runtime.paper-board.io/tenant";
/** An annotation of a tenant's Deployment and Service, and the label by which they select its pod. */
export const TENANT_ID = "runtime.paper-board.io/tenant-id";
export const TENANT_SHORT = "runtime.paper-board.io/tenant-short";
export const LAST_SEEN_AT = "runtime.paper-board.io/last-seen-at";

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;

export const VENDOR_TAG = "v0.1.0";
export const vendorRepository = (name: string): string => `ghcr.io/paper-board/${name}`;
export const vendorImage = (name: string): string => `${vendorRepository(name)}:${VENDOR_TAG}`;

export const DEFAULTS = {
  namespace: "paper-board",
  identity: "identity.paper-board.svc.cluster.local:50051",
  tenantResources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { cpu: "500m", memory: "512Mi" } },
  idleTimeoutSeconds: 3600,
  idleSweepSeconds: 300,
  removeAfterSeconds: 7 * 86_400,
  removalSweepSeconds: 86_400,
  lastSeenSeconds: 60,
  wakeTimeoutSeconds: 120,
  maxTenants: 1000,
} as const;

/** The longest interval that a setting may have, since Node's timers cannot wait much longer. */
export const MAX_TIMER_SECONDS = 24 * 86_400;

export const dnsSuffixOf = (namespace: string): string => `${namespace}.svc.cluster.local`;

/** An OTLP collector is a URL, or `host:port` as the vendor's programs take it. Empty means none. */
export function isOtlpEndpoint(text: string): boolean {
  const url = /^[^/]+:\d+$/.test(text) ? `https://${text}` : text;
  return text === "" || (/^https?:\/\/[^\s@?#]+$/.test(url) && URL.canParse(url));
}

export const DNS_NAME = /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;
