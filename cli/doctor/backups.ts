/** Checks the backup store from a Job, so that it uses the same login and network as the backups do. */
import type { Check } from "./check.ts";
import { Failure } from "../output/failure.ts";
import { ask, hasBackups } from "../backup/job.ts";

export const checkBackups: Check = async ({ installation, deployed, objects, interrupted }) => {
  const { config } = installation;
  if (!hasBackups(config)) return undefined;
  const isMissing = objects.some(({ resource, state }) => resource.startsWith("CronJob/") && state === "Missing");
  if (!deployed || isMissing)
    return [{ unchecked: "The login to the second store can be tried only once face:backup is deployed." }];
  try {
    const { hasBucket } = await ask({ say: () => undefined, interrupted }, installation, { do: "probe" });
    return hasBucket
      ? []
      : [{ unchecked: `The second store has no bucket ${config.backup.bucket} yet, so no write was tried.` }];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const fix = "Check face:backup, its login and the bucket's policy.";
    return [{ what: `A backup could not use the second store. ${error.message}`, fix }];
  }
};
