/** Converts a config value to its schema's type where the intent is clear, and reports it where it is not. */
import * as z from "zod";
import { isRecord } from "../values/json.ts";
import { formatPath, valueAt, type Path, type Problem } from "../values/problem.ts";
import { EMBEDDED, strictFormOf } from "./kube-types.ts";
import { describeIssue, suggest } from "./wording.ts";

/** A scalar that YAML reads as something other than its spelling, such as `1.10`, `0123` or `True`. */
export class Respelled {
  readonly spelling: string;
  readonly value: unknown;
  constructor(spelling: string, value: unknown) {
    this.spelling = spelling;
    this.value = value;
  }
}

const BLANK = /<[^<>]*fill in[^<>]*>/i;
const BLANK_WHAT = "this blank is not filled in";

/** Matches the form in which Pulumi's engine passes on an unquoted date or time. */
const ENGINE_TIME = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d(?:\.\d+)?) ([+-]\d{4}) \S+$/;
const BOOLEANS = new Map(Object.entries({ true: true, yes: true, on: true, false: false, no: false, off: false }));

export type Report = (problem: Problem) => void;

/** Returns what `schema` should then parse. A value that it has reported comes back unchanged. */
export function readAsTyped(typed: unknown, outer: z.core.$ZodType, path: Path, report: Report): unknown {
  const schema = unwrap(outer);
  const strict = (typed ?? "") === "" ? undefined : strictFormOf(schema);
  if (!strict) return readValue(typed, schema, path, report);
  const value = readValue(typed, strict, path, report);
  for (const issue of strict.safeParse(value).error?.issues ?? []) report(describeIssue(issue, value, path));
  return value;
}

function readValue(typed: unknown, schema: z.core.$ZodType, path: Path, report: Report): unknown {
  if (isBlank(typed)) {
    report({ path, what: BLANK_WHAT, fix: `Replace ${BLANK.exec(typed)?.[0] ?? ""} with a value.` });
    return typed;
  }
  if (schema instanceof z.ZodString || schema instanceof z.ZodStringFormat || schema instanceof z.ZodEnum) {
    return readText(typed, schema, path, report);
  }
  if (schema instanceof z.ZodNumber && typed instanceof Respelled && /^[-+]?0\d/.test(typed.spelling)) {
    report({ path, what: "YAML reads a leading zero as octal", fix: "Remove the zero." });
  }
  const value = typed instanceof Respelled ? typed.value : typed;
  if (value === null || (value === "" && !(schema instanceof z.ZodUnknown))) return emptyFor(schema);
  if (schema instanceof z.ZodNumber && typeof value === "string" && /^\s*-?\d+(\.\d+)?\s*$/.test(value)) {
    return Number(value);
  }
  if (schema instanceof z.ZodBoolean && typeof value === "string") return BOOLEANS.get(value.toLowerCase()) ?? value;
  if (Array.isArray(value)) {
    const element = schema instanceof z.ZodArray ? schema.element : z.unknown();
    return value.map((item, index) => readAsTyped(item, element, [...path, index], report));
  }
  return isRecord(value) ? readSection(value, schema, path, report) : value;
}

function readSection(section: Record<string, unknown>, schema: z.core.$ZodType, path: Path, report: Report): unknown {
  const shape = schema instanceof z.ZodObject ? (schema.shape as z.ZodRawShape) : undefined;
  const others = schema instanceof z.ZodObject ? schema.def.catchall : undefined;
  const fields = Object.entries(section).flatMap(([key, value]) => {
    const at = [...path, key];
    const fieldSchema = shape && Object.hasOwn(shape, key) ? shape[key] : others;
    if (shape && !fieldSchema) {
      report({ path: at, what: "there is no such key", fix: suggest(key, Object.keys(shape)) });
      return [];
    }
    // A label or an annotation with nothing after its colon is empty, not absent.
    const valueType = schema instanceof z.ZodRecord ? schema.valueType : undefined;
    const read = readAsTyped(value ?? (valueType ? "" : value), fieldSchema ?? valueType ?? z.unknown(), at, report);
    // Kubernetes treats an empty enum field as unset.
    const isUnset = read === "" && EMBEDDED.has(schema) && fieldSchema && unwrap(fieldSchema) instanceof z.ZodEnum;
    return read === undefined || isUnset ? [] : [[key, read]];
  });
  return Object.fromEntries(fields);
}

