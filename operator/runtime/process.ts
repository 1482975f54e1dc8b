/** An operator's process. It serves the one namespace that it runs in. */
import { inClusterConnection } from "../../lib/kube/in-cluster.ts";
import { integerEnv, requireEnv } from "../../lib/process/env.ts";
import { serveHealth } from "../../lib/process/health-server.ts";
import { log, messageOf } from "../../lib/process/log.ts";
import { Manager } from "./manager.ts";

/** Inside the pod's grace period of 30 s. Every write is safe to repeat, so giving up loses nothing. */
const DRAIN_LIMIT_MS = 25_000;

export interface Operator {
  /** The source of its events. */
  name: string;
  /** For health and metrics, unless HEALTH_PORT names another. */
  port: number;
  addControllers: (manager: Manager) => void;
}

/** Runs until a signal ends it. Any error that no reconcile catches ends the process with code 1. */
export function runOperator(operator: Operator): void {
  process.on("uncaughtException", fail);
  start(operator).catch(fail);
}

function fail(error: unknown): never {
  log("error", "the operator cannot go on", { error: messageOf(error) });
  process.exit(1);
}

async function start({ name, port, addControllers }: Operator): Promise<void> {
  const namespace = requireEnv("POD_NAMESPACE");
  const watchSeconds = integerEnv("WATCH_SECONDS", 30);
  const manager = new Manager({ name, connection: inClusterConnection(), namespace, watchSeconds, log });
  addControllers(manager);

  const stop = (signal: string): void => {
    log("info", "draining", { signal });
    setTimeout(() => fail("the drain took too long"), DRAIN_LIMIT_MS);
    manager.stop().then(() => {
      log("info", "stopped");
      process.exit(0);
    }, fail);
  };
  process.once("SIGTERM", stop).once("SIGINT", stop);

  await serveHealth({
    port: integerEnv("HEALTH_PORT", port),
    host: process.env.HEALTH_HOST,
    isLive: () => manager.isLive,
    isReady: () => manager.isReady,
    registry: manager.metrics.registry,
  });
  await manager.start();
  log("info", "watching", { namespace });
}
