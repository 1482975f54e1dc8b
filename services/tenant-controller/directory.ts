/** The tenants, as read from their Deployments. The controller and the routers have no other store. */
import { hasStatus, type KubeClient } from "../../lib/kube/client.ts";
import { retryOnConflict } from "../../lib/kube/conflict.ts";
import type { LiveDeployment } from "../../lib/kube/rollout.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { LAST_SEEN_AT } from "../../model/tenant-runtime/contract.ts";
import { lastSeenOf, tenantOf, type Tenant } from "../../model/tenant-runtime/tenant.ts";

export interface Listing extends Tenant {
  name: string;
  deployment: LiveDeployment;
  /** Whether it is meant to have a pod. */
  isScaledUp: boolean;
  /** Whether it is meant to have a pod, and has a ready one. */
  isAwake: boolean;
  lastSeen: number | undefined;
}

/** Fields of a Deployment, by JSON pointer. */
export type Fields = Record<string, unknown>;

export type Writer = Pick<KubeClient, "get" | "replaceFields">;
export type Deployments = Pick<WatchCache<LiveDeployment>, "collection" | "note" | "onChange" | "values">;

export function annotation(name: string, value: string): Fields {
  return { [`/metadata/annotations/${name.replaceAll("/", "~1")}`]: value };
}

export function seenAt(now: number): Fields {
  return annotation(LAST_SEEN_AT, new Date(now).toISOString());
}

export class Directory {
  readonly now: () => number;
  readonly #client: Writer;
  readonly #deployments: Deployments;
  readonly #listings = new Map<string, Listing>();
  readonly #listeners = new Set<(id: string) => void>();

  constructor(client: Writer, deployments: Deployments, now: () => number = Date.now) {
    this.#client = client;
    this.#deployments = deployments;
    this.now = now;
    deployments.onChange((_object, before, after) => {
      const ids = new Set([before, after].flatMap((object) => (object && tenantOf(object.metadata)?.id) ?? []));
      for (const id of ids) this.#relist(id, after);
    });
  }

  get(id: string): Listing | undefined {
    return this.#listings.get(id);
  }

  all(): Listing[] {
    return [...this.#listings.values()];
  }

  /** Adds a listener, and gives the function that removes it. */
  onChange(listener: (id: string) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Caches a Deployment that was just read or written. It gives undefined unless that is the tenant's. */
  note(id: string, deployment: LiveDeployment | undefined): Listing | undefined {
    const listing = this.#listingOf(id, deployment);
    if (listing) this.#deployments.note(listing.deployment);
    return listing;
  }

  /**
   * Writes the fields that `decide` gives, but only onto the Deployment that it saw: after a conflict it decides again.
   * So a sweep never scales down a tenant that a router has just marked. It gives undefined if the tenant is gone.
   */
  async change(id: string, decide: (listing: Listing) => Fields | undefined): Promise<Listing | undefined> {
    const { collection } = this.#deployments;
    let listing = this.get(id);
    return retryOnConflict(async () => {
      const fields = listing && decide(listing);
      if (!listing || !fields) return listing;
      try {
        return this.note(
          id,
          (await this.#client.replaceFields(collection, listing.deployment, fields)) as LiveDeployment,
        );
      } catch (error) {
        if (hasStatus(error, 404, 409))
          listing = this.note(id, await this.#client.get<LiveDeployment>(collection, listing.name));
        if (!listing) return undefined;
        throw error;
      }
    });
  }

  #listingOf(id: string, deployment: LiveDeployment | undefined): Listing | undefined {
    const tenant = deployment && tenantOf(deployment.metadata);
    if (!deployment || tenant?.id !== id || deployment.metadata.deletionTimestamp) return undefined;
    const { metadata, spec, status } = deployment;
    const isScaledUp = (spec.replicas ?? 1) > 0;
    const isAwake = isScaledUp && (status?.readyReplicas ?? 0) > 0;
    const lastSeen = lastSeenOf(metadata, this.now());
    return { ...tenant, name: metadata.name, deployment, isScaledUp, isAwake, lastSeen };
  }

  #relist(id: string, changed: LiveDeployment | undefined): void {
    const held = this.get(id);
    // Should someone copy a tenant's Deployment by hand, the one that was known first stays the tenant's.
    const isCopy = held !== undefined && held.name !== changed?.metadata.name;
    const listing = (isCopy ? undefined : this.#listingOf(id, changed)) ?? this.#search(id);
    if (listing) this.#listings.set(id, listing);
    else this.#listings.delete(id);
    for (const listener of this.#listeners) listener(id);
  }

  #search(id: string): Listing | undefined {
    return this.#deployments.values().flatMap((deployment) => this.#listingOf(id, deployment) ?? [])[0];
  }
}
