/** Turns what a reconcile found into the status and the events that upstream documents. */
import { isHandEdited } from "../../lib/kube/hand-edits.ts";
import { TIERS, workloadName, type Tier } from "../../model/frontier/contract.ts";
import type { FrontierStatus } from "../../model/frontier/kind.ts";
import type { Condition } from "../../model/kube/status.ts";
import { announce, buildCondition, writeStatus } from "../runtime/status.ts";
import { countReady } from "./deployments.ts";
import type { Findings } from "./redis.ts";
import type { Report } from "./step.ts";
import type { Resource, View } from "./view.ts";

/** Each condition is true in the phase `holdsIn`, and has a reason for each phase. */
const CONDITIONS = {
  Available: { holdsIn: "Running", Running: "AllComponentsReady", Pending: "ComponentsNotReady" },
  Progressing: { holdsIn: "Pending", Running: "ReconcileSucceeded", Pending: "ReconcileInProgress" },
  Degraded: { holdsIn: "Failed", Running: "AllComponentsReady", Pending: "ReconcileInProgress" },
} as const;

/** The phase, the counts and the generation that they describe go in one write. */
export async function publish(report: Report, resource: Resource, view: View, redis: Findings = {}): Promise<void> {
  const { phase, message } = report;
  const unreached = redis.unreached === undefined ? undefined : { reason: "RedisUnreached", message: redis.unreached };
  const { metadata, status: before = {} } = resource;
  const ready = (tier: Tier): number => countReady(workloadName(metadata.name, tier), view);
  const status: FrontierStatus = {
    phase,
    message,
    observedGeneration: metadata.generation,
    frontierReadyReplicas: ready("frontier"),
    frontlasReadyReplicas: ready("frontlas"),
    conditions: [
      ...buildConditions(report, resource, view.now()),
      ...(unreached ? [buildCondition(resource, "RecordsUnchecked", true, unreached, view.now())] : []),
    ],
    frontlasRestartedAt: redis.frontlasRestartedAt ?? before.frontlasRestartedAt,
    firstAvailableAt: before.firstAvailableAt ?? (phase === "Running" ? view.now().toISOString() : undefined),
    handEdited: isHandEdited(resource),
  };
  await writeStatus(view.manager, view.clusters, resource, status);

  if (report.phase === "Failed" && message !== before.message)
    await announce(view.manager, resource, "Warning", report);
  if (phase === "Running" && !before.firstAvailableAt) {
    const counts = TIERS.map((tier) => {
      const wanted = view.deployments.get(workloadName(metadata.name, tier))?.spec.replicas ?? 0;
      return `${tier} ${ready(tier)}/${wanted}`;
    });
    const cause = { reason: "Available", message: `Ready pods: ${counts.join(", ")}.` };
    await announce(view.manager, resource, "Normal", cause);
  }
}

function buildConditions({ phase, message }: Report, resource: Resource, now: Date): Condition[] {
  return Object.entries(CONDITIONS).map(([type, reasons]) => {
    const holds = reasons.holdsIn === phase;
    const reason = phase === "Failed" ? "ReconcileFailed" : reasons[phase];
    const cause = { reason, message: type === "Degraded" && !holds ? "" : message };
    return buildCondition(resource, type, holds, cause, now);
  });
}
