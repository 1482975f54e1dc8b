/** Turns what a reconcile found into the resource's status and events. */
import { isHandEdited } from "../../lib/kube/hand-edits.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import type { Phase, WorkloadStatus } from "../../model/face/kinds.ts";
import type { Workload } from "../../model/face/backend/workload.ts";
import type { Cause, Condition } from "../../model/kube/status.ts";
import { isPinned } from "../../model/pod/image.ts";
import { announce, buildCondition, writeStatus } from "../runtime/status.ts";
import type { View, Resource } from "./view.ts";

export interface Report extends Cause {
  phase: Phase;
  /** More fields for the status. A field that is left out keeps its value. */
  facts?: WorkloadStatus;
  /** Conditions that hold without changing the phase. */
  warnings?: Record<string, Cause | undefined>;
  /** How soon to reconcile again, if time alone may change the result. */
  againMs?: number;
}

const NO_FAULT: Cause = { reason: "NoFault", message: "Nothing is known to be wrong." };

export function degraded(cause: Cause): Report {
  return { phase: "Degraded", ...cause };
}

export function warningsOf({ spec, replicas }: Workload): Report["warnings"] {
  const mutable = "The image is a tag, so a restart may run other code. Pin it by digest.";
  const writers = `${replicas} pods share one raft id and one Litestream replica, which can lose data. Set replicas to 1.`;
  return {
    ImageMutable: isPinned(spec.image) ? undefined : { reason: "ImageIsTag", message: mutable },
    MultipleWriters: replicas > 1 ? { reason: "ReplicasAboveOne", message: writers } : undefined,
  };
}

/** The phase and the generation that it describes go in one write, so nobody reads an old Ready as new. */
export async function publish(
  report: Report,
  resource: Resource,
  cache: WatchCache<Resource>,
  view: View,
): Promise<void> {
  const { phase, facts, warnings = {} } = report;
  const build = (type: string, holds: boolean, cause: Cause): Condition =>
    buildCondition(resource, type, holds, cause, view.now());
  const isDegraded = phase === "Degraded";
  const conditions = [
    build("Ready", phase === "Ready", report),
    build("Degraded", isDegraded, isDegraded ? report : NO_FAULT),
    ...Object.entries(warnings).flatMap(([type, cause]) => (cause ? [build(type, true, cause)] : [])),
  ];
  const { generation } = resource.metadata;
  const reported = { phase, observedGeneration: generation, conditions, handEdited: isHandEdited(resource) };
  await writeStatus(view.manager, cache, resource, { ...resource.status, ...facts, ...reported });

  const isNew = (type: string, reason: string): boolean =>
    !resource.status?.conditions?.some((condition) => condition.type === type && condition.reason === reason);
  // Nothing has happened to a resource that starts out suspended.
  if (isNew("Ready", report.reason) && (resource.status || phase !== "Suspended"))
    await announce(view.manager, resource, isDegraded ? "Warning" : "Normal", report);
  for (const [type, cause] of Object.entries(warnings)) {
    // A tag is common enough in development that an event for each would drown the rest.
    if (cause && type !== "ImageMutable" && isNew(type, cause.reason))
      await announce(view.manager, resource, "Warning", cause);
  }
}
