/** Runs rules over a Plan. The command, the pack and the program all call this, so they all agree in ids and words. */
import {
  describeException,
  isExpired,
  stateOf,
  type ExceptionState,
  type PolicyException,
} from "../config/exceptions.ts";
import { idOf } from "../kube/manifest.ts";
import { matchesPattern } from "../values/pattern.ts";
import type { Path } from "../values/problem.ts";
import type { Level, Plan, Rule, Violation } from "./types.ts";

export interface Finding {
  rule: string;
  level: Exclude<Level, "off">;
  /** The object, as `Kind/name`. It is absent when the rule could not be evaluated at all. */
  resource?: string;
  namespace?: string;
  message: string;
  /** Places in the stack config, the most exact first. */
  paths: Path[];
  urn?: string;
  /** Whether an exception covers the finding. */
  excepted: boolean;
}

export interface ExceptionReport {
  exception: PolicyException;
  state: ExceptionState;
  message: string;
}

export interface Judgement {
  findings: Finding[];
  /** It has one report for each exception of the Plan, in order. */
  exceptions: ExceptionReport[];
}

/**
 * `facectl rollback` names here, as a JSON list of `findingId`s, the findings that the deployed Plan has too. They only
 * warn, since going back is not what causes them.
 */
export const INHERITED_VARIABLE = "FACE_ROLLBACK_INHERITS";

export function findingId({ rule, namespace, resource }: Finding): string {
  return [rule, namespace, resource].join(" ");
}

export function judge(plan: Plan, rules: readonly Rule[], now: Date, inherited = "[]"): Judgement {
  const tolerated = new Set(JSON.parse(inherited) as string[]);
  const matched = new Set<PolicyException>();
  const findings = rules.flatMap((rule) =>
    run(rule, plan).map((finding) => {
      const covering = rule.acceptsNoException ? [] : plan.exceptions.filter((e) => covers(e, finding));
      for (const exception of covering) matched.add(exception);
      const excepted = covering.some((exception) => !isExpired(exception, now));
      if (excepted || !tolerated.has(findingId(finding))) return { ...finding, excepted };
      return {
        ...finding,
        level: "advisory" as const,
        message: `${finding.message} It is deployed already, so it only warns here.`,
      };
    }),
  );
  const exceptions = plan.exceptions.map((exception) => {
    const state = stateOf(exception, matched.has(exception), now);
    return { exception, state, message: describeException(exception, state) };
  });
  return { findings, exceptions };
}

export function blocks(finding: Finding): boolean {
  return finding.level === "mandatory" && !finding.excepted;
}

export function formatFinding({ rule, message }: Pick<Finding, "rule" | "message">): string {
  return `[${rule}] ${message}`;
}

function run(rule: Rule, plan: Plan): Finding[] {
  const level = rule.levels[plan.environment ?? "prod"];
  if (level === "off") return [];
  try {
    const findings = [...rule.check({ ...plan, pods: [...plan.pods, ...plan.checkPods] })].map((violation) =>
      toFinding(rule, level, violation),
    );
    // A pod's containers often share one fault.
    return [...new Map(findings.map((found) => [`${found.namespace ?? ""} ${found.message}`, found])).values()];
  } catch (error) {
    // The text of any other error could quote a secret value.
    const why =
      error instanceof Error && error.name === "Unevaluable" ? error.message : "an object is not of the expected form";
    const message = `The rule could not be evaluated: ${why}. Give that field a plain, valid value.`;
    return [{ rule: rule.id, level: "mandatory", message, paths: [], excepted: false }];
  }
}

function toFinding(rule: Rule, level: Finding["level"], violation: Violation): Finding {
  const { origin, field = [], inheritedFrom, what, fix } = violation;
  const resource = idOf(origin.object);
  return {
    rule: rule.id,
    level,
    resource,
    namespace: origin.object.metadata.namespace,
    message: `${resource}: ${what}. ${fix}`,
    paths: [...(origin.source ? [[...origin.source, ...field]] : []), ...(inheritedFrom ? [inheritedFrom] : [])],
    urn: origin.urn,
    excepted: false,
  };
}

function covers({ rule, resource, namespace }: PolicyException, finding: Finding): boolean {
  const inScope = namespace === undefined || finding.namespace === undefined || namespace === finding.namespace;
  return (
    inScope && rule === finding.rule && finding.resource !== undefined && matchesPattern(finding.resource, resource)
  );
}
