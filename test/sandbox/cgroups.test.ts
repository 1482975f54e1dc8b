import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCgroups, delegateControllers } from "../../sandbox/cluster/cgroups.ts";
import { findCgroupParents } from "../../sandbox/host.mjs";
import { folderWith } from "./fixtures.ts";

const mount = (root: string, point: string, type: string, options: string) =>
  `36 27 0:32 ${root} ${point} rw,relatime shared:9 - ${type} ${type} ${options}\n`;

/** The parents for a caller in /user.slice/session.scope, given what each cgroup delegates. */
function parentsUnderV2(root: string, slice: string): string[] {
  const top = folderWith({
    "cgroup.subtree_control": root,
    "user.slice/cgroup.subtree_control": slice,
    "user.slice/session.scope/cgroup.subtree_control": "\n",
  });
  const proc = folderWith({ cgroup: "0::/user.slice/session.scope\n", mountinfo: mount("/", top, "cgroup2", "rw") });
  return findCgroupParents(proc).map(({ path }) => path.slice(top.length));
}

describe("the sandbox's cgroups", () => {
  it("sit under the caller's in each v1 hierarchy, shared or mounted from below the root", () => {
    const proc = folderWith({
      cgroup: "4:name=systemd:/job\n3:pids:/\n2:memory:/docker/1/job\n1:cpu,cpuacct:/job\n0::/job\n",
      mountinfo: [
        mount("/", "/cg/unified", "cgroup2", "rw"),
        mount("/", "/cg/systemd", "cgroup", "rw,xattr,name=systemd"),
        mount("/", "/cg/pids", "cgroup", "rw,pids"),
        mount("/docker/1", "/cg/memory", "cgroup", "rw,memory"),
        mount("/", "/cg/cpu,cpuacct", "cgroup", "rw,cpu,cpuacct"),
      ].join(""),
    });
    assert.deepEqual(findCgroupParents(proc), [
      { controllers: "name=systemd", path: "/cg/systemd/job" },
      { controllers: "pids", path: "/cg/pids" },
      { controllers: "memory", path: "/cg/memory/job" },
      { controllers: "cpu,cpuacct", path: "/cg/cpu,cpuacct/job" },
    ]);
  });

  it("sit under the nearest v2 cgroup that delegates what a kubelet needs", () => {
    assert.deepEqual(parentsUnderV2("cpu memory pids\n", "cpu io memory pids\n"), ["/user.slice"]);
    assert.deepEqual(parentsUnderV2("cpu memory pids\n", "memory pids\n"), [""]);
  });

  it("have no place, and say what to try, when nothing delegates or nothing is mounted", () => {
    assert.throws(() => parentsUnderV2("memory pids\n", "memory pids\n"), /systemd-run/);
    assert.throws(() => findCgroupParents(folderWith({ cgroup: "0::/\n", mountinfo: "" })), /not mounted/);
  });

  it("inherit a v1 cpuset", () => {
    const path = join(folderWith({ "cpuset.cpus": "0-1\n", "cpuset.mems": "0\n" }), "sandbox");
    createCgroups([{ controllers: "cpuset", path }]);
    assert.equal(readFileSync(join(path, "cpuset.cpus"), "utf8"), "0-1\n");
  });

  it("move the node's processes to a leaf under v2, and delegate every controller", () => {
    const root = folderWith({ "cgroup.controllers": "cpu memory pids\n" });
    writeFileSync(join(root, "cgroup.procs"), "1\n7\n");
    delegateControllers(root);
    assert.equal(readFileSync(join(root, "daemons/cgroup.procs"), "utf8"), "1\n7\n");
    assert.equal(readFileSync(join(root, "cgroup.subtree_control"), "utf8"), "+cpu +memory +pids");
  });
});
