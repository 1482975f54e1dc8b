/** Reads the controller's and the router's variables. An empty one takes its default; a bad one throws, by name. */
import type { HouseRules } from "../pod/house-schema.ts";
import { PULL_POLICIES, type PullPolicy } from "../pod/image.ts";
import { parseQuantity } from "../values/quantity.ts";
import * as contract from "./contract.ts";

export const TOKEN_FORM = { pattern: /^[!-~]{16,}$/, description: "16 or more printable characters, with no space" };

const { DEFAULTS, LOG_LEVELS, MAX_TIMER_SECONDS, NAMES, PORTS } = contract;

export type Variables = Readonly<Record<string, string | undefined>>;
type CpuAndMemory = Record<"cpu" | "memory", string>;

/** What every tenant's pod is built from. */
export interface TenantPod {
  namespace: string;
  image: string;
  imagePullPolicy: PullPolicy;
  imagePullSecrets: string[];
  resources: { requests: CpuAndMemory; limits: CpuAndMemory };
  port: number;
  env: Variables;
  rules?: HouseRules;
}

export interface SharedSettings {
  namespace: string;
  dnsSuffix: string;
  logLevel: (typeof LOG_LEVELS)[number];
  environment: string;
  /** It is undefined when no telemetry is exported. */
  otlpUrl: string | undefined;
  /** The address to listen on. The default is every address. */
  host: string | undefined;
  healthPort: number;
  tenantPort: number;
  token: string;
  lastSeenMs: number;
  wakeTimeoutMs: number;
}

export interface ControllerSettings extends SharedSettings {
  port: number;
  pod: TenantPod;
  maxTenants: number;
  idleMs: number;
  idleSweepMs: number;
  removeAfterMs: number;
  removalSweepMs: number;
}

export interface RouterSettings extends SharedSettings {
  port: number;
  identity: string;
  controller: string;
}

const ENVS = ["dev", "staging", "prod"];

/** Reads and checks variables. Its errors never quote a value, since one of the variables is a secret. */
class Reader {
  readonly #variables: Variables;

  constructor(variables: Variables) {
    this.#variables = variables;
  }

  text(name: string, fallback: string, isValid: (value: string) => boolean, expected: string): string {
    const given = this.#variables[name] ?? "";
    const value = given === "" ? fallback : given;
    if (!isValid(value)) throw new Error(`${name} must be ${expected}.`);
    return value;
  }

  matching(name: string, fallback: string, pattern: RegExp, expected: string): string {
    return this.text(name, fallback, (value) => pattern.test(value), expected);
  }

  oneOf<T extends string>(name: string, fallback: T, choices: readonly T[]): T {
    return this.text(name, fallback, (value) => choices.includes(value as T), `one of ${choices.join(", ")}`) as T;
  }

  count(name: string, fallback: number, most = 1e9): number {
    const isValid = (value: string): boolean => /^[1-9]\d*$/.test(value) && Number(value) <= most;
    return Number(this.text(name, String(fallback), isValid, `a whole number from 1 to ${most}`));
  }

  port(name: string, fallback: number): number {
    return this.count(name, fallback, 65_535);
  }

  timerMs(name: string, fallbackSeconds: number): number {
    return this.count(name, fallbackSeconds, MAX_TIMER_SECONDS) * 1000;
  }

  dnsName(name: string, fallback: string): string {
    return this.matching(name, fallback, contract.DNS_NAME, "a DNS name in lower case");
  }

  address(name: string, fallback: string): string {
    return this.matching(name, fallback, /^[^\s/]+:\d{1,5}$/, "host:port, with no scheme");
  }
}

