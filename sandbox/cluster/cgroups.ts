import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Cgroup } from "../host.mjs";
import { until } from "./until.ts";

/** The whole node is scheduled like one process; with four times the usual share, a busy host does not starve it. */
const CPU_SHARE = { "cpu.shares": "4096", "cpu.weight": "400" };

export function createCgroups(cgroups: readonly Cgroup[]): void {
  for (const { controllers, path } of cgroups) {
    mkdirSync(path, { recursive: true });
    if (controllers.split(",").includes("cpuset")) {
      // A v1 cpuset starts empty, and takes no process until it is filled.
      for (const file of ["cpuset.cpus", "cpuset.mems"]) {
        writeFileSync(join(path, file), readFileSync(join(dirname(path), file)));
      }
    }
    for (const [file, share] of Object.entries(CPU_SHARE)) {
      if (existsSync(join(path, file))) writeFileSync(join(path, file), share);
    }
  }
}

/** Under cgroup v2: moves the processes of `root` to a leaf, so that it may give its controllers to the pods. */
export function delegateControllers(root: string): void {
  const leaf = join(root, "daemons");
  mkdirSync(leaf, { recursive: true });
  for (const pid of words(join(root, "cgroup.procs"))) writeFileSync(join(leaf, "cgroup.procs"), `${pid}\n`, APPEND);
  const controllers = words(join(root, "cgroup.controllers")).map((name) => `+${name}`);
  writeFileSync(join(root, "cgroup.subtree_control"), controllers.join(" "));
}

const APPEND = { flag: "a" };

/** Kills whatever is in these cgroups, and removes them with all below them. Those already gone are fine. */
export async function removeCgroups(cgroups: readonly Cgroup[]): Promise<void> {
  const paths = cgroups.map(({ path }) => path);
  const attempt = (): boolean => {
    const all = paths.filter((path) => existsSync(path)).flatMap(deepestFirst);
    for (const pid of new Set(all.flatMap((path) => words(join(path, "cgroup.procs"))))) kill(Number(pid));
    for (const path of all) rmdirSync(path);
    return true;
  };
  await until("the sandbox's cgroups to empty", attempt, 60_000);
}

function kill(pid: number): void {
  try {
    // A process of another pid namespace is listed as 0, which would mean our own process group.
    if (pid > 0) process.kill(pid, "SIGKILL");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

function deepestFirst(path: string): string[] {
  const children = readdirSync(path, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return [...children.flatMap(({ name }) => deepestFirst(join(path, name))), path];
}

function words(file: string): string[] {
  return readFileSync(file, "utf8").split(/\s+/).filter(Boolean);
}
