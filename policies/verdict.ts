/** Judges a stack's resources, once for all policies. */
import { INHERITED_VARIABLE, judge } from "../model/judge.ts";
import { idOf } from "../model/manifest.ts";
import { buildPlan } from "../model/plan.ts";
import { advisoryNameOf, EXCEPTIONS_ID, SECRETS_RULE_ID, type Rule } from "../model/rule.ts";
import { rulesOf } from "../model/rules/shared.ts";
import { foundAmong, loadSystems } from "../model/systems.ts";
import { readResources, type Resource } from "./resources.ts";

/** By the name of a policy, what it has to report. */
export type Verdict = Map<string, { message: string; urn?: string }[]>;

// The pack loads this module while the program starts, which is time enough for FACE too.
await loadSystems(["face"]);

/** `promised` are Secrets that the pack's config vouches for, as `namespace/name`. */
export async function judgeResources(
  resources: readonly Resource[],
  promised: readonly string[],
  extra: readonly Rule[],
  now: Date,
): Promise<Verdict> {
  const { inputs, unseen } = readResources(resources, promised);
  const systems = await loadSystems(foundAmong(inputs.declared.map(({ object }) => object)));
  const plan = buildPlan({ ...inputs, systems });
  const { findings, exceptions } = judge(plan, [...rulesOf(systems), ...extra], now, process.env[INHERITED_VARIABLE]);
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
