/** Applies one tier's Deployment, and reads how far its rollout is. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { currentPodsOf, isReady, readRollout, type LivePod } from "../../lib/kube/rollout.ts";
import { findPodFaults } from "../../model/frontier/faults.ts";
import type { Resolved } from "../../model/frontier/resolve.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import {
  describeGap,
  secretGaps,
  secretReferencesOf,
  SECRETS_ANNOTATION,
  secretValuesUsedBy,
} from "../../model/pod/inspect.ts";
import { digestOf } from "../../model/values/digest.ts";
import { annotatePods } from "../runtime/annotate-pods.ts";
import { failOn, keep, StepFailure, type Report } from "./step.ts";
import { podsOf, type Resource, type View } from "./view.ts";

/** Gives undefined once the pods of `built` are ready. */
export async function rollOut(
  built: Deployment,
  cluster: Resolved,
  owner: Resource,
  view: View,
  annotations?: Record<string, string>,
): Promise<Report | undefined> {
  failOn(findPodFaults(cluster));
  const { name } = built.metadata;
  const pod = built.spec.template.spec;
  const lack = findLack(pod, view);
  // Running pods are left alone. A first Deployment is made all the same, so that its pod shows the cause too.
  if (lack && view.deployments.get(name)) throw lack;

  const annotated = annotatePods(built, { ...annotations, [SECRETS_ANNOTATION]: hashSecrets(pod, view) });
  const desired = { ...annotated, spec: { ...annotated.spec, replicas: replicasFor(built, view) } };
  const deployment = await keep(view.deployments, desired, owner, view);
  if (lack) throw lack;

  const rollout = readRollout(deployment, newestPodsOf(name, view), view.now());
  if (rollout.state === "complete") return undefined;
  return { phase: "Pending", message: `Deployment ${name} is not ready. ${rollout.message}` };
}

export function countReady(name: string, view: View): number {
  return newestPodsOf(name, view).filter(isReady).length;
}

/** The pods of the current template. An older pod shares no state with them, so its drain blocks nothing. */
function newestPodsOf(name: string, view: View): LivePod[] {
  const deployment = view.deployments.get(name);
  return deployment ? currentPodsOf(deployment, podsOf(name, view)) : [];
}

/**
 * Under an autoscaler this gives the live count, since an apply without the field would reset it to 1. An autoscaler
 * does not act on zero, so the spec decides when to stop and when to start again.
 */
function replicasFor({ metadata: { name }, spec }: Deployment, view: View): number | undefined {
  const isAutoscaled = view.autoscalers
    .values()
    .some(({ spec: { scaleTargetRef: target } }) => target.kind === "Deployment" && target.name === name);
  const current = view.deployments.get(name)?.spec.replicas ?? 0;
  return isAutoscaled && current > 0 && spec.replicas !== 0 ? current : spec.replicas;
}

/** Finds missing Secrets. A registry Secret is not checked, since the kubelet tries without it. */
function findLack(pod: V1PodSpec, { secrets }: View): StepFailure | undefined {
  const references = secretReferencesOf(pod).filter(({ reachesContainer }) => reachesContainer);
  const gaps = secretGaps(references, (name) => secrets.get(name) && Object.keys(secrets.get(name)?.data ?? {}));
  if (gaps.length === 0) return undefined;
  return new StepFailure(`${gaps.map(describeGap).join("; ")}. Create what is missing in this namespace.`);
}

/** Anyone who sees a pod sees this hash, so the uid of a password's Secret salts it against guessing. */
function hashSecrets(pod: V1PodSpec, { secrets }: View): string {
  const passwords = secretReferencesOf(pod).filter(({ key }) => key !== undefined);
  const salts = passwords.map(({ name }) => secrets.get(name)?.metadata.uid);
  return digestOf([salts, secretValuesUsedBy(pod, (name) => secrets.get(name)?.data)]);
}
