/** The tenant controller's process. */
import { listen } from "../../lib/grpc/service.ts";
import { inClusterConnection } from "../../lib/kube/in-cluster.ts";
import { runProgram } from "../../lib/process/run.ts";
import { NAMES } from "../../model/tenant-runtime/contract.ts";
import { readControllerSettings } from "../../model/tenant-runtime/variables.ts";
import { buildServiceContext } from "./context.ts";
import { Lifecycle } from "./lifecycle.ts";
import { addControllerMetrics } from "./metrics.ts";
import { createLifecycleServer } from "./server.ts";
import { Store } from "./store.ts";
import { runSweeps, type Sweep } from "./sweeps.ts";

runProgram("the controller", async () => {
  const settings = readControllerSettings(process.env);
  const serviceContext = buildServiceContext(NAMES.controller, settings, inClusterConnection());
  const { client, directory, log, registry, telemetry } = serviceContext;
  const metrics = addControllerMetrics(registry, directory, settings.maxTenants);
  const store = new Store(client, directory, settings);
  const lifecycle = new Lifecycle({ directory, store, settings, log, count: metrics.countEvent });
  const server = createLifecycleServer({ lifecycle, settings, log, telemetry, observe: metrics.observeCall });
  await serviceContext.open(() => listen(server, settings.port, settings.host));

  const sweeps: Sweep[] = [
    { name: "idle", everyMs: settings.idleSweepMs, visit: (id) => lifecycle.sleepIfIdle(id) },
    { name: "removal", everyMs: settings.removalSweepMs, visit: (id) => lifecycle.removeIfIdle(id) },
    // The settings change only with a restart, so after its first run this retries what failed.
    { name: "update", everyMs: settings.idleSweepMs, visit: (id) => lifecycle.update(id) },
  ];
  const tenants = (): string[] => directory.all().map(({ id }) => id);
  const stopping = new AbortController();
  const sweeping = runSweeps(sweeps, { tenants, log, observe: metrics.observeSweep }, stopping.signal);

  return async () => {
    stopping.abort();
    await sweeping;
    // A wake can take minutes and goes on without this process, so its callers are not waited for.
    server.forceShutdown();
    await serviceContext.close();
  };
});
