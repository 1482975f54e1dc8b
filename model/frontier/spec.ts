/**
 * The spec of a FrontierCluster. It accepts what upstream's CRD does, except a bad `redisType`, negative replicas and
 * mTLS without a CA. So it has no patterns or defaults: `resolve.ts` fills in defaults, and `faults.ts` checks values.
 */
import type * as k8s from "@kubernetes/client-node";
import * as z from "zod";
import { podsField } from "../pod/house-schema.ts";
import * as field from "../values/fields.ts";

const text = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);
const port = (description: string): z.ZodOptional<z.ZodInt> => z.int().optional().describe(description);
const embedded = <T>(type: string, description: string): z.ZodOptional<z.ZodType<T, T>> =>
  field.embedded<T>(type).optional().describe(description);
const secretRef = z.object({ name: text("A Secret in the same namespace.") });

const podOverrides = z.object({
  resources: embedded<k8s.V1ResourceRequirements>("ResourceRequirements", "The container's requests and limits."),
  nodeSelector: field.labels.optional().describe("Pins the pods to nodes with these labels."),
  tolerations: field.tolerations.optional().describe("The pods' tolerations."),
  topologySpreadConstraints: z
    .array(field.embedded<k8s.V1TopologySpreadConstraint>("TopologySpreadConstraint"))
    .optional()
    .describe("How the pods spread."),
  affinity: embedded<k8s.V1Affinity>("Affinity", "Replaces the preference for separate nodes, and nodeAffinity."),
  priorityClassName: text("The pods' PriorityClass."),
  serviceAccountName: text("A ServiceAccount of yours."),
  imagePullSecrets: z.array(secretRef).optional().describe("Registry Secrets."),
  imagePullPolicy: text("IfNotPresent if unset."),
  annotations: field.annotations.optional().describe("Annotations on the pods."),
  labels: field.labels.optional().describe("More labels on the pods. The label app cannot be changed."),
  podSecurityContext: embedded<k8s.V1PodSecurityContext>(
    "PodSecurityContext",
    "Replaces user 65532 and the default seccomp profile.",
  ),
  containerSecurityContext: embedded<k8s.V1SecurityContext>(
    "SecurityContext",
    "Replaces non-root, no escalation and no capabilities.",
  ),
  terminationGracePeriodSeconds: z.int().optional().describe("60 for Frontier and 30 for Frontlas if unset."),
  livenessProbe: embedded<k8s.V1Probe>("Probe", "Replaces the probe; {} removes it."),
  readinessProbe: embedded<k8s.V1Probe>("Probe", "Replaces the probe; {} removes it."),
  lifecycle: embedded<k8s.V1Lifecycle>("Lifecycle", "Replaces the preStop sleep; {} removes it."),
});
export type PodOverrides = z.output<typeof podOverrides>;

const tier = z.object({
  replicas: z.int().min(0).optional().describe("1 if unset. While an autoscaler has the Deployment, only 0 counts."),
  image: text("Upstream's 1.2.5 if unset; in a stack, the one in face:images."),
  nodeAffinity: embedded<k8s.V1NodeAffinity>("NodeAffinity", "Ignored when pod.affinity is set."),
  pod: podOverrides.optional().describe("Each field replaces its default whole, but labels are merged."),
});
export type TierSpec = z.output<typeof tier>;

const NEEDS_CA = "mtls needs caCertificateSecretRef.name, the Secret whose ca.crt signs the clients' certificates";

const tls = z
  .object({
    enabled: z.boolean().optional().describe("Serves TLS on the edge port."),
    mtls: z.boolean().optional().describe("With enabled, demands a client certificate that the CA has signed."),
    optional: z.boolean().optional().describe("It has no effect: Frontier cannot serve both TLS and plaintext."),
    certificateKeySecretRef: secretRef.optional().describe("Holds tls.crt and tls.key."),
    caCertificateSecretRef: secretRef.optional().describe("Holds ca.crt."),
  })
  .refine((tls) => !tls.enabled || !tls.mtls || Boolean(tls.caCertificateSecretRef?.name), `${NEEDS_CA}.`)
  .meta({
    "x-kubernetes-validations": [
      {
        rule:
          "!(has(self.enabled) && self.enabled && has(self.mtls) && self.mtls) || (has(self.caCertificateSecretRef)" +
          " && has(self.caCertificateSecretRef.name) && size(self.caCertificateSecretRef.name) > 0)",
        message: NEEDS_CA,
      },
    ],
  });

export const frontierTier = tier.extend({
  servicebound: z
    .object({
      port: port("30011 if unset."),
      service: text("The Service's name; <name>-servicebound-svc if unset."),
      serviceType: text("ClusterIP if unset."),
    })
    .optional()
    .describe("Where your services connect."),
  edgebound: z
    .object({
      port: port("30012 if unset."),
      serviceName: text("The Service's name; <name>-edgebound-svc if unset."),
      serviceType: text("NodePort if unset."),
      annotations: field.annotations
        .optional()
        .describe("Annotations on the Service, as a cloud's load balancer reads them."),
      loadBalancerSourceRanges: z
        .array(z.string())
        .optional()
        .describe("The CIDRs that may connect, with the type LoadBalancer; any if unset."),
      tls: tls.optional().describe("TLS for the edge port."),
    })
    .optional()
    .describe("Where edge nodes connect."),
});

const redis = z.object({
  addrs: z.array(z.string()).describe("Entries of host:port. Standalone uses only the first."),
  redisType: z.enum(["standalone", "sentinel", "cluster"]).describe("How Frontlas reads addrs."),
  db: z.int().optional().describe("The database, for standalone only; 0 if unset."),
  user: text("The Redis user."),
  password: text("Deprecated: anyone who can read the resource or the pod sees it. Use passwordSecret."),
  passwordSecret: secretRef
    .extend({
      key: z.string().describe("The key that holds the password."),
      optional: z.boolean().optional().describe("Lets Frontlas start without it."),
    })
    .optional()
    .describe("Takes precedence over password."),
  masterName: text("The master's name, for sentinel only."),
});
export type RedisSpec = z.output<typeof redis>;

export const frontlasTier = tier.extend({
  controlplane: z
    .object({
      port: port("For gRPC and HTTP; 40011 if unset."),
      frontierPlanePort: port("The port that Frontier dials; 40012 if unset."),
      service: text("The Service's name; <name>-frontlas-svc if unset."),
      serviceType: text("ClusterIP if unset."),
    })
    .optional()
    .describe("Where Frontlas listens."),
  redis: redis.describe("Where Frontlas keeps its state."),
});

export const frontierClusterSpec = z.object({
  frontier: frontierTier.describe("The gateway."),
  frontlas: frontlasTier.describe("The coordinator."),
  pods: podsField,
  revision: text("Written by the Pulumi program, so that it waits for each rollout."),
});
export type FrontierClusterSpec = z.output<typeof frontierClusterSpec>;
