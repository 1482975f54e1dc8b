/** Chooses the node of a workload's helper, and another way to place it if the scheduler finds no room. */
import type { Placement, Task } from "../../model/face/backup/helper.ts";
import { isOnHostPaths } from "../../model/face/database/data-location.ts";
import type { Writer } from "./writers.ts";

/** Files on host paths are where the ledger says, even if a newer pod waits elsewhere. A claim is where its pod is. */
export function choosePlacement({ pod, pods, place }: Writer): Placement {
  const nodes = pods.flatMap(({ spec }) => spec?.nodeName ?? []);
  const filesNode = isOnHostPaths(pod) && place?.volume !== "claim" ? place?.node : undefined;
  const node = filesNode || nodes[0];
  return { node, isPrepared: node !== undefined };
}

/** `refusal` is the scheduler's. It throws if nothing is left to try, and gives undefined if waiting may help. */
export function chooseFallback(writer: Writer, task: Task, tried: Placement, refusal: string): Placement | undefined {
  if (/Insufficient (cpu|memory)/.test(refusal) && !tried.hasNoRequests) return { ...tried, hasNoRequests: true };
  if (tried.node === undefined || /Insufficient|Too many pods/.test(refusal)) return undefined;
  // A restore replaces all that the node had, so another node will do.
  if (task.do === "restore" || task.do === "read") return {};
  throw new Error(
    `The files of ${writer.name} are on node ${tried.node}, where no pod can run now. Bring that node back.`,
  );
}
