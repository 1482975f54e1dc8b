/**
 * Reads and saves a workload's `DataBinding`: its envelope keys and its data's location. The status is the main copy.
 * The Deployment has a second, written with the pod template, in case the operator crashes before it writes the status.
 * The workload's Lease has a third, which outlives the resource.
 */
import type { KubeObject } from "../../lib/kube/client.ts";
import type { LiveDeployment, LivePod } from "../../lib/kube/rollout.ts";
import { NAMES } from "../../model/face/contract.ts";
import { placeIdOf } from "../../model/face/database/data-location.ts";
import { keysIn } from "../../model/face/secrets/envelope-key.ts";
import { LEDGERS_OWNER } from "../../model/face/database/keeper.ts";
import type { WorkloadStatus } from "../../model/face/kinds.ts";
import { LEASES, SERVED_ANNOTATION, WRONG_KEY_ANNOTATION } from "../../model/face/database/ledger.ts";
import { asAnnotations, bindingOn, type DataBinding } from "../../model/face/database/binding.ts";
import type { Workload } from "../../model/face/backend/workload.ts";
import { covers } from "../../model/kube/covers.ts";
import type { View } from "./view.ts";
import { buildNamed } from "../../model/face/build.ts";

/** Until a backend has started there is no data, so a wrong first endpoint can be corrected freely. */
export function readBinding(
  status: WorkloadStatus | undefined,
  deployment: LiveDeployment | undefined,
  lease: KubeObject | undefined,
  pods: LivePod[],
): DataBinding {
  const keys = keysIn(status);
  const copy = keys.length > 0 && status?.dataLocation ? undefined : bindingOn(deployment);
  const onLease = bindingOn(lease);
  return {
    keys: [keys, copy?.keys, onLease?.keys].find((copy) => copy?.length) ?? [],
    location: status?.dataLocation ?? (pods.some(hasStarted) ? copy?.location : undefined) ?? onLease?.location,
    volume: onLease?.volume,
    importFault: onLease?.importFault,
  };
}

/** Writes the Lease's copy, once there is data, and tells the keeper there whether the key is wrong. */
export async function saveBinding(
  { name, role }: Workload,
  value: DataBinding,
  { manager, leases }: View,
  hasWrongKey = false,
): Promise<void> {
  if (!value.location) return;
  const lease = leases.get(name);
  // This is written only once, since a place that the workload later moves to has had no data yet.
  const { hasDatabase } = buildNamed(value.location.build);
  const served = lease?.metadata.annotations?.[SERVED_ANNOTATION] ?? (hasDatabase && placeIdOf(value.location));
  const hadWrongKey = lease?.metadata.annotations?.[WRONG_KEY_ANNOTATION] !== undefined;
  const { apiVersion } = LEASES;
  const uid = leases.get(LEDGERS_OWNER)?.metadata.uid;
  const metadata = {
    name,
    ...(uid && { ownerReferences: [{ apiVersion, kind: "Lease", name: LEDGERS_OWNER, uid }] }),
    annotations: {
      ...asAnnotations(value),
      ...(role === "server" && served && { [SERVED_ANNOTATION]: served }),
      ...((hasWrongKey || hadWrongKey) && { [WRONG_KEY_ANNOTATION]: String(hasWrongKey) }),
    },
  };
  if (covers(lease, { metadata })) return;
  leases.note(await manager.client.apply(leases.collection, name, { apiVersion, kind: "Lease", metadata }));
}

export function asStatus({ keys: [current, ...retired], location }: DataBinding): WorkloadStatus {
  return {
    envelopeKeyFingerprint: current,
    retiredKeyFingerprints: retired.length > 0 ? retired : undefined,
    dataLocation: location,
  };
}

export function hasStarted(pod: LivePod): boolean {
  const backend = pod.status?.containerStatuses?.find(({ name }) => name === NAMES.backend);
  return Boolean(backend?.state?.running ?? backend?.state?.terminated ?? backend?.lastState?.terminated);
}
