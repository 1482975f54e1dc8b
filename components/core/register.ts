/** Hands the model's objects to Pulumi. It adds only what concerns Pulumi itself: waiting, order and inputs. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { Manifest } from "../../model/kube/manifest.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import { SECRETS_ANNOTATION } from "../../model/pod/inspect.ts";
import { mustFinish } from "./finish.ts";
import { withUnknowns } from "./resolve.ts";

type ResourceClass = new (name: string, args: never, opts: pulumi.CustomResourceOptions) => pulumi.CustomResource;

// Each class is behind a function, because the SDK loads it on first use.
const CLASSES: Record<string, (() => ResourceClass) | undefined> = {
  ClusterRole: () => k8s.rbac.v1.ClusterRole,
  ClusterRoleBinding: () => k8s.rbac.v1.ClusterRoleBinding,
  ConfigMap: () => k8s.core.v1.ConfigMap,
  CronJob: () => k8s.batch.v1.CronJob,
  CustomResourceDefinition: () => k8s.apiextensions.v1.CustomResourceDefinition,
  Deployment: () => k8s.apps.v1.Deployment,
  HorizontalPodAutoscaler: () => k8s.autoscaling.v2.HorizontalPodAutoscaler,
  Ingress: () => k8s.networking.v1.Ingress,
  Lease: () => k8s.coordination.v1.Lease,
  Namespace: () => k8s.core.v1.Namespace,
  NetworkPolicy: () => k8s.networking.v1.NetworkPolicy,
  PersistentVolumeClaim: () => k8s.core.v1.PersistentVolumeClaim,
  PodDisruptionBudget: () => k8s.policy.v1.PodDisruptionBudget,
  Role: () => k8s.rbac.v1.Role,
  RoleBinding: () => k8s.rbac.v1.RoleBinding,
  Secret: () => k8s.core.v1.Secret,
  Service: () => k8s.core.v1.Service,
  ServiceAccount: () => k8s.core.v1.ServiceAccount,
};

/** The kinds not to await: they become ready only through a Deployment, or a controller that may be missing. */
const NOT_AWAITED = ["Service", "PersistentVolumeClaim", "Ingress"];

/** The annotation on every object but a Secret. It also tells what a stack applied from what was made by hand. */
export const FORCE_ANNOTATION = "pulumi.com/patchForce";

export interface Owner {
  parent: pulumi.Resource;
  /** The component's name, which keeps the resources of two installations apart. */
  name: string;
}

export interface RegisterOptions extends pulumi.CustomResourceOptions {
  annotations?: Record<string, pulumi.Input<string>>;
  timeoutSeconds?: number;
}

export function register(
  { parent, name }: Owner,
  object: Manifest,
  options: RegisterOptions = {},
): pulumi.CustomResource {
  const { annotations, timeoutSeconds, ...opts } = options;
  const forPulumi = {
    // The program wins over a hand edit. A Secret is never forced, since its provider uses no server-side apply.
    ...(object.kind !== "Secret" && { [FORCE_ANNOTATION]: "true" }),
    ...(NOT_AWAITED.includes(object.kind) && { "pulumi.com/skipAwait": "true" }),
  };
  const metadata = {
    ...object.metadata,
    annotations: { ...object.metadata.annotations, ...forPulumi, ...annotations },
  };
  const customTimeouts =
    timeoutSeconds === undefined ? undefined : { create: `${timeoutSeconds}s`, update: `${timeoutSeconds}s` };
  const Class = CLASSES[object.kind]?.() ?? k8s.apiextensions.CustomResource;
  const id = `${name}/${object.metadata.name}`;
  const resource = new Class(id, withUnknowns({ ...object, metadata }) as never, { parent, customTimeouts, ...opts });
  mustFinish(`${object.kind} ${id}`, resource.urn);
  return resource;
}

export interface WorkloadOptions {
  /** A hash of the Secret values that the pod uses, so that it restarts when they change. */
  secretsHash?: pulumi.Input<string>;
  /** How long an update waits for the pods; ten minutes by default. */
  timeoutSeconds?: number;
}

/** Registers a Deployment after the objects that go with it. */
export function registerWorkload(
  owner: Owner,
  objects: readonly Manifest[],
  { secretsHash, timeoutSeconds, retainClaims }: WorkloadOptions & { retainClaims?: boolean },
): void {
  const dependsOn: pulumi.CustomResource[] = [];
  for (const object of objects.filter(({ kind }) => kind !== "Deployment")) {
    // Unless an administrator asks, the API server refuses a binding whose Role is not there yet, even in a dry run.
    // The Role comes just before it, and its id is unknown until it exists, so a first preview skips that dry run.
    const role = object.kind.endsWith("RoleBinding") ? dependsOn.at(-1) : undefined;
    const retainOnDelete = retainClaims && object.kind === "PersistentVolumeClaim";
    dependsOn.push(
      register(owner, object, { retainOnDelete, annotations: role && { "runink.org/bound-role": role.id } }),
    );
  }
  for (const deployment of objects.filter(({ kind }) => kind === "Deployment") as Deployment[]) {
    const { template } = deployment.spec;
    const annotations = { ...template.metadata.annotations, [SECRETS_ANNOTATION]: secretsHash };
    const metadata = secretsHash === undefined ? template.metadata : { ...template.metadata, annotations };
    const spec = { ...deployment.spec, template: { ...template, metadata } };
    register(owner, { ...deployment, spec }, { dependsOn, timeoutSeconds });
  }
}
