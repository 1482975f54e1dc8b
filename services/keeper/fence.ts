/** Keeps FACE from starting while an earlier pod, a checkpoint or a restore may be using its data, or its key is wrong. */
import type { KubeClient } from "../../lib/kube/client.ts";
import { isAlive, type LivePod } from "../../lib/kube/rollout.ts";
import { PODS } from "../../lib/kube/types.ts";
import { describeRestore, holdsWriters } from "../../model/face/backup/restore-record.ts";
import { BACKUP_LEASE, holdOn, stateOn } from "../../model/face/backup/state.ts";
import { LEASES, WRONG_KEY_ANNOTATION } from "../../model/face/database/ledger.ts";
import type { Settings } from "./settings.ts";
import { Held } from "./start.ts";

/** A new pod reads the envelope key's Secret as it is, and FACE would seal new data with whatever that holds. */
export async function refuseWrongKey(client: KubeClient, { namespace, workload }: Settings): Promise<void> {
  const lease = await client.get({ ...LEASES, namespace }, workload);
  if (lease?.metadata.annotations?.[WRONG_KEY_ANNOTATION] === "true")
    throw new Held({ reason: "WaitingForKey", message: "It waits until the envelope key of its data is back." });
}

export async function isHeldForBackup(
  client: KubeClient,
  { namespace }: Pick<Settings, "namespace">,
): Promise<boolean> {
  const lease = await client.get({ ...LEASES, namespace }, BACKUP_LEASE);
  const { restore } = stateOn(lease);
  if (restore && holdsWriters(restore))
    throw new Held({ reason: "RestoreUnfinished", message: describeRestore(restore) });
  return holdOn(lease, Date.now()) !== undefined;
}

/**
 * Whether another pod of the workload, older or stopping, may still write. Of any two pods, one waits. This is for a
 * cluster that refuses the anti-affinity which otherwise keeps one writer.
 */
export async function isPreceded(client: KubeClient, { namespace, run, fence }: Settings): Promise<boolean> {
  if (!fence) return false;
  const { items } = await client.list<LivePod>({ ...PODS, namespace }, { labelSelector: fence });
  const rankOf = ({ metadata }: LivePod): string => `${metadata.creationTimestamp ?? ""} ${metadata.name}`;
  const self = items.find(({ metadata }) => metadata.uid === run);
  return (
    !self ||
    items.some(
      (pod) => pod !== self && isAlive(pod) && Boolean(pod.metadata.deletionTimestamp ?? rankOf(pod) < rankOf(self)),
    )
  );
}
