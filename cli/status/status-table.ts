/** The status of stacks as a table, and under it what to do next. */
import { describeRelease, type Release } from "../../model/config/release.ts";
import { describeAge } from "../output/age.ts";
import { formatTable } from "../output/table.ts";
import type { WorkloadState } from "../cluster/workloads.ts";
import { oneLine } from "../output/diagnostics.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import type { Health } from "../cluster/health.ts";
import { isFaulty, unreadKindsOf, type ObjectState } from "../cluster/objects.ts";
import { unrecordedImagesIn } from "../cluster/release.ts";

export interface StackStatus extends Partial<Pick<Health, "running" | "unfinished">> {
  stack: string;
  exitCode: ExitCode;
  error?: string;
  /** The release of the last update that succeeded. */
  release?: Release;
  since?: string;
  /** The release in the stack file, if it differs from the deployed one. */
  fileRelease?: Release;
  meshCaExpiresAt?: string;
  workloads: Omit<WorkloadState, "isOperated" | "pods" | "current" | "planned" | "deployed" | "meshCaExpiresAt">[];
  /** The objects whose state is not `Present`. */
  objects: Omit<ObjectState, "live">[];
}

const HEADING = ["STACK", "RELEASE", "AGE", "MESH CA ENDS", "WORKLOAD", "PHASE", "NOTES"];

export function formatStatus(stacks: readonly StackStatus[]): string {
  const advice = stacks.flatMap((status) => adviceOn(status).map((line) => oneLine(`${status.stack}: ${line}`)));
  return [formatTable([HEADING, ...stacks.flatMap(rowsOf)]), advice.join("\n")].filter(Boolean).join("\n\n");
}

function rowsOf(status: StackStatus): string[][] {
  const { stack, error, release, since, running = {}, fileRelease, meshCaExpiresAt, workloads, objects } = status;
  if (error !== undefined) return [[stack, "unknown", "", "", "", "", error]];
  const unrecordedImages = unrecordedImagesIn(running, release ?? {});
  const isMixed = Object.keys(unrecordedImages).length > 0;
  const first = [
    stack,
    release ? describeRelease({ ...release, ...unrecordedImages }) : "not deployed",
    since && !isMixed ? describeAge(Date.now() - Date.parse(since)) : "",
    meshCaExpiresAt?.slice(0, 10) ?? "",
  ];
  const ahead = ["", release && fileRelease ? `file: ${describeRelease(fileRelease)}` : "", "", ""];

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
        .map(
          (remark) =>
            `${remark.reason}${remark.at ? ` (${describeAge(Date.now() - Date.parse(remark.at))} old)` : ""}: ${remark.message}`,
        ),
    ];
    return [name, phase, notes.filter(Boolean).join(" ")];
  });
  const ofObjects = [...rest].map(({ resource, state, message = "" }) => [resource, state, message]);
  return [...ofWorkloads, ...ofObjects].map((row, index) => [...([first, ahead][index] ?? ["", "", "", ""]), ...row]);
}

function adviceOn({ stack, exitCode, error, release, running = {}, unfinished, objects }: StackStatus): string[] {
  if (error !== undefined) return [];
  const unread = unreadKindsOf(objects);
  const isMixed = Object.keys(unrecordedImagesIn(running, release ?? {})).length > 0;
  const images = Object.keys({ ...release, ...running }).flatMap(
    (key) => running[key]?.map((image) => describeRelease({ [key]: image })) ?? `no ${key}`,
  );
  const isDamaged = release && !unfinished && objects.some((object) => isFaulty(object) && !object.isExternal);
  return [
    unfinished?.what,
    (unfinished ?? isMixed) && `Its Ready pods run ${images.join(", ")}.`,
    unfinished?.next,
    isDamaged && `To put back what the stack declares: facectl up ${stack} --refresh`,
    exitCode !== EXIT.ok && `To look for the cause: facectl doctor ${stack}`,
    unread.length > 0 && `Not checked, since you may not read them: ${unread.join(", ")}.`,
  ].filter((line) => typeof line === "string");
}
