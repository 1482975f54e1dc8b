/** The objects that a stack may put around a FrontierCluster's Deployments. */
import type { Manifest, Metadata } from "../kube/manifest.ts";
import { buildBudget } from "../kube/objects.ts";
import type { FrontierSection } from "./config.ts";
import { METRICS_PORTS, SELECTOR_LABEL, selectorOfTier, TIERS, workloadName, type Tier } from "./contract.ts";

const METRICS_PORT_NAME = "metrics";

/** Gives the objects, grouped by the config key that asks for them. */
export function buildOptions(section: FrontierSection): Record<string, Manifest[]> {
  return {
    autoscaling: buildAutoscaler(section),
    podDisruptionBudget: buildBudgets(section),
    metrics: buildMetricsServices(section),
    serviceMonitor: buildServiceMonitors(section),
  };
}

/** The name of a tier's metrics Service, or undefined if the stack has none. */
function metricsServiceOf({ name, metrics, serviceMonitor }: FrontierSection, tier: Tier): string | undefined {
  return metrics || serviceMonitor?.enabled ? `${workloadName(name, tier)}-metrics` : undefined;
}

function metadataFor({ name, namespace }: FrontierSection, tier: Tier): Metadata {
  return { name: workloadName(name, tier), namespace, labels: selectorOfTier(name, tier) };
}

function buildAutoscaler(section: FrontierSection): Manifest[] {
  if (!section.autoscaling?.enabled) return [];
  const { minReplicas, maxReplicas, targetCPUUtilizationPercentage, targetMemoryUtilizationPercentage } =
    section.autoscaling;
  const targets = { cpu: targetCPUUtilizationPercentage, memory: targetMemoryUtilizationPercentage };
  const metrics = Object.entries(targets).flatMap(([name, averageUtilization]) =>
    averageUtilization
      ? { type: "Resource", resource: { name, target: { type: "Utilization", averageUtilization } } }
      : [],
  );
  const metadata = metadataFor(section, "frontier");
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: metadata.name };
  const spec = { scaleTargetRef, minReplicas, maxReplicas, metrics };
  return [{ apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", metadata, spec }];
}

function buildBudgets(section: FrontierSection): Manifest[] {
  const { enabled, maxUnavailable } = section.podDisruptionBudget;
  return (enabled ? TIERS : []).map((tier) =>
    buildBudget(metadataFor(section, tier), selectorOfTier(section.name, tier), maxUnavailable),
  );
}

function buildMetricsServices(section: FrontierSection): Manifest[] {
  return TIERS.flatMap((tier) => {
    const name = metricsServiceOf(section, tier);
    if (!name) return [];
    const port = METRICS_PORTS[tier];
    return {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name, namespace: section.namespace, labels: { [SELECTOR_LABEL]: name } },
      spec: {
        clusterIP: "None",
        selector: selectorOfTier(section.name, tier),
        ports: [{ name: METRICS_PORT_NAME, port, targetPort: port, protocol: "TCP" }],
      },
    };
  });
}

function buildServiceMonitors(section: FrontierSection): Manifest[] {
  if (!section.serviceMonitor?.enabled) return [];
  const { interval, scrapeTimeout, labels } = section.serviceMonitor;
  return TIERS.map((tier) => {
    const metadata = metadataFor(section, tier);
    return {
      apiVersion: "monitoring.coreos.com/v1",
      kind: "ServiceMonitor",
      metadata: { ...metadata, labels: { ...metadata.labels, ...labels } },
      spec: {
        selector: { matchLabels: { [SELECTOR_LABEL]: metricsServiceOf(section, tier) } },
        endpoints: [{ port: METRICS_PORT_NAME, path: "/metrics", interval, scrapeTimeout }],
      },
    };
  });
}
