/** Keeps the policy findings that a deployed stack already has from blocking a rollback. */
import { SECRETS } from "../../lib/kube/types.ts";
import { secretKeysOf } from "../../model/kube/objects.ts";
import { blocks, findingId, INHERITED_VARIABLE, judge } from "../../model/plan/judge.ts";
import { buildPlan } from "../../model/plan/plan.ts";
import { inputsFromRecords } from "../../model/plan/record.ts";
import { rulesOf } from "../../model/plan/rules/shared.ts";
import { systemNamespaceOf } from "../../model/plan/system.ts";
import type { Engine } from "../project/engine.ts";
import { objectOf } from "../project/steps.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { Session } from "../cluster/session.ts";

/** Gives an engine that treats the deployed stack's existing findings as warnings. */
export async function rollbackEngine(session: Session, stack: string, installation: LiveInstallation): Promise<Engine> {
  const inherited = await findInherited(session.engine(stack), installation);
  return session.engine(stack, { [INHERITED_VARIABLE]: JSON.stringify(inherited) });
}

/** Gives the ids of the deployed stack's blocking findings, using its live Secrets and ignoring exceptions. */
async function findInherited(engine: Engine, installation: LiveInstallation): Promise<string[]> {
  const declared = ((await engine.state()).resources ?? []).flatMap((resource) => {
    const object = resource.delete ? undefined : objectOf(resource);
    return object ? [{ object, protect: resource.protect }] : [];
  });
  const recorded = inputsFromRecords(declared.map(({ object }) => object));
  const { config } = installation;
  const namespaces = config.systems.map((system) => systemNamespaceOf(system, config));
  const existingSecrets = await Promise.all(
    recorded.existingSecrets.map(async (secret) => {
      const { namespace, name } = secret;
      const isStillSupplied = namespaces.some(
        (one) => one.namespace === namespace && one.existingSecrets.includes(name),
      );
      if (!isStillSupplied) return secret;
      const live = await installation.get({ ...SECRETS, namespace }, name);
      return { ...secret, keys: live && secretKeysOf(live), absent: !live };
    }),
  );
  // An exception that someone has since removed from the file must not hide its finding here.
  const plan = buildPlan({ ...recorded, systems: config.systems, exceptions: [], declared, existingSecrets });
  return judge(plan, rulesOf(config.systems, config.ownRules), new Date()).findings.filter(blocks).map(findingId);
}
