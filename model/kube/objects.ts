/** Builders for the built-in kinds, shared by every system. */
import type { V1DeploymentSpec, V1PodSpec, V1PolicyRule, V1ServicePort } from "@kubernetes/client-node";
import { valueAt } from "../values/problem.ts";
import { compact, type Manifest, type Metadata, type WithSpec } from "./manifest.ts";

export type Deployment = WithSpec<V1DeploymentSpec & { template: { metadata: Partial<Metadata>; spec: V1PodSpec } }>;

/** What a workload's objects have in common. */
export interface Identity {
  /** The program, such as `face-backend`. */
  app: string;
  name: string;
  namespace: string;
  /** Further labels. They never reach a selector, which cannot change. */
  labels?: Record<string, string>;
}

export const APP_LABEL = "app.kubernetes.io/name";
export const INSTANCE_LABEL = "app.kubernetes.io/instance";

export function selectorOf({ app, name }: Identity): Record<string, string> {
  return { [APP_LABEL]: app, [INSTANCE_LABEL]: name };
}

export function metadataOf(identity: Identity): Metadata {
  const { name, namespace, labels } = identity;
  return { name, namespace, labels: { ...labels, ...selectorOf(identity) } };
}

export function buildDeployment(
  identity: Identity,
  pod: V1PodSpec,
  fields: Omit<V1DeploymentSpec, "selector" | "template">,
  podAnnotations?: Record<string, string>,
): Deployment {
  const metadata = metadataOf(identity);
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata,
    spec: {
      ...fields,
      selector: { matchLabels: selectorOf(identity) },
      template: {
        metadata: compact({ labels: metadata.labels, annotations: podAnnotations }),
        // Service links would inject variables such as FACE_RUNNER_PORT into FACE's own namespace of settings.
        spec: compact({ automountServiceAccountToken: false, enableServiceLinks: false, ...pod }),
      },
    },
  };
}

export function withPod(deployment: Deployment, pod: V1PodSpec): Deployment {
  const template = { ...deployment.spec.template, spec: pod };
  return { ...deployment, spec: { ...deployment.spec, template } };
}

export function buildService(identity: Identity, ports: V1ServicePort[]): Manifest {
  const spec = {
    type: "ClusterIP",
    selector: selectorOf(identity),
    ports: ports.map((p) => ({ protocol: "TCP", ...p })),
  };
  return { apiVersion: "v1", kind: "Service", metadata: metadataOf(identity), spec };
}

/** The budget caps unavailable pods and lets unready ones be evicted, so it never blocks a drain for good. */
export function buildBudget(metadata: Metadata, matchLabels: Record<string, string>, maxUnavailable = 1): Manifest {
  const spec = { selector: { matchLabels }, maxUnavailable, unhealthyPodEvictionPolicy: "AlwaysAllow" };
  return { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec };
}

/** Gives a PodDisruptionBudget for a workload with several replicas, and none for any other. */
export function budgetsFor(identity: Identity, replicas: number): Manifest[] {
  return replicas > 1 ? [buildBudget(metadataOf(identity), selectorOf(identity))] : [];
}

export function buildClaim(identity: Identity, name: string, size: string, storageClassName?: string): Manifest {
  return {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { ...metadataOf(identity), name },
    spec: compact({ accessModes: ["ReadWriteOnce"], storageClassName, resources: { requests: { storage: size } } }),
  };
}

export function claimSizeOf(claim: Manifest): string {
  return String(valueAt(claim, ["spec", "resources", "requests", "storage"]));
}

/** A ServiceAccount, and a Role of the same name for it or for another `account`. */
export function buildAccess(name: string, namespace: string, rules: V1PolicyRule[], account = name): Manifest[] {
  const metadata = { name, namespace };
  const apiGroup = "rbac.authorization.k8s.io";
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata, automountServiceAccountToken: false },
    { apiVersion: `${apiGroup}/v1`, kind: "Role", metadata, rules },
    {
      apiVersion: `${apiGroup}/v1`,
      kind: "RoleBinding",
      metadata,
      roleRef: { apiGroup, kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", name: account, namespace }],
    },
  ];
}

/** The levels, from the weakest to the strictest. */
export const POD_SECURITY_LEVELS = ["privileged", "baseline", "restricted"] as const;
export type PodSecurity = (typeof POD_SECURITY_LEVELS)[number];

export const ENFORCE_LABEL = "pod-security.kubernetes.io/enforce";

const AUDIT_LABEL = "pod-security.kubernetes.io/audit";

export const OWN_NAMESPACE_LABELS = [ENFORCE_LABEL, AUDIT_LABEL, "kubernetes.io/metadata.name"];

/** Whatever level is enforced, the audit log shows what falls short of `restricted`. */
export function buildNamespace(name: string, podSecurity: PodSecurity, more?: Record<string, string>): Manifest {
  const labels = { ...more, [ENFORCE_LABEL]: podSecurity, [AUDIT_LABEL]: "restricted" };
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
}

/** A Secret as a Plan holds it: its keys, and no values. */
export function buildSecretOutline(name: string, namespace: string, keys: readonly string[]): Manifest {
  const data = Object.fromEntries(keys.map((key) => [key, ""]));
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, type: "Opaque", data };
}

export function secretKeysOf(secret: Manifest): string[] {
  return Object.keys({ ...(secret.data as object | undefined), ...(secret.stringData as object | undefined) });
}
