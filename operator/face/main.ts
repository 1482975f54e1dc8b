/** The operator's process. It serves the one namespace that it runs in. */
import { inClusterConnection } from "../../lib/kube/in-cluster.ts";
import { integerEnv, requireEnv } from "../../lib/process/env.ts";
import { serveHealth } from "../../lib/process/health-server.ts";
import { log, messageOf } from "../../lib/process/log.ts";
import { readOperatorSettings } from "../../model/face/operator.ts";
import { OPERATOR_PORT } from "../../model/operator.ts";
import { addFaceControllers } from "./controllers.ts";
import { Manager } from "../runtime/manager.ts";

/** Inside the pod's grace period of 30 s. Every write is safe to repeat, so giving up loses nothing. */
const DRAIN_LIMIT_MS = 25_000;

function fail(error: unknown): never {
  log("error", "the operator cannot go on", { error: messageOf(error) });
  process.exit(1);
}

async function main(): Promise<void> {
  const namespace = requireEnv("POD_NAMESPACE");
  const watchSeconds = integerEnv("WATCH_SECONDS", 30);
  const manager = new Manager({ connection: inClusterConnection(), namespace, watchSeconds, log });
  const settings = readOperatorSettings((name) => process.env[name]);
  addFaceControllers(manager, settings, () => new Date());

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
    port: integerEnv("HEALTH_PORT", OPERATOR_PORT),
    host: process.env.HEALTH_HOST,
    isLive: () => manager.isLive,
    isReady: () => manager.isReady,
    registry: manager.metrics.registry,
  });
  await manager.start();
  log("info", "watching", { namespace });
}

process.on("uncaughtException", fail);
main().catch(fail);
