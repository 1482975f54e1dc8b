/** The metrics of controller-runtime, under its names and labels, so that its dashboards work unchanged. */
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import type { WorkQueue } from "./work-queue.ts";

const RESULTS = ["success", "error", "requeue", "requeue_after"] as const;
export type Result = (typeof RESULTS)[number];

const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

export interface ControllerMetrics {
  added: () => void;
  /** Counts the start of a reconcile, and returns the function to call at its end. */
  started: (waitedMs: number) => (result: Result) => void;
}

export class Metrics {
  readonly registry = new Registry();
  readonly #queues = new Map<string, { queue: () => WorkQueue; workers: number; starts: Set<{ at: number }> }>();
  readonly #requests = this.#counter(
    "rest_client_requests_total",
    "Requests to the API server.",
    "code",
    "method",
    "host",
  );
  readonly #total = this.#counter("controller_runtime_reconcile_total", "Reconciles.", "controller", "result");
  readonly #errors = this.#counter("controller_runtime_reconcile_errors_total", "Failed reconciles.", "controller");
  readonly #time = this.#histogram("controller_runtime_reconcile_time_seconds", "Time of a reconcile.", "controller");
  readonly #adds = this.#counter("workqueue_adds_total", "Keys added.", "controller", "name");
  readonly #retries = this.#counter("workqueue_retries_total", "Keys retried.", "controller", "name");
  readonly #waited = this.#histogram("workqueue_queue_duration_seconds", "Time of a key's wait.", "controller", "name");
  readonly #worked = this.#histogram("workqueue_work_duration_seconds", "Time of a key's turn.", "controller", "name");

  constructor() {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 200 });
    const ages = (starts: Set<{ at: number }>): number[] => [...starts].map(({ at }) => (Date.now() - at) / 1000);
    const gauge = (
      name: string,
      help: string,
      read: (queue: WorkQueue, workers: number, ages: number[]) => number,
    ): void => {
      const named = name.startsWith("workqueue_");
      this.gauge(name, help, named ? ["controller", "name"] : ["controller"], () =>
        [...this.#queues].map(([controller, { queue, workers, starts }]) => [
          named ? [controller, controller] : [controller],
          read(queue(), workers, ages(starts)),
        ]),
      );
    };
    gauge("controller_runtime_active_workers", "Workers in use.", (queue) => queue.active);
    gauge("controller_runtime_max_concurrent_reconciles", "Workers.", (_queue, workers) => workers);
    gauge("workqueue_depth", "Keys waiting.", (queue) => queue.depth);
    gauge("workqueue_unfinished_work_seconds", "Time of the turns under way.", (_q, _w, all) =>
      all.reduce((a, b) => a + b, 0),
    );
    gauge("workqueue_longest_running_processor_seconds", "The longest turn under way.", (_q, _w, all) =>
      Math.max(0, ...all),
    );
  }

  /** A gauge whose samples are read afresh at each scrape. */
  gauge(name: string, help: string, labelNames: string[], read: () => [labels: string[], value: number][]): void {
    new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        this.reset();
        for (const [labels, value] of read()) this.labels(...labels).set(value);
      },
    });
  }

  countRequest(host: string, method: string, status: number | undefined): void {
    this.#requests.inc({ host, method, code: status ?? "<error>" });
  }

  forController(controller: string, workers: number, queue: () => WorkQueue): ControllerMetrics {
    const starts = new Set<{ at: number }>();
    const named = { controller, name: controller };
    this.#queues.set(controller, { queue, workers, starts });
    for (const result of RESULTS) this.#total.inc({ controller, result }, 0);
    this.#errors.inc({ controller }, 0);
    this.#retries.inc(named, 0);
    return {
      added: () => this.#adds.inc(named),
      started: (waitedMs) => {
        const start = { at: Date.now() };
        starts.add(start);
        this.#waited.observe(named, waitedMs / 1000);
        return (result) => {
          starts.delete(start);
          const seconds = (Date.now() - start.at) / 1000;
          this.#time.observe({ controller }, seconds);
          this.#worked.observe(named, seconds);
          this.#total.inc({ controller, result });
          if (result === "error") this.#errors.inc({ controller });
          if (result === "error" || result === "requeue") this.#retries.inc(named);
        };
      },
    };
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  #histogram(name: string, help: string, ...labelNames: string[]): Histogram {
    return new Histogram({ name, help, labelNames, buckets: BUCKETS, registers: [this.registry] });
  }
}
