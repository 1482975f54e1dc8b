/** How an object changes, field by field, in words that are safe to show. */
import { APPLIED_ANNOTATION, UNKNOWN, type Manifest } from "../kube/manifest.ts";
import { SECRETS_ANNOTATION } from "../pod/inspect.ts";
import { compare, type Difference } from "../values/differences.ts";
import { isRecord } from "../values/json.ts";
import { joinPath } from "../values/problem.ts";
import { masked } from "../values/secrecy.ts";
import { isRecordObject, readRecord } from "./record.ts";

export interface FieldChange {
  /** The field's path, such as `spec.rules[0].host`, or `spec.env.PORT.value` in a list of named entries. */
  field: string;
  /** `from` and `to` are JSON. One is absent if the field is absent on that side, and both are for a secret. */
  from?: string;
  to?: string;
}

/** A longer value is a program or a certificate, so a report shows only its length. */
const LONGEST_VALUE = 2000;

/** What Pulumi puts in an event for a value that it will know only during the update. */
const PULUMI_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/** Matches the fields that only serve an update, such as hashes and Pulumi's annotations. */
const BOOKKEEPING = RegExp(
  `^spec revision$| annotations (pulumi\\.com/|${[APPLIED_ANNOTATION, SECRETS_ANNOTATION, "runink.org/bound-role"].join("|")})`,
);

export function isReportable({ steps }: Difference): boolean {
  return !BOOKKEEPING.test(steps.join(" "));
}

/** Do not call this for a Secret, since no caller may have its values. */
export function changesBetween(before: Manifest, after: Manifest): FieldChange[] {
  return reportableDifferences(before, after).map(describeDifference);
}

/** Gives every difference unmasked, for a hash. Do not show the result, or call this for a Secret. */
export function reportableDifferences(before: Manifest | undefined, after: Manifest | undefined): Difference[] {
  return compare(before && contentOf(before), after && contentOf(after)).filter(isReportable);
}

export function describeDifference({ steps, before, after }: Difference): FieldChange {
  return { field: joinPath(steps), from: show(before, steps), to: show(after, steps) };
}

function show(value: unknown, steps: Difference["steps"]): string | undefined {
  if (value === undefined) return undefined;
  const safe = masked(value, steps);
  // An entry's `name` is left out, since the field's path has it already.
  const { name, ...rest } = isRecord(safe) ? safe : {};
  const shown =
    name === undefined || name !== steps.at(-1) ? safe : Object.keys(rest).join() === "value" ? rest.value : rest;
  const text = withUnknownsNamed(JSON.stringify(shown));
  return text.length > LONGEST_VALUE ? `(${text.length} characters)` : text;
}

export function withUnknownsNamed(text: string): string {
  return [UNKNOWN, PULUMI_UNKNOWN].reduce((named, mark) => named.replaceAll(mark, "(known during the update)"), text);
}

/** Parses the record's JSON values, and drops the two that only say when it last changed. */
function contentOf(object: Manifest): object {
  const record = isRecordObject(object) ? readRecord(object) : undefined;
  return record ? { ...object, data: { ...record, since: undefined, previousRelease: undefined } } : object;
}
