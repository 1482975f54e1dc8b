import { status } from "@grpc/grpc-js";
import { Counter, Gauge, Histogram, type Registry } from "prom-client";

/** No label names a tenant or a method: the first has no bound, and the caller chooses the second. */
export class RouterMetrics {
  #open = 0;
  /** Ended calls are counted by status in plain numbers, read at a scrape, since every call passes here. */
  readonly #ended = Array.from({ length: status.UNAUTHENTICATED + 1 }, () => 0);
  readonly #waits: Histogram;

  constructor(registry: Registry) {
    const registers = [registry];
    const calls: Counter = new Counter({
      name: "runtime_router_calls_total",
      help: "Calls that have ended.",
      labelNames: ["code"],
      registers,
      collect: () => {
        for (const [code, count] of this.#ended.entries()) if (count > 0) calls.inc({ code: status[code] }, count);
        this.#ended.fill(0);
      },
    });
    const open: Gauge = new Gauge({
      name: "runtime_router_open_calls",
      help: "Calls under way.",
      registers,
      collect: () => open.set(this.#open),
    });
    this.#waits = new Histogram({
      name: "runtime_router_wait_seconds",
      help: "How long a call was held, if it had to wait for identity, a wake or a connection.",
      buckets: [0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120],
      registers,
    });
  }

  started(): void {
    this.#open++;
  }

  waited(ms: number): void {
    this.#waits.observe(ms / 1000);
  }

  ended(code: number): void {
    const known = code in this.#ended ? code : status.UNKNOWN;
    this.#open--;
    this.#ended[known] = (this.#ended[known] ?? 0) + 1;
  }
}
