/** `face:tenantRuntime`: the chart's values with the chart's defaults, and this project's few keys beside them. */
import * as z from "zod";
import { existingSecrets, type BaseConfig } from "../config/base.ts";
import { externalSecrets } from "../config/external-secrets.ts";
import { PULL_POLICIES } from "../pod/image.ts";
import type { Path, Problem } from "../values/problem.ts";
import * as field from "../values/fields.ts";
import * as contract from "./contract.ts";

const { DEFAULTS, NAMES, PORTS } = contract;

export const SECTION = "tenantRuntime";

const section = <Shape extends z.ZodRawShape>(shape: Shape, description: string): z.ZodPrefault<z.ZodObject<Shape>> =>
  z
    .object(shape)
    .prefault({} as never)
    .describe(description);

const port = z.int().min(1).max(65_535);
const seconds = z.int().min(1).max(1e9);
const timer = z.int().min(1).max(contract.MAX_TIMER_SECONDS);
const enabled = z.boolean().default(true).describe("Whether it is deployed.");
const replicas = z.int().min(0).describe("How many pods.");

const cpuAndMemory = z.object({
  cpu: field.cpu.optional().describe("Cores."),
  memory: field.bytes.optional().describe("Bytes."),
});
const resources = section(
  { requests: cpuAndMemory.optional().describe("Reserved."), limits: cpuAndMemory.optional().describe("The most.") },
  "Laid over the chart's defaults.",
);

const logging = {
  logLevel: z.enum(contract.LOG_LEVELS).default("info").describe("LOG_LEVEL."),
  env: z.enum(field.ENVIRONMENTS).default("dev").describe("ENV."),
};
const identityGRPCAddr = field.endpoint.default(DEFAULTS.identity).describe("IDENTITY_GRPC_ADDR.");

const chartImage = z.object({
  repository: z.string().regex(/^\w[-\w.]*(:\d+(?=\/))?(\/[a-z0-9][-a-z0-9_.]*)*$/, "Write it with no scheme or tag."),
  tag: z.string().regex(/^\w[-\w.]*(@sha256:[0-9a-f]{64})?$/, "Write a tag, or tag@sha256:<64 hex digits>."),
  pullPolicy: z.enum(PULL_POLICIES).default("IfNotPresent").describe("face:imagePullPolicy wins over it."),
});
export type ChartImage = z.output<typeof chartImage>;

function imageOf(name: string, description: string): z.ZodType<ChartImage, Partial<ChartImage> | undefined> {
  const { repository, tag, pullPolicy } = chartImage.shape;
  const shape = {
    repository: repository.default(contract.vendorRepository(name)).describe("Without the tag."),
    tag: tag.default(contract.VENDOR_TAG).describe("It may end in a digest."),
    pullPolicy,
  };
  return section(shape, description);
}

const SERVER_IMAGE = "Anything but the default wins over face:images.runtimeServer.";
const VENDOR_IMAGE = "Only its pullPolicy counts without vendorImages.";

const server = {
  enabled,
  replicas: replicas.default(1),
  image: imageOf(NAMES.server, SERVER_IMAGE),
  service: section(
    {
      type: z.enum(["ClusterIP", "NodePort", "LoadBalancer"]).default("ClusterIP").describe("Its type."),
      port: port.default(PORTS.grpc).describe("Its port."),
    },
    "The base server's Service.",
  ),
  config: section(
    {
      grpcPort: port.default(PORTS.grpc).describe("GRPC_PORT."),
      ...logging,
      otlpEndpoint: z
        .string()
        .refine(contract.isOtlpEndpoint, "Write host:port, or an http:// or https:// URL with no password.")
        .default("")
        .describe("OTEL_EXPORTER_OTLP_ENDPOINT, for every pod of the runtime. Empty exports nothing."),
      otlpInsecure: z.boolean().default(false).describe("Whether a host:port endpoint is reached without TLS."),
    },
    "Its variables. Tenants' pods get them too, but for the port.",
  ),
  resources,
};

const controller = {
  enabled,
  replicas: replicas.max(1).default(1),
  image: imageOf(NAMES.controller, VENDOR_IMAGE),
  config: section({ ...logging, identityGRPCAddr }, "Its variables."),
  resources,
};

const router = {
  enabled,
  replicas: replicas.default(3),
  image: imageOf(NAMES.router, VENDOR_IMAGE),
  config: section(
    {
      httpPort: port.default(PORTS.router).describe("ROUTER_HTTP_PORT."),
      ...logging,
      identityGRPCAddr,
      k8sDNSSuffix: z
        .string()
        .regex(contract.DNS_NAME, "Write a DNS name in lower case.")
        .optional()
        .describe("K8S_DNS_SUFFIX. If unset: the namespace, then .svc.cluster.local."),
      tenantGRPCPort: port.default(PORTS.grpc).describe("TENANT_GRPC_PORT: the port of every tenant's pod."),
    },
    "Its variables.",
  ),
  resources,
};

