/** `facectl restore --database --time`: takes the control plane's database back in time, from the replica of that time. */
import { randomBytes } from "node:crypto";
import { defaultLitestreamBucket } from "../../model/face/backend/env.ts";
import type { FaceConfig } from "../../model/face/config.ts";
import { LEASES, ledgerOn, type ReplicaSpan } from "../../model/face/database/ledger.ts";
import type { Settings } from "../../model/stack/settings.ts";
import type { DeployResult } from "./deploy.ts";
import { confirmByName, type Session } from "../cluster/session.ts";
import { deploySwitch, type Switch } from "./switch.ts";
import { Target } from "../project/target.ts";
import { refuse } from "../output/failure.ts";
import { buildNamed } from "../../model/face/build.ts";
import { releaseOf } from "../../model/stack/stack.ts";

const FIELDS = /^spec\.(litestreamBucket|acknowledge|restoreFrom)/;
const BY_HAND = "To name a bucket yourself, set restoreFrom, and a new litestreamBucket, under face:controlPlane.";

interface ControlPlaneSettings {
  acknowledge?: object;
  restoreFrom?: object;
}

/**
 * Each run restores into a bucket and a folder that no run has used, so what it replaces stays as it is. If the keeper
 * refuses, the stack is put back on the database that it had.
 */
export async function restoreDatabase(
  session: Session,
  options: { stack: string; time?: string; yes?: boolean },
): Promise<DeployResult> {
  const { stack, time = "" } = options;
  const before = await Target.open(session.directory, stack);
  if (!("tenant" in before.config)) refuse(`${stack} has no FACE, and so no database to restore.`);
  const { name, hasDatabase } = buildNamed(releaseOf(before.config).build);
  if (!hasDatabase) refuse(`The build ${name} has no database. Restore a backup, without --database.`);
  const spans = await readSpans(session, before);
  const restoreFrom = { bucket: findBucketAt(spans, time), timestamp: time };
  const stem = bucketOf(before).replace(/-at-[0-9a-f]{8}$/, "");
  const bucket = `${stem.slice(0, 51)}-at-${randomBytes(4).toString("hex")}`;

  const confirm = (): Promise<void> => confirmByName(session, options, "Nothing was changed.");
  const change = changeTo(movedTo(before.settings, bucket, restoreFrom));
  const restored = (): Promise<string> => Promise.resolve(`the database at ${time}`);
  const result = await deploySwitch(session, stack, { ...change, action: "restore", confirm, restored });
  if (result.outcome === "failed") await recover(session, before, bucket);
  if (result.outcome === "interrupted")
    session.say("The restore may still go ahead. To be sure of the database, run this command again.");
  return result;
}

function findBucketAt(spans: readonly ReplicaSpan[], time: string): string {
  const asked = Date.parse(time);
  if (!(asked <= Date.now())) refuse(`${time} is not a time in the past, so nothing was changed.`);
  const [first] = spans;
  if (!first)
    refuse("The cluster has no list of the database's replicas, so nothing was changed. Run facectl up first.");
  const span = spans.findLast(({ from }) => from === undefined || Date.parse(from) <= asked);
  if (!span)
    refuse(`It is not known which replica was live before ${first.from ?? ""}, so nothing was changed. ${BY_HAND}`);
  if (!span.store) refuse(`The database had no replica at ${time}, so nothing was changed.`);
  const { bucket, endpoint } = span.store;
  if (endpoint !== spans.at(-1)?.store?.endpoint)
    refuse(`At ${time} the replica was in bucket ${bucket} of another store, so nothing was changed. ${BY_HAND}`);
  return bucket;
}

/** Takes a restore into `bucket` out of the file and the cluster, unless FACE has been let start on it. */
async function recover(session: Session, before: Target, bucket: string): Promise<void> {
  const spans = await readSpans(session, before);
  const live = spans.at(-1)?.store?.bucket;
  if (live === undefined) return;
  if (live === bucket) {
    session.say(
      `The database was restored all the same. Bucket ${spans.at(-2)?.store?.bucket ?? ""} has the one before.`,
    );
    return;
  }
  session.say("Nothing was restored. Taking the restore out of the stack again.");
  const ok = await deployQuietly(session, before.name, stepsBackTo(live, before));
  session.say(
    ok
      ? `${before.name} has the database that it had.`
      : `That failed too. See facectl status ${before.name}. The database is whole, in bucket ${live}.`,
  );
}

/** Gives the settings to deploy in turn to undo a restore. The first acknowledges the move; the second drops that. */
function stepsBackTo(live: string, before: Target): Settings[] {
  const { settings } = before;
  // The file holds an earlier run's restore, which must not go ahead now.
  if (bucketOf(before) !== live) return [movedTo(settings, live)];
  return [movedTo(settings, live, (settings.controlPlane as ControlPlaneSettings | undefined)?.restoreFrom), settings];
}

/** Deploys each step, printing only one that fails: a "verified" here would read as the restore's outcome. */
async function deployQuietly(session: Session, stack: string, steps: readonly Settings[]): Promise<boolean> {
  for (const settings of steps) {
    const said: string[] = [];
    const withhold = (text: string): void => void said.push(text);
    const quiet = { ...session, say: withhold, print: withhold, notices: [] };
    const { ok } = await deploySwitch(quiet, stack, { ...changeTo(settings), action: "resume" });
    if (!ok) {
      session.print(said.join("\n"));
      return false;
    }
  }
  return true;
}

async function readSpans(session: Session, { config }: Target): Promise<ReplicaSpan[]> {
  const { namespace, controlPlane } = config as unknown as FaceConfig;
  const installation = await session.connect(config);
  return ledgerOn(await installation.get({ ...LEASES, namespace }, controlPlane.name)).replicas ?? [];
}

function bucketOf({ config }: Target): string {
  const { namespace, controlPlane } = config as unknown as FaceConfig;
  return controlPlane.litestreamBucket ?? defaultLitestreamBucket(namespace, controlPlane.name);
}

function movedTo(settings: Settings, litestreamBucket: string, restoreFrom?: object): Settings {
  const given = { ...(settings.controlPlane as ControlPlaneSettings | undefined) };
  delete given.restoreFrom;
  const acknowledge = { ...given.acknowledge, litestreamBucket };
  return {
    ...settings,
    controlPlane: { ...given, litestreamBucket, acknowledge, ...(restoreFrom && { restoreFrom }) },
  };
}

function changeTo(settings: Settings): Omit<Switch, "action"> {
  return { switches: {}, more: (target) => target.setSettings(settings), fields: FIELDS };
}
