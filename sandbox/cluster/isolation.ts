import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Cgroup } from "../host.mjs";
import { NETWORK_VOLUMES, NODE_DIR, TOOLS_DIR, type NodeAddress } from "./addresses.ts";
import { delegateControllers } from "./cgroups.ts";
import type { Launch } from "./protocol.ts";

/** The kubelet sets these for the whole machine unless they hold these values already, so it is shown files that do. */
const KUBELET_SYSCTLS = {
  "vm/overcommit_memory": "1",
  "vm/panic_on_oom": "0",
  "kernel/panic": "10",
  "kernel/panic_on_oops": "1",
  "kernel/keys/root_maxkeys": "1000000",
  "kernel/keys/root_maxbytes": "25000000",
};

const CGROUP_ROOT = "/sys/fs/cgroup";

/**
 * Turns fresh namespaces into a machine of its own, whose disk is the current folder.
 * On the host this would hide /run, /tmp and /var/lib, so it refuses to run anywhere but under a namespace's first process.
 */
export function isolate({ tools, cgroups, node }: Launch): void {
  if (process.ppid !== 1 || !process.connected) throw new Error("Only the sandbox's supervisor may start a node.");
  mountFolders(tools);
  mountCgroups(cgroups);
  for (const [name, value] of Object.entries(KUBELET_SYSCTLS)) {
    const mask = join("/run", name.replaceAll("/", "."));
    writeFileSync(mask, `${value}\n`);
    mount("--bind", mask, join("/proc/sys", name));
  }
  mount("--make-rshared", "/");
  writeFileSync("/proc/sys/kernel/hostname", node.name);
  createNetwork(node);
}

function mountFolders(tools: string): void {
  mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run");
  const networkVolumes = resolve("..", "network-volumes");
  for (const folder of [NODE_DIR, TOOLS_DIR, `.${NETWORK_VOLUMES}`, "var/log", networkVolumes])
    mkdirSync(folder, { recursive: true });
  mount("--bind", ".", NODE_DIR);
  mount("--bind", tools, TOOLS_DIR);
  process.chdir(NODE_DIR);
  mount("--bind", "var/lib", "/var/lib");
  mount("--bind", networkVolumes, NETWORK_VOLUMES);
  mount("--bind", "var/log", "/var/log");
  mount("-t", "tmpfs", "tmpfs", "/tmp");
  mount("-o", "remount,bind,ro", "/"); // a hostPath outside /var/lib fails, and so cannot litter the host
}

/** Mounted from inside the cgroup namespace, each hierarchy shows the sandbox's cgroup as its root. */
function mountCgroups(cgroups: readonly Cgroup[]): void {
  execFileSync("umount", ["--recursive", CGROUP_ROOT]);
  mount("-t", "sysfs", "sysfs", "/sys");
  if (cgroups.some(({ controllers }) => controllers === "")) {
    mount("-t", "cgroup2", "cgroup2", CGROUP_ROOT);
    delegateControllers(CGROUP_ROOT);
    return;
  }
  mount("-t", "tmpfs", "tmpfs", CGROUP_ROOT);
  for (const { controllers } of cgroups) {
    const name = controllers.replace("name=", "");
    mkdirSync(join(CGROUP_ROOT, name));
    mount("-t", "cgroup", "-o", name === controllers ? name : `none,${controllers}`, "cgroup", join(CGROUP_ROOT, name));
    if (name.includes(",")) for (const alias of name.split(",")) symlinkSync(name, join(CGROUP_ROOT, alias));
  }
}

/** The default route leads to a bridge whose only port is the other node: Service addresses need a route, and nothing gets out. */
function createNetwork({ ip }: NodeAddress): void {
  const commands = [
    "link set lo up",
    "link add node0 type bridge",
    `address add ${ip}/24 dev node0`,
    "link set node0 up",
    "route add default dev node0",
  ];
  execFileSync("ip", ["-batch", "-"], { input: `${commands.join("\n")}\n` });
  writeFileSync("/proc/sys/net/ipv4/ip_forward", "1");
}

function mount(...args: string[]): void {
  execFileSync("mount", ["--no-mtab", ...args]);
}
