/** The first step of every reconcile, and the messages for a spec that cannot be applied. */
import { isRefusal, KubeError } from "../../lib/kube/client.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import type { CustomKind } from "../../model/kube/crd.ts";
import { invalidFieldsOf, parseSpec } from "../../model/kube/read.ts";
import type { Cause } from "../../model/kube/status.ts";
import type { Manager } from "./manager.ts";
import { isPaused, publishPaused, type WithConditions } from "./status.ts";

export type Begun<Resource, Spec> = { resource: Resource } & ({ spec: Spec } | { invalid: Cause });

/**
 * Reads the resource `name`, and gives nothing if it is gone, being deleted or paused. `inputsOf` names the caches to
 * read afresh for a new generation: their watches may be behind what was written before it, and Ready must cover that.
 */
export async function begin<Resource extends WithConditions, Spec>(
  { manager, now }: { manager: Manager; now: () => Date },
  kind: CustomKind<Spec>,
  cache: WatchCache<Resource>,
  name: string,
  inputsOf: (spec: Spec) => Pick<WatchCache, "refresh">[],
): Promise<Begun<Resource, Spec> | undefined> {
  const resource = cache.get(name);
  // Rebuilding what the garbage collector removes would hold up the deletion for ever.
  if (!resource || resource.metadata.deletionTimestamp) return undefined;
  if (isPaused(resource)) return publishPaused(manager, cache, resource, now()).then(() => undefined);

  const parsed = parseSpec(resource, kind);
  if (!parsed.success) {
    const message = `${invalidFieldsOf(parsed.error)} is invalid. Correct it, and update the CRD.`;
    return { resource, invalid: { reason: "SpecInvalid", message } };
  }
  if (resource.metadata.generation !== resource.status?.observedGeneration)
    await Promise.all(inputsOf(parsed.data).map((input) => input.refresh()));
  return { resource, spec: parsed.data };
}

/** Whether the status must show an error, such as a webhook's outage. A conflict or a 429 is only retried. */
export function isRejection(error: unknown): error is KubeError {
  return error instanceof KubeError && ![409, 429].includes(error.status);
}

export function describeRefusal(error: KubeError): string {
  const { message } = error;
  return isRefusal(error)
    ? `The API server refuses what this spec builds: ${message}. Correct the field that it names.`
    : `The API server cannot take this spec now, so the pods are as they were: ${message}. Repair what it names.`;
}
