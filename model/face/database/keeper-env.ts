import type { V1PodSpec } from "@kubernetes/client-node";
import { literalOf } from "../../pod/env.ts";
import { NAMES } from "../contract.ts";
import type { WorkloadSpec } from "../specs.ts";

export function keeperVariableOf(pod: V1PodSpec | undefined, variable: string): string | undefined {
  return literalOf(pod?.initContainers?.find(({ name }) => name === NAMES.keeper)?.env, variable);
}

/** Reads `restoreFrom` back from the keeper's variables in a backend's pod. */
export function restoreFromOf(pod: V1PodSpec | undefined): WorkloadSpec["restoreFrom"] {
  const bucket = keeperVariableOf(pod, "RESTORE_BUCKET");
  return bucket === undefined ? undefined : { bucket, timestamp: keeperVariableOf(pod, "RESTORE_TIMESTAMP") };
}
