/** An operator's process. It serves the one namespace that it runs in. */
import { setFlagsFromString } from "node:v8";
import { inClusterConnection } from "../../lib/kube/in-cluster.ts";
import { integerEnv, requireEnv } from "../../lib/process/env.ts";
import { serveHealth } from "../../lib/process/health-server.ts";
import { log } from "../../lib/process/log.ts";
import { runProgram } from "../../lib/process/run.ts";
import { OPERATOR_PORT } from "../../model/pod/operator.ts";
import { Manager } from "./manager.ts";

/**
 * Runs until a signal ends it. Every write is safe to repeat, so a drain that is cut short loses nothing.
 * `name` is the source of its events.
 */
export function runOperator(name: string, addControllers: (manager: Manager) => void): void {
  // Watch events are garbage soon after they are parsed. Left alone, V8 lets the heap grow to four times what is live.
  setFlagsFromString("--heap-growing-percent=20");
  runProgram("the operator", async () => {
    const namespace = requireEnv("POD_NAMESPACE");
    const watchSeconds = integerEnv("WATCH_SECONDS", 30);
    const manager = new Manager({ name, connection: inClusterConnection(), namespace, watchSeconds, log });
    addControllers(manager);
    await serveHealth({
      port: integerEnv("HEALTH_PORT", OPERATOR_PORT),
      host: process.env.HEALTH_HOST,
      isLive: () => manager.isLive,
      isReady: () => manager.isReady,
      registry: manager.metrics.registry,
    });
    await manager.start();
    log("info", "watching", { namespace });

    return async () => {
      log("info", "draining");
      await manager.stop();
      log("info", "stopped");
    };
  });
}
