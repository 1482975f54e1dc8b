/** What the controller and a router both need: a log, metrics, telemetry, health, and the watched tenants. */
import { collectDefaultMetrics, Registry } from "prom-client";
import { KubeClient, type Connection } from "../../lib/kube/client.ts";
import type { LiveDeployment } from "../../lib/kube/rollout.ts";
import { DEPLOYMENTS } from "../../lib/kube/types.ts";
import { WatchCache } from "../../lib/kube/watch-cache.ts";
import { serveHealth, type HealthOptions } from "../../lib/process/health-server.ts";
import { atLeast } from "../../lib/process/log-level.ts";
import { log as toStdout, messageOf, type Log } from "../../lib/process/log.ts";
import { startExport, type Telemetry } from "../../lib/telemetry/otlp.ts";
import { TENANT_LABEL } from "../../model/tenant-runtime/contract.ts";
import type { SharedSettings } from "../../model/tenant-runtime/variables.ts";
import { Directory } from "./directory.ts";

export interface ServiceContext {
  client: KubeClient;
  directory: Directory;
  log: Log;
  registry: Registry;
  telemetry?: Telemetry;
  /** Answers probes at once, and is ready when the tenants are listed and `listen` is done. */
  open: (listen: () => Promise<unknown>, checks?: HealthOptions["checks"]) => Promise<void>;
  close: () => Promise<void>;
}

export function buildServiceContext(service: string, settings: SharedSettings, connection: Connection): ServiceContext {
  const { namespace, environment, otlpUrl: url, host, healthPort } = settings;
  const log = atLeast(settings.logLevel, toStdout);
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 200 });
  const telemetry = url === undefined ? undefined : startExport({ url, service, environment, registry, log });
  const client = new KubeClient(connection, { userAgent: service, timeoutMs: 10_000 });
  const deployments = new WatchCache<LiveDeployment>(
    client,
    { ...DEPLOYMENTS, namespace },
    {
      labelSelector: `${TENANT_LABEL}=true`,
      watchSeconds: 30,
      onError: (error) => log("warn", "could not watch the tenants", { error: messageOf(error) }),
    },
  );
  let isReady = false;
  return {
    client,
    directory: new Directory(client, deployments),
    log,
    registry,
    telemetry,
    async open(listen, checks) {
      // Neither probe asks another program, whose outage would then remove pods that can still serve.
      await serveHealth({ host, port: healthPort, isLive: () => true, isReady: () => isReady, registry, checks });
      await deployments.start();
      await listen();
      isReady = true;
      log("info", "listening", { namespace });
    },
    async close() {
      deployments.stop();
      await telemetry?.stop();
      log("info", "stopped");
    },
  };
}
