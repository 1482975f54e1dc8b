import type { Environment } from "./fields.ts";
import { UNKNOWN } from "./manifest.ts";
import type { Declared, Plan } from "./plan.ts";
import type { Path } from "./problem.ts";

export type Level = "mandatory" | "advisory" | "off";
export type Levels = Readonly<Record<Environment, Level>>;

export const ALWAYS: Levels = { dev: "mandatory", staging: "mandatory", prod: "mandatory" };
export const WARN_IN_DEV: Levels = { dev: "advisory", staging: "mandatory", prod: "mandatory" };
export const OUTSIDE_DEV: Levels = { dev: "off", staging: "mandatory", prod: "mandatory" };
export const IN_PROD: Levels = { dev: "off", staging: "advisory", prod: "mandatory" };
export const ADVISORY: Levels = { dev: "advisory", staging: "advisory", prod: "advisory" };

/** One breach of a rule. Its text names keys and fields, and never quotes a value that could be a secret. */
export interface Violation {
  origin: Declared;
  /** The field of the origin's spec, or of its config section, that is at fault. */
  field?: Path;
  /** A better place in the stack config, for a value that the origin only inherits. */
  inheritedFrom?: Path;
  what: string;
  fix: string;
}

export interface Rule {
  id: string;
  /** What holds when the rule passes. */
  summary: string;
  levels: Levels;
  /** Set where no reason could make a breach safe. */
  acceptsNoException?: true;
  check: (plan: Plan) => Iterable<Violation>;
}

/** The name under which gates report on exceptions. */
export const EXCEPTIONS_ID = "policy-exceptions";

/** The CrossGuard policy that reports a rule where it only warns. */
export function advisoryNameOf(rule: string): string {
  return `${rule}-advisory`;
}

/** The one rule that the pack and promotion know by name. */
export const SECRETS_RULE_ID = "required-secrets-exist";

/** Thrown by a rule that needs a value which it cannot have. The message is safe to show. */
export class Unevaluable extends Error {}

/** Passes on a value that a rule is about to judge, so that an unknown one fails the rule instead of passing it. */
export function known<T>(value: T, description: string): T {
  if (value === UNKNOWN) throw new Unevaluable(`${description} is not known before the update`);
  return value;
}
