/** Frontier's stack config. `spec` is a FrontierCluster's spec, and the options are named as in the Helm chart. */
import * as z from "zod";
import { existingSecrets, type BaseConfig } from "../config/base.ts";
import { externalSecrets } from "../config/external-secrets.ts";
import type { Problem } from "../values/problem.ts";
import { DEFAULT_IMAGES } from "./contract.ts";
import { frontierTier, frontlasTier } from "./spec.ts";
import * as field from "../values/fields.ts";

const MAX_NAME = 63 - "-servicebound-svc".length;

const overridingImage = (tier: string): z.ZodOptional<z.ZodString> =>
  field.image.optional().describe(`Overrides face:images.${tier}.`);

const spec = z.object({
  frontier: frontierTier
    .extend({ image: overridingImage("frontier") })
    .prefault({})
    .describe("The gateway."),
  frontlas: frontlasTier
    .extend({
      image: overridingImage("frontlas"),
      redis: frontlasTier.shape.redis.optional().describe("Your own Redis. If unset, a Valkey is deployed."),
    })
    .prefault({})
    .describe("The coordinator."),
});

const valkey = z.object({
  image: field.image.default("docker.io/valkey/valkey:9.1.0").describe("The Valkey image."),
  persistence: z.boolean().default(true).describe("Keeps the data on a volume claim."),
  size: field.bytes.default("8Gi").describe("The claim's size."),
  storageClassName: field.objectName.optional().describe("The claim's class; the cluster's default if unset."),
  ...field.placement,
});
export type ValkeyConfig = z.output<typeof valkey>;

const enabled = z.boolean().default(true).describe("False switches it off, and keeps its settings.");
const percentage = z.int().min(1);

const autoscaling = z.object({
  enabled,
  minReplicas: z.int().min(1).default(1).describe("The fewest Frontier pods."),
  maxReplicas: z.int().min(1).default(10).describe("The most Frontier pods."),
  targetCPUUtilizationPercentage: percentage.default(80).describe("Of the CPU request."),
  targetMemoryUtilizationPercentage: percentage.optional().describe("Of the memory request."),
});

const serviceMonitor = z.object({
  enabled,
  interval: field.duration.default("30s").describe("How often to scrape."),
  scrapeTimeout: field.duration.default("10s").describe("The time limit of one scrape."),
  labels: field.labels.optional().describe("Labels by which your Prometheus selects it."),
});

const podDisruptionBudget = z.object({
  enabled,
  maxUnavailable: z.int().min(1).default(1).describe("How many pods of a tier a node drain may take at once."),
});

const section = z.object({
  namespace: field.dnsLabel.default("frontier").describe("Frontier's namespace."),
  name: z
    .string()
    .max(MAX_NAME)
    .regex(field.NAME_PATTERN, "Use lower-case letters, digits and dashes, starting with a letter.")
    .default("frontier")
    .describe("The FrontierCluster's name, which starts the names of its objects."),
  spec: spec.prefault({}).describe("Any field of a FrontierCluster's spec."),
  existingSecrets,
  externalSecrets,
  valkey: valkey.prefault({}).describe("The bundled Redis, unless spec.frontlas.redis names yours."),
  autoscaling: autoscaling.optional().describe("Deploys a HorizontalPodAutoscaler for the gateway."),
  metrics: z.boolean().default(false).describe("Deploys a headless Service for each tier's metrics port."),
  serviceMonitor: serviceMonitor.optional().describe("Deploys a ServiceMonitor for each tier, and those Services."),
  podDisruptionBudget: podDisruptionBudget.prefault({}).describe("One for each tier."),
  podSecurity: z
    .enum(["restricted", "baseline", "privileged"])
    .optional()
    .describe("The namespace's level. If unset: restricted, or baseline once a security context is overridden."),
  operator: z.object(field.placement).prefault({}).describe("The pod of the controller."),
});
export type FrontierSection = z.output<typeof section>;

export const frontierSettings = { frontier: section.describe("Deploys Frontier; {} is enough for dev.") };

export const frontierImages = {
  frontier: field.image.default(DEFAULT_IMAGES.frontier).describe("The image of Frontier, the gateway."),
  frontlas: field.image.default(DEFAULT_IMAGES.frontlas).describe("The image of Frontlas, its coordinator."),
};

export type FrontierConfig = BaseConfig & {
  frontier: FrontierSection;
  images: z.output<z.ZodObject<typeof frontierImages>>;
};

export function* crossCheckFrontier({ autoscaling, spec }: FrontierSection): Iterable<Problem> {
  if (!autoscaling?.enabled) return;
  const { minReplicas, maxReplicas, targetMemoryUtilizationPercentage } = autoscaling;
  if (minReplicas > maxReplicas) {
    const what = `${minReplicas} is above maxReplicas, ${maxReplicas}`;
    yield { path: ["frontier", "autoscaling", "minReplicas"], what, fix: "Lower it, or raise maxReplicas." };
  }
  const resources = spec.frontier.pod?.resources;
  for (const amount of targetMemoryUtilizationPercentage ? ["cpu", "memory"] : ["cpu"]) {
    // Kubernetes uses a limit as the request if no request is set.
    if (!resources || (resources.requests?.[amount] ?? resources.limits?.[amount])) continue;
    yield {
      path: ["frontier", "spec", "frontier", "pod", "resources"],
      what: `it requests no ${amount}, and the autoscaler's target is a share of that`,
      fix: `Set requests.${amount}.`,
    };
  }
}
