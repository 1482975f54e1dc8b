import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { type Cgroup, findCgroupParents } from "../host.mjs";
import { type ClusterTools, SYSTEM_PATH } from "../tools/cluster-tools.ts";
import { removeCgroups } from "./cgroups.ts";
import type { Launch } from "./protocol.ts";
import { until } from "./until.ts";

/** What a start leaves for a stop. */
interface Running {
  readonly pid: number;
  /** Tells the supervisor from a later process with the same id. */
  readonly birth: string | undefined;
  readonly cgroups: readonly Cgroup[];
}

const RUNNING_FILE = "running.json";
export const SUPERVISOR_LOG = "log/supervisor.log";

/** Lets one start or stop at a time work on a folder. The lock is an abstract socket, so it dies with its holder. */
export async function withLock<T>(nodeDir: string, work: () => Promise<T>): Promise<T> {
  const { dev, ino } = statSync(nodeDir);
  const lock = createServer();
  const acquire = (): Promise<unknown> => once(lock.listen(`\0face-sandbox-${dev}-${ino}`), "listening");
  await until("another start or stop of this sandbox to end", acquire, 600_000);
  try {
    return await work();
  } finally {
    lock.close();
  }
}

export function isRunning(nodeDir: string): boolean {
  const running = readRunning(nodeDir);
  return running !== undefined && isAlive(running);
}

/** Starts the supervisor in a session of its own, with none of the caller's proxies or credentials. */
export function launchSupervisor(
  nodeDir: string,
  tools: ClusterTools,
  role: Pick<Launch, "node" | "hasSecondNode">,
): void {
  const name = `face-sandbox-${randomBytes(4).toString("hex")}`;
  const cgroups = findCgroupParents().map((parent) => ({ ...parent, path: join(parent.path, name) }));
  const launch: Launch = { tools: tools.bin, cni: tools.cni, cgroups, ...role };

  rmSync(join(nodeDir, "log"), { recursive: true, force: true });
  mkdirSync(join(nodeDir, "log"));
  const log = openSync(join(nodeDir, SUPERVISOR_LOG), "a");
  const supervisor = spawn(process.execPath, [join(import.meta.dirname, "supervisor.ts"), JSON.stringify(launch)], {
    cwd: nodeDir,
    env: { PATH: SYSTEM_PATH },
    detached: true,
    stdio: ["ignore", log, log],
  });
  closeSync(log);
  supervisor.unref();
  const { pid } = supervisor;
  if (pid === undefined) throw new Error("The sandbox's supervisor could not be started.");
  writeFileSync(join(nodeDir, RUNNING_FILE), JSON.stringify({ pid, birth: birthOf(pid), cgroups } satisfies Running));
}

/** Ends the supervisor and the node, or clears up after ones that died. Mounts vanish with the last process. */
export async function endSupervisor(nodeDir: string): Promise<void> {
  const running = readRunning(nodeDir);
  if (running) {
    if (isAlive(running)) process.kill(running.pid, "SIGKILL");
    await removeCgroups(running.cgroups);
    await until("the supervisor to end", () => !isAlive(running), 30_000);
  }
  rmSync(join(nodeDir, RUNNING_FILE), { force: true });
}

function readRunning(nodeDir: string): Running | undefined {
  const file = join(nodeDir, RUNNING_FILE);
  const text = existsSync(file) ? readFileSync(file, "utf8") : ""; // a power cut can leave it empty
  return text ? (JSON.parse(text) as Running) : undefined;
}

function isAlive({ pid, birth }: Running): boolean {
  return birth !== undefined && birthOf(pid) === birth;
}

/** The boot and the clock tick in which a process started, unless it has ended. */
function birthOf(pid: number): string | undefined {
  try {
    const [state, ...fields] = readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    return state === "Z" ? undefined : `${boot}/${fields[18] ?? ""}`;
  } catch {
    return undefined;
  }
}
