/** What the stack that a release comes from runs now. */
import { planStack, type StackConfig } from "../../model/stack/stack.ts";
import { requireConfig } from "../project/stacks.ts";
import type { Deployed } from "./live-installation.ts";
import { readRunning, type Running } from "./running.ts";
import type { Session } from "./session.ts";
import { readWorkloads, type WorkloadState } from "./workloads.ts";

export interface Source extends Running {
  deployed: Deployed | undefined;
  workloads: WorkloadState[];
  config: StackConfig;
}

export async function readSource(session: Session, stack: string): Promise<Source> {
  const source = await session.connect(await requireConfig(session.directory, stack));
  const deployed = await source.deployed();
  const { release } = deployed ?? {};
  const plan = planStack({
    ...source.config,
    ...(release && { images: { ...source.config.images, ...release }, build: release.build }),
  });
  const workloads = deployed ? await readWorkloads(source, plan, { onDemand: true }) : [];
  return {
    deployed,
    workloads,
    config: source.config,
    ...readRunning(workloads, deployed?.release ?? {}, source.config.pods?.registryMirror),
  };
}
