/** The views of a Plan that FACE's rules share. */
import type { V1Container, V1EnvVar, V1PodSpec } from "@kubernetes/client-node";
import { idOf } from "../../kube/manifest.ts";
import { namespaceOf } from "../../plan/plan.ts";
import { known } from "../../plan/rule.ts";
import type { Entry, Plan } from "../../plan/types.ts";
import { valueAt } from "../../values/problem.ts";
import { NAMES } from "../contract.ts";

/** A pod that runs FACE's backend: built by the operator, static, or written by hand. */
export interface Backend extends Entry {
  pod: V1PodSpec;
  container: V1Container;
  namespace: string;
  isRunner: boolean;
  variable: (name: string) => V1EnvVar | undefined;
  /** A variable's literal value. It throws if that is not known yet. */
  value: (name: string) => string | undefined;
}

export function backendsOf(plan: Plan): Backend[] {
  return plan.pods.flatMap((entry) => {
    const container = entry.pod.containers.find(({ name }) => name === NAMES.backend);
    if (!container) return [];
    const variable = (name: string): V1EnvVar | undefined =>
      container.env?.findLast((variable) => variable.name === name);
    const value = (name: string): string | undefined =>
      known(variable(name)?.value, `${name} of ${idOf(entry.origin.object)}`);
    const namespace = namespaceOf(entry.object);
    return [{ ...entry, container, namespace, isRunner: value("SERVICE_ROLE") === "runner", variable, value }];
  });
}

/** Pairs each runner with its control plane: the one it refers to or, without a reference, the namespace's only one. */
export function runnersWithControlPlanes(plan: Plan): { runner: Backend; controlPlane: Backend }[] {
  const backends = backendsOf(plan);
  const controlPlanes = backends.filter(({ isRunner }) => !isRunner);
  return backends
    .filter(({ isRunner }) => isRunner)
    .flatMap((runner) => {
      const near = controlPlanes.filter(({ namespace }) => namespace === runner.namespace);
      const wanted = valueAt(runner.origin.object, ["spec", "controlPlaneRef", "name"]) ?? NAMES.controlPlane;
      const controlPlane = near.length === 1 ? near[0] : near.find(({ object }) => object.metadata.name === wanted);
      return controlPlane ? [{ runner, controlPlane }] : [];
    });
}
