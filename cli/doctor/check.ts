/** What the doctor's checks have in common. Each reads a Plan, and names no system. */
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { Health } from "../cluster/health.ts";

export interface Finding {
  /** What is wrong, in whole sentences. */
  what: string;
  /** How to fix it. This is absent if `what` already ends with the fix. */
  fix?: string;
  /** Events and the end of a log. */
  details?: string[];
}

/** What a check could not find out, and why. */
export interface Unchecked {
  unchecked: string;
}

export interface DoctorContext extends Health {
  stack: string;
  installation: LiveInstallation;
  interrupted: AbortSignal;
}

/** A check. It gives undefined if it does not apply to the stack. */
export type Check = (context: DoctorContext) => Promise<(Finding | Unchecked)[] | undefined>;

/** Whether a version such as `v1.34.3-eks` is earlier than `least`. An unreadable version gives false. */
export function isOlder(version: string, least: string): boolean {
  const [digits] = /\d+\.\d+(\.\d+)?/.exec(version) ?? [least];
  return digits.localeCompare(least, "en", { numeric: true }) < 0;
}

/** Whether the cluster has this namespace, as far as the caller can see. */
export function hasNamespace({ objects }: DoctorContext, namespace: string): boolean {
  return !objects.some(({ resource, state }) => resource === `Namespace/${namespace}` && state === "Missing");
}
