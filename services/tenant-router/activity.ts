/** Keeps `last-seen-at` fresh for the tenants that are in use. */
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, type Log } from "../../lib/process/log.ts";
import { seenAt, type Directory, type Listing } from "../tenant-controller/directory.ts";
import { SharedWork } from "./shared-work.ts";

/** An API server that does not answer holds a call for no longer than this, and is then left alone for a while. */
const PATIENCE_MS = 2000;
const RETRY_MS = 5000;

export class Activity {
  readonly #directory: Directory;
  readonly #intervalMs: number;
  readonly #log: Log;
  readonly #writing = new SharedWork<unknown>();
  /** The number of open calls, by tenant. */
  readonly #open = new Map<string, number>();
  /** The tenants whose last write failed, and when to try again. */
  readonly #retryAt = new Map<string, number>();
  readonly #timer: NodeJS.Timeout;

  constructor(directory: Directory, intervalMs: number, log: Log) {
    this.#directory = directory;
    this.#intervalMs = intervalMs;
    this.#log = log;
    this.#timer = setInterval(() => {
      for (const id of this.#open.keys()) void this.record(id);
    }, intervalMs / 4);
  }

  /**
   * Whether a call may go ahead without waiting for `record`. No sweep acts on a time less than two intervals old, so a
   * younger one is renewed in the background. An older one is renewed first, or a sweep could cut the call off.
   */
  admits(listing: Listing): boolean {
    const age = this.#ageOf(listing);
    if (age < this.#intervalMs) return true;
    if (age >= this.#intervalMs * 1.5 && !this.#retryAt.has(listing.id)) return false;
    void this.record(listing.id);
    return true;
  }

  /** Writes the time, unless any router did within the interval. It never rejects: a failure must not stop calls. */
  async record(id: string): Promise<void> {
    const directory = this.#directory;
    const isDue = (listing: Listing): boolean => listing.isScaledUp && this.#ageOf(listing) >= this.#intervalMs;
    const listing = directory.get(id);
    if (!listing || !isDue(listing) || (this.#retryAt.get(id) ?? 0) > directory.now()) return;
    await this.#writing.join(id, () => {
      const written = directory
        .change(id, (current) => (isDue(current) ? seenAt(directory.now()) : undefined))
        .then(
          () => this.#retryAt.delete(id),
          (error: unknown) => {
            this.#retryAt.set(id, directory.now() + Math.min(RETRY_MS, this.#intervalMs / 4));
            this.#log("warn", "could not record activity", { tenant: id, error: messageOf(error) });
          },
        );
      return Promise.race([written, sleep(PATIENCE_MS, undefined, { ref: false })]);
    });
  }

  opened(id: string): void {
    this.#open.set(id, (this.#open.get(id) ?? 0) + 1);
  }

  closed(id: string): void {
    const left = (this.#open.get(id) ?? 0) - 1;
    if (left > 0) return void this.#open.set(id, left);
    this.#open.delete(id);
    // The timer runs only now and then, so a long call may end with a record that is due.
    void this.record(id);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #ageOf({ lastSeen = 0 }: Listing): number {
    return this.#directory.now() - lastSeen;
  }
}
