/** The keeper's life in one pod: let FACE start, watch the replica, and close. */
import { setTimeout as sleep } from "node:timers/promises";
import { log, messageOf } from "../../lib/process/log.ts";
import type { Place } from "../../model/face/database/ledger.ts";
import type { Cause } from "../../model/kube/status.ts";
import { Held, start, type Keeper } from "./start.ts";
import { causeOf, check, close } from "./watch.ts";

const CHECK_MS = 10_000;
const RETRY_MS = 2000;
const LOOK_MS = 200;
/** How long to wait for Litestream to start, since other init containers run before it. */
const DAEMON_START_MS = 30_000;

const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => undefined);

async function pauseUntil(isDone: () => boolean, longestMs: number, signal: AbortSignal): Promise<void> {
  const deadline = Date.now() + longestMs;
  while (!isDone() && Date.now() < deadline && !signal.aborted) await pause(LOOK_MS, signal);
}

export function holdOf(error: unknown): Cause {
  return error instanceof Held ? error.hold : causeOf(error, "DatabaseUnusable");
}

/** Retries until FACE may start, and notes in the ledger why not. It gives undefined if the pod stops first. */
export async function admit(
  { settings, ledger }: Pick<Keeper, "settings" | "ledger">,
  open: () => Keeper,
  stopped: AbortSignal,
  isPreceded: () => Promise<boolean>,
): Promise<Place | undefined> {
  for (let said = ""; !stopped.aborted;) {
    try {
      if (!(await isPreceded())) return await start(open());
    } catch (error) {
      const hold = { ...holdOf(error), run: settings.run };
      if (hold.message !== said) log("warn", (said = hold.message), { reason: hold.reason });
      await ledger
        .update((now) =>
          now.hold?.run === hold.run && now.hold.message === hold.message ? undefined : { ...now, hold },
        )
        .catch((failure: unknown) => log("warn", "could not write the ledger", { error: messageOf(failure) }));
    }
    await pause(RETRY_MS, stopped);
  }
  return undefined;
}

/** Returns once `stopped` has fired and the ledger says how the database was left. */
export async function keep(keeper: Keeper, admitted: Place, stopped: AbortSignal): Promise<void> {
  const { settings, local, copy } = keeper;
  // A keeper that has restarted goes on from what it last wrote.
  const stored = await keeper.ledger.read().catch(() => undefined);
  const last = stored?.ledger.places[settings.placeId];
  let place = last?.run === settings.run ? last : admitted;
  const record = async (change: Partial<Place>): Promise<void> => {
    if (change.lag && change.lag.reason !== place.lag?.reason)
      log("warn", change.lag.message, { reason: change.lag.reason });
    place = { ...place, ...change, hasData: true, txid: Math.max(place.txid, local.read()?.txid ?? 0) };
    // A pod that has been replaced, as on a node that was cut off, no longer writes the ledger.
    await keeper.ledger
      .update((ledger) =>
        (ledger.places[settings.placeId]?.run ?? settings.run) === settings.run
          ? { ...ledger, places: { ...ledger.places, [settings.placeId]: place }, current: settings.placeId }
          : undefined,
      )
      .catch((error: unknown) => log("warn", "could not write the ledger", { error: messageOf(error) }));
  };

  // A runner may never make a database.
  await pauseUntil(() => local.exists, Infinity, stopped);
  if (!local.exists) return;
  if (local.read()?.id !== place.file) {
    // The file's mark is left as it is, so that the next pod does not take the file for the newest state.
    const message = "The files on the volume were replaced under the running pod. Delete the pod.";
    return record({ lag: { reason: "DatabaseSwapped", message } });
  }
  local.mark({ id: place.file, txid: place.txid, state: "open", keys: settings.keys });
  await record({ closed: false });

  const copying = copy && { ...keeper, copy };
  if (copy) await pauseUntil(() => copy.litestream.daemonId !== undefined, DAEMON_START_MS, stopped);
  for (let failures = 0; !stopped.aborted;) {
    const lag = await (copying &&
      check(copying, (damage) => record({ lag: damage })).catch((error: unknown) => causeOf(error, "ReplicaBroken")));
    // A single failure is not reported: it may be chance, or Litestream may just be stopping.
    failures = lag ? failures + 1 : 0;
    if (failures !== 1) await record({ lag });
    if (lag) await pause(RETRY_MS, stopped);
    else await pauseUntil(() => copy?.continuity.isIntact() === false, CHECK_MS, stopped);
  }

  if (!copying) return;
  // A daemon that was killed leaves its id behind.
  const mayHaveMissedWrites = !copy.continuity.isIntact() || copy.litestream.daemonId !== undefined;
  copy.continuity.release();
  // FACE may still be writing, if the grace period ran out or the keeper alone is being stopped.
  if (local.isInUse) return;
  const lag = await close(copying, mayHaveMissedWrites).then(
    () => undefined,
    (error: unknown) => causeOf(error, "SyncFailing"),
  );
  await record({ lag, closed: !lag });
  if (!lag) local.mark({ id: place.file, txid: place.txid, state: "closed", keys: settings.keys });
}