export function readTenantPod(variables: Variables): TenantPod {
  const read = new Reader(variables);
  const amounts = (kind: string, defaults: CpuAndMemory): CpuAndMemory => {
    const amount = (name: string, fallback: string): string =>
      read.text(name, fallback, (value) => parseQuantity(value) >= 0, `a quantity, such as ${fallback}`);
    return {
      cpu: amount(`TENANT_POD_CPU_${kind}`, defaults.cpu),
      memory: amount(`TENANT_POD_MEMORY_${kind}`, defaults.memory),
    };
  };
  const requests = amounts("REQUEST", DEFAULTS.tenantResources.requests);
  const limits = amounts("LIMIT", DEFAULTS.tenantResources.limits);
  for (const resource of ["cpu", "memory"] as const) {
    const name = `TENANT_POD_${resource.toUpperCase()}`;
    if (parseQuantity(requests[resource]) > parseQuantity(limits[resource]))
      throw new Error(`${name}_REQUEST must not be above ${name}_LIMIT.`);
  }
  const secrets = read.matching("TENANT_POD_PULL_SECRETS", "", /^[-a-z0-9.,]*$/, "names with commas between them");
  return {
    namespace: read.dnsName("K8S_NAMESPACE", DEFAULTS.namespace),
    image: read.matching("TENANT_POD_IMAGE", contract.vendorImage(NAMES.server), /^\w[-\w.:/@]*$/, "an image"),
    imagePullPolicy: read.oneOf("TENANT_POD_PULL_POLICY", "IfNotPresent", PULL_POLICIES),
    imagePullSecrets: secrets.split(",").filter(Boolean),
    resources: { requests, limits },
    rules: variables.TENANT_POD_RULES ? (JSON.parse(variables.TENANT_POD_RULES) as HouseRules) : undefined,
    port: read.port("TENANT_GRPC_PORT", PORTS.grpc),
    env: {
      LOG_LEVEL: read.oneOf("TENANT_POD_LOG_LEVEL", "info", LOG_LEVELS),
      ENV: read.oneOf("TENANT_POD_ENV", "dev", ENVS),
      OTEL_EXPORTER_OTLP_ENDPOINT: variables.OTEL_EXPORTER_OTLP_ENDPOINT,
      OTEL_EXPORTER_OTLP_INSECURE: variables.OTEL_EXPORTER_OTLP_INSECURE,
    },
  };
}

function readShared(variables: Variables): SharedSettings {
  const read = new Reader(variables);
  const namespace = read.dnsName("K8S_NAMESPACE", DEFAULTS.namespace);
  const scheme = read.oneOf("OTEL_EXPORTER_OTLP_INSECURE", "false", ["true", "false"]) === "true" ? "http" : "https";
  const otlp = read.text("OTEL_EXPORTER_OTLP_ENDPOINT", "", contract.isOtlpEndpoint, "an http(s) URL or host:port");
  const otlpUrl = otlp.includes("://") ? otlp : `${scheme}://${otlp}`;
  return {
    namespace,
    dnsSuffix: read.dnsName("K8S_DNS_SUFFIX", contract.dnsSuffixOf(namespace)),
    logLevel: read.oneOf("LOG_LEVEL", "info", LOG_LEVELS),
    environment: read.oneOf("ENV", "dev", ENVS),
    otlpUrl: otlp === "" ? undefined : otlpUrl,
    host: variables.LISTEN_HOST,
    healthPort: read.port("HEALTH_PORT", PORTS.health),
    tenantPort: read.port("TENANT_GRPC_PORT", PORTS.grpc),
    token: read.matching("ROUTER_TOKEN", "", TOKEN_FORM.pattern, TOKEN_FORM.description),
    lastSeenMs: read.timerMs("LAST_SEEN_SECONDS", DEFAULTS.lastSeenSeconds),
    wakeTimeoutMs: read.timerMs("WAKE_TIMEOUT_SECONDS", DEFAULTS.wakeTimeoutSeconds),
  };
}

export function readControllerSettings(variables: Variables): ControllerSettings {
  const read = new Reader(variables);
  const shared = readShared(variables);
  const [idleName, unitMs] = variables.IDLE_TIMEOUT_MINUTES
    ? ["IDLE_TIMEOUT_MINUTES", 60_000]
    : ["IDLE_TIMEOUT_SECONDS", 1000];
  const idleMs = read.count(idleName, DEFAULTS.idleTimeoutSeconds) * unitMs;
  const removeAfterMs = read.count("REMOVE_AFTER_SECONDS", DEFAULTS.removeAfterSeconds) * 1000;
  if (idleMs < shared.lastSeenMs) throw new Error(`${idleName} must not be shorter than LAST_SEEN_SECONDS.`);
  if (removeAfterMs < idleMs) throw new Error(`REMOVE_AFTER_SECONDS must not be shorter than ${idleName}.`);
  return {
    ...shared,
    port: read.port("GRPC_PORT", PORTS.grpc),
    pod: readTenantPod(variables),
    maxTenants: read.count("MAX_TENANTS", DEFAULTS.maxTenants),
    idleMs,
    removeAfterMs,
    idleSweepMs: read.timerMs("IDLE_SWEEP_SECONDS", DEFAULTS.idleSweepSeconds),
    removalSweepMs: read.timerMs("REMOVAL_SWEEP_SECONDS", DEFAULTS.removalSweepSeconds),
  };
}

export function readRouterSettings(variables: Variables): RouterSettings {
  const read = new Reader(variables);
  const shared = readShared(variables);
  return {
    ...shared,
    port: read.port("ROUTER_HTTP_PORT", PORTS.router),
    identity: read.address("IDENTITY_GRPC_ADDR", DEFAULTS.identity),
    controller: read.address("CONTROLLER_GRPC_ADDR", `${NAMES.controller}.${shared.dnsSuffix}:${PORTS.grpc}`),
  };
}
