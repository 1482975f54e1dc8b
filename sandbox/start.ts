/** `npm start`: the dev stack on the sandbox or, on a host that cannot run one, its policy preview. */
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../lib/process/log.ts";
import { NAMES, PORTS } from "../model/face/contract.ts";
import { until } from "./cluster/until.ts";
import { sandboxObstacle } from "./host.mjs";
import { CHECKOUT, copyStack, createProject, FACECTL } from "./project.ts";
import { startSandbox, type Sandbox } from "./sandbox.ts";
import { writeShellEnv } from "./shell.ts";
import { pulumiEnvironment } from "./tools/pulumi.ts";

const STACK = "dev";
const STATE = join(CHECKOUT, ".sandbox");
const PROJECT = join(STATE, "project");

type Env = Readonly<Record<string, string>>;

/** Shows the command's output as it comes, unless that is the result. */
function execute(env: Env, [command = "", ...args]: string[], output: "inherit" | "pipe" = "inherit"): string {
  const options = { cwd: PROJECT, env: { ...process.env, ...env }, encoding: "utf8" } as const;
  const { status, stdout } = spawnSync(command, args, { ...options, stdio: ["ignore", output, "inherit"] });
  if (status !== 0) throw new Error(`The command above failed. For its stack, the sandbox uses ${PROJECT}.`);
  return stdout;
}

function prepareStack(env: Env): void {
  createProject(PROJECT);
  writeShellEnv(STATE, PROJECT, env);
  execute(env, ["pulumi", "stack", "select", "--create", STACK]);
  // Only now: creating a stack adds a salt to its file, and respells what else is there.
  const hasMeshCa = copyStack(PROJECT, STACK);
  if (!hasMeshCa) execute(env, [process.execPath, FACECTL, "mesh-ca", "--stack", STACK]);
}

async function preview(): Promise<void> {
  // An empty kubeconfig keeps the preview away from the user's own clusters.
  const env = { ...(await pulumiEnvironment(STATE)), KUBECONFIG: join(STATE, "no-cluster") };
  writeFileSync(env.KUBECONFIG, "apiVersion: v1\nkind: Config\n");
  prepareStack(env);
  console.log("Previewing the dev stack under the policy pack, with no cluster (about 15 s).");
  execute(env, ["pulumi", "preview", "--policy-pack", "policies"]);
  console.log("The preview passed. To deploy to a cluster of your own, see docs/deploying.md.");
}

async function deploy(sandbox: Sandbox): Promise<void> {
  const { env } = sandbox;
  prepareStack(env);
  console.log("Deploying the dev stack (about a minute the first time).");
  execute(env, ["pulumi", "up", "--yes", "--policy-pack", "policies"]);

  const outputs = execute(env, ["pulumi", "stack", "output", "--json"], "pipe");
  const { namespace, adminSecret } = JSON.parse(outputs) as { namespace: string; adminSecret: string };
  const url = await sandbox.expose(namespace, NAMES.sleeve, PORTS.sleeveService);
  // After a stop, Pulumi has nothing to change while the pods are still coming back.
  const answers = async (): Promise<boolean> =>
    (await fetch(`${url}/auth/config`, { signal: AbortSignal.timeout(5000) })).ok;
  await until("FACE to answer", answers, 300_000);
  const awaitWithKubectl = (...args: string[]): string =>
    execute(env, ["kubectl", ...args, "-n", namespace, "--timeout=300s"], "pipe");
  awaitWithKubectl("wait", "--for=condition=Degraded=False", "cp,fi", "--all");
  awaitWithKubectl("rollout", "status", "deployment");

  console.log(`
FACE's stand-ins are Ready at ${url}

  source .sandbox/env    # node, pulumi, kubectl and facectl, pointed at the sandbox
  kubectl get cp,fi -n ${namespace}
  kubectl get secret ${adminSecret} -n ${namespace} -o jsonpath='{.data.password}' | base64 -d    # the admin password
  npm stop`);
}

try {
  await (sandboxObstacle() ? preview() : deploy(await startSandbox(STATE)));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
