/**
 * A control plane on host paths has its files on one node, which the scheduler does not know. Once a pod has been held
 * on another node, its Deployment is tied to the node with the files, as a claim on a local volume would tie it.
 */
import type { V1Affinity, V1PodSpec } from "@kubernetes/client-node";
import type { Manifest } from "../../kube/manifest.ts";
import { withPod, type Deployment } from "../../kube/objects.ts";
import type { Cause } from "../../kube/status.ts";
import type { Workload } from "../backend/workload.ts";
import { keeperVariableOf } from "./keeper-env.ts";
import { describeLeavingFiles, FILES_ON_OTHER_NODE, ledgerOn, lossTokenOf } from "./ledger.ts";

export interface FilesNode {
  node: string;
  /** The value of `acknowledge.lostRows` that lets the pod go elsewhere. */
  token: string;
}

export interface NodeFacts {
  lease: Manifest | undefined;
  livePod: V1PodSpec | undefined;
  /** Why the keeper of its pod does not let FACE start. */
  hold: Cause | undefined;
}

/** Gives the node that the workload's pod must be tied to, if any. */
export function findFilesNode(
  { role, spec }: Workload,
  pod: V1PodSpec,
  { lease, livePod, hold }: NodeFacts,
): FilesNode | undefined {
  const isNeeded = hold?.reason === FILES_ON_OTHER_NODE || livePod?.affinity?.nodeAffinity !== undefined;
  if (!isNeeded || role !== "server" || spec.storage) return undefined;
  const { places, current = "" } = ledgerOn(lease);
  const placeId = keeperVariableOf(pod, "PLACE") ?? "";
  const token = lossTokenOf(placeId, places[placeId]);
  const node = places[current]?.node;
  return node && spec.acknowledge?.lostRows !== token ? { node, token } : undefined;
}

export function requireNode(node: string | undefined): V1Affinity {
  const onNode = { matchFields: [{ key: "metadata.name", operator: "In", values: [node ?? ""] }] };
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onNode] } } };
}

export function tieToNode(deployment: Deployment, filesNode: FilesNode | undefined): Deployment {
  if (!filesNode) return deployment;
  const pod = deployment.spec.template.spec;
  return withPod(deployment, { ...pod, affinity: { ...pod.affinity, ...requireNode(filesNode.node) } });
}

export function describeWaitForNode({ node, token }: FilesNode): string {
  return (
    `Its files are on node ${node}, which cannot take the pod now. Bring that node back, uncordon it, or make room ` +
    `on it. ${describeLeavingFiles(token)}`
  );
}
