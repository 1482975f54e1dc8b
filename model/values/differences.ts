import { canonicalJson } from "./digest.ts";
import { isRecord } from "./json.ts";

export interface Difference {
  /** The path to the difference. A list's entry is identified by its name if it has one, or else by its index. */
  steps: (string | number)[];
  before: unknown;
  after: unknown;
}

/** The steps to each place where two values differ. A list of things without names differs as a whole. */
export function differences(before: unknown, after: unknown): string[][] {
  return compare(before, after, false).map(({ steps }) => steps.map(String));
}

/** With `byIndex`, two lists of unnamed entries that have the same length are compared entry by entry. */
export function compare(before: unknown, after: unknown, byIndex = true): Difference[] {
  if (canonicalJson(before) === canonicalJson(after)) return [];
  const whole = [{ steps: [], before, after }];
  const lists = [before, after].filter((list): list is unknown[] => Array.isArray(list) && !list.some(isNamed));
  const isPaired = byIndex && lists.length === 2 && lists[0]?.length === lists[1]?.length;
  const [was, will] = isPaired ? lists.map((list): Fields => new Map(list.entries())) : [before, after].map(fieldsOf);
  // A named thing that comes or goes is one difference, however many fields it has.
  if (!was || !will || isNamed(before) !== isNamed(after)) return whole;
  const inner = [...new Set([...was.keys(), ...will.keys()])].flatMap((key) =>
    compare(was.get(key), will.get(key), byIndex).map((inner) => ({ ...inner, steps: [key, ...inner.steps] })),
  );
  // If no field differs, the order has changed, which is a difference too.
  return inner.length > 0 ? inner : whole;
}

type Fields = Map<string | number, unknown>;

function isNamed(value: unknown): boolean {
  return isRecord(value) && "name" in value;
}

function fieldsOf(value: unknown): Fields | undefined {
  if (value === undefined) return new Map();
  if (isRecord(value)) return new Map(Object.entries(value));
  if (!Array.isArray(value)) return undefined;
  const named = new Map(value.map((entry) => [isRecord(entry) ? entry.name : undefined, entry as unknown]));
  return named.size === value.length && !named.has(undefined) ? (named as Map<string, unknown>) : undefined;
}
