/** `npm run enforce`: enforces network policies on the checkout's sandbox, for as long as it runs. */
import { once } from "node:events";
import { join } from "node:path";
import { messageOf } from "../lib/process/log.ts";
import { enforcePolicies } from "./extras/node-network.ts";
import { CHECKOUT } from "./project.ts";
import { startSandbox } from "./sandbox.ts";

try {
  const enforcer = await enforcePolicies(await startSandbox(join(CHECKOUT, ".sandbox")));
  console.log("Network policies are enforced until you press Ctrl-C.");
  await Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)));
  await enforcer.stop();
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
