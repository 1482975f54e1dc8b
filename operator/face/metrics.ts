/** What the alerts read. All of it comes from the caches, so no other exporter is needed. */
import type { KubeObject } from "../../lib/kube/client.ts";
import { isBackupLate } from "../../model/face/backup/freshness.ts";
import { BACKUP_LEASE, stateOn } from "../../model/face/backup/state.ts";
import { NAMES } from "../../model/face/contract.ts";
import { PHASES } from "../../model/face/kinds.ts";
import { METRICS } from "../../model/face/monitoring.ts";
import { REPLICA_BEHIND, databaseStatusOf } from "../../model/face/database/status.ts";
import { INSTANCE_LABEL } from "../../model/kube/objects.ts";
import { isPaused } from "../runtime/status.ts";
import type { View, Resource } from "./view.ts";

type Sample = [labels: string[], value: number];

export function exposeMetrics(view: View): void {
  const { controlPlanes, faceInstances, pods, leases, deployments, now } = view;
  const { metrics } = view.manager;
  const eachResource = (name: string, help: string, labels: string[], read: (resource: Resource) => Sample[]): void =>
    metrics.gauge(name, help, ["kind", "name", ...labels], () =>
      [...controlPlanes.values(), ...faceInstances.values()].flatMap((resource) =>
        read(resource).map(([labelValues, value]): Sample => [
          [resource.kind, resource.metadata.name, ...labelValues],
          value,
        ]),
      ),
    );
  eachResource(METRICS.phase, "1 for the phase that a resource is in.", ["phase"], ({ status }) =>
    PHASES.map((phase) => [[phase], Number(status?.phase === phase)]),
  );
  eachResource(METRICS.paused, "1 while a resource is paused.", [], (resource) => [[[], Number(isPaused(resource))]]);
  eachResource(METRICS.meshCaEnd, "When a resource's mesh CA ends.", [], ({ status }) =>
    status?.meshCaExpiresAt ? [[[], Date.parse(status.meshCaExpiresAt) / 1000]] : [],
  );
  // This reads the ledgers, so it covers the static runner too. It skips a ledger whose workload is gone.
  metrics.gauge(METRICS.replicaBehind, "1 while a replica is not known to be whole and current.", ["workload"], () => {
    const running = pods.values();
    return leases.values().flatMap((lease): Sample[] => {
      const { name } = lease.metadata;
      return deployments.get(name)
        ? [[[name], databaseStatusOf(lease, running, now()).warnings[REPLICA_BEHIND] ? 1 : 0]]
        : [];
    });
  });
  const ofBackups = (name: string, help: string, read: (lease: KubeObject) => number): void =>
    metrics.gauge(name, help, [], () =>
      [leases.get(BACKUP_LEASE) ?? []].flat().map((lease): Sample => [[], read(lease)]),
    );
  ofBackups(METRICS.backupLate, "1 while the last good backup is too old.", (lease) =>
    Number(isBackupLate(lease, now())),
  );
  ofBackups(
    METRICS.lastBackup,
    "When the last good backup began, or 0.",
    (lease) => Date.parse(stateOn(lease).lastGood?.at ?? "") / 1000 || 0,
  );
  metrics.gauge(METRICS.litestreamRestarts, "Restarts of Litestream in a pod.", ["workload", "workload_pod"], () =>
    pods.values().flatMap(({ metadata, status }): Sample[] => {
      const sidecar = status?.initContainerStatuses?.find(({ name }) => name === NAMES.litestream);
      return sidecar ? [[[metadata.labels?.[INSTANCE_LABEL] ?? "", metadata.name], sidecar.restartCount]] : [];
    }),
  );
}
