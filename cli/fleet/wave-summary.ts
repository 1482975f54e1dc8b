/** Tells the receivers of `face:notify` of a whole wave at once. */
import { addNotice, sendNotices } from "../cluster/notices.ts";
import { actor, type Session } from "../cluster/session.ts";
import type { ValidStack } from "../project/stacks.ts";

/** How the wave has ended for one stack. */
export interface StackEnding {
  stack: Pick<ValidStack, "name" | "config">;
  state: string;
  note: string;
  ok: boolean;
}

/** Sends the session's notices as one summary, with one more for each stack that was not deployed. It never rejects. */
export function summarizeWave(
  session: Session,
  wave: number,
  action: string,
  endings: readonly StackEnding[],
): Promise<void> {
  for (const { stack, state: outcome, note: cause, ok } of endings) {
    if (session.notices.some((told) => told.stack === stack.name)) continue;
    addNotice(session, stack, { event: "deploy", action, outcome, ok, cause, by: actor() });
  }
  return sendNotices(session, session.notices.splice(0), wave);
}
