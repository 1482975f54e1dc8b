/** The backend's volumes, and the two init containers that make its user their owner. */
import type { V1Container, V1EnvVar, V1PodSecurityContext, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { confined, runAs, runAsVolumeOwner } from "../../pod/hardening.ts";
import { BACKEND_UID, PATHS } from "../contract.ts";
import { folderOf, replicaLocationOf } from "../database/data-location.ts";
import { databaseVolumeOf } from "../database/keeper.ts";
import type { Workload } from "./workload.ts";

export interface BackendVolumes {
  volumes: V1Volume[];
  mounts: V1VolumeMount[];
  /** The entry of `mounts` that holds the database. */
  data: V1VolumeMount;
  securityContext: V1PodSecurityContext;
  ownershipSteps: Pick<V1Container, "name" | "command" | "volumeMounts" | "securityContext">[];
}

interface Directory {
  name: string;
  path: string;
  hostBase: string;
  mode: string;
  /** The ownership step that prepares the directory. Each extra step would add a second to every start. */
  step: string;
  /** The path of its subfolder below the workload's folder, or an empty text. */
  below: string;
}

const DATA = "data";
const STATE = "state";

export function claimNameOf({ name }: Pick<Workload, "name">): string {
  return `${name}-${STATE}`;
}

export function buildBackendVolumes(workload: Workload, env: readonly V1EnvVar[]): BackendVolumes {
  const isEphemeral = databaseVolumeOf(workload) === "emptyDir";
  const place = `/${folderOf(replicaLocationOf(env))}`;
  const directories: Directory[] = [
    { name: DATA, path: PATHS.data, hostBase: PATHS.hostData, mode: "0700", step: "connections", below: place },
    {
      name: "connections",
      path: PATHS.connections,
      hostBase: PATHS.hostConnections,
      mode: "0700",
      step: "connections",
      below: "",
    },
    { name: "raft", path: PATHS.raft, hostBase: PATHS.hostRaft, mode: "0750", step: "raft", below: "" },
  ].slice(isEphemeral ? 1 : 0);
  const persistent = (workload.spec.storage ? onClaim : onHostPaths)(workload, directories);
  const data = persistent.mounts.find(({ mountPath }) => mountPath === PATHS.data);
  if (data) return { ...persistent, data };
  const ephemeral = { name: DATA, mountPath: PATHS.data };
  return {
    ...persistent,
    volumes: [{ name: DATA, emptyDir: {} }, ...persistent.volumes],
    mounts: [ephemeral, ...persistent.mounts],
    data: ephemeral,
  };
}

function buildOwnershipSteps(
  directories: readonly Directory[],
  script: (directory: Directory) => string,
  rest: (mounted: Directory[]) => Pick<V1Container, "volumeMounts" | "securityContext">,
): BackendVolumes["ownershipSteps"] {
  return [...Map.groupBy(directories, ({ step }) => step)].map(([step, ofStep]) => ({
    name: `${step}-perms`,
    command: ["sh", "-c", ofStep.map(script).join(" && ")],
    ...rest(ofStep),
  }));
}

function onHostPaths(workload: Workload, directories: readonly Directory[]): Omit<BackendVolumes, "data"> {
  const member = workload.role === "server" ? `member-${workload.spec.raftNodeId}` : "runner";
  const asRoot = confined({
    runAsNonRoot: false,
    runAsUser: 0,
    readOnlyRootFilesystem: true,
    capabilities: { drop: ["ALL"], add: ["CHOWN", "FOWNER"] },
  });
  const mountOf = ({ name, path }: Directory): V1VolumeMount => ({ name, mountPath: path });
  return {
    volumes: directories.map(({ name, hostBase, below }) => ({
      name,
      hostPath: {
        // The database's path has no Raft member in it, so it stays the same when `raftNodeId` changes.
        path: `${hostBase}/${workload.namespace}/${workload.name}${below || `/${member}`}`,
        type: "DirectoryOrCreate",
      },
    })),
    mounts: directories.map(mountOf),
    securityContext: runAs(BACKEND_UID),
    ownershipSteps: buildOwnershipSteps(
      directories,
      ({ path, mode }) => `chown ${BACKEND_UID}:${BACKEND_UID} ${path} && chmod ${mode} ${path}`,
      (mounted) => ({ volumeMounts: mounted.map(mountOf), securityContext: asRoot }),
    ),
  };
}

/** The root folder of a claim belongs to root, so the backend's user makes its own directory for each mount. */
function onClaim(workload: Workload, directories: readonly Directory[]): Omit<BackendVolumes, "data"> {
  return {
    volumes: [{ name: STATE, persistentVolumeClaim: { claimName: claimNameOf(workload) } }],
    mounts: directories.map(({ name, path, below }) => ({ name: STATE, mountPath: path, subPath: name + below })),
    securityContext: runAsVolumeOwner(BACKEND_UID),
    ownershipSteps: buildOwnershipSteps(
      directories,
      // The fifth digit makes GNU chmod clear the set-group-id bit that fsGroup passes down.
      ({ name, below, mode }) => `mkdir -p /${STATE}/${name}${below} && chmod 0${mode} /${STATE}/${name}${below}`,
      () => ({
        volumeMounts: [{ name: STATE, mountPath: `/${STATE}` }],
        securityContext: confined({ readOnlyRootFilesystem: true }),
      }),
    ),
  };
}
