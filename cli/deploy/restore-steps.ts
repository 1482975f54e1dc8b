/** The steps of a restore on a real stack: a Job in its cluster, and a deploy of `face:restoring`. */
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { Session } from "../cluster/session.ts";
import { deploySwitch, type Switch } from "./switch.ts";
import { ask, type BackedUp } from "../backup/job.ts";
import type { RestoreSteps } from "./restore-flow.ts";

/** Builds the steps. `more` is a further edit of the stack file, which is deployed as the writers stop. */
export function restoreStepsOf(
  session: Session,
  installation: LiveInstallation,
  stack: string,
  more?: Switch["more"],
): RestoreSteps {
  const action = "restore";
  return {
    stack,
    client: installation.client,
    namespace: (installation.config as BackedUp).namespace,
    say: session.say,
    ask: (request) => ask(session, installation, request),
    stopWriters: (confirm) => deploySwitch(session, stack, { action, switches: { restoring: true }, more, confirm }),
    startWriters: (doubt) => deploySwitch(session, stack, { action, switches: { restoring: undefined }, doubt }),
  };
}
