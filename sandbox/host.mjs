// What the sandbox needs of its host. Plain JavaScript, because the launcher asks before it has a recent Node.
import { spawnSync } from "node:child_process";
import { accessSync, constants, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

const NEEDED_CONTROLLERS = ["cpu", "memory", "pids"];

export function sandboxObstacle() {
  if (process.platform !== "linux") return `it needs Linux, and this is ${process.platform}`;
  if (process.getuid() !== 0) return "it needs root, to make namespaces and cgroups";
  try {
    for (const { path } of findCgroupParents()) accessSync(path, constants.W_OK);
  } catch (error) {
    return `it needs cgroups that it can write to: ${error.message}`;
  }
  const trial = spawnSync("unshare", ["--net", "--mount", "--pid", "--cgroup", "--fork", "true"], { encoding: "utf8" });
  if (trial.error) return "it needs the unshare program, from the util-linux package";
  if (trial.status !== 0) return `it needs to make Linux namespaces (${trial.stderr.trim()})`;
  return undefined;
}

export function findCgroupParents(proc = "/proc/self") {
  const mounts = lines(join(proc, "mountinfo")).map((line) => {
    const [[, , , root, point], [type, , options]] = line.split(" - ").map((half) => half.split(" "));
    return { root, point, type, options: options?.split(",") ?? [] };
  });
  const hierarchies = lines(join(proc, "cgroup")).flatMap((line) => {
    const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line);
    const mount = mounts.find(({ type, options }) =>
      controllers ? type === "cgroup" && options.includes(controllers.split(",")[0]) : type === "cgroup2",
    );
    return mount ? [{ controllers, top: mount.point, path: join(mount.point, relative(mount.root, path)) }] : [];
  });

  const v1 = hierarchies.filter(({ controllers }) => controllers !== "");
  if (hasNeededControllers(v1.flatMap(({ controllers }) => controllers.split(",")))) {
    return v1.map(({ controllers, path }) => ({ controllers, path }));
  }
  const v2 = hierarchies.find(({ controllers }) => controllers === "");
  if (!v2) throw new Error(`the controllers ${NEEDED_CONTROLLERS.join(", ")} are not mounted`);
  return [{ controllers: "", path: nearestDelegating(v2.path, v2.top) }];
}

/** Under cgroup v2, a cgroup that holds processes cannot give controllers to children, unless it is the root. */
function nearestDelegating(path, top) {
  if (hasNeededControllers(readFileSync(join(path, "cgroup.subtree_control"), "utf8").split(/\s+/))) return path;
  if (path.length > top.length) return nearestDelegating(dirname(path), top);
  throw new Error(
    `no cgroup above this process delegates ${NEEDED_CONTROLLERS.join(", ")}; ` +
      "try `systemd-run --scope --property Delegate=yes npm start`",
  );
}

function hasNeededControllers(controllers) {
  return NEEDED_CONTROLLERS.every((needed) => controllers.includes(needed));
}

function lines(file) {
  return readFileSync(file, "utf8").split("\n").filter(Boolean);
}
