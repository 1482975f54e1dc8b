/**
 * The rules as CrossGuard policies. A policy's level is fixed before the environment is known, so each rule has two:
 * `<id>` fails the preview, and `<id>-advisory` reports the rule wherever it only warns.
 */
import type { Policies, ResourceValidationPolicy, StackValidation, StackValidationPolicy } from "@pulumi/policy";
import { advisoryNameOf, EXCEPTIONS_ID, SECRETS_RULE_ID } from "../model/plan/rule.ts";
import type { Rule } from "../model/plan/types.ts";
import type { Verdict } from "./verdict.ts";
import summaries from "./rules.json" with { type: "json" };

const SECRETS_CONFIG: StackValidationPolicy["configSchema"] = {
  properties: {
    existingSecrets: { type: "array", items: { type: "string", pattern: "^[^/]+/[^/]+$" }, default: [] },
  },
};

const advisory = (name: string, description: string) => ({ name, description, enforcementLevel: "advisory" }) as const;

/** The engine starts the program only once the pack has listed its policies, so the list comes from a generated file. */
export function buildPolicies(extra: readonly Rule[] = [], now = (): Date => new Date()): Policies {
  const rules = [...Object.entries(summaries), ...extra.map(({ id, summary }) => [id, summary] as const)];
  // The policies run in this order. The first has the config, and evaluates the rules for all of them.
  const listed = [
    ...rules.map(([name, description]) => ({ name, description, enforcementLevel: "mandatory" as const })),
    ...rules.map(([id, description]) => advisory(advisoryNameOf(id), description)),
    advisory(EXCEPTIONS_ID, "Every exception to a rule is shown, with its state."),
  ].sort((a, b) => Number(b.name === SECRETS_RULE_ID) - Number(a.name === SECRETS_RULE_ID));

  // A stack policy is shown outputs, and a provider whose kubeconfig is not known yet gives none.
  const inputs = new Map<string, object>();
  const noteInputs: ResourceValidationPolicy = {
    ...advisory("resource-inputs", "Notes each resource's inputs for the rules, and reports nothing itself."),
    validateResource: ({ urn, props }) => void inputs.set(urn, props),
  };

  let verdict: Verdict | undefined;
  const reporting =
    (name: string): StackValidation =>
    async (args, report) => {
      if (!verdict || name === SECRETS_RULE_ID) {
        const { existingSecrets = [] } = args.getConfig<{ existingSecrets?: string[] }>();
        const resources = args.resources.map((resource) =>
          Object.keys(resource.props).length > 0 ? resource : { ...resource, props: inputs.get(resource.urn) ?? {} },
        );
        verdict = await (await import("./verdict.ts")).judgeResources(resources, existingSecrets, extra, now());
        const unlisted = [...verdict.keys()].find((policyName) => !listed.some((policy) => policy.name === policyName));
        if (unlisted) throw new Error(`The pack does not list ${unlisted}. Run npm run generate.`);
      }
      for (const { message, urn } of verdict.get(name) ?? []) report(message, urn);
    };

  const judging = listed.map((policy) => ({
    ...policy,
    ...(policy.name === SECRETS_RULE_ID && { configSchema: SECRETS_CONFIG }),
    validateStack: reporting(policy.name),
  }));
  return [...judging, noteInputs];
}
