/** Reads the warning events that the kubelet and the controllers report about an object. */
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

function timeOf({ lastTimestamp, eventTime, metadata }: Warning): string {
  return lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? "";
}

/** Gives the objects' warnings, oldest first. An event's name ends in its time in nanoseconds, which breaks ties. */
export function warningsOf(objects: readonly KubeObject[], warnings: readonly Warning[]): Warning[] {
  const orderOf = (warning: Warning): string => `${timeOf(warning)} ${warning.metadata.name}`;
  return warnings
    .filter(({ involvedObject }) => objects.some(({ metadata }) => metadata.uid === involvedObject.uid))
    .sort((a, b) => (orderOf(a) < orderOf(b) ? -1 : 1));
}

/** The probe failures that are normal while a container starts: a closed port, and a failing startup probe. */
const STARTUP_WARNINGS = { message: /^Startup probe|probe failed.*(connection refused|EOF)/, forMs: 15_000 };

/** Says why `pods` are not ready, quoting the kubelet's latest warning. */
export function explainWaiting(pods: readonly KubeObject[], warnings: readonly Warning[]): Partial<Cause> {
  const last = warningsOf(pods, warnings).findLast((warning) => warning.reason !== "FailedScheduling");
  const { reason, message = "", metadata } = last ?? {};
  const age = Date.now() - Date.parse(metadata?.creationTimestamp ?? "");
  if (reason === undefined || (STARTUP_WARNINGS.message.test(message) && age < STARTUP_WARNINGS.forMs)) return {};
  const said = `The kubelet says: ${String(masked(message.trim())).slice(0, 500)}`;
  return { reason: reason === "Unhealthy" ? "ProbeFailing" : reason, message: said };
}
