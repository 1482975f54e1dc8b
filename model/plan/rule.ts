import { UNKNOWN } from "../kube/manifest.ts";
import type { Levels, Rule } from "./types.ts";

export const ALWAYS: Levels = { dev: "mandatory", staging: "mandatory", prod: "mandatory" };
export const WARN_IN_DEV: Levels = { dev: "advisory", staging: "mandatory", prod: "mandatory" };
export const OUTSIDE_DEV: Levels = { dev: "off", staging: "mandatory", prod: "mandatory" };
export const IN_PROD: Levels = { dev: "off", staging: "advisory", prod: "mandatory" };
export const ADVISORY: Levels = { dev: "advisory", staging: "advisory", prod: "advisory" };

/** The name under which exceptions are reported. */
export const EXCEPTIONS_ID = "policy-exceptions";

/** The CrossGuard policy that reports a rule where it only warns. */
export function advisoryNameOf(rule: string): string {
  return `${rule}-advisory`;
}

/** The one rule that the pack and promotion know by name. */
export const SECRETS_RULE_ID = "required-secrets-exist";

/** Thrown by a rule that needs a value which it cannot have. The message is safe to show. */
class Unevaluable extends Error {
  /** Callers check this name, since a project's own rules load another copy of the class than `facectl` does. */
  override name = "Unevaluable";
}

/** Passes on a value that a rule is about to judge, so that an unknown one fails the rule instead of passing it. */
export function known<T>(value: T, description: string): T {
  if (value === UNKNOWN) throw new Unevaluable(`${description} is not known before the update`);
  return value;
}

export const OWN_RULES_FILE = "policies/rules.ts";

/** Checks the default export of a project's own rules, since nothing checks its types. */
export function readOwnRules(exported: unknown): Rule[] {
  if (!Array.isArray(exported)) throw new Error(`${OWN_RULES_FILE} has no list of rules. Make one its default export.`);
  return exported.map((rule: Partial<Rule> | undefined, index) => {
    const levels = Object.keys(ALWAYS).map((environment) => rule?.levels?.[environment as keyof Levels]);
    const needs = {
      "an id of lower-case letters, digits and dashes": typeof rule?.id === "string" && /^[-a-z0-9]+$/.test(rule.id),
      "a summary": typeof rule?.summary === "string",
      "a level for dev, staging and prod": levels.every((level) => /^(mandatory|advisory|off)$/.test(level ?? "")),
      "a function check": typeof rule?.check === "function",
    };
    const [lacking] = Object.entries(needs).find(([, holds]) => !holds) ?? [];
    if (lacking) throw new Error(`Rule ${index + 1} of ${OWN_RULES_FILE} is not valid. Give it ${lacking}.`);
    return rule as Rule;
  });
}
