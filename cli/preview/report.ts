/** What a reviewer needs to know of a preview. */
import type { PolicyEvent } from "@pulumi/pulumi/automation/index.js";
import { CLUSTER_UNREACHABLE } from "../../model/config/base.ts";
import { secretKeysOf } from "../../model/kube/objects.ts";
import { changesBetween, reportableDifferences, type FieldChange } from "../../model/plan/changes.ts";
import { dataChangesOf, type DataChange } from "../../model/plan/data-changes.ts";
import { impactOf, type Impact } from "../../model/plan/impact.ts";
import { formatFinding } from "../../model/plan/judge.ts";
import { advisoryNameOf, EXCEPTIONS_ID } from "../../model/plan/rule.ts";
import { digestOf } from "../../model/values/digest.ts";
import { valueAt } from "../../model/values/problem.ts";
import { isPulumiSecret } from "../../model/values/secrecy.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import type { Run } from "../project/engine.ts";
import { shortNameOf } from "../project/stacks.ts";
import { dryRun } from "./dry-run.ts";
import { podDiffsOf, type PodDiff } from "./pod-diffs.ts";
import { errorsOf, isBookkeeping, messagesOf, plansOf, secretChangesOf, stepsOf, type Step } from "../project/steps.ts";

export type Change = Pick<Step, "operation" | "resource" | "retained"> & {
  fields: FieldChange[];
  /** A hash of the whole change, including what `fields` hides or shortens. */
  digest: string;
};

const DIGEST_LENGTH = 16;

export interface ReportedFinding {
  rule: string;
  level: "mandatory" | "advisory";
  message: string;
}

export interface Report {
  stack: string;
  verdict: "passed" | "failed";
  /** A hash of all the changes. It is absent after an error. */
  digest?: string;
  /** Why the cluster could not be reached, if it could not. */
  unreachable?: string;
  data: DataChange[];
  errors: string[];
  /** Deletions and replacements. */
  removals: Change[];
  findings: ReportedFinding[];
  exceptions: string[];
  /** The warnings of the program, the providers and the engine, without those that the findings repeat. */
  warnings: string[];
  impact: Impact[];
  /** What the cluster could not be asked about the update. */
  unchecked?: string[];
  changes: Change[];
  /** The diffs of the pods, if `--diff` asked for them. */
  podDiffs?: PodDiff[];
}

export async function buildReport(
  stack: string,
  { ok, events, secrets: secretSettings }: Run,
  cluster?: LiveInstallation,
  { diff = false } = {},
): Promise<Report> {
  const steps = stepsOf(events);
  const errors = errorsOf(events);
  const said = events.flatMap(({ policyEvent }) => (policyEvent ? [toFinding(policyEvent)] : []));
  const changesOf = (...operations: Step["operation"][]): Change[] =>
    steps
      .filter((step) => operations.includes(step.operation) && !isBookkeeping(step))
      .map((step) => ({
        operation: step.operation,
        resource: step.resource,
        fields: fieldsOf(step),
        retained: step.retained,
        digest: digestOf(digestInputOf(step, secretSettings), DIGEST_LENGTH),
      }))
      .sort((a, b) => b.operation.localeCompare(a.operation) || a.resource.localeCompare(b.resource));
  // After an error the steps are only a part of the stack, and would mislead.
  const [before, after] = await plansOf(errors.length > 0 ? [] : steps);
  const secrets = secretChangesOf(steps);
  const update = { before, after, steps, impact: impactOf(before, after, secrets) };
  const { impact, unchecked } = await dryRun(update, cluster);
  const warnings = new Set(messagesOf(events, "warning"));
  const unreachable = [...warnings].find((message) => message.startsWith(CLUSTER_UNREACHABLE));
  const repeated = new Set([unreachable, ...said.map(formatFinding)]);
  const removals = changesOf("delete", "replace");
  const changes = changesOf("create", "update");
  const whole = [shortNameOf(stack), [...removals, ...changes].map(({ digest }) => digest).sort()];
  return {
    stack,
    digest: errors.length > 0 ? undefined : digestOf(whole, DIGEST_LENGTH),
    verdict: ok && impact.every(({ effect }) => effect !== "held") ? "passed" : "failed",
    unreachable,
    data: dataChangesOf(before, after, secrets),
    errors,
    removals,
    findings: said.filter(({ rule }) => rule !== EXCEPTIONS_ID).sort((a, b) => b.level.localeCompare(a.level)),
    exceptions: said.filter(({ rule }) => rule === EXCEPTIONS_ID).map(({ message }) => message),
    warnings: [...warnings].filter((message) => !repeated.has(message)),
    impact: impact.sort((a, b) => a.workload.localeCompare(b.workload)),
    unchecked,
    changes,
    podDiffs: diff ? podDiffsOf(before, after) : undefined,
  };
}

/** Gives what a change's digest covers. The engine hides Secret values, so the settings' ciphertexts are used. */
function digestInputOf(
  { operation, urn, retained, before, after, fields, inputs }: Step,
  secretSettings: unknown,
): unknown {
  const object = after ?? before;
  const content =
    object?.kind === "Secret"
      ? [secretKeysOf(object).sort(), fields.toSorted(), secretSettings]
      : object
        ? reportableDifferences(before, after)
        : inputs;
  return [operation, urn.split("::").slice(2), retained, content];
}

/** Gives the fields that change. Where the values are hidden, as in a Secret, it gives only their names. */
function fieldsOf({ before, after, fields }: Step): FieldChange[] {
  const named = fields.map((field) => ({ field }));
  if (!before || !after || after.kind === "Secret") return named;
  const shown = changesBetween(before, after);
  const isSecret = (field: string): boolean =>
    field.split(/[.[\]"]+/).some((_step, index, steps) => isPulumiSecret(valueAt(after, steps.slice(0, index + 1))));
  return [...shown, ...named.filter(({ field }) => isSecret(field))];
}

/** CrossGuard puts the policy's description on the first line. */
function toFinding({ policyName, enforcementLevel, message }: PolicyEvent): ReportedFinding {
  const [description = "", ...rest] = message.trim().split("\n");
  return {
    rule: policyName.replace(new RegExp(`${advisoryNameOf("")}$`), ""),
    level: enforcementLevel === "mandatory" ? "mandatory" : "advisory",
    message: rest.join("\n") || description,
  };
}
