/** The program of the backups' Jobs and of their helpers. A Job's argument is its request; without one it makes a backup. */
import { KubeClient } from "../../lib/kube/client.ts";
import { inClusterConnection } from "../../lib/kube/in-cluster.ts";
import type { LivePod } from "../../lib/kube/rollout.ts";
import { PODS } from "../../lib/kube/types.ts";
import { requireEnv } from "../../lib/process/env.ts";
import { messageOf } from "../../lib/process/log.ts";
import { VOLUME_ROOT, type Task } from "../../model/face/backup/helper.ts";
import type { Request } from "../../model/face/backup/manifest.ts";
import { BACKUP_FILES, JOBS, type BackupPlan } from "../../model/face/backup/objects.ts";
import { NAMES, SECRETS } from "../../model/face/contract.ts";
import { splitKeys } from "../../model/face/secrets/envelope-key.ts";
import { awaitTask, helperPods } from "./helper-pods.ts";
import { runTask } from "./helper.ts";
import { Keyring } from "./keyring.ts";
import { openReplica } from "./litestream-replica.ts";
import { Lock } from "./lock.ts";
import { notifyOfFailure } from "./notify.ts";
import { Rclone } from "./rclone.ts";
import { say } from "./report.ts";
import { list, probe, serve, type LockedRequest } from "./requests.ts";
import { Vault } from "./vault.ts";

const { env } = process;
const [, , argument] = process.argv;

/** This is called once the run has logged its result. */
let cleanUp = (): Promise<void> => Promise.resolve();

async function main(): Promise<unknown> {
  const { key, retired } = SECRETS.envelope;
  const envelopeKeys = splitKeys(`${env[key] ?? ""},${env[retired] ?? ""}`);
  const keyring = new Keyring(envelopeKeys);
  const vault = new Vault(new Rclone(env), `vault:${requireEnv("BACKUP_FOLDER")}`, BACKUP_FILES.scratch, { keyring });
  const plan = JSON.parse(requireEnv("BACKUP_PLAN")) as BackupPlan;
  const task = JSON.parse(env.BACKUP_TASK ?? "null") as Task | null;
  const request = JSON.parse(argument ?? '{"do":"create"}') as Request;
  const stop = new AbortController();
  process.once("SIGTERM", () =>
    (task ?? ["list", "probe"].includes(request.do)) ? process.exit(1) : stop.abort(new Error("It was stopped.")),
  );
  if (task) return runHelper(vault, plan, envelopeKeys, task);
  if (request.do === "probe") return probe(vault);
  if (request.do === "list") return list(vault, request);
  return runJob(vault, plan, request, stop).catch(async (error: unknown) => {
    const action = { create: "backup", checkpoint: "checkpoint" }[request.do as string];
    for (const warning of action ? await notifyOfFailure(env, action, messageOf(error)) : []) vault.progress(warning);
    throw error;
  });
}

async function runJob(vault: Vault, plan: BackupPlan, request: LockedRequest, stop: AbortController): Promise<unknown> {
  const namespace = requireEnv("POD_NAMESPACE");
  const client = new KubeClient(inClusterConnection(), { userAgent: NAMES.backup, timeoutMs: 10_000, retries: 4 });
  const self = await client.get<LivePod>({ ...PODS, namespace }, requireEnv("POD_NAME"));
  const job = self?.metadata.ownerReferences?.[0];
  if (!self || !job) throw new Error("Its own pod has gone, or belongs to no Job.");
  // An injected sidecar would keep a scheduled Job alive and block the next. Other Jobs' creators delete them.
  if (argument === undefined && self.spec?.containers.length !== 1)
    cleanUp = () => client.delete({ ...JOBS, namespace }, { metadata: job });
  const lock = new Lock(client, namespace, job.uid);
  const helpers = helperPods(client, self, stop.signal);
  return serve({ client, namespace, plan, vault, lock, helpers, now: () => new Date() }, request, stop);
}

function runHelper(vault: Vault, { escrowTo }: BackupPlan, envelopeKeys: string[], task: Task): Promise<unknown> {
  const context = {
    vault,
    volumeRoot: VOLUME_ROOT,
    databasePath: requireEnv("SQLITE_PATH"),
    node: env.NODE_NAME,
    openReplica: env.MINIO_ENDPOINT ? () => openReplica(vault) : undefined,
    envelopeKeys,
    escrowTo,
    awaitTask,
  };
  return runTask(context, task);
}

const ending = await main().then(
  (result) => ({ result }),
  (error: unknown) => {
    const { cause } = error as Error;
    return { error: messageOf(error), cause: typeof cause === "string" ? cause : undefined };
  },
);
await say(ending);
await cleanUp();
process.exit("error" in ending ? 1 : 0);
