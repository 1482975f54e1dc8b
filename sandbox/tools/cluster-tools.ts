import { dirname, join } from "node:path";
import { ensureCondaPackages } from "./cache.mjs";
import { findProgram, run, withProgress } from "./programs.mjs";
import { ensureGoProgram } from "./source-build.ts";

export interface ClusterTools {
  /** Kubernetes' programs, `etcd`, `coredns`, `weed` and `actionlint`. */
  readonly bin: string;
  /** The folder of the CNI plugins. */
  readonly cni: string;
  readonly busybox: string;
}

/** Where the node finds the system's programs, whatever the caller's PATH holds. */
export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const CNI_PATH = "/usr/lib/cni:/usr/libexec/cni:/opt/cni/bin";

const CONDA_PACKAGES = [
  "kubernetes-server=1.34.3",
  "kubernetes-node=1.34.3",
  "kubernetes-client=1.34.3",
  "etcd=3.4.16",
  "coredns=1.8.4",
  "seaweedfs=4.09",
  "actionlint",
];

/** Each Debian package, and a program that shows it is there, from that package or another. */
const DEBIAN_PACKAGES = {
  containerd: "containerd",
  runc: "runc",
  "containernetworking-plugins": "ptp",
  nftables: "nft",
  iproute2: "ip",
  conntrack: "conntrack",
  "busybox-static": "busybox",
};

/** Gets what a node needs. Needs root, and micromamba the first time. */
export async function ensureClusterTools(): Promise<ClusterTools> {
  const bin = await ensureCondaPackages("cluster-tools", CONDA_PACKAGES);
  await ensureDebianPackages(DEBIAN_PACKAGES);

  const ptp = findSystemProgram("ptp");
  const busybox = findSystemProgram("busybox");
  if (!ptp || !busybox) throw new Error("containernetworking-plugins or busybox-static is damaged: reinstall them.");
  return { bin, cni: dirname(ptp), busybox };
}

export async function ensureRclone(): Promise<string> {
  return join(await ensureCondaPackages("rclone", ["rclone=1.73.3"]), "rclone");
}

/** The version that FACE's image has, which conda-forge lacks. `litestream/go.mod` names it. */
export function ensureLitestream(): Promise<string> {
  return ensureGoProgram({
    name: "litestream",
    module: join(import.meta.dirname, "litestream"),
    main: "github.com/benbjohnson/litestream/cmd/litestream",
    flags: ["-ldflags=-s -w"],
  });
}

function findSystemProgram(name: string): string | undefined {
  return findProgram(name, `${SYSTEM_PATH}:${CNI_PATH}`);
}

/** Takes, by package, a program that shows that it is there. */
export async function ensureDebianPackages(programs: Record<string, string>): Promise<void> {
  const packages = Object.entries(programs).flatMap(([name, program]) => (findSystemProgram(program) ? [] : name));
  if (packages.length === 0) return;
  if (!findSystemProgram("apt-get")) {
    throw new Error(
      `The sandbox needs ${packages.join(", ")} (Debian's names). Install them with your package manager.`,
    );
  }
  const env = { ...process.env, PATH: SYSTEM_PATH, DEBIAN_FRONTEND: "noninteractive", NEEDRESTART_SUSPEND: "1" };
  const install = [
    "apt-get",
    "install",
    "--yes",
    "-o",
    "DPkg::Lock::Timeout=300",
    "--no-install-recommends",
    ...packages,
  ];
  await withProgress(`Installing ${packages.join(", ")}`, "once, about a minute", async () => {
    // One unreachable repository fails the update; the installation then says whether it mattered.
    await run("apt-get", ["update"], { env }).catch(() => undefined);
    await run("unshare", ["--mount", "sh", "-ec", WITHOUT_SERVICES, "sh", ...install], { env });
  });
}

/**
 * Debian's packages enable and start their services, and the sandbox runs a containerd of its own.
 * In a private mount namespace, this hides the programs through which they do so.
 */
const WITHOUT_SERVICES = `
  for program in deb-systemd-helper deb-systemd-invoke invoke-rc.d update-rc.d; do
    if file=$(command -v $program); then mount --bind /bin/true "$file"; fi
  done
  exec "$@"`;
