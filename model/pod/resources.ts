import type { Placement, Resources } from "../values/fields.ts";
import { parseQuantity } from "../values/quantity.ts";

/**
 * Merges `given` into `defaults`, amount by amount. A default gives way where it would put a request above its limit,
 * so setting only one of the two never makes the pod invalid.
 */
export function overrideResources(defaults: Required<Resources>, given: Resources = {}): Required<Resources> {
  const requests = { ...defaults.requests, ...given.requests };
  const limits = { ...defaults.limits, ...given.limits };
  for (const [name, request] of Object.entries(requests)) {
    const limit = limits[name];
    if (limit === undefined || parseQuantity(request) <= parseQuantity(limit)) continue;
    if (given.limits?.[name] === undefined) limits[name] = request;
    else if (given.requests?.[name] === undefined) requests[name] = limit;
  }
  return { requests, limits };
}

/** The fields of a `Placement` that go into the pod as they are. */
export function schedulingOf({ nodeSelector, tolerations, priorityClassName }: Placement): Placement {
  return { nodeSelector, tolerations, priorityClassName };
}
