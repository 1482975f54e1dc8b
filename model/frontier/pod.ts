/** What the two Deployments share: the defaults, and the overrides that replace them. */
import type * as k8s from "@kubernetes/client-node";
import { compact } from "../kube/manifest.ts";
import type { Deployment } from "../kube/objects.ts";
import { confined, runAs } from "../pod/hardening.ts";
import { withHouseRules } from "../pod/house-rules.ts";
import { DEFAULT_IMAGES, SELECTOR_LABEL, selectorOfTier, USER, workloadName, type Tier } from "./contract.ts";
import { orDefault, type Resolved } from "./resolve.ts";
import type { PodOverrides } from "./spec.ts";

const FIRST_UNPRIVILEGED_PORT = 1024;

/** A tier's own part of its pod. The overrides win over the probes. */
export interface TierPod extends Pick<PodOverrides, "livenessProbe" | "readinessProbe"> {
  env: k8s.V1EnvVar[];
  volumes?: k8s.V1Volume[];
  volumeMounts?: k8s.V1VolumeMount[];
}

const SHUTDOWN = {
  frontier: { graceSeconds: 60, preStopSeconds: 10 },
  frontlas: { graceSeconds: 30, preStopSeconds: 5 },
};

export function shutdownOf({ spec }: Resolved, tier: Tier): { graceSeconds: number; lifecycle: k8s.V1Lifecycle } {
  const { graceSeconds, preStopSeconds } = SHUTDOWN[tier];
  const { terminationGracePeriodSeconds, lifecycle } = spec[tier].pod ?? {};
  return {
    graceSeconds: terminationGracePeriodSeconds ?? graceSeconds,
    lifecycle: lifecycle ?? { preStop: { exec: { command: ["/bin/sh", "-c", `sleep ${preStopSeconds}`] } } },
  };
}

/** An override of `{}` replaces its default too, and `compact` then leaves the field out. */
export function buildTierDeployment(cluster: Resolved, tier: Tier, parts: TierPod): Deployment {
  const { image, replicas = 1, pod = {} } = cluster.spec[tier];
  const { graceSeconds, lifecycle } = shutdownOf(cluster, tier);
  const selector = selectorOfTier(cluster.name, tier);
  const container = compact({
    name: tier,
    image: orDefault<string>(image, DEFAULT_IMAGES[tier]),
    imagePullPolicy: orDefault(pod.imagePullPolicy, "IfNotPresent"),
    env: parts.env.toSorted((a, b) => (a.name < b.name ? -1 : 1)),
    volumeMounts: parts.volumeMounts,
    resources: pod.resources,
    securityContext: pod.containerSecurityContext ?? confined({ runAsNonRoot: true }),
    livenessProbe: pod.livenessProbe ?? parts.livenessProbe,
    readinessProbe: pod.readinessProbe ?? parts.readinessProbe,
    lifecycle,
  });
  const template = {
    metadata: compact({ labels: { ...pod.labels, ...selector }, annotations: pod.annotations }),
    spec: compact({
      containers: [container],
      volumes: parts.volumes,
      securityContext: pod.podSecurityContext ?? defaultSecurityOf(cluster, tier),
      affinity: pod.affinity ?? defaultAffinityOf(cluster, tier),
      terminationGracePeriodSeconds: graceSeconds,
      nodeSelector: pod.nodeSelector,
      tolerations: pod.tolerations,
      topologySpreadConstraints: pod.topologySpreadConstraints,
      priorityClassName: pod.priorityClassName,
      serviceAccountName: pod.serviceAccountName,
      // Neither program calls the API server. A ServiceAccount of the user's keeps its own setting.
      automountServiceAccountToken: pod.serviceAccountName ? undefined : false,
      imagePullSecrets: pod.imagePullSecrets,
    }),
  };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: workloadName(cluster.name, tier), namespace: cluster.namespace, labels: selector },
    spec: { replicas, selector: { matchLabels: selector }, template },
  };
  return withHouseRules(deployment, cluster.spec.pods);
}

/** The sysctl lets a user without capabilities listen on a port such as 443. Pod Security `restricted` allows it. */
function defaultSecurityOf({ services, ports }: Resolved, tier: Tier): k8s.V1PodSecurityContext {
  const listeners = Object.values(services).flatMap((service) => (service.tier === tier ? service.listeners : []));
  const lowest = Math.min(...listeners.map((listener) => ports[listener]));
  const sysctls = [{ name: "net.ipv4.ip_unprivileged_port_start", value: String(lowest) }];
  return { ...runAs(USER), fsGroup: USER, ...(lowest < FIRST_UNPRIVILEGED_PORT && { sysctls }) };
}

function defaultAffinityOf({ name, spec }: Resolved, tier: Tier): k8s.V1Affinity {
  const matchExpressions = [{ key: SELECTOR_LABEL, operator: "In", values: [workloadName(name, tier)] }];
  const podAffinityTerm = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchExpressions } };
  return compact({
    podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm }] },
    nodeAffinity: compact(spec[tier].nodeAffinity ?? {}),
  });
}
