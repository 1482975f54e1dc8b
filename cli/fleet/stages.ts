/** Chooses the stacks that a command is to deploy or to list, and puts them in the order of their deploys. */
import type { Session } from "../cluster/session.ts";
import { chooseChanged } from "../offline/changes.ts";
import { inStages, loadAllStacks, type Stack } from "../project/stacks.ts";
import { readStandings, type PendingOptions, type Standing } from "./pending.ts";

export interface Choice extends PendingOptions {
  changedSince?: string;
  pending?: boolean;
}

/** It says why it leaves out a stack that is neither pending nor current. */
export async function chooseStages(
  session: Session,
  names: readonly string[],
  choice: Choice,
): Promise<{ stages: Pick<Standing, "stack" | "isRetry">[][]; removed: Stack[] }> {
  const { directory } = session;
  const { touched, removed } = await chooseChanged(directory, names, choice.changedSince);
  const byName = new Map(touched.map((stack) => [stack.name, stack]));
  const stages = inStages([...byName.keys()], await loadAllStacks(directory)).map((stage) =>
    stage.flatMap((name) => byName.get(name) ?? []),
  );
  if (!choice.pending) return { stages: stages.map((stage) => stage.map((stack) => ({ stack }))), removed };

  const standings = await readStandings(session, stages, choice);
  for (const { stack, state, why } of standings.flat()) if (why) session.say(`${stack.name}: ${state}. ${why}`);
  const pending = standings.map((stage) => stage.filter(({ state }) => state === "pending"));
  return { stages: pending.filter((stage) => stage.length > 0), removed };
}
