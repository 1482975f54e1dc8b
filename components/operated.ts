/** Registers a resource that the operator acts on, so that an update returns only when its pods run. */
import type * as pulumi from "@pulumi/pulumi";
import { rolloutSecondsOf } from "../model/face/backend.ts";
import type { WorkloadSpec } from "../model/face/specs.ts";
import type { WithSpec } from "../model/manifest.ts";
import { register, type Owner } from "./register.ts";

const MARGIN_SECONDS = 30;

export interface OperatedOptions {
  image: pulumi.Input<string>;
  /**
   * Pulumi waits only for a resource that changes. Give a value that changes with whatever else restarts the pod.
   * Leave it out with the vendor's operator, whose CRDs lack the field.
   */
  revision?: pulumi.Input<string>;
  /** How long an update waits; by default, longer than the probes allow for a boot. */
  timeoutSeconds?: number;
}

export function registerOperated(
  owner: Owner,
  resource: WithSpec<WorkloadSpec>,
  isSuspended: boolean,
  options: OperatedOptions,
): void {
  const { image, revision, timeoutSeconds = rolloutSecondsOf(resource.spec) + MARGIN_SECONDS } = options;
  const object = {
    ...resource,
    spec: { ...resource.spec, image, revision },
    // A refresh compares only the fields that are declared, so it would miss one that was added by hand. The operator
    // reports any edit here, and the API server ignores a status in an apply.
    ...(revision !== undefined && { status: { handEdited: false } }),
  };
  // The provider also checks status.observedGeneration, so the phase of an earlier generation does not count.
  const waitFor = `jsonpath={.status.phase}=${isSuspended ? "Suspended" : "Ready"}`;
  register(owner, object, { annotations: { "pulumi.com/waitFor": waitFor }, timeoutSeconds });
}
