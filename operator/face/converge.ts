/** Applies one workload's objects, unless that would endanger its data or stop it for a pod that cannot start. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { readRollout, type Rollout } from "../../lib/kube/rollout.ts";
import { buildEvictionBlock, type BackendObjects } from "../../model/face/backend/objects.ts";
import { claimNameOf } from "../../model/face/backend/volumes.ts";
import { judgeClaim } from "../../model/face/database/claim.ts";
import { findLossOnStop, findRolloutBlocker } from "../../model/face/database/rollout-blocker.ts";
import { MESH_CA_HASH_ANNOTATION, SECRETS } from "../../model/face/contract.ts";
import { dataLocationOf } from "../../model/face/database/data-location.ts";
import { describeWaitForNode, findFilesNode, tieToNode, type FilesNode } from "../../model/face/database/files-node.ts";
import { keysIn } from "../../model/face/secrets/envelope-key.ts";
import { buildOperated } from "../../model/face/expand.ts";
import { KEYS_ANNOTATION } from "../../model/face/database/keeper.ts";
import type { WorkloadStatus } from "../../model/face/kinds.ts";
import { asAnnotations, type DataBinding } from "../../model/face/database/binding.ts";
import {
  CLAIM_AT_RISK,
  CLAIM_UNCHANGED,
  databaseStatusOf,
  SIDECARS_WAITING,
} from "../../model/face/database/status.ts";
import type { Workload } from "../../model/face/backend/workload.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import type { Cause } from "../../model/kube/status.ts";
import { SECRETS_ANNOTATION, secretValuesUsedBy } from "../../model/pod/inspect.ts";
import { withSidecarsOf } from "../../model/pod/sidecars.ts";
import { digestOf } from "../../model/values/digest.ts";
import { annotatePods } from "../runtime/annotate-pods.ts";
import { describeRefusal, isRejection } from "../runtime/begin.ts";
import { ensure, findConflict, ownedBy } from "../runtime/ownership.ts";
import { awaitCheckpoint } from "./checkpoint.ts";
import { ensureClaim } from "./claim.ts";
import {
  checkDataLocation,
  checkEnvelopeKey,
  checkPod,
  checkPrograms,
  checkSecrets,
  checkSecretValues,
  keysGivenTo,
  resolveVariable,
  type SecretLookup,
} from "./guards.ts";
import { asStatus, hasStarted, readBinding, saveBinding } from "./binding.ts";
import { degraded, warningsOf, type Report } from "./report.ts";
import { awaitSuccessor, endPendingRollout, templateIdOf } from "./successor.ts";
import { podsOf, type Resource, type View } from "./view.ts";
import { findStage } from "./move.ts";

export const APPLY_REFUSED = "ApplyRefused";

export async function converge(workload: Workload, resource: Resource, view: View): Promise<Report> {
  const { name, spec, replicas } = workload;
  const objects = buildOperated(workload);
  const live = view.deployments.get(name);
  const lease = view.leases.get(name);
  const pods = podsOf(name, view);
  const obstacle =
    checkPrograms(workload) ??
    findConflict(live, objects.deployment, resource) ??
    findNameConflict(objects, resource, view);
  if (obstacle) return degraded(obstacle);

  const stored = readBinding(resource.status, live, lease, pods);
  const stage = await findStage(workload, objects.deployment, stored, view);
  const binding = { ...stored, importFault: stage.importFault };
  const pod = stage.deployment.spec.template.spec;
  const verdict = inspect(workload, pod, binding, view);
  const database = databaseStatusOf(lease, pods, view.now());
  const claimName = claimNameOf(workload);
  const claim = objects.claim
    ? judgeClaim(claimName, view.claims.get(claimName), binding.volume, spec.acknowledge?.lostVolume)
    : {};
  const report = (outcome: Report, saved: DataBinding): Report => ({
    againMs: database.silentAt && database.silentAt - view.now().getTime(),
    ...outcome,
    facts: { ...verdict.facts, ...asStatus(saved) },
    warnings: {
      ...warningsOf(workload),
      ...database.warnings,
      [CLAIM_AT_RISK]: claim.deleting ?? claim.lost,
      ...outcome.warnings,
    },
  });

  const livePod = live?.spec.template.spec;
  const filesNode = findFilesNode(workload, pod, { lease, livePod, hold: database.hold });
  const built = tieToNode(stage.deployment, filesNode);
  const newest = stamp(built, verdict.next, view);
  const kept = stamp(withSidecarsOf(built, livePod), verdict.next, view);
  const isInUse = replicas > 0 && pods.some((pod) => hasStarted(pod) && !pod.metadata.deletionTimestamp);
  const deployment = isInUse && templateIdOf(kept) === templateIdOf(live) ? kept : newest;
  const waiting = templateIdOf(deployment) === templateIdOf(newest) ? undefined : SIDECARS_WAITING;
  const storage = { claim, database, acknowledge: spec.acknowledge };
  const stopsPod = replicas === 0 || templateIdOf(deployment) !== templateIdOf(live);
  const hold =
    verdict.danger ??
    stage.blocker ??
    findRolloutBlocker(storage, { stopsPod: stopsPod && live !== undefined, runs: replicas > 0 }) ??
    // A first Deployment is made even without its Secrets, so that the pod shows the cause as well.
    (live && verdict.lack);

  try {
    await saveBinding(workload, binding, view, verdict.hasWrongKey);
    await blockEvictions(findLossOnStop(storage) !== undefined, objects.deployment, resource, view);
    if (hold) await endPendingRollout(name, view);
    const successor = (): Promise<Report | undefined> => awaitSuccessor(workload, deployment, resource, view);
    const isServer = workload.role === "server";
    const wait = hold
      ? degraded(hold)
      : await (isServer ? awaitCheckpoint(deployment, resource, view, successor) : successor());
    if (wait) return report(wait, binding);

    const { client } = view.manager;
    const unchanged = objects.claim && !claim.lost ? await ensureClaim(objects.claim, resource, view) : undefined;
    await ensure(client, { cache: view.services, desired: objects.service }, resource);
    const applied = await ensure(client, { cache: view.deployments, desired: deployment }, resource);
    const next = {
      keys: verdict.next.keys,
      location: binding.location && verdict.next.location,
      volume: claim.volume,
      importFault: stage.importFault,
    };
    await saveBinding(workload, next, view);

    const cause = verdict.lack ?? (stopsPod ? undefined : database.hold);
    const rollout = readRollout(applied, pods, view.now());
    const rolled = describeRollout(rollout, workload, filesNode);
    const goesWell = rolled.phase === "Ready" || rolled.phase === "Provisioning";
    const outcome = cause ? degraded(cause) : ((goesWell ? stage.report : undefined) ?? rolled);
    return report({ ...outcome, warnings: { [CLAIM_UNCHANGED]: unchanged, [SIDECARS_WAITING.reason]: waiting } }, next);
  } catch (error) {
    if (!isRejection(error)) throw error;
    return report(degraded({ reason: APPLY_REFUSED, message: describeRefusal(error) }), binding);
  }
}

interface Verdict {
  /** Why a rollout would cut FACE off from its data, if it would. */
  danger?: Cause;
  /** Whether a new pod of the Deployment as it is now would lack a key of the data. */
  hasWrongKey?: boolean;
  /** Why a new pod could not start, if it could not. */
  lack?: Cause;
  /** What the data depends on once the pod is rolled. */
  next: DataBinding;
  facts: WorkloadStatus;
}

