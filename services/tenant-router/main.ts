/** The tenant router's process. */
import { inClusterConnection } from "../../lib/kube/in-cluster.ts";
import { runProgram } from "../../lib/process/run.ts";
import { DEPENDENCIES_PATH, NAMES } from "../../model/tenant-runtime/contract.ts";
import { readRouterSettings } from "../../model/tenant-runtime/variables.ts";
import { buildServiceContext } from "../tenant-controller/context.ts";
import { createRouter } from "./router.ts";

const DRAIN_MS = 20_000;

runProgram("the router", async () => {
  const settings = readRouterSettings(process.env);
  const serviceContext = buildServiceContext(NAMES.router, settings, inClusterConnection());
  const router = createRouter(settings, serviceContext);
  await serviceContext.open(router.listen, { [DEPENDENCIES_PATH]: router.reachesDependencies });
  return async () => {
    await router.drain(DRAIN_MS);
    await serviceContext.close();
  };
});
