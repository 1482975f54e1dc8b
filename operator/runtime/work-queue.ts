/** What to do with a key after its turn. A handler that throws is retried too. */
export type Outcome = { kind: "done" } | { kind: "again"; afterMs: number } | { kind: "retry"; notBeforeMs: number };

export const done = (): Outcome => ({ kind: "done" });
export const againAfter = (afterMs: number): Outcome => ({ kind: "again", afterMs });
export const retry = (notBeforeMs = 0): Outcome => ({ kind: "retry", notBeforeMs });

export interface Clock {
  now: () => number;
  /** Returns the function that cancels the timer. */
  schedule: (run: () => void, afterMs: number) => () => void;
}

const SYSTEM_CLOCK: Clock = {
  now: () => Date.now(),
  schedule(run, afterMs) {
    const timer = setTimeout(run, afterMs);
    return () => clearTimeout(timer);
  },
};

export interface QueueOptions {
  workers: number;
  handle: (key: string, waitedMs: number) => Promise<Outcome>;
  onAdd?: () => void;
  clock?: Clock;
}

const FIRST_BACKOFF_MS = 20;
const MAX_BACKOFF_MS = 30_000;

/**
 * A first-in, first-out queue of keys. It merges duplicates, never gives one key to two workers, runs a key again
 * if it was added during its turn, and backs off each key on its own.
 */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #clock: Clock;
  /** When each waiting key was added. */
  readonly #waiting = new Map<string, number>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, () => void>();
  readonly #failures = new Map<string, number>();
  #isOpen = false;

  constructor(options: QueueOptions) {
    this.#options = options;
    this.#clock = options.clock ?? SYSTEM_CLOCK;
  }

  get depth(): number {
    return this.#waiting.size;
  }

  get active(): number {
    return this.#running.size;
  }

  add(key: string): void {
    if (this.#waiting.has(key)) return;
    this.#waiting.set(key, this.#clock.now());
    this.#options.onAdd?.();
    this.#dispatch();
  }

  /** Starts the workers. Keys that were added earlier wait until this call. */
  start(): void {
    this.#isOpen = true;
    this.#dispatch();
  }

  /** Starts no more turns, and resolves when those under way have ended. */
  async drain(): Promise<void> {
    this.#isOpen = false;
    await Promise.all(this.#running.values());
    for (const cancel of this.#timers.values()) cancel();
  }

  #dispatch(): void {
    for (const [key, addedAt] of this.#waiting) {
      if (!this.#isOpen || this.#running.size >= this.#options.workers) return;
      if (this.#running.has(key)) continue;
      this.#waiting.delete(key);
      this.#timers.get(key)?.();
      this.#timers.delete(key);
      // The turn starts after this call returns, so a handler that adds a key does not re-enter it.
      const turn = Promise.resolve()
        .then(() => this.#options.handle(key, this.#clock.now() - addedAt))
        .catch(() => retry())
        .then((outcome) => this.#finish(key, outcome));
      this.#running.set(key, turn);
    }
  }

  #finish(key: string, outcome: Outcome): void {
    this.#running.delete(key);
    const failures = this.#failures.get(key) ?? 0;
    if (outcome.kind === "retry") this.#failures.set(key, failures + 1);
    else this.#failures.delete(key);
    if (outcome.kind !== "done") {
      const backoff = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** failures);
      const delay = outcome.kind === "again" ? outcome.afterMs : Math.max(backoff, outcome.notBeforeMs);
      const cancel = this.#clock.schedule(() => this.add(key), delay);
      this.#timers.set(key, cancel);
    }
    this.#dispatch();
  }
}
