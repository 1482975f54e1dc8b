/** Sends a program's traces and metrics to an OTLP collector, as protobuf over HTTP. */
import { hostname } from "node:os";
import * as api from "@opentelemetry/api";
import { hrTime, setGlobalErrorHandler, W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPMetricExporter } from "@opentelemetry/exporter-metrics-otlp-proto";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import type { Registry } from "prom-client";
import { messageOf, type Log } from "../process/log.ts";
import { readMetrics } from "./prometheus-bridge.ts";

const METRICS_EVERY_MS = 15_000;
const TIMEOUT_MS = 2000;

export interface ExportOptions {
  url: string;
  service: string;
  environment: string;
  registry: Registry;
  log: Log;
}

export interface Trace {
  /** The headers that make the next hop's span a child of this one. */
  headers: Record<string, string>;
  end: (attributes: api.Attributes, failed: boolean) => void;
}

export interface Telemetry {
  /** Starts the span of a call that came with `headers`. */
  trace: (name: string, headers: object) => Trace;
  /** Sends what is left. It never rejects. */
  stop: () => Promise<void>;
}

export function startExport({ url, service, environment, registry, log }: ExportOptions): Telemetry {
  const warn = (error: unknown): void => log("warn", "could not export telemetry", { error: messageOf(error) });
  setGlobalErrorHandler(warn);
  const to = (signal: string): object => ({ url: `${url.replace(/\/$/, "")}/v1/${signal}`, timeoutMillis: TIMEOUT_MS });
  const resource = resourceFromAttributes({
    "service.name": service,
    "service.instance.id": hostname(),
    "deployment.environment.name": environment,
  });

  const spanProcessors = [new BatchSpanProcessor({ exporter: new OTLPTraceExporter(to("traces")) })];
  const provider = new TracerProvider({ resource, spanProcessors });
  const tracer = provider.getTracer(service);
  const propagator = new W3CTraceContextPropagator();

  const exporter = new OTLPMetricExporter(to("metrics"));
  const started = hrTime();
  const sendMetrics = async (): Promise<void> => {
    const scopeMetrics = [{ scope: { name: service }, metrics: await readMetrics(registry, started, hrTime()) }];
    await new Promise<void>((resolve, reject) =>
      exporter.export({ resource, scopeMetrics }, ({ error }) => (error ? reject(error) : resolve())),
    );
  };
  const timer = setInterval(() => void sendMetrics().catch(warn), METRICS_EVERY_MS);

  return {
    trace(name, incoming) {
      const parent = propagator.extract(api.ROOT_CONTEXT, incoming, api.defaultTextMapGetter);
      const span = tracer.startSpan(name, { kind: api.SpanKind.SERVER }, parent);
      const headers = {};
      propagator.inject(api.trace.setSpan(parent, span), headers, api.defaultTextMapSetter);
      const end: Trace["end"] = (attributes, failed) => {
        if (failed) span.setStatus({ code: api.SpanStatusCode.ERROR });
        span.setAttributes(attributes).end();
      };
      return { headers, end };
    },
    async stop() {
      clearInterval(timer);
      await Promise.all([provider.shutdown().catch(warn), sendMetrics().catch(warn)]);
    },
  };
}