function readText(typed: unknown, schema: z.ZodType, path: Path, report: Report): unknown {
  const value = typed instanceof Respelled ? typed.value : typed;
  if (value === null) return undefined;
  const isQuantity = schema.meta()?.["x-kubernetes-int-or-string"] === true;
  const isOctal = typed instanceof Respelled && /^0\d/.test(typed.spelling);
  if (isQuantity && typeof value === "number" && !isOctal) return String(value);

  const [, date, time, zone] = (typeof value === "string" ? ENGINE_TIME.exec(value) : null) ?? [];
  // Where a time is expected, only the instant matters.
  const spelled = typed instanceof Respelled && /T.*[Z+-]/.test(typed.spelling) ? typed.spelling : undefined;
  const instant = Date.parse(date === undefined ? (spelled ?? "") : `${date}T${time ?? ""}${zone ?? ""}`);
  if (schema instanceof z.ZodISODateTime && !Number.isNaN(instant)) return new Date(instant).toISOString();

  const isDate = time === "00:00:00" && zone === "+0000";
  const isFraction = typeof value === "number" && !Number.isSafeInteger(value);
  if (typed instanceof Respelled || isFraction || (date !== undefined && !isDate)) {
    const fix = `Put it in quotes, or use pulumi config set --path --type string '${formatPath(path)}'.`;
    report({ path, what: "YAML does not keep the spelling of this value", fix });
    return typed;
  }
  return typeof value === "number" || typeof value === "boolean" ? String(value) : (date ?? value);
}

/** An empty section means its defaults. If it has required keys, it counts as left out. */
function emptyFor(schema: z.core.$ZodType): unknown {
  if (schema instanceof z.ZodArray) return [];
  // An embedded Kubernetes type has no defaults of ours, and an empty one may remove something.
  const isOurs = schema instanceof z.ZodObject && !schema.def.catchall && !EMBEDDED.has(schema);
  const isSection = isOurs || schema instanceof z.ZodRecord;
  return isSection && schema.safeParse({}).success ? {} : undefined;
}

function unwrap(schema: z.core.$ZodType): z.core.$ZodType {
  if (schema instanceof z.ZodPipe) return unwrap(schema.out);
  const isWrapper =
    schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return isWrapper ? unwrap(schema.unwrap()) : schema;
}

/** Decodes a top-level value. Pulumi's engine passes each as text, and a section or a list as JSON. */
export function decodeTopLevel(value: unknown, outer: z.core.$ZodType): unknown {
  const schema = unwrap(outer);
  if (value === "") return null;
  const isNested = schema instanceof z.ZodObject || schema instanceof z.ZodRecord || schema instanceof z.ZodArray;
  return isNested && typeof value === "string" ? parseIfJson(value) : value;
}

/** Marks, in a value from the engine, the scalars that the stack file spells differently. */
export function restoreSpellings(fromEngine: unknown, written: unknown): unknown {
  if (written instanceof Respelled) return String(written.value) === String(fromEngine) ? written : fromEngine;
  if (typeof written !== "object" || written === null) return fromEngine;
  const value = typeof fromEngine === "string" ? parseIfJson(fromEngine) : fromEngine;
  if (Array.isArray(value)) return value.map((entry, index) => restoreSpellings(entry, valueAt(written, [index])));
  if (!isRecord(value)) return fromEngine;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, restoreSpellings(inner, valueAt(written, [key]))]),
  );
}

export function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** A shipped stack file has a blank, such as `<fill in: the tenant>`, for each value that only its user knows. */
export function isBlank(value: unknown): value is string {
  return typeof value === "string" && BLANK.test(value);
}
