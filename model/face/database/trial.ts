/** The trial: a short pod that pulls a successor's images and asks its keeper whether it would start. It runs no FACE. */
import type { V1Container, V1PodSpec, V1ResourceRequirements } from "@kubernetes/client-node";
import { compact } from "../../kube/manifest.ts";
import { APP_LABEL, INSTANCE_LABEL, type Deployment } from "../../kube/objects.ts";
import { containersOf } from "../../pod/inspect.ts";
import { usageOf } from "../../pod/successor.ts";
import { parseQuantity } from "../../values/quantity.ts";
import { NAMES, PATHS } from "../contract.ts";
import { requireNode } from "./files-node.ts";
import { COPY_STEP } from "./keeper.ts";

/** This label names a trial's workload. A trial has neither of the labels that a Service selects by. */
export const TRIAL_LABEL = "runink.org/trial-of";

/**
 * A trial also asks the scheduler for its successor's room. Beside the pod that serves, it asks for what the successor
 * needs beyond that pod. Anywhere else it asks for all of it, on a node that the claim allows.
 */
export type Placement = { beside: V1PodSpec } | "anywhere";

export function buildTrial(
  { metadata: { name }, spec: { template } }: Deployment,
  placement: Placement,
  owner: object,
): object {
  const { volumes = [], affinity, priorityClassName, ...pod } = template.spec;
  const { [APP_LABEL]: app, [INSTANCE_LABEL]: instance, ...labels } = template.metadata.labels ?? {};
  const named = (wanted: string): V1Container[] =>
    containersOf(template.spec).filter((container) => container.name === wanted);
  const steps = named(COPY_STEP);
  const serving = placement === "anywhere" ? undefined : placement.beside;
  const keepers = named(NAMES.keeper).map(
    ({ restartPolicy, startupProbe, command = [], volumeMounts = [], ...keeper }) => ({
      ...keeper,
      command: [...command, "rehearse"],
      resources: serving ? withAtLeast(keeper.resources, growthOf(template.spec, serving)) : keeper.resources,
      volumeMounts: volumeMounts.filter(({ mountPath }) => mountPath !== PATHS.data),
    }),
  );
  const tried = [...steps, ...keepers];
  // These containers only pull their images. One fails if its image has no shell, but only after the pull.
  const pulls = containersOf(template.spec)
    .filter(({ name, restartPolicy }) => name === NAMES.backend || (restartPolicy && name !== NAMES.keeper))
    .filter(({ image }) => !serving || !tried.some((container) => container.image === image))
    .map(({ name, image, imagePullPolicy, securityContext, resources }) => ({
      name,
      image,
      imagePullPolicy,
      securityContext,
      command: ["sh", "-c", "exit"],
      resources: serving ? named(NAMES.keeper)[0]?.resources : resources,
    }));

  const mounted = new Set(tried.flatMap(({ volumeMounts = [] }) => volumeMounts.map((mount) => mount.name)));
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: compact({
      generateName: `trial-${name}-`,
      ownerReferences: [owner],
      labels: { ...labels, [TRIAL_LABEL]: name },
      annotations: template.metadata.annotations,
    }),
    spec: {
      ...pod,
      affinity: serving && requireNode(serving.nodeName),
      initContainers: steps,
      containers: [...keepers, ...pulls],
      volumes: volumes.filter((volume) => mounted.has(volume.name) || (!serving && volume.persistentVolumeClaim)),
      restartPolicy: "Never",
      terminationGracePeriodSeconds: 1,
    },
  };
}

/** Gives, by resource and in thousandths, how much more `successor` requests than `predecessor`. */
export function growthOf(successor: V1PodSpec, predecessor: V1PodSpec): Map<string, number> {
  const growth = containersOf(successor).flatMap(({ resources: { requests = {}, limits = {} } = {} }) =>
    Object.keys({ ...requests, ...limits }).map((name) => {
      // Kubernetes takes a limit for the request if there is none, as for a GPU.
      const resource = name in requests ? name : `limits.${name}`;
      return [name, usageOf(successor, resource) - usageOf(predecessor, resource)] as const;
    }),
  );
  return new Map(growth.filter(([, amount]) => amount > 0));
}

function withAtLeast(
  resources: V1ResourceRequirements | undefined,
  least: Map<string, number>,
): V1ResourceRequirements {
  const raised = (amounts: Record<string, string> = {}): Record<string, string> => {
    const higher = [...least].filter(([name, amount]) => amount > parseQuantity(amounts[name] ?? "0"));
    return { ...amounts, ...Object.fromEntries(higher.map(([name, amount]) => [name, String(amount / 1000)])) };
  };
  return { requests: raised(resources?.requests), limits: raised(resources?.limits) };
}
