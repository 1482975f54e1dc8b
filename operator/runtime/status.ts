import type { KubeObject } from "../../lib/kube/client.ts";
import { isHandEdited } from "../../lib/kube/hand-edits.ts";
import { EVENTS } from "../../lib/kube/types.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { messageOf } from "../../lib/process/log.ts";
import { PAUSED_ANNOTATION, type Cause, type Condition } from "../../model/kube/status.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import type { Manager } from "./manager.ts";

export type WithConditions = KubeObject & { status?: { conditions?: Condition[]; observedGeneration?: number } };

export function isPaused(resource: KubeObject): boolean {
  return resource.metadata.annotations?.[PAUSED_ANNOTATION]?.toLowerCase() === "true";
}

/** A condition keeps its `lastTransitionTime` while its status is the same, so an unchanged status is equal. */
export function buildCondition(
  resource: WithConditions,
  type: string,
  holds: boolean,
  { reason, message }: Cause,
  now: Date,
): Condition {
  const status = holds ? "True" : "False";
  const before = resource.status?.conditions?.find(
    (condition) => condition.type === type && condition.status === status,
  );
  const lastTransitionTime = before?.lastTransitionTime ?? now.toISOString().replace(/\.\d+Z$/, "Z");
  return { type, status, reason, message, observedGeneration: resource.metadata.generation, lastTransitionTime };
}

/** Writes `status` unless the resource has it already. */
export async function writeStatus<T extends KubeObject>(
  manager: Manager,
  cache: WatchCache<T>,
  resource: T,
  status: object,
): Promise<void> {
  if (canonicalJson(resource.status) === canonicalJson(status)) return;
  cache.note((await manager.client.replaceStatus(cache.collection, resource, status)) as T);
}

/** Adds the condition Paused. The rest of the status keeps its old generation, since nothing newer was applied. */
export async function publishPaused<T extends WithConditions>(
  manager: Manager,
  cache: WatchCache<T>,
  resource: T,
  now: Date,
): Promise<void> {
  const cause = {
    reason: "Paused",
    message: `Nothing is reconciled. Remove the annotation ${PAUSED_ANNOTATION} to go on.`,
  };
  const before = resource.status?.conditions ?? [];
  const others = before.filter(({ type }) => type !== "Paused");
  const conditions = [...others, buildCondition(resource, "Paused", true, cause, now)];
  await writeStatus(manager, cache, resource, { ...resource.status, conditions, handEdited: isHandEdited(resource) });
  if (others.length === before.length) await announce(manager, resource, "Normal", cause);
}

/** Logs what happened and records an Event. An Event that cannot be written is not worth a retry. */
export async function announce(
  manager: Manager,
  resource: KubeObject,
  type: "Normal" | "Warning",
  cause: Cause,
): Promise<void> {
  const { apiVersion, kind, metadata } = resource;
  const { name, namespace, uid } = metadata;
  manager.log(type === "Normal" ? "info" : "warn", cause.message, { kind, name, reason: cause.reason });
  const now = new Date().toISOString();
  const event = {
    metadata: { generateName: `${name}.` },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    type,
    reason: cause.reason,
    message: cause.message,
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
    source: { component: manager.name },
  };
  await manager.client.create({ ...EVENTS, namespace }, event).catch((error: unknown) => {
    manager.log("warn", "could not record an event", { kind, name, error: messageOf(error) });
  });
}
