/** `facectl restore --database --time`: takes the control plane's database back in time, from its replica. */
import { defaultLitestreamBucket } from "../../model/face/backend-env.ts";
import type { FaceConfig } from "../../model/face/config.ts";
import { digestOf } from "../../model/values/digest.ts";
import type { DeployResult } from "../deploy/deploy.ts";
import { confirmByName, type Session } from "../deploy/session.ts";
import { deploySwitch } from "../deploy/switch.ts";
import type { Target } from "../deploy/target.ts";

const FIELDS = /^spec\.(litestreamBucket|acknowledge|restoreFrom)/;

/** It goes into a new bucket and a new folder, so what it replaces stays as it is. */
export function restoreDatabase(
  session: Session,
  options: { stack: string; time?: string; yes?: boolean },
): Promise<DeployResult> {
  const { stack, time = "" } = options;
  const more = async (target: Target): Promise<void> => {
    const { namespace, controlPlane } = target.config as unknown as FaceConfig;
    const { name, restoreFrom, litestreamBucket: present = defaultLitestreamBucket(namespace, name) } = controlPlane;
    // An earlier try has edited the file already.
    if (restoreFrom?.timestamp === time) return;
    const bucket = restoreFrom && (await isBeforeReplica(session, target, time)) ? restoreFrom.bucket : present;
    const litestreamBucket = `${present.replace(/-at-[0-9a-f]{8}$/, "").slice(0, 51)}-at-${digestOf([present, time], 8)}`;
    const own = (target.settings.controlPlane ?? {}) as { acknowledge?: object };
    const moved = {
      litestreamBucket,
      acknowledge: { ...own.acknowledge, litestreamBucket },
      restoreFrom: { bucket, timestamp: time },
    };
    await target.setSettings({ ...target.settings, controlPlane: { ...own, ...moved } });
  };
  const confirm = (): Promise<void> => confirmByName(session, options, "Nothing was changed.");
  return deploySwitch(session, stack, { action: "restore", switches: {}, more, confirm, fields: FIELDS });
}

/** The replica that an earlier restore began has no history from before that restore, and none at all if it failed. */
async function isBeforeReplica(session: Session, { config }: Target, time: string): Promise<boolean> {
  const last = (await (await session.connect(config)).deployed())?.journal.findLast(
    ({ action }) => action === "restore",
  );
  return last !== undefined && (last.outcome === "failed" || time < last.at);
}
