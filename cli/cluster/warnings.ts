/** What the kubelet and the controllers have said of an object, in events. */
import type { KubeObject } from "../../lib/kube/client.ts";
import type { Cause } from "../../model/kube/status.ts";
import { masked } from "../../model/values/secrecy.ts";

export type Warning = KubeObject & {
  involvedObject: { kind?: string; name?: string; uid?: string };
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
};

export function timeOf({ lastTimestamp, eventTime, metadata }: Warning): string {
  return lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? "";
}

/** Oldest first. An event's name ends in the nanosecond at which it was made, which settles a tie. */
export function warningsOf(objects: readonly KubeObject[], warnings: readonly Warning[]): Warning[] {
  const orderOf = (warning: Warning): string => `${timeOf(warning)} ${warning.metadata.name}`;
  return warnings
    .filter(({ involvedObject }) => objects.some(({ metadata }) => metadata.uid === involvedObject.uid))
    .sort((a, b) => (orderOf(a) < orderOf(b) ? -1 : 1));
}

/** Every boot has a closed port at first, and a startup probe that fails. */
const OF_ANY_BOOT = { message: /^Startup probe|probe failed.*(connection refused|EOF)/, forMs: 15_000 };

/** Why `pods` are not ready, in the kubelet's last words. */
export function explainWaiting(pods: readonly KubeObject[], warnings: readonly Warning[]): Partial<Cause> {
  const last = warningsOf(pods, warnings).findLast((warning) => warning.reason !== "FailedScheduling");
  const { reason, message = "", metadata } = last ?? {};
  const age = Date.now() - Date.parse(metadata?.creationTimestamp ?? "");
  if (reason === undefined || (OF_ANY_BOOT.message.test(message) && age < OF_ANY_BOOT.forMs)) return {};
  const said = `The kubelet says: ${String(masked(message.trim())).slice(0, 500)}`;
  return { reason: reason === "Unhealthy" ? "ProbeFailing" : reason, message: said };
}
