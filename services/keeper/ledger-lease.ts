/** Reads and writes the workload's ledger. */
import type { KubeClient } from "../../lib/kube/client.ts";
import { retryOnConflict } from "../../lib/kube/conflict.ts";
import {
  LEASES,
  leaseTimeOf,
  LEDGER_ANNOTATION,
  ledgerOn,
  SERVED_ANNOTATION,
  type Ledger,
} from "../../model/face/database/ledger.ts";
import type { Settings } from "./settings.ts";

export interface LedgerStore {
  read: () => Promise<{ ledger: Ledger; hasServed: boolean }>;
  /** Writes what `change` makes of the ledger, unless it gives undefined. */
  update: (change: (ledger: Ledger) => Ledger | undefined) => Promise<void>;
}

export function ledgerLease(
  client: KubeClient,
  { workload: name, namespace, pod, placeId }: Pick<Settings, "workload" | "namespace" | "pod" | "placeId">,
): LedgerStore {
  const collection = { ...LEASES, namespace };
  const write: LedgerStore["update"] = async (change) => {
    const lease = await client.get(collection, name);
    const ledger = change(ledgerOn(lease));
    if (!ledger) return;
    const annotations = { [LEDGER_ANNOTATION]: JSON.stringify(ledger) };
    await client.apply(collection, name, {
      apiVersion: LEASES.apiVersion,
      kind: "Lease",
      metadata: { name, annotations, resourceVersion: lease?.metadata.resourceVersion },
      spec: { holderIdentity: pod, renewTime: leaseTimeOf(new Date()) },
    });
  };
  return {
    async read() {
      const lease = await client.get(collection, name);
      return { ledger: ledgerOn(lease), hasServed: lease?.metadata.annotations?.[SERVED_ANNOTATION] === placeId };
    },
    // The operator writes to the same Lease, though seldom.
    update: (change) => retryOnConflict(() => write(change)),
  };
}
