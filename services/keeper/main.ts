/**
 * The keeper's process: a sidecar of each backend, whose startup probe holds the pod back until the database is right.
 * With the argument `rehearse` it only says whether it would.
 */
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { KubeClient } from "../../lib/kube/client.ts";
import { inClusterConnection } from "../../lib/kube/in-cluster.ts";
import { serveHealth } from "../../lib/process/health-server.ts";
import { runProgram } from "../../lib/process/run.ts";
import { KEEPER_FILES, KEEPER_PORT, type Place } from "../../model/face/database/ledger.ts";
import { Continuity } from "./continuity.ts";
import { isHeldForBackup, isPreceded, refuseWrongKey } from "./fence.ts";
import { ledgerLease } from "./ledger-lease.ts";
import { Litestream } from "./litestream.ts";
import { LocalDatabase } from "./local.ts";
import { Replica } from "./replica.ts";
import { admit, holdOf, keep } from "./run.ts";
import { readSettings } from "./settings.ts";
import { trial, type Keeper } from "./start.ts";

const { directory } = KEEPER_FILES;
/** Once this file exists FACE may be running, so a keeper that restarts must not choose the database again. */
const ADMITTED = join(directory, "admitted.json");

runProgram("the keeper", async () => {
  const settings = readSettings();
  const { database, store } = settings;
  const client = new KubeClient(inClusterConnection(), { userAgent: "face-keeper", timeoutMs: 5000 });
  const parts = { settings, ledger: ledgerLease(client, settings), local: new LocalDatabase(database) };
  const open = (): Keeper => {
    const litestream = store && new Litestream({ directory, database, tls: store.tls, env: process.env });
    if (!litestream) return parts;
    const continuity = new Continuity(parts.local, litestream);
    return { ...parts, copy: { litestream, replica: new Replica(litestream.address), continuity } };
  };

  if (process.argv.includes("rehearse")) {
    try {
      await trial(open());
      process.exit(0);
    } catch (error) {
      writeFileSync("/dev/termination-log", JSON.stringify(holdOf(error)));
      throw error;
    }
  }

  const stop = new AbortController();
  const mustWait = async (): Promise<boolean> => {
    await refuseWrongKey(client, settings);
    return (await isHeldForBackup(client, settings)) || isPreceded(client, settings);
  };
  const live = async (): Promise<void> => {
    const hasRestarted = existsSync(ADMITTED);
    const place = hasRestarted
      ? (JSON.parse(readFileSync(ADMITTED, "utf8")) as Place)
      : await admit(parts, open, stop.signal, mustWait);
    if (!place) return;
    const keeper = open();
    if (hasRestarted) parts.local.tryLock();
    else {
      keeper.copy?.litestream.writeDaemonConfig();
      if (!settings.importing) keeper.copy?.continuity.hold();
      writeFileSync(`${ADMITTED}.new`, JSON.stringify(place));
      renameSync(`${ADMITTED}.new`, ADMITTED);
    }
    if (!settings.importing) await keep(keeper, place, stop.signal);
  };
  await serveHealth({ port: KEEPER_PORT, isLive: () => true, isReady: () => existsSync(ADMITTED) });
  const running = live();
  return () => {
    stop.abort();
    return running;
  };
});