const tenantPod = {
  image: imageOf(NAMES.server, SERVER_IMAGE),
  resources,
  idleTimeoutSeconds: seconds.default(DEFAULTS.idleTimeoutSeconds).describe("A tenant idle this long is scaled to 0."),
};

const lifecycle = {
  maxTenants: z.int().min(1).max(1e9).default(DEFAULTS.maxTenants).describe("The most tenants, awake or not."),
  wakeTimeoutSeconds: timer.default(DEFAULTS.wakeTimeoutSeconds).describe("How long a call waits for a pod."),
  lastSeenSeconds: timer.default(DEFAULTS.lastSeenSeconds).describe("The least time between two last-seen-at writes."),
  idleSweepSeconds: timer.default(DEFAULTS.idleSweepSeconds).describe("The time between idle sweeps."),
  removeAfterSeconds: seconds.default(DEFAULTS.removeAfterSeconds).describe("A tenant idle this long is removed."),
  removalSweepSeconds: timer.default(DEFAULTS.removalSweepSeconds).describe("The time between removal sweeps."),
};

const values = z.object({
  namespace: field.dnsLabel.default(DEFAULTS.namespace).describe("The namespace of the runtime and its tenants."),
  existingSecrets,
  externalSecrets,
  vendorImages: z.boolean().default(false).describe("Runs the vendor's controller and router, not this project's."),
  networkPolicies: z.boolean().default(true).describe("Lets only routers reach the controller and tenants' pods."),
  server: section(server, "The base Deployment of your application, which serves no tenant."),
  controller: section(controller, "Creates, wakes and sweeps the tenants."),
  router: section(router, "Verifies each call and passes it to its tenant."),
  tenantPod: section(tenantPod, "The pod that every tenant gets."),
  lifecycle: section(lifecycle, "Limits and times of this project's controller and router."),
  migrator: section({ enabled: z.boolean().default(false).describe("Must be false.") }, "There is no schema."),
});
export type Values = z.output<typeof values>;

export const runtimeSettings = { [SECTION]: values.describe("Deploys the per-tenant runtime.") };

export const runtimeImages = {
  runtimeServer: field.image
    .default(contract.vendorImage(NAMES.server))
    .describe("Your application: the base server and every tenant's pod."),
  runtimeController: field.image.optional().describe("The vendor's controller, with vendorImages."),
  runtimeRouter: field.image.optional().describe("The vendor's router, with vendorImages."),
};
export type ImageKey = keyof typeof runtimeImages;

export type RuntimeConfig = BaseConfig & { [SECTION]: Values };

export function crossCheckRuntime({ tenantRuntime: runtime, images }: Partial<RuntimeConfig>): Problem[] {
  if (!runtime) return [];
  const problems: Problem[] = [];
  const check = (isWrong: unknown, path: Path, what: string, fix: string): void => {
    if (isWrong) problems.push({ path, what, fix });
  };
  const at = (path: string): Path => [SECTION, ...path.split(".")];
  const { namespace, vendorImages, lifecycle: times } = runtime;
  const { k8sDNSSuffix, httpPort } = runtime.router.config;
  const idle = runtime.tenantPod.idleTimeoutSeconds;

  check(runtime.migrator.enabled, at("migrator.enabled"), "the runtime has no schema to migrate", "Set it to false.");
  check(
    k8sDNSSuffix !== undefined && !`${k8sDNSSuffix}.`.startsWith(`${namespace}.`),
    at("router.config.k8sDNSSuffix"),
    `${k8sDNSSuffix ?? ""} does not lead to the namespace ${namespace}, where the tenants are`,
    `Remove it, or write ${namespace}.svc.<the cluster's domain>.`,
  );
  if (vendorImages) {
    const what = "the vendor's controller counts in minutes";
    check(idle % 60, at("tenantPod.idleTimeoutSeconds"), what, "Use a multiple of 60.");
    for (const key of Object.keys(times) as (keyof typeof times)[])
      check(times[key] !== DEFAULTS[key], at(`lifecycle.${key}`), "the vendor's images do not read it", "Remove it.");
    return problems;
  }
  for (const key of ["runtimeController", "runtimeRouter"]) {
    const what = "no pod runs it, since this project's own program is used";
    check(images?.[key], ["images", key], what, `Remove it, or set face:${SECTION}.vendorImages.`);
  }
  check(httpPort === PORTS.health, at("router.config.httpPort"), "it is the router's health port", "Use another.");
  check(
    idle < times.lastSeenSeconds,
    at("tenantPod.idleTimeoutSeconds"),
    `activity is recorded only every ${times.lastSeenSeconds} s, so a busy tenant could look idle`,
    "Raise it, or lower lifecycle.lastSeenSeconds.",
  );
  check(
    times.removeAfterSeconds < idle,
    at("lifecycle.removeAfterSeconds"),
    "a tenant would be removed before it counts as idle",
    "Raise it to tenantPod.idleTimeoutSeconds or more.",
  );
  return problems;
}
