import { existsSync, readFileSync } from "node:fs";
import { cp, mkdir, rename, writeFile } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";
import { API_PORT, CLUSTER_DOMAIN, FIRST_NODE, SECOND_NODE } from "./cluster/addresses.ts";
import { Admin } from "./cluster/admin.ts";
import { containerdAnswers, importImages, killContainer, pushImage } from "./cluster/containerd.ts";
import { ensureCredentials } from "./cluster/credentials.ts";
import { CONFIG_DIR } from "./cluster/daemons.ts";
import { endSupervisor, isRunning, launchSupervisor, SUPERVISOR_LOG, withLock } from "./cluster/lifecycle.ts";
import { linkNodes } from "./cluster/link.ts";
import { ask, type Launch } from "./cluster/protocol.ts";
import { until } from "./cluster/until.ts";
import { sandboxObstacle } from "./host.mjs";
import type { ImageArchive } from "./images/archive.ts";
import { buildImages } from "./images/catalog.ts";
import type { Images } from "./images/tags.ts";
import { type ClusterTools, ensureClusterTools } from "./tools/cluster-tools.ts";
import { withProgress } from "./tools/programs.mjs";
import { pulumiEnvironment } from "./tools/pulumi.ts";

/** A running Kubernetes. It holds nothing open, and the cluster outlives the process that has it. */
export interface Sandbox {
  /** The path of the administrator's kubeconfig, whose context is `face-sandbox`. */
  readonly kubeconfig: string;
  /** The variables to lay over `process.env`, to point `kubectl` and `pulumi` at this sandbox. */
  readonly env: Readonly<Record<string, string>>;
  readonly images: Images;
  /** A loopback URL for a Service, which need not exist yet. The URL is good for as long as the sandbox runs. */
  expose(namespace: string, service: string, port: number): Promise<string>;
  /** The same for an address inside the node, such as a pod's. */
  exposeAddress(ip: string, port: number): Promise<string>;
  /** The paths of the node's network namespace, and of a kubeconfig that works inside it. */
  inside(): Promise<{ network: string; kubeconfig: string }>;
  /** Copies one of the node's images to a registry that speaks plain HTTP. */
  pushImage(image: string, target: string, login: string): Promise<void>;
  /** Sends SIGKILL to a container, named by the `containerID` in its pod's status. */
  killContainer(id: string): Promise<void>;
  /** Kills the API server, leaves it down for `downMs`, and returns when it is ready again. */
  restartApiServer(downMs: number): Promise<void>;
  /** Switches the power of the second node. It has its own kubelet, containerd and disk, and keeps that disk. */
  powerSecondNode(isOn: boolean): Promise<void>;
}

const SECOND_DIR = "second-node";

