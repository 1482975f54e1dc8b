import type { V1PodSpec } from "@kubernetes/client-node";
import { literalOf } from "../../pod/env.ts";
import { NAMES } from "../contract.ts";
import type { WorkloadSpec } from "../specs.ts";

/** Reads `restoreFrom` back from the keeper's variables in a backend's pod. */
export function restoreFromOf(pod: V1PodSpec | undefined): WorkloadSpec["restoreFrom"] {
  const env = pod?.initContainers?.find(({ name }) => name === NAMES.keeper)?.env;
  const bucket = literalOf(env, "RESTORE_BUCKET");
  return bucket === undefined ? undefined : { bucket, timestamp: literalOf(env, "RESTORE_TIMESTAMP") };
}
