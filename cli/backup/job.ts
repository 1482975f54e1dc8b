/** Runs a backup operation as a Job, since only a pod in the cluster has the stores' keys and can reach them. */
import { podsOfJob, readResult } from "../../lib/kube/run-pod.ts";
import type { LivePod } from "../../lib/kube/rollout.ts";
import { messageOf } from "../../lib/process/log.ts";
import type { Request, Results } from "../../model/face/backup/manifest.ts";
import { buildJob, CRON_JOBS, JOBS } from "../../model/face/backup/objects.ts";
import type { BackupSettings } from "../../model/face/backup/settings.ts";
import type { FaceConfig } from "../../model/face/config.ts";
import { NAMES } from "../../model/face/contract.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { valueAt } from "../../model/values/problem.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { Session } from "../cluster/session.ts";
import { listWarnings } from "../cluster/workloads.ts";
import { EXIT, Failure, refuse } from "../output/failure.ts";

export type BackedUp = FaceConfig & StackConfig & { backup: BackupSettings };

export function hasBackups(config: StackConfig): config is BackedUp {
  return "backup" in config && config.backup !== undefined;
}

export function requireBackups(stack: string, config: StackConfig): BackedUp {
  if (hasBackups(config)) return config;
  refuse(`${stack} has no face:backup. docs/backups.md says how to set it.`);
}

/** Shows the Job's progress, and stops it at Ctrl-C. If this process is killed, the Job goes on to its end. */
export async function ask<Given extends Request>(
  { say, interrupted: signal }: Pick<Session, "say" | "interrupted">,
  installation: LiveInstallation,
  request: Given,
): Promise<Results[Given["do"]]> {
  const { client } = installation;
  const { namespace } = installation.config as BackedUp;
  const cronJob = await client.get({ ...CRON_JOBS, namespace }, NAMES.backup);
  if (!cronJob) refuse(`face:backup is not deployed in ${namespace}. Run facectl up first.`);
  const jobs = { ...JOBS, namespace };
  const metadata = { generateName: `${NAMES.backup}-${request.do}-` };
  const job = await client.create(jobs, buildJob(cronJob, request, metadata, { ttlSecondsAfterFinished: 3600 }));
  const { name, uid } = job.metadata;
  const find = async (): Promise<LivePod | undefined> => {
    const [pod] = await podsOfJob(client, namespace, uid);
    if (pod) return pod;
    const said = (await listWarnings(installation, namespace))?.find(
      ({ involvedObject }) => involvedObject.uid === uid,
    );
    const live = await client.get(jobs, name);
    if (!live || said || valueAt(live, ["status", "failed"]))
      throw new Error(`Job ${name} has no pod. ${said?.message ?? "Someone deleted it."}`);
    return undefined;
  };
  try {
    const followed = { client, namespace, signal, find };
    return (await readResult(followed, NAMES.backup, (message) => say(`  ${message}`))) as Results[Given["do"]];
  } catch (error) {
    throw new Failure(EXIT.finding, signal.aborted ? "Interrupted." : messageOf(error), {
      cause: (error as Error).cause,
    });
  } finally {
    await client.delete(jobs, job).catch(() => undefined);
  }
}
