/** The steps of a restore on a real stack: a Job in its cluster, and a deploy of `face:restoring`. */
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { Session } from "../cluster/session.ts";
import { deploySwitch, type Switch } from "./switch.ts";
import { ask, type BackedUp } from "../backup/job.ts";
import { readRestoreRecord, type RestoreSteps } from "./restore-flow.ts";

/** Builds the steps. `more` is a further edit of the stack file, which is deployed as the writers stop. */
export function restoreStepsOf(
  session: Session,
  installation: LiveInstallation,
  stack: string,
  more?: Switch["more"],
): RestoreSteps {
  const holder = { client: installation.client, namespace: (installation.config as BackedUp).namespace };
  const restored = async (): Promise<string | undefined> => {
    const record = await readRestoreRecord(holder);
    return record && `backup ${record.backup}`;
  };
  const common = { action: "restore", restored } as const;
  return {
    ...holder,
    stack,
    say: session.say,
    ask: (request) => ask(session, installation, request),
    stopWriters: (confirm) => deploySwitch(session, stack, { ...common, switches: { restoring: true }, more, confirm }),
    startWriters: (doubt) => deploySwitch(session, stack, { ...common, switches: { restoring: undefined }, doubt }),
  };
}
