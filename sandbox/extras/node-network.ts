/** Runs programs of the host in the node's network, where they reach pods and Services and nothing else. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { NODE_NAME, POD_CIDR } from "../cluster/addresses.ts";
import { until } from "../cluster/until.ts";
import type { Sandbox } from "../sandbox.ts";
import { ensureDebianPackages, SYSTEM_PATH } from "../tools/cluster-tools.ts";
import { run } from "../tools/programs.mjs";
import { ensureEnforcer } from "./programs.ts";

export interface Extra {
  /** What it has printed so far. */
  log(): string;
  stop(): Promise<void>;
}

/** It ends with this process at the latest. Its `KUBECONFIG` is the administrator's. */
export async function startOnNode(sandbox: Sandbox, command: string[]): Promise<Extra> {
  const { network, kubeconfig } = await sandbox.inside();
  const child = spawn("setpriv", ["--pdeathsig=KILL", "nsenter", `--net=${network}`, ...command], {
    env: { PATH: SYSTEM_PATH, KUBECONFIG: kubeconfig },
  });
  const ended = once(child, "close");
  let log = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text: Buffer) => (log += text.toString()));
  return {
    log: () => log,
    async stop() {
      child.kill("SIGKILL");
      await ended;
    },
  };
}

/** Has each new connection of a pod judged, also those to the node, where the API server and DNS are. */
export async function enforcePolicies(sandbox: Sandbox): Promise<Extra> {
  const program = await ensureEnforcer();
  const { network, kubeconfig } = await sandbox.inside();
  await ensureDebianPackages({ iptables: "iptables-nft" });
  const enforcer = await startOnNode(sandbox, [program, kubeconfig, NODE_NAME]);
  const onNode = (...command: string[]): Promise<string> =>
    run("nsenter", [`--net=${network}`, ...command], { env: { PATH: SYSTEM_PATH } });
  await until("the enforcer", async () => /^ *100 /m.test(await onNode("cat", "/proc/net/netfilter/nfnetlink_queue")));

  const rule = ["-s", POD_CIDR, "-m", "conntrack", "--ctstate", "NEW", "-j", "NFQUEUE", "--queue-num", "100"];
  const change = async (how: string): Promise<void> => {
    for (const chain of ["FORWARD", "INPUT"]) await onNode("iptables-nft", how, chain, ...rule);
  };
  await change("--insert");
  return { ...enforcer, stop: () => change("--delete").then(() => enforcer.stop()) };
}
