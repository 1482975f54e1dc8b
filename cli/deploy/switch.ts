/** Deploys one edit of a stack's file, and nothing else, as `suspend`, `resume` and a restore do. */
import { refuse } from "../output/failure.ts";
import type { Change } from "../preview/report.ts";
import { previewAndDeploy, type Deployment, type DeployResult } from "./deploy.ts";
import { rollbackEngine } from "./inherited.ts";
import type { Session } from "../cluster/session.ts";
import { Target } from "../project/target.ts";

const SWITCH_FIELDS = /^spec\.(replicas|suspend)$/;

/** The fields that adding a secret setting changes, besides the hashes of the pods that use it. */
const SECRET_FIELDS = /^data\.(secrets\.|[A-Z_]+$)/;

export interface Switch {
  action: "suspend" | "resume" | "restore";
  switches: { suspended?: true; restoring?: true };
  /** A further edit of the file. It may change only `fields`, which by default are those of a new secret. */
  more?: (target: Target) => Promise<void>;
  fields?: RegExp;
  /** A hook that is called after the preview. If it rejects, nothing is deployed. */
  confirm?: () => Promise<void>;
  /** Says what a restore brings back, for the history. It is called after `confirm`. */
  restored?: () => Promise<string | undefined>;
  doubt?: Deployment["doubt"];
}

export async function deploySwitch(session: Session, stack: string, request: Switch): Promise<DeployResult> {
  const { action, switches, more, fields: also = more && SECRET_FIELDS, confirm, doubt } = request;
  const target = await Target.open(session.directory, stack);
  if (!target.config.systems.some(({ settings }) => "suspended" in settings))
    refuse(`${stack} has no writers to ${action}.`);
  const installation = await session.connect(target.config);
  // Only a restore begins on an empty cluster. Its state may still have what that cluster had.
  const refresh = !(await installation.deployed());
  if (refresh && !switches.restoring) refuse(`${stack} is not deployed.`);
  await more?.(target);
  const settings = Object.entries<unknown>({ ...target.settings, ...switches }).filter(
    ([, value]) => value !== undefined,
  );
  await target.setSettings(Object.fromEntries(settings));

  // A finding that is deployed already, such as one whose exception has expired, must not keep the writers running.
  const engine = await rollbackEngine(session, stack, installation);
  const isAsked = ({ operation, fields }: Change): boolean =>
    operation === "update" && fields.every(({ field }) => SWITCH_FIELDS.test(field) || also?.test(field));
  const deployment = { target, engine, installation, refresh, doubt, intent: { action } };
  return previewAndDeploy(session, deployment, async ({ removals, changes }, proceed) => {
    const pending = [...removals, ...changes].flatMap((change) => (refresh || isAsked(change) ? [] : change.resource));
    if (pending.length > 0) {
      refuse(
        `This would also change ${pending.slice(0, 5).join(", ")}, so nothing was changed. ` +
          `Take the edits that were never deployed out of ${target.file}, or deploy them first. With face:suspended: true beside them, that starts no writer.`,
      );
    }
    await confirm?.();
    return proceed({ restored: await request.restored?.() });
  });
}
