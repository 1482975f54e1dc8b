// The program that runs inside the sandbox's namespaces: it starts the daemons and relays connections from the host.
// When it ends, so does the namespace's first process, and the kernel then ends every process and mount of the node.
import { type ChildProcess, spawn } from "node:child_process";
import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { connect, isIP, type Socket } from "node:net";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { API_PORT, NODE_DIR, NODE_IP, TOOLS_DIR } from "./addresses.ts";
import { Admin } from "./admin.ts";
import { buildConfigFiles, CONFIG_DIR, type Daemon, flagsOf } from "./daemons.ts";
import { isolate } from "./isolation.ts";
import type { Launch, NodeMessage, Reply, Request, Target } from "./protocol.ts";
import { awaitNode, awaitPods, createStorage, forgetReadiness } from "./readiness.ts";
import { until } from "./until.ts";

const launch = JSON.parse(process.argv[2] ?? "") as Launch;
isolate(launch);
const isFirst = launch.node.ip === NODE_IP;

const admin = new Admin(NODE_DIR, API_PORT, isFirst ? undefined : NODE_IP);
const dns = new Resolver({ timeout: 1000, tries: 2 });
dns.setServers([NODE_IP]);
let apiServer: ChildProcess;

/** No daemon ends by itself, so one that does takes the node with it, and the supervisor's log says why. */
function startDaemon(name: Daemon): ChildProcess {
  const log = openSync(`log/${name}.log`, "a");
  const env = { PATH: `${TOOLS_DIR}:${process.env.PATH ?? ""}` };
  const child = spawn(name, flagsOf(name, launch), { env, stdio: ["ignore", log, log] });
  closeSync(log);
  return child.on("exit", (code, signal) => {
    const tail = readFileSync(`log/${name}.log`, "utf8").trimEnd().split("\n").slice(-5).join("\n");
    fail(`${name} ended with ${String(signal ?? code)}:\n${tail}`);
  });
}

async function startApiServer(): Promise<void> {
  apiServer = startDaemon("kube-apiserver");
  await until("the API server", () => admin.send("GET", "/readyz"));
}

async function boot(): Promise<void> {
  for (const [name, text] of Object.entries(buildConfigFiles(admin.kubeconfig(), launch))) {
    mkdirSync(dirname(join(CONFIG_DIR, name)), { recursive: true, mode: 0o700 });
    writeFileSync(join(CONFIG_DIR, name), text);
  }
  startDaemon("containerd");
  if (isFirst) {
    startDaemon("etcd");
    await startApiServer();
  } else await until("the first node", () => admin.send("GET", "/readyz"));

  const wereReady = await forgetReadiness(admin, launch.node.name);
  startDaemon("kubelet");
  if (isFirst) for (const name of ["kube-controller-manager", "kube-scheduler", "coredns"] as const) startDaemon(name);
  await createStorage(admin, launch);
  await awaitNode(admin, launch.node.name);
  startDaemon("kube-proxy"); // it takes its address from the Node, and looks again only after a long pause
  await until("kube-proxy", async () => (await fetch("http://127.0.0.1:10256/healthz")).ok);
  await until("cluster DNS", () => dns.resolve4("kubernetes.default.svc.cluster.local"));
  await awaitPods(admin, wereReady);
}

async function restartApiServer(downMs: number): Promise<void> {
  apiServer.removeAllListeners("exit").kill("SIGKILL");
  await once(apiServer, "exit");
  await sleep(downMs);
  await startApiServer();
}

/** Names go to cluster DNS for each connection, which follows a re-created Service and outlasts the API server. */
async function relay(client: Socket, { host, port }: Target): Promise<void> {
  client.allowHalfOpen = true;
  client.setNoDelay().on("error", () => client.destroy());
  const [address = host] = isIP(host) ? [] : await dns.resolve4(host);
  const server = connect({ host: address, port, allowHalfOpen: true, noDelay: true });
  await Promise.all([pipeline(client, server), pipeline(server, client)]);
}

function fail(reason: string): never {
  console.error(reason);
  process.exit(1);
}

/** Requests take turns, after the boot. */
let previous: Promise<unknown> = boot().catch((error: unknown) => fail((error as Error).message));

function answer(request: Request): Promise<Reply> {
  const reply = previous
    .then(async () => {
      if (request.do === "restart-api-server") await restartApiServer(request.downMs);
      return {};
    })
    .catch((error: unknown) => ({ error: (error as Error).message }));
  previous = reply;
  return reply;
}

process.on("disconnect", () => fail("The supervisor is gone."));
process.on("message", (message: NodeMessage, handle) => {
  const client = handle as Socket | undefined;
  if ("id" in message) void answer(message.request).then((reply) => process.send?.({ id: message.id, ...reply }));
  else if (client) relay(client, message.relayTo).catch(() => client.destroy());
});
