/** `facectl suspend` and `resume`. */
import { hasBackups } from "../backup/job.ts";
import { resume } from "./restore-flow.ts";
import { restoreStepsOf } from "./restore-steps.ts";
import type { ExitCode } from "../output/failure.ts";
import { requireConfig } from "../project/stacks.ts";
import type { DeployResult } from "./deploy.ts";
import { confirm, inSession, type CommonOptions, type Session } from "../cluster/session.ts";
import { withFileLock } from "../project/file-lock.ts";
import { deploySwitch } from "./switch.ts";

export interface SuspendOptions {
  stack: string;
  action: "suspend" | "resume";
  yes?: boolean;
}

export function suspend(options: CommonOptions & SuspendOptions): Promise<ExitCode> {
  return inSession(options, (session) => withFileLock(options.cwd, options.stack, () => runSuspend(session, options)));
}

export async function runSuspend(session: Session, { stack, action, yes }: SuspendOptions): Promise<DeployResult> {
  if (action === "resume") return runResume(session, stack);
  const ask = yes ? undefined : (): Promise<void> => confirm(session, "Stop the writers?");
  const result = await deploySwitch(session, stack, { action, switches: { suspended: true }, confirm: ask });
  if (result.ok) session.say(`The writers have stopped. To start them: facectl resume ${stack}`);
  return result;
}

async function runResume(session: Session, stack: string): Promise<DeployResult> {
  const switches = { suspended: undefined, restoring: undefined };
  const startWriters = (doubt?: string): Promise<DeployResult> =>
    deploySwitch(session, stack, { action: "resume", switches, doubt });
  const config = await requireConfig(session.directory, stack);
  if (!hasBackups(config)) return startWriters();
  return resume({ ...restoreStepsOf(session, await session.connect(config), stack), startWriters });
}
