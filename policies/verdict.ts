/** Judges a stack's resources, once for all policies. */
import { idOf } from "../model/kube/manifest.ts";
import { INHERITED_VARIABLE, judge } from "../model/plan/judge.ts";
import { buildPlan } from "../model/plan/plan.ts";
import { advisoryNameOf, EXCEPTIONS_ID, SECRETS_RULE_ID } from "../model/plan/rule.ts";
import { rulesOf } from "../model/plan/rules/shared.ts";
import type { Rule } from "../model/plan/types.ts";
import { foundAmong, loadSystems } from "../model/stack/systems.ts";
import { readResources, type Resource } from "./resources.ts";

/** What each policy has to report, by its name. */
export type Verdict = Map<string, { message: string; urn?: string }[]>;

// The pack loads this module while the program starts, which leaves time to load the FACE system too.
await loadSystems(["face"]);

/** Evaluates the rules. `promised` are the Secrets that the pack's config says exist, as `namespace/name`. */
export async function judgeResources(
  resources: readonly Resource[],
  promised: readonly string[],
  extra: readonly Rule[],
  now: Date,
): Promise<Verdict> {
  const { inputs, unseen } = readResources(resources, promised);
  const systems = await loadSystems(foundAmong(inputs.declared.map(({ object }) => object)));
  const plan = buildPlan({ ...inputs, systems });
  const { findings, exceptions } = judge(plan, rulesOf(systems, extra), now, process.env[INHERITED_VARIABLE]);
  const reports = [
    ...findings
      .filter(({ excepted }) => !excepted)
      .map(({ rule, level, message, urn }) => ({
        policy: level === "mandatory" ? rule : advisoryNameOf(rule),
        message,
        urn,
      })),
    ...unseen.map(({ object, urn }) => ({
      policy: advisoryNameOf(SECRETS_RULE_ID),
      message: `${idOf(object)}: its keys are not known before the update, so only its existence was checked.`,
      urn,
    })),
    ...exceptions.map(({ message }) => ({ policy: EXCEPTIONS_ID, message })),
  ];
  return Map.groupBy(reports, ({ policy }) => policy);
}
