/** The backend's volumes, and the two init containers that hand them to its user. */
import type { V1Container, V1PodSecurityContext, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { confined, runAs, runAsVolumeOwner } from "../pod/hardening.ts";
import { BACKEND_UID, PATHS } from "./contract.ts";
import type { Workload } from "./workload.ts";

export interface BackendVolumes {
  volumes: V1Volume[];
  mounts: V1VolumeMount[];
  securityContext: V1PodSecurityContext;
  ownershipSteps: Pick<V1Container, "name" | "command" | "volumeMounts" | "securityContext">[];
}

export const DATA_MOUNT: V1VolumeMount = { name: "data", mountPath: PATHS.data };
const DATA_VOLUME: V1Volume = { name: DATA_MOUNT.name, emptyDir: {} };

const DIRECTORIES = [
  { name: "connections", path: PATHS.connections, hostBase: PATHS.hostConnections, mode: "0700" },
  { name: "raft", path: PATHS.raft, hostBase: PATHS.hostRaft, mode: "0750" },
];

export function claimNameOf(workload: Workload): string {
  return `${workload.name}-state`;
}

export function buildBackendVolumes(workload: Workload): BackendVolumes {
  return workload.spec.storage ? onClaim(workload) : onHostPaths(workload);
}

function onHostPaths(workload: Workload): BackendVolumes {
  const member = workload.role === "server" ? `member-${workload.spec.raftNodeId}` : "runner";
  const directory = `${workload.namespace}/${workload.name}/${member}`;
  const asRoot = confined({
    runAsNonRoot: false,
    runAsUser: 0,
    capabilities: { drop: ["ALL"], add: ["CHOWN", "FOWNER"] },
  });
  return {
    volumes: [
      DATA_VOLUME,
      ...DIRECTORIES.map(({ name, hostBase }) => ({
        name,
        hostPath: { path: `${hostBase}/${directory}`, type: "DirectoryOrCreate" },
      })),
    ],
    mounts: [DATA_MOUNT, ...DIRECTORIES.map(({ name, path }) => ({ name, mountPath: path }))],
    securityContext: runAs(BACKEND_UID),
    ownershipSteps: DIRECTORIES.map(({ name, path, mode }) => ({
      name: `${name}-perms`,
      command: ["sh", "-c", `chown ${BACKEND_UID}:${BACKEND_UID} ${path} && chmod ${mode} ${path}`],
      volumeMounts: [{ name, mountPath: path }],
      securityContext: asRoot,
    })),
  };
}

/** A claim's root stays root's, so the backend's user makes a directory of its own for each mount. */
function onClaim(workload: Workload): BackendVolumes {
  const volume = "state";
  return {
    volumes: [DATA_VOLUME, { name: volume, persistentVolumeClaim: { claimName: claimNameOf(workload) } }],
    mounts: [DATA_MOUNT, ...DIRECTORIES.map(({ name, path }) => ({ name: volume, mountPath: path, subPath: name }))],
    securityContext: runAsVolumeOwner(BACKEND_UID),
    ownershipSteps: DIRECTORIES.map(({ name, mode }) => ({
      name: `${name}-perms`,
      // The fifth digit makes GNU chmod clear the set-group-id bit that fsGroup passes down.
      command: ["sh", "-c", `mkdir -p /${volume}/${name} && chmod 0${mode} /${volume}/${name}`],
      volumeMounts: [{ name: volume, mountPath: `/${volume}` }],
      securityContext: confined(),
    })),
  };
}
