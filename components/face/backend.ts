/** Registers a ControlPlane or a FaceInstance. */
import { rolloutSecondsOf } from "../../model/face/backend/objects.ts";
import type { WorkloadSpec } from "../../model/face/specs.ts";
import type { WithSpec } from "../../model/kube/manifest.ts";
import { registerOperated, type Awaiting } from "../core/operated.ts";
import type { Owner } from "../core/register.ts";

const MARGIN_SECONDS = 30;

/** A backend's arguments, once they are resolved. */
export interface Backend extends Pick<Awaiting, "revision" | "timeoutSeconds"> {
  image: string;
  spec: object;
}

export function registerBackend(
  owner: Owner,
  resource: WithSpec<WorkloadSpec>,
  isSuspended: boolean,
  { revision, timeoutSeconds = rolloutSecondsOf(resource.spec) + MARGIN_SECONDS }: Backend,
): void {
  registerOperated(owner, resource, { phase: isSuspended ? "Suspended" : "Ready", revision, timeoutSeconds });
}
