/** A cgroup in one hierarchy. */
export interface Cgroup {
  /** The v1 hierarchy's controllers, such as `cpu,cpuacct` or `name=systemd`. Empty under cgroup v2. */
  readonly controllers: string;
  readonly path: string;
}

/** Why this host cannot run the sandbox, as a clause ("it needs root, ..."). Changes and downloads nothing. */
export function sandboxObstacle(): string | undefined;

/**
 * Where the sandbox's cgroups go: under the caller's own in each v1 hierarchy, or, with v2, under the nearest cgroup
 * of the caller's that gives its children the controllers a kubelet needs. Throws if there is no such place.
 */
export function findCgroupParents(proc?: string): Cgroup[];