function inspect(workload: Workload, pod: V1PodSpec, binding: DataBinding, view: View): Verdict {
  const { cpu, memory } = workload.resources.requests;
  const facts = { allocatedCpu: cpu, allocatedMemory: memory };
  // No pod will start, so the guards wait until the workload is scaled up.
  if (workload.replicas === 0) return { next: binding, facts };

  const secrets: SecretLookup = (name) => view.secrets.get(name);
  const knownKeys = binding.keys.length > 0 ? binding.keys : keysIn(workload.controlPlane.status);
  const envelope = checkEnvelopeKey(workload, pod, knownKeys, secrets);
  const livePod = view.deployments.get(workload.name)?.spec.template.spec;
  const values = checkSecretValues(pod, secrets, view.now());
  return {
    danger: envelope.problem ?? checkDataLocation(workload, pod, binding) ?? checkPod(pod),
    hasWrongKey: checkEnvelopeKey(workload, livePod ?? pod, knownKeys, secrets).problem !== undefined,
    lack: checkSecrets(pod, secrets) ?? values.problem,
    next: { keys: envelope.keys, location: dataLocationOf(pod) },
    facts: { ...facts, meshCaExpiresAt: values.meshCaExpiresAt?.toISOString() },
  };
}

/** The budget's name is checked even while none is needed, so that it is free on the day that one is. */
function findNameConflict(
  { claim, service, deployment }: BackendObjects,
  owner: Resource,
  view: View,
): Cause | undefined {
  const budget = buildEvictionBlock(deployment);
  return (
    findConflict(view.services.get(service.metadata.name), service, owner) ??
    findConflict(view.budgets.get(budget.metadata.name), budget, owner) ??
    (claim && findConflict(view.claims.get(claim.metadata.name), claim, owner))
  );
}

/** Adds what the builder cannot know: the hashes of the Secrets, and what the data will depend on. */
function stamp(built: Deployment, { keys, location }: DataBinding, view: View): Deployment {
  const pod = built.spec.template.spec;
  const secrets: SecretLookup = (name) => view.secrets.get(name);
  const deployment = annotatePods(built, {
    [SECRETS_ANNOTATION]: digestOf(secretValuesUsedBy(pod, (name) => secrets(name)?.data)),
    [KEYS_ANNOTATION]: keysGivenTo(pod, secrets).join(),
    [MESH_CA_HASH_ANNOTATION]: digestOf(resolveVariable(pod, SECRETS.meshCa.cert, secrets) ?? ""),
  });
  return { ...deployment, metadata: { ...deployment.metadata, annotations: asAnnotations({ keys, location }) } };
}

/** The budget exists only while stopping the pod would lose data, so that it holds up no ordinary drain. */
async function blockEvictions(isNeeded: boolean, deployment: Deployment, owner: Resource, view: View): Promise<void> {
  const { manager, budgets } = view;
  if (isNeeded) await ensure(manager.client, { cache: budgets, desired: buildEvictionBlock(deployment) }, owner);
  else for (const budget of ownedBy(budgets, owner)) await manager.client.delete(budgets.collection, budget);
}

function describeRollout(rollout: Rollout, { replicas }: Workload, filesNode: FilesNode | undefined): Report {
  if (rollout.state !== "complete") {
    const { reason } = rollout;
    const message = filesNode && reason === "Unschedulable" ? describeWaitForNode(filesNode) : rollout.message;
    return { phase: rollout.state === "failing" ? "Degraded" : "Provisioning", reason, message };
  }
  return replicas === 0
    ? { phase: "Suspended", reason: "Suspended", message: "It is scaled to zero, as its spec asks." }
    : { phase: "Ready", reason: "Available", message: "The pods of this generation are ready." };
}
