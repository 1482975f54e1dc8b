import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { Counter, Histogram, Registry } from "prom-client";
import { atLeast } from "../../lib/process/log-level.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { readMetrics } from "../../lib/telemetry/prometheus-bridge.ts";
import { readControllerSettings, readRouterSettings } from "../../model/tenant-runtime/variables.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { runSweeps } from "../../services/tenant-controller/sweeps.ts";
import { KeyedMutex } from "../../services/tenant-controller/turns.ts";
import { command, fails } from "../support/command.ts";
import { SEEDED } from "../support/plans.ts";

const ROUTER_TOKEN = "the-routers-own-secret";

describe("the tenant controller's sweeps", () => {
  async function sweep(everyMs: number, visit: (id: string, stop: () => void) => Promise<void>) {
    const stopping = new AbortController();
    const visited = [] as string[];
    const failures = [] as number[];
    const visitAndStop = (id: string) => visit(id, () => stopping.abort()).then(() => void visited.push(id));
    const parts = { tenants: () => ["a", "b", "c"], log() {}, observe: (_name, count) => failures.push(count) };
    await runSweeps([{ name: "idle", everyMs, visit: visitAndStop }], parts, stopping.signal);
    return [visited.join(""), failures];
  }

  it("run at start, go on past a failing tenant, and finish on shutdown", async () => {
    const visit = async (id: string, stop: () => void) => {
      stop();
      await sleep(5);
      if (id === "b") throw new Error("refused");
    };
    assert.deepEqual(await sweep(86_400_000, visit), ["ac", [1]]);
  });

  it("repeat", async () => {
    let visits = 0;
    assert.deepEqual(await sweep(1, async (_id, stop) => void (++visits === 5 && stop())), ["abcabc", [0, 0]]);
  });

  it("never overlap with other work on one tenant, whatever fails", async () => {
    const tasks = fc.array(fc.tuple(fc.constantFrom("a", "b"), fc.boolean()));
    const property = fc.asyncProperty(fc.scheduler(), tasks, async (scheduler, all) => {
      const turns = new KeyedMutex();
      const busy = new Set();
      let overlaps = 0;
      const work = async (key: string, isFailing: boolean) => {
        if (busy.has(key)) overlaps++;
        busy.add(key);
        await scheduler.schedule(Promise.resolve());
        busy.delete(key);
        if (isFailing) throw new Error("refused");
      };
      const arrive = ([key, isFailing]: [string, boolean]) =>
        scheduler.schedule(Promise.resolve()).then(() => turns.take(key, () => work(key, isFailing)));
      const results = await scheduler.waitFor(Promise.allSettled(all.map(arrive)));
      assert.deepEqual(
        [overlaps, results.map(({ status }) => status === "rejected")],
        [0, all.map(([, value]) => value)],
      );
    });
    await fc.assert(property, { ...SEEDED, numRuns: 50 });
  });
});

describe("the tenant controller's and router's processes", () => {
  it("take the spec's defaults for empty variables", () => {
    const defaults = readControllerSettings({ ROUTER_TOKEN, IDLE_TIMEOUT_MINUTES: "", LOG_LEVEL: "" });
    assert.deepEqual(
      [defaults.idleMs, defaults.idleSweepMs, defaults.removeAfterMs, defaults.removalSweepMs].map((ms) => ms / 60_000),
      [60, 5, 7 * 24 * 60, 24 * 60],
    );
    assert.deepEqual(
      [defaults.port, defaults.logLevel, defaults.dnsSuffix],
      [50051, "info", "paper-board.svc.cluster.local"],
    );
    const minutes = { ROUTER_TOKEN, IDLE_TIMEOUT_MINUTES: "2", IDLE_TIMEOUT_SECONDS: "900" };
    assert.equal(readControllerSettings(minutes).idleMs, 120_000);
    const router = (env: object) => readRouterSettings({ ROUTER_TOKEN, ...env });
    assert.deepEqual([router({}).port, router({}).otlpUrl], [8080, undefined]);
    const collector = { OTEL_EXPORTER_OTLP_ENDPOINT: "otel:4318" };
    assert.equal(router(collector).otlpUrl, "https://otel:4318");
    assert.equal(router({ ...collector, OTEL_EXPORTER_OTLP_INSECURE: "true" }).otlpUrl, "http://otel:4318");
  });

  it("name each bad variable, and never its value", () => {
    const shared = {
      LOG_LEVEL: "loud",
      ENV: "qa",
      K8S_NAMESPACE: "A B",
      K8S_DNS_SUFFIX: ".x",
      ROUTER_TOKEN: "hunter2",
    };
    const cases = [
      [readRouterSettings, { ...shared, ROUTER_HTTP_PORT: "70000", IDENTITY_GRPC_ADDR: "http://identity" }],
      [readRouterSettings, { TENANT_GRPC_PORT: "grpc", OTEL_EXPORTER_OTLP_ENDPOINT: "otel:99999" }],
      [readControllerSettings, { ...shared, GRPC_PORT: "-1", IDLE_TIMEOUT_MINUTES: "1.5", TENANT_POD_IMAGE: "a b" }],
      [readControllerSettings, { TENANT_POD_CPU_LIMIT: "lots", TENANT_POD_MEMORY_REQUEST: "2Gi" }],
      [
        readControllerSettings,
        { IDLE_TIMEOUT_SECONDS: "59", REMOVE_AFTER_SECONDS: "7", IDLE_SWEEP_SECONDS: "9999999" },
      ],
    ] as const;
    for (const [read, bad] of cases) {
      for (const [name, value] of Object.entries(bad))
        assert.throws(() => read({ ROUTER_TOKEN, [name]: value }), new RegExp(`^Error: ${name} must (?!.*hunter2)`));
    }
  });

  for (const program of ["controller", "router"]) {
    it(`have a ${program} bundle that fits a ConfigMap, holds no path, and exits on a bad variable`, async () => {
      const input = bundleOwnProgram(`services/tenant-${program}`);
      assert.ok(Buffer.byteLength(input) < 1_000_000);
      assert.ok(!input.includes(CHECKOUT) && !input.includes("node_modules"));
      const running = command(process.execPath, ["--input-type=module"], {
        input,
        env: { LOG_LEVEL: "loud", ROUTER_TOKEN },
      });
      assert.equal((await fails(running, /LOG_LEVEL must be one of/)).code, 1);
    });
  }

  it("log nothing below LOG_LEVEL", () => {
    const shown: string[] = [];
    const log = atLeast("warn", (level) => shown.push(level));
    for (const level of ["debug", "info", "warn", "error"] as const) log(level, "");
    assert.deepEqual(shown, ["warn", "error"]);
  });

  it("give OTLP the numbers that Prometheus gets", async () => {
    const registry = new Registry();
    const shared = { help: "-", labelNames: ["code"], registers: [registry] };
    new Counter({ ...shared, name: "calls" }).inc({ code: "OK" }, 3);
    const histogram = new Histogram({ ...shared, name: "time", buckets: [1, 5] });
    for (const seconds of [0.5, 2, 3, 9]) histogram.observe({ code: "OK" }, seconds);
    const points = (await readMetrics(registry, [0, 0], [1, 0])).flatMap(({ dataPoints }) => dataPoints);
    assert.deepEqual(
      points.map(({ attributes, value }) => [attributes, value]),
      [
        [{ code: "OK" }, 3],
        [{ code: "OK" }, { buckets: { boundaries: [1, 5], counts: [1, 2, 1] }, sum: 14.5, count: 4 }],
      ],
    );
  });
});
