/** The program of the backups' Jobs and of their helpers. A Job's argument is its request; without one it makes a backup. */
import { KubeClient } from "../../lib/kube/client.ts";
import { inClusterConnection } from "../../lib/kube/in-cluster.ts";
import { PODS } from "../../lib/kube/types.ts";
import { requireEnv } from "../../lib/process/env.ts";
import { messageOf } from "../../lib/process/log.ts";
import type { Task } from "../../model/face/backup/helper.ts";
import type { Request } from "../../model/face/backup/manifest.ts";
import { BACKUP_FILES } from "../../model/face/backup/objects.ts";
import { NAMES } from "../../model/face/contract.ts";
import { restore, save } from "./helper.ts";
import { Lock } from "./lock.ts";
import { Rclone } from "./rclone.ts";
import { say } from "./report.ts";
import { list, serve } from "./requests.ts";
import type { Run } from "./run.ts";
import { Vault } from "./vault.ts";
import { Writers } from "./writers.ts";

async function main(): Promise<unknown> {
  const vault = new Vault(new Rclone(process.env), `vault:${requireEnv("BACKUP_FOLDER")}`, BACKUP_FILES.scratch);
  const plan = JSON.parse(requireEnv("BACKUP_PLAN")) as Run["plan"];
  const task = JSON.parse(process.env.BACKUP_TASK ?? "null") as Task | null;
  const stop = new AbortController();
  const request = JSON.parse(process.argv[2] ?? '{"do":"create"}') as Request;
  process.once("SIGTERM", () =>
    (task ?? request.do === "list") ? process.exit(1) : stop.abort(new Error("It was stopped.")),
  );
  if (task) return task.do === "save" ? save(vault, task, plan.escrowTo) : restore(vault, task);
  if (request.do === "list") return list(vault, request);

  const namespace = requireEnv("POD_NAMESPACE");
  const client = new KubeClient(inClusterConnection(), { userAgent: NAMES.backup, timeoutMs: 10_000, retries: 4 });
  const self = await client.get({ ...PODS, namespace }, requireEnv("POD_NAME"));
  if (!self) throw new Error("Its own pod has gone.");
  const lock = new Lock(client, namespace, (self.metadata.ownerReferences?.[0] ?? self.metadata).uid);
  return serve(
    { client, namespace, plan, vault, lock, writers: new Writers(client, self, stop.signal) },
    request,
    stop,
  );
}

const ending = await main().then(
  (result) => ({ result }),
  (error: unknown) => ({ error: messageOf(error) }),
);
await say(ending);
process.exit("error" in ending ? 1 : 0);
