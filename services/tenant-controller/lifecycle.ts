/** What happens to one tenant: it is created or woken, updated, put to sleep, and removed. */
import { status } from "@grpc/grpc-js";
import { StatusError } from "../../lib/grpc/service.ts";
import type { Log } from "../../lib/process/log.ts";
import type { ControllerSettings } from "../../model/tenant-runtime/variables.ts";
import { seenAt, type Directory, type Fields, type Listing } from "./directory.ts";
import type { Store } from "./store.ts";
import { KeyedMutex } from "./turns.ts";

export type Event = "created" | "woken" | "updated" | "slept" | "removed";

export interface LifecycleParts {
  directory: Directory;
  store: Store;
  settings: ControllerSettings;
  log: Log;
  count: (event: Event) => void;
}

const SCALE_TO_ZERO = { "/spec/replicas": 0 };

/** Just after a wake, the status may still count the pod that is stopping. */
function isReady({ isAwake, deployment }: Listing): boolean {
  return isAwake && (deployment.status?.observedGeneration ?? 0) >= (deployment.metadata.generation ?? 0);
}

export class Lifecycle {
  readonly #parts: LifecycleParts;
  readonly #turns = new KeyedMutex();
  /** The calls that wait for a pod. No sweep touches their tenants, however long that takes. */
  readonly #waiting = new Set<{ id: string }>();

  constructor(parts: LifecycleParts) {
    this.#parts = parts;
  }

  /** Gives the tenant's target once its pod is ready. If `signal` fires first it throws, and the pod still starts. */
  async ensureReady(id: string, signal: AbortSignal): Promise<string> {
    const { directory, settings } = this.#parts;
    const call = { id };
    let news = Promise.withResolvers<undefined>();
    const stopListening = directory.onChange((changed) => changed === id && news.resolve(undefined));
    signal.addEventListener("abort", () => news.resolve(undefined), { once: true });
    this.#waiting.add(call);
    try {
      for (;;) {
        const listing = await this.#turns.take(id, () => this.#raise(id));
        if (listing && isReady(listing)) return `${listing.name}.${settings.dnsSuffix}:${settings.tenantPort}`;
        await news.promise;
        if (signal.aborted) throw await this.#notReady(id);
        news = Promise.withResolvers();
      }
    } finally {
      stopListening();
      this.#waiting.delete(call);
    }
  }

  /** Gives the tenant its owner, and the present image and settings. It wakes nothing. */
  update(id: string): Promise<void> {
    const { directory, store } = this.#parts;
    return this.#turns.take(id, async () => {
      const before = directory.get(id);
      if (before) await store.adopt(before);
      if (!before || !store.templateUpdate(before)) return;
      await store.ensureService(before);
      const listing = await directory.change(id, (current) => store.templateUpdate(current));
      if (listing) this.#report("updated", listing);
    });
  }

  async sleepIfIdle(id: string): Promise<void> {
    const { idleMs } = this.#parts.settings;
    await this.#turns.take(id, async () => {
      const slept = await this.#scaleDown(id, (listing) => listing.isScaledUp && this.#isIdle(listing, idleMs));
      if (slept) this.#report("slept", slept);
    });
  }

  async removeIfIdle(id: string): Promise<void> {
    const { store, settings } = this.#parts;
    await this.#turns.take(id, async () => {
      // The write is made even for a sleeping tenant, since its precondition proves that the listing is current.
      const slept = await this.#scaleDown(id, (listing) => this.#isIdle(listing, settings.removeAfterMs));
      if (!slept) return;
      await store.remove(slept);
      this.#report("removed", slept);
    });
  }

  /** Creates or wakes a tenant. It gives undefined if the tenant was deleted before the directory heard of it. */
  async #raise(id: string): Promise<Listing | undefined> {
    const { directory, store, settings } = this.#parts;
    const before = directory.get(id);
    if (!before) this.#report("created", await store.create(id));
    const listing = await directory.change(id, (current): Fields | undefined => {
      const now = directory.now();
      if (!current.isScaledUp) return { "/spec/replicas": 1, ...seenAt(now), ...store.templateUpdate(current) };
      return now - (current.lastSeen ?? 0) >= settings.lastSeenMs ? seenAt(now) : undefined;
    });
    if (listing && before?.isScaledUp === false) this.#report("woken", listing);
    if (listing) await store.ensureService(listing);
    return listing;
  }

  /** Scales a tenant to zero if it is due, and then gives it. A missing `last-seen-at` is set to now. */
  async #scaleDown(id: string, isDue: (listing: Listing) => boolean): Promise<Listing | undefined> {
    const { directory } = this.#parts;
    let written: Fields | undefined;
    const listing = await directory.change(id, (current) => {
      if (current.lastSeen === undefined) return (written = seenAt(directory.now()));
      return (written = isDue(current) ? SCALE_TO_ZERO : undefined);
    });
    return written === SCALE_TO_ZERO ? listing : undefined;
  }

  /** Calls are recorded at most once in `lastSeenMs`, so the last call may be that much later than `lastSeen`. */
  #isIdle({ id, lastSeen = Infinity }: Listing, forMs: number): boolean {
    const { directory, settings } = this.#parts;
    const isAwaited = [...this.#waiting].some((call) => call.id === id);
    return !isAwaited && directory.now() - lastSeen > forMs + settings.lastSeenMs;
  }

  async #notReady(id: string): Promise<StatusError> {
    const listing = this.#parts.directory.get(id);
    const why = listing ? await this.#parts.store.diagnose(listing).catch(() => "") : "";
    const message = `${listing?.name ?? "The tenant"} was not ready by the deadline. ${why}`;
    return new StatusError(status.DEADLINE_EXCEEDED, message.trim());
  }

  #report(event: Event, { id, name }: Listing): void {
    this.#parts.count(event);
    this.#parts.log("info", event, { tenant: id, name });
  }
}
