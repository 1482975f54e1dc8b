/** What one run of the Job works with. */
import type { KubeClient } from "../../lib/kube/client.ts";
import type { BackupPlan } from "../../model/face/backup/objects.ts";
import type { Helpers } from "./helper-pods.ts";
import type { Lock } from "./lock.ts";
import type { Vault } from "./vault.ts";

export interface Run {
  client: KubeClient;
  namespace: string;
  plan: BackupPlan;
  vault: Vault;
  helpers: Helpers;
  lock: Lock;
  now: () => Date;
}
