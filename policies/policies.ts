/**
 * The rules as CrossGuard policies. A policy's level is fixed before the environment is known, so each rule has two:
 * `<id>` fails the preview, and `<id>-advisory` reports the rule wherever it only warns.
 */
import type { StackValidationArgs, StackValidationPolicy } from "@pulumi/policy";
import { advisoryNameOf, EXCEPTIONS_ID, INHERITED_VARIABLE, judge, type Judgement } from "../model/judge.ts";
import { idOf } from "../model/manifest.ts";
import { buildPlan, type Declared } from "../model/plan.ts";
import type { Rule } from "../model/rule.ts";
import { requiredSecretsExist } from "../model/rules/completeness.ts";
import { rulesOf } from "../model/rules/shared.ts";
import type { System } from "../model/system.ts";
import { readResources } from "./resources.ts";

const SECRETS_RULE = requiredSecretsExist.id;

type Verdict = Judgement & { unseen: Declared[] };

const SECRETS_CONFIG: StackValidationPolicy["configSchema"] = {
  properties: {
    existingSecrets: { type: "array", items: { type: "string", pattern: "^[^/]+/[^/]+$" }, default: [] },
  },
};

export function buildPolicies(
  systems: readonly System[],
  extra: readonly Rule[] = [],
  now: () => Date = () => new Date(),
): StackValidationPolicy[] {
  const rules = [...rulesOf(systems), ...extra];
  // CrossGuard hands each policy its own copy of the resources, in the order below. The first judges for all.
  let verdict: Verdict | undefined;
  const verdictOn = (args: StackValidationArgs): Verdict => {
    if (verdict) return verdict;
    const { inputs, unseen } = readResources(
      args.resources,
      args.getConfig<{ existingSecrets?: string[] }>().existingSecrets,
    );
    return (verdict = {
      ...judge(buildPlan({ ...inputs, systems }), rules, now(), process.env[INHERITED_VARIABLE]),
      unseen,
    });
  };

  const reporting = (rule: Rule, level: "mandatory" | "advisory"): StackValidationPolicy => ({
    name: level === "mandatory" ? rule.id : advisoryNameOf(rule.id),
    description: rule.summary,
    enforcementLevel: level,
    ...(rule.id === SECRETS_RULE && level === "mandatory" && { configSchema: SECRETS_CONFIG }),
    validateStack(args, report) {
      if (rule.id === SECRETS_RULE && level === "mandatory") verdict = undefined;
      const own = verdictOn(args).findings.filter((found) => found.rule === rule.id && found.level === level);
      for (const { message, urn } of own.filter(({ excepted }) => !excepted)) report(message, urn);
      for (const { object, urn } of rule.id === SECRETS_RULE && level === "advisory" ? verdictOn(args).unseen : []) {
        report(`${idOf(object)}: its keys are not known before the update, so only its existence was checked.`, urn);
      }
    },
  });
  // The policy that has the config goes first.
  const ordered = rules.toSorted((a, b) => Number(b.id === SECRETS_RULE) - Number(a.id === SECRETS_RULE));
  return [
    ...ordered.map((rule) => reporting(rule, "mandatory")),
    ...rules.map((rule) => reporting(rule, "advisory")),
    {
      name: EXCEPTIONS_ID,
      description: "Every exception to a rule is shown, with its state.",
      enforcementLevel: "advisory",
      validateStack(args, report) {
        for (const { message } of verdictOn(args).exceptions) report(message);
      },
    },
  ];
}
