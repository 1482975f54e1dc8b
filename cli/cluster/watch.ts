/** Follows the workloads during an update, and finds the one that will never become ready. */
import { setTimeout as sleep } from "node:timers/promises";
import type { EngineEvent } from "@pulumi/pulumi/automation/index.js";
import { statusesOf } from "../../lib/kube/rollout.ts";
import { EXTERNAL_SECRETS } from "../../model/config/external-secrets.ts";
import { idOf } from "../../model/kube/manifest.ts";
import type { Plan } from "../../model/plan/types.ts";
import { stepsOf } from "../project/steps.ts";
import type { LiveInstallation } from "./live-installation.ts";
import { findUnready } from "./objects.ts";
import type { Say } from "./session.ts";
import { readWorkloads, type WorkloadState } from "./workloads.ts";

const POLL_MS = 1000;

/** How long a workload may keep failing. It allows for a retried pull or start, so a brief fault stops nothing. */
export const PATIENCE_SECONDS = 15;

/** An autoscaler or a returning node may clear these with no change to the stack. */
const MAY_CLEAR = ["Unschedulable", "PreviousPodStuck", "NodeLost"];

export function isFailing({ phase, reason = "" }: WorkloadState): boolean {
  return (phase === "Degraded" || phase === "Paused") && !MAY_CLEAR.includes(reason);
}

export class RolloutWatch {
  /** The objects that Pulumi is waiting for, by URN. Only these can stop the update; others may have failed before. */
  readonly #awaited = new Map<string, string>();
  readonly #shown = new Map<string, string>();
  readonly #stuckSince = new Map<string, number>();
  /** Why an ExternalSecret that the update has waited for is not ready. That may clear, so it stops nothing. */
  readonly unsynced = new Map<string, string>();
  readonly #installation: LiveInstallation;
  readonly #plan: Plan;
  readonly #say: Say;

  constructor(installation: LiveInstallation, plan: Plan, say: Say) {
    this.#installation = installation;
    this.#plan = plan;
    this.#say = say;
  }

  observe(event: EngineEvent): void {
    for (const { operation, urn, resource } of stepsOf([event])) {
      if (operation !== "same" && operation !== "delete") this.#awaited.set(urn, resource);
    }
    this.#awaited.delete((event.resOutputsEvent ?? event.resOpFailedEvent)?.metadata.urn ?? "");
  }

  /** Resolves with a workload that is stuck, or with nothing once `ended` fires. */
  async run(ended: AbortSignal): Promise<WorkloadState | undefined> {
    for (;;) {
      const isLast = ended.aborted;
      // The update goes on whether or not it can be watched.
      const workloads = await readWorkloads(this.#installation, this.#plan).catch(() => []);
      for (const workload of workloads) this.#show(workload);
      await this.#showExternalSecrets().catch(() => undefined);
      const stuck = workloads.filter((workload) => this.#isStuck(workload))[0];
      if (isLast) return undefined;
      if (stuck) return stuck;
      await sleep(POLL_MS, undefined, { signal: ended }).catch(() => undefined);
    }
  }

  #show({ name, phase, reason, message, remarks }: WorkloadState): void {
    const line = `  ${name}: ${phase}${message ? `. ${message}` : ""}`;
    const before = this.#shown.get(name);
    const now = `${phase} ${reason ?? ""}`;
    if (before !== undefined && before !== now) this.#say(line);
    this.#shown.set(name, now);
    for (const remark of remarks.filter(({ isUnfinished }) => !isUnfinished)) {
      const key = `${name} ${remark.reason}`;
      // A notice from before the update is not shown, but a fault is.
      const isReportable = this.#shown.get(key) !== remark.message && (before !== undefined || remark.isFault);
      if (isReportable) this.#say(`  ${name}: ${remark.message}`);
      this.#shown.set(key, remark.message);
    }
  }

  async #showExternalSecrets(): Promise<void> {
    const awaited = new Set([...this.#awaited.values(), ...this.unsynced.keys()]);
    for (const { object } of this.#plan.declared) {
      const id = idOf(object);
      if (object.kind !== "ExternalSecret" || !awaited.has(id)) continue;
      const { name, namespace = "" } = object.metadata;
      const live = await this.#installation.get({ ...EXTERNAL_SECRETS, namespace }, name);
      const fault = live && findUnready(live)?.message;
      const message = fault && `${fault}. Its events say more: kubectl -n ${namespace} describe externalsecret ${name}`;
      if (message && message !== this.unsynced.get(id)) this.#say(`  ${message}`);
      if (message) this.unsynced.set(id, message);
      else this.unsynced.delete(id);
    }
  }

  #isStuck(workload: WorkloadState): boolean {
    const { name, resource } = workload;
    if (!isFailing(workload) || ![...this.#awaited.values()].includes(resource)) {
      this.#stuckSince.delete(name);
      return false;
    }
    const since = this.#stuckSince.get(name) ?? Date.now();
    this.#stuckSince.set(name, since);
    return Date.now() - since >= PATIENCE_SECONDS * 1000;
  }
}

/** The end of the log of the container that keeps failing, if there is one. */
export async function failingLogOf(
  installation: LiveInstallation,
  { pods }: WorkloadState,
  count?: number,
): Promise<string[]> {
  for (const pod of pods.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const failing = statusesOf(pod).find(({ ready, restartCount }) => !ready && restartCount > 0);
    if (!failing) continue;
    // The kubelet may have just replaced, or removed, the run that is asked for.
    for (const previous of [false, true]) {
      const lines = await installation.lastLogLines(pod, failing.name, previous, count).catch(() => []);
      if (lines.some((line) => line && !line.startsWith("unable to retrieve"))) return lines;
    }
  }
  return [];
}
