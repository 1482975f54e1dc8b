/** The status of stacks: a line for each, the workloads of a single one, and under those what to do next. */
import { abridgeRelease, describeRelease, withoutBuild, type Release } from "../../model/config/release.ts";
import type { Remark } from "../../model/plan/types.ts";
import type { Health } from "../cluster/health.ts";
import { isFaulty, unreadKindsOf, type ObjectState } from "../cluster/objects.ts";
import { unrecordedImagesIn } from "../cluster/release.ts";
import { isSettled, type WorkloadState } from "../cluster/workloads.ts";
import { describeAge } from "../output/age.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { abridge } from "../output/list.ts";
import { formatNote, formatTable, type TableOptions } from "../output/table.ts";

/** The most urgent comes first. */
const HEALTHS = ["Unhealthy", "Unreachable", "Invalid", "Not deployed", "Suspended", "Healthy"] as const;

export interface StackStatus extends Partial<Pick<Health, "running" | "unfinished">>, Pick<Remark, "backup"> {
  stack: string;
  health: (typeof HEALTHS)[number];
  exitCode: ExitCode;
  error?: string;
  wave?: number;
  frozen?: string;
  /** The release of the last update that succeeded. */
  release?: Release;
  since?: string;
  /** The version of face-infra that made that update. */
  version?: string;
  /** The release in the stack file, if it differs from the deployed one. */
  fileRelease?: Release;
  meshCaExpiresAt?: string;
  workloads: Omit<WorkloadState, "isOperated" | "pods" | "current" | "planned" | "deployed" | "meshCaExpiresAt">[];
  /** The objects whose state is not `Present`. */
  objects: Omit<ObjectState, "live">[];
}

const HEADINGS = ["STACK", "HEALTH", "RELEASE", "AGE", "WAVE", "FROZEN", "BACKUP", "FACE-INFRA", "MESH CA ENDS"];
const STACKS_NAMED = 3;

export function formatStatus(all: readonly StackStatus[], options: TableOptions = {}): string {
  const urgency = ({ health, unfinished }: StackStatus): number => HEALTHS.indexOf(health) - (unfinished ? 1.5 : 0);
  const stacks = all.toSorted((a, b) => urgency(a) - urgency(b));
  const isFleet = stacks.length > 1;
  const summary = formatTable([HEADINGS, ...stacks.map((status) => summaryOf(status, options))], {
    ...options,
    onlyWide: isFleet ? ["AGE", "MESH CA ENDS"] : ["MESH CA ENDS"],
  });
  const withNotes = (tables: string[], notes: string[]): string =>
    [...tables, notes.map((note) => formatNote(note, options)).join("\n")].filter(Boolean).join("\n\n");
  if (isFleet && !options.wide) return withNotes([summary], reasonsIn(stacks));

  const rows = stacks.flatMap((status) => workloadRowsOf(status).map((row) => [status.stack, ...row]));
  const details = [["STACK", "WORKLOAD", "PHASE", "NOTES"], ...rows].map((row) => row.slice(isFleet ? 0 : 1));
  const advice = stacks.flatMap((status) => adviceOn(status).map((line) => `${status.stack}: ${line}`));
  return withNotes(rows.length > 0 ? [summary, formatTable(details, options)] : [summary], advice);
}

function summaryOf(status: StackStatus, { wide }: TableOptions): string[] {
  const { stack, health, release, since, running = {}, wave, frozen, backup, version, meshCaExpiresAt } = status;
  const unrecordedImages = unrecordedImagesIn(running, release ?? {});
  const isMixed = Object.keys(unrecordedImages).length > 0;
  const lastBackup = backup?.lastGoodAt ? ageOf(backup.lastGoodAt) : "none";
  return [
    stack,
    health,
    release ? (wide ? describeRelease : abridgeRelease)({ ...release, ...unrecordedImages }) : "-",
    since && !isMixed ? ageOf(since) : "-",
    String(wave ?? "-"),
    frozen ? "yes" : "-",
    backup ? lastBackup : "-",
    version ?? (release ? "older" : "-"),
    meshCaExpiresAt?.slice(0, 10) ?? "-",
  ];
}

function ageOf(time: string): string {
  return describeAge(Date.now() - Date.parse(time));
}