/** Starts the sandbox of `stateDir`, or attaches to it. One that was stopped or killed comes back with its data. */
export async function startSandbox(stateDir: string, { hasSecondNode = false } = {}): Promise<Sandbox> {
  const obstacle = sandboxObstacle();
  if (obstacle) throw new Error(`This host cannot run the sandbox: ${obstacle}.`);

  const tools = await ensureClusterTools();
  const pulumi = await pulumiEnvironment(stateDir);
  const archive = await buildImages(tools);
  const nodeDir = resolve(stateDir, "node");
  const kubeconfig = resolve(stateDir, "kubeconfig");
  const expose = async (host: string, port: number): Promise<number> =>
    (await ask(nodeDir, { do: "expose", target: { host, port } })).port ?? 0;

  await mkdir(nodeDir, { recursive: true, mode: 0o700 });
  await withLock(nodeDir, async () => {
    if (isRunning(nodeDir)) await awaitBoot(nodeDir, archive);
    else
      await withProgress("Starting Kubernetes", "about 20 s", () =>
        boot(nodeDir, tools, archive, { node: FIRST_NODE, hasSecondNode }),
      );
    const admin = new Admin(nodeDir, await expose("127.0.0.1", API_PORT));
    await writeFile(`${kubeconfig}.draft`, admin.kubeconfig(), { mode: 0o600 });
    await rename(`${kubeconfig}.draft`, kubeconfig);
  });

  const secondDir = resolve(stateDir, SECOND_DIR);
  const powerSecondNode = async (isOn: boolean): Promise<void> => {
    await cp(join(nodeDir, "pki"), join(secondDir, "pki"), { recursive: true });
    await withLock(secondDir, async () => {
      if (!isOn) await endSupervisor(secondDir);
      else if (!isRunning(secondDir)) await boot(secondDir, tools, archive, { node: SECOND_NODE, hasSecondNode });
    });
  };
  if (hasSecondNode) await withProgress("Starting the second node", "about 15 s", () => powerSecondNode(true));

  const path = new Set([tools.bin, ...(pulumi.PATH?.split(delimiter) ?? [])]);
  const exposeAddress = async (host: string, port: number): Promise<string> =>
    `http://127.0.0.1:${await expose(host, port)}`;
  return {
    kubeconfig,
    env: {
      ...pulumi,
      PATH: [...path].join(delimiter),
      KUBECONFIG: kubeconfig,
      KUBECACHEDIR: resolve(stateDir, "kube-cache"),
    },
    images: archive.images,
    expose: (namespace, service, port) => exposeAddress(`${service}.${namespace}.svc.${CLUSTER_DOMAIN}`, port),
    exposeAddress,
    async inside() {
      const { pid = 0 } = await ask(nodeDir, { do: "locate" });
      return { network: `/proc/${pid}/ns/net`, kubeconfig: `/proc/${pid}/root${CONFIG_DIR}/kubeconfig` };
    },
    pushImage: (image, target, login) => pushImage(nodeDir, image, target, login),
    killContainer: (id) =>
      killContainer(nodeDir, id).catch((error: unknown) => {
        if (!hasSecondNode) throw error;
        return killContainer(secondDir, id);
      }),
    powerSecondNode,
    async restartApiServer(downMs) {
      await ask(nodeDir, { do: "restart-api-server", downMs });
    },
  };
}

/** Ends every process, mount and cgroup of the sandbox, as a power switch would, and keeps its data. */
export async function stopSandbox(stateDir: string): Promise<void> {
  for (const nodeDir of [SECOND_DIR, "node"].map((name) => resolve(stateDir, name)))
    if (existsSync(nodeDir)) await withLock(nodeDir, () => endSupervisor(nodeDir));
}

async function boot(
  nodeDir: string,
  tools: ClusterTools,
  archive: ImageArchive,
  role: Pick<Launch, "node" | "hasSecondNode">,
): Promise<void> {
  await endSupervisor(nodeDir);
  await ensureCredentials(join(nodeDir, "pki"));
  launchSupervisor(nodeDir, tools, role);
  try {
    if (role.node === SECOND_NODE) {
      await awaitContainerd(nodeDir);
      await linkNodes(resolve(nodeDir, "..", "node"), nodeDir);
    }
    await awaitBoot(nodeDir, archive);
  } catch (error) {
    await endSupervisor(nodeDir);
    const reason = readFileSync(join(nodeDir, SUPERVISOR_LOG), "utf8").trim() || (error as Error).message;
    throw new Error(`The sandbox did not start. Its logs are in ${join(nodeDir, "log")}.\n${reason}`, { cause: error });
  }
}

/** The images load while the API server starts. */
async function awaitBoot(nodeDir: string, archive: ImageArchive): Promise<void> {
  await awaitContainerd(nodeDir);
  await importImages(nodeDir, archive);
  await ask(nodeDir, { do: "await-boot" });
}

async function awaitContainerd(nodeDir: string): Promise<void> {
  await until("containerd", () => !isRunning(nodeDir) || containerdAnswers(nodeDir), 60_000);
  if (!isRunning(nodeDir)) throw new Error("The sandbox stopped.");
}
