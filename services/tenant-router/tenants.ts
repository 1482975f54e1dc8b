/** Gets a connection to a tenant's pod, and wakes the tenant if it has to. */
import type { ClientHttp2Session } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import { StatusError } from "../../lib/grpc/service.ts";
import type { Directory } from "../tenant-controller/directory.ts";
import type { Activity } from "./activity.ts";
import type { Connections } from "./connections.ts";

export interface TenantParts {
  directory: Directory;
  activity: Activity;
  connections: Connections;
}

/** After a pod is ready, the watch, DNS and the Service's rules each need a moment to follow. */
const RETRY_DELAYS_MS = [25, 50, 100, 200, 400, 800, 1000, 1000, 1000, 1000, 2000, 2000, 2000, 2000];
/** At this attempt the controller is asked again, since the Service may be missing and it repairs that. */
const REPAIR_AT = 5;

export class Tenants {
  readonly #parts: TenantParts;

  constructor(parts: TenantParts) {
    this.#parts = parts;
    parts.directory.onChange((id) => {
      if (!parts.directory.get(id)?.isAwake) parts.connections.retire(id);
    });
  }

  /** The session to use at once, if there is nothing to wait for. */
  warm(id: string): ClientHttp2Session | undefined {
    const { directory, activity, connections } = this.#parts;
    const listing = directory.get(id);
    const session = connections.get(id);
    return session && listing?.isAwake && activity.admits(listing) ? session : undefined;
  }

  /** It calls `wake` only for a tenant that is not awake, so the others are served while the controller is down. */
  async reach(id: string, wake: () => Promise<void>, signal: AbortSignal): Promise<ClientHttp2Session> {
    const { directory, activity, connections } = this.#parts;
    let cause: unknown;
    for (const [attempt, delay] of RETRY_DELAYS_MS.entries()) {
      signal.throwIfAborted();
      if (!directory.get(id)?.isAwake) await wake();
      else if (attempt === REPAIR_AT) await wake().catch(() => undefined);
      // If a sweep wins the race, this write fails on its precondition, and the directory then says so.
      await activity.record(id);
      const listing = directory.get(id);
      try {
        if (listing?.isAwake) return await connections.open(listing);
      } catch (error) {
        cause = error;
      }
      await sleep(delay, undefined, { signal });
    }
    throw new StatusError(status.UNAVAILABLE, "The tenant's pod cannot be reached.", { cause });
  }
}