/** Gives one reason for each stack that needs attention. Stacks that have the same one share its line. */
function reasonsIn(stacks: readonly StackStatus[]): string[] {
  const lines = [...Map.groupBy(stacks, reasonOf)].flatMap(([reason, alike]) => {
    const names = alike.map(({ stack }) => stack);
    return reason ? `${abridge(names, STACKS_NAMED)}: ${reason}` : [];
  });
  const first = stacks.find(({ exitCode, unfinished }) => exitCode !== EXIT.ok || unfinished);
  return first ? [...lines, `For all that is known of one stack: facectl status ${first.stack}`] : lines;
}

function reasonOf(status: StackStatus): string | undefined {
  const { health, error, unfinished, workloads, objects } = status;
  if (health === "Not deployed") return "It has no record and no workload in its cluster.";
  const unsettled = workloads.find((workload) => !isSettled(workload));
  const faulty = objects.find(isFaulty);
  return (
    error ??
    unfinished?.what ??
    (unsettled && `${unsettled.name} is ${unsettled.phase}. ${unsettled.message ?? ""}`) ??
    workloads.flatMap(({ remarks }) => remarks).find(({ isFault }) => isFault)?.message ??
    (faulty?.state === "Edited" ? `${faulty.resource}: ${faulty.message ?? ""}` : faulty?.message) ??
    (health === "Unhealthy" ? describeRunning(status) : describeUnread(status))
  );
}

function workloadRowsOf({ release, workloads, objects }: StackStatus): string[][] {
  // Before a first update has succeeded, most objects are yet to be made.
  const rest = new Set(objects.filter(({ state }) => state !== "Unchecked" && (release ?? state !== "Missing")));
  const ofWorkloads = workloads.map(({ name, namespace, resource, phase, reason, message, drifted, remarks }) => {
    const ownObjects = objects.filter(
      (object) => object.namespace === namespace && [resource, `Deployment/${name}`].includes(object.resource),
    );
    for (const object of ownObjects) rest.delete(object);
    const told = ownObjects.flatMap((object) =>
      object.state === "Missing" && phase === "Absent" ? [] : (object.message ?? []),
    );
    const notes = [
      ...(told.length > 0 ? told : [drifted && phase !== "Absent" && "Differs from the file."]),
      reason && `${reason}: ${message ?? ""}`,
      ...remarks
        .filter((remark) => remark.reason !== reason)
        .map((remark) => `${remark.reason}${remark.at ? ` (${ageOf(remark.at)} old)` : ""}: ${remark.message}`),
    ];
    return [name, phase, notes.filter(Boolean).join(" ")];
  });
  return [...ofWorkloads, ...[...rest].map(({ resource, state, message = "" }) => [resource, state, message])];
}

function adviceOn(status: StackStatus): string[] {
  const { stack, exitCode, error, release, fileRelease, frozen, running = {}, unfinished, objects } = status;
  if (error !== undefined) return error.split("\n");
  const isMixed = Object.keys(unrecordedImagesIn(running, release ?? {})).length > 0;
  const isDamaged = release && !unfinished && objects.some((object) => isFaulty(object) && !object.isExternal);
  return [
    release && fileRelease && !unfinished && `Its file has ${describeRelease(fileRelease)}, which is not deployed.`,
    frozen && `It is frozen: ${frozen}`,
    unfinished?.what,
    (unfinished ?? isMixed) && describeRunning(status),
    unfinished?.next,
    isDamaged && `To put back what the stack declares: facectl up ${stack} --refresh`,
    exitCode !== EXIT.ok && `To look for the cause: facectl doctor ${stack}`,
    describeUnread(status),
  ].filter((line) => typeof line === "string");
}

function describeRunning({ release, running = {} }: StackStatus): string {
  const images = Object.keys({ ...withoutBuild(release ?? {}), ...running }).flatMap(
    (key) => running[key]?.map((image) => describeRelease({ [key]: image })) ?? `no ${key}`,
  );
  return `Its Ready pods run ${images.join(", ")}.`;
}

function describeUnread({ objects }: StackStatus): string | undefined {
  const unread = unreadKindsOf(objects);
  return unread.length > 0 ? `Not checked, since you may not read them: ${unread.join(", ")}.` : undefined;
}
