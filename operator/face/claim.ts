/** Applies a workload's state claim, so that a refused change of its size blocks nothing else. */
import { isRefusal, type KubeObject } from "../../lib/kube/client.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import { claimSizeOf } from "../../model/kube/objects.ts";
import type { Cause } from "../../model/kube/status.ts";
import { parseQuantity } from "../../model/values/quantity.ts";
import { ensure } from "../runtime/ownership.ts";
import type { View } from "./view.ts";

/** Applies the claim, and gives the cause if the API server refuses a change. A claim is never shrunk. */
export async function ensureClaim(claim: Manifest, owner: KubeObject, view: View): Promise<Cause | undefined> {
  const live = view.claims.get(claim.metadata.name);
  const isLarger = live && parseQuantity(claimSizeOf(live)) > parseQuantity(claimSizeOf(claim));
  const desired = isLarger
    ? { ...claim, spec: { ...(claim.spec as object), resources: { requests: { storage: claimSizeOf(live) } } } }
    : claim;
  try {
    await ensure(view.manager.client, { cache: view.claims, desired, retained: true }, owner);
    return undefined;
  } catch (error) {
    if (!live || !isRefusal(error)) throw error;
    const why = error.message.split("\n")[0] ?? "";
    const message = `Claim ${claim.metadata.name} stays as it is, at ${claimSizeOf(live)}: ${why}. Take the change of storage back, or let its class expand.`;
    return { reason: "ClaimChangeRefused", message };
  }
}
