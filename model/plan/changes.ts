/** How an object changes, field by field, in words that are safe to show. */
import { APPLIED_ANNOTATION, UNKNOWN, type Manifest } from "../kube/manifest.ts";
import { SECRETS_ANNOTATION } from "../pod/inspect.ts";
import { compare, type Difference } from "../values/differences.ts";
import { isRecord } from "../values/json.ts";
import { masked } from "../values/secrecy.ts";
import { isRecordObject, readRecord } from "./record.ts";

export interface FieldChange {
  /** Such as `spec.rules[0].host`, or `spec.env.PORT.value` in a list of named things. */
  field: string;
  /** Each is JSON. It is absent where the field is, and both are for a secret. */
  from?: string;
  to?: string;
}

/** More than this is a program or a certificate, which nobody reads in a report. */
const LONGEST_VALUE = 2000;

/** What Pulumi puts in an event for a value that it will know only during the update. */
const PULUMI_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/** Hashes and hints that only serve an update. */
const BOOKKEEPING = RegExp(
  `^spec revision$| annotations (pulumi\\.com/|${[APPLIED_ANNOTATION, SECRETS_ANNOTATION, "runink.org/bound-role"].join("|")})`,
);

export function isNews({ steps }: Difference): boolean {
  return !BOOKKEEPING.test(steps.join(" "));
}

/** Not for a Secret, whose values no caller may have. */
export function changesBetween(before: Manifest, after: Manifest): FieldChange[] {
  return newsBetween(before, after).map(describeDifference);
}

/** All that changes, for a hash. It is not fit to show, and not for a Secret. */
export function newsBetween(before: Manifest | undefined, after: Manifest | undefined): Difference[] {
  return compare(before && contentOf(before), after && contentOf(after)).filter(isNews);
}

export function describeDifference({ steps, before, after }: Difference): FieldChange {
  const field = steps.map((step, index) => {
    if (typeof step === "number" || !/^[\w-]+$/.test(step)) return `[${JSON.stringify(step)}]`;
    return index === 0 ? step : `.${step}`;
  });
  return { field: field.join(""), from: show(before, steps), to: show(after, steps) };
}

function show(value: unknown, steps: Difference["steps"]): string | undefined {
  if (value === undefined) return undefined;
  const safe = masked(value, steps);
  // The field's own name has said it already.
  const { name, ...rest } = isRecord(safe) ? safe : {};
  const shown =
    name === undefined || name !== steps.at(-1) ? safe : Object.keys(rest).join() === "value" ? rest.value : rest;
  const text = withUnknownsNamed(JSON.stringify(shown));
  return text.length > LONGEST_VALUE ? `(${text.length} characters)` : text;
}

export function withUnknownsNamed(text: string): string {
  return [UNKNOWN, PULUMI_UNKNOWN].reduce((named, mark) => named.replaceAll(mark, "(known during the update)"), text);
}

/** The record keeps its values as JSON texts, beside two that only say when it last changed. */
function contentOf(object: Manifest): object {
  const record = isRecordObject(object) ? readRecord(object) : undefined;
  return record ? { ...object, data: { ...record, since: undefined, previousRelease: undefined } } : object;
}
