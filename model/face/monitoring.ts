/** A PodMonitor for the operator, and the alerts that read its metrics. */
import type { Manifest } from "../kube/manifest.ts";
import { selectorOf } from "../kube/objects.ts";
import type { MonitoringConfig } from "./config.ts";
import { NAMES } from "./contract.ts";

export const METRICS = {
  phase: "face_resource_phase",
  paused: "face_resource_paused",
  meshCaEnd: "face_mesh_ca_expiry_timestamp_seconds",
  replicaBehind: "face_replica_behind",
  litestreamRestarts: "face_litestream_restarts",
  backupLate: "face_backup_late",
  lastBackup: "face_backup_last_good_timestamp_seconds",
} as const;

export interface MonitoringOptions extends Partial<MonitoringConfig> {
  namespace: string;
}

export function buildMonitoring({ namespace, labels, meshCaWarningDays = 30 }: MonitoringOptions): Manifest[] {
  const name = NAMES.operator;
  const head = {
    apiVersion: "monitoring.coreos.com/v1",
    metadata: { name, namespace, labels: { ...selectorOf({ app: name, name, namespace }), ...labels } },
  };
  const here = `namespace="${namespace}"`;
  const alert = (title: string, expr: string, wait: string, severity: string, summary: string): object => ({
    alert: title,
    expr,
    for: wait,
    labels: { severity },
    annotations: { summary },
  });
  // The series is aggregated, so that a new operator pod does not restart an alert's `for` period.
  const byResource = (series: string): string => `max by (namespace, kind, name) (${series}) == 1`;
  const resource = "{{ $labels.kind }} {{ $labels.name }}";
  const rules = [
    alert(
      "FaceResourceDegraded",
      byResource(`${METRICS.phase}{${here},phase="Degraded"}`),
      "5m",
      "critical",
      `${resource} is Degraded; its status says why.`,
    ),
    alert(
      "FaceResourcePaused",
      byResource(`${METRICS.paused}{${here}}`),
      "1h",
      "warning",
      `${resource} has been paused for an hour.`,
    ),
    // The Prometheus Operator names a PodMonitor's job `<namespace>/<name>`.
    alert(
      "FaceOperatorDown",
      `absent(up{${here},job="${namespace}/${name}"} == 1)`,
      "5m",
      "critical",
      `The FACE operator in ${namespace} is down.`,
    ),
    alert(
      "FaceReplicaBehind",
      `max by (namespace, workload) (${METRICS.replicaBehind}{${here}}) == 1`,
      "0m",
      "critical",
      "The replica of {{ $labels.workload }} is behind or cannot be restored; facectl status says why.",
    ),
    alert(
      "FaceBackupLate",
      `max by (namespace) (${METRICS.backupLate}{${here}}) == 1`,
      "0m",
      "critical",
      `The last good backup of ${namespace} is too old; facectl status says why.`,
    ),
    alert(
      "FaceLitestreamRestarting",
      `max by (namespace, workload) (delta(${METRICS.litestreamRestarts}{${here}}[15m])) > 0`,
      "0m",
      "warning",
      "Litestream has restarted in {{ $labels.workload }}. Nothing is replicated while it is down.",
    ),
    alert(
      "FaceMeshCaExpiring",
      `min by (namespace) (${METRICS.meshCaEnd}{${here}}) - time() < ${meshCaWarningDays} * 86400`,
      "15m",
      "warning",
      `The mesh CA in ${namespace} ends within ${meshCaWarningDays} days. No backend boots after that.`,
    ),
  ];
  const selector = { matchLabels: selectorOf({ app: name, name, namespace }) };
  return [
    { ...head, kind: "PodMonitor", spec: { selector, podMetricsEndpoints: [{ port: "metrics" }] } },
    { ...head, kind: "PrometheusRule", spec: { groups: [{ name: `face-${namespace}`, rules }] } },
  ];
}
