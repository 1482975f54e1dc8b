import { status } from "@grpc/grpc-js";
import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import type { Directory } from "./directory.ts";

interface Named {
  name: string;
  help: string;
  labelNames: string[];
  registers: Registry[];
}

export interface ControllerMetrics {
  countEvent: (event: string) => void;
  observeCall: (code: status, seconds: number) => void;
  observeSweep: (sweep: string, failures: number) => void;
}

export function addControllerMetrics(registry: Registry, directory: Directory, maxTenants: number): ControllerMetrics {
  const named = (name: string, help: string, ...labelNames: string[]): Named => ({
    name: `runtime_controller_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  new Gauge(named("max_tenants", "The cap on tenants.")).set(maxTenants);
  new Gauge({
    ...named("tenants", "Tenants that are awake, starting or asleep.", "state"),
    collect() {
      for (const state of ["awake", "starting", "asleep"]) this.set({ state }, 0);
      for (const { isAwake, isScaledUp } of directory.all())
        this.inc({ state: isAwake ? "awake" : isScaledUp ? "starting" : "asleep" });
    },
  });
  const events = new Counter(named("tenant_events_total", "What was done to tenants.", "event"));
  const failures = new Counter(named("sweep_failures_total", "Tenants that a sweep failed on.", "sweep"));
  const swept = new Gauge(named("last_sweep_timestamp_seconds", "When a sweep last ended.", "sweep"));
  const calls = new Histogram({
    ...named("ensure_ready_seconds", "Time of an EnsureReady call.", "code"),
    buckets: [0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120],
  });
  return {
    countEvent: (event) => events.inc({ event }),
    observeCall: (code, seconds) => calls.observe({ code: status[code] }, seconds),
    observeSweep(sweep, failed) {
      failures.inc({ sweep }, failed);
      swept.setToCurrentTime({ sweep });
    },
  };
}
