/** Finds how far a stack has got with a release, from its cluster and its file. */
import { messageOf } from "../../lib/process/log.ts";
import { isSameImage, type Release } from "../../model/config/release.ts";
import { findRollbackOf, hasSucceeded } from "../../model/stack/journal.ts";
import { planStack, type StackConfig } from "../../model/stack/stack.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { Session } from "../cluster/session.ts";
import { isSettled, readWorkloads } from "../cluster/workloads.ts";

export interface WaveProgress {
  is: "current" | "behind" | "failed" | "unreachable";
  why: string;
}

export async function readWaveProgress(session: Session, config: StackConfig, release: Release): Promise<WaveProgress> {
  try {
    const installation = await session.connect(config);
    return await progressOf(installation, release).finally(() => installation.close());
  } catch (error) {
    return { is: "unreachable", why: messageOf(error) };
  }
}

async function progressOf(installation: LiveInstallation, release: Release): Promise<WaveProgress> {
  const { config } = installation;
  const deployed = await installation.deployed();
  const { journal = [], release: recorded = {} } = deployed ?? {};
  // The source may hold systems that this stack does not.
  const moving = Object.entries(release).filter(([key]) => key in config.images);
  const isIn = (other: Release): boolean => moving.every(([key, image]) => isSameImage(image, other[key] ?? ""));
  const last = journal.at(-1);
  const wanted = { ...recorded, ...Object.fromEntries(moving), ...(release.build && { build: release.build }) };
  if (findRollbackOf(journal, wanted)) return { is: "failed", why: "This release was rolled back from it." };
  if (last && isIn(last.release) && !hasSucceeded(last))
    return { is: "failed", why: "Its deploy of this release did not succeed." };
  if (!isIn(recorded) || !isIn(config.images)) return { is: "behind", why: "" };
  const unhealthy = (await readWorkloads(installation, planStack(config))).find((workload) => !isSettled(workload));
  if (unhealthy) return { is: "failed", why: `${unhealthy.name} is ${unhealthy.phase} on this release.` };
  // An update by pulumi alone was never verified.
  return last?.outcome === "verified" && isIn(last.release)
    ? { is: "current", why: "It has the release already." }
    : { is: "behind", why: "" };
}
