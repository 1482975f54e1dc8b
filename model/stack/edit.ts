/** Changes single values in the text of a YAML or JSON file. Every other byte stays, or the edit is refused. */
import { isDeepStrictEqual } from "node:util";
import { isAlias, isCollection, isMap, isNode, isPair, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import type { Document, Node, Scalar, YAMLMap, YAMLSeq } from "yaml";
import { isRecord } from "../values/json.ts";
import { PROJECT, valueAt } from "../values/problem.ts";
import { ownName, StackFileError, withLineFeeds } from "./stack-file.ts";

type Keys = readonly string[];

/**
 * `set` writes a text inside the existing quotes, and `put` writes any value as JSON. Both add missing keys. A `put` of
 * undefined removes the key. `remove` takes an entry out of a list.
 */
export type Edit = { keys: Keys } & ({ set: string } | { put: unknown } | { remove: string });

/** The top-level keys with which Pulumi decrypts a stack's secrets. */
export const ENCRYPTION_KEYS = ["secretsprovider", "encryptedkey", "encryptionsalt"];

/** The keys of a setting, in whichever spelling the file has. */
export function keysOfSetting(text: string, name: string, ...rest: Keys): Keys {
  const config = valuesOf(text).config;
  const spelled = Object.keys(isRecord(config) ? config : {}).find((key) => ownName(key).includes(name));
  return ["config", spelled ?? `${PROJECT}:${name}`, ...rest];
}

/** The fewest edits that turn the settings `before`, which `text` has, into `after`. */
export function editsBetween(text: string, before: unknown, after: unknown, [name, ...rest]: Keys = []): Edit[] {
  if (isDeepStrictEqual(before, after)) return [];
  const path = name === undefined ? [] : [name, ...rest];
  const keys = name === undefined ? ["config"] : keysOfSetting(text, name, ...rest);
  // A section is edited key by key only if it is written out as one, and never becomes empty on the way.
  const isShared = isRecord(before) && isRecord(after) && Object.keys(before).some((key) => key in after);
  const isWhole = name !== undefined && (!isShared || !isRecord(valueAt(valuesOf(text), keys)));
  if (isWhole || !isRecord(before) || !isRecord(after)) return [{ keys, put: after }];
  return Object.keys({ ...before, ...after }).flatMap((key) =>
    editsBetween(text, before[key], after[key], [...path, key]),
  );
}

/** The edits that copy the encrypted settings `names`, and the `ENCRYPTION_KEYS`, from one stack file to another. */
export function secretsOf(from: string, names: readonly string[], into: string): Edit[] {
  const values = valuesOf(from);
  const places = [
    ...names.map((name) => [from, into].map((text) => keysOfSetting(text, name, "secure"))),
    ...ENCRYPTION_KEYS.map((key) => [[key], [key]]),
  ];
  return places.flatMap(([source = [], keys = []]) => {
    const value = valueAt(values, source);
    return typeof value === "string" ? [{ keys, set: value }] : [];
  });
}

/** The file's values, with every scalar as the text that is written and every alias expanded. */
export function valuesOf(text: string): Record<string, unknown> {
  return JSON.parse(JSON.stringify(parse(text).toJS({ maxAliasCount: -1 }) ?? {})) as Record<string, unknown>;
}

/** Applies `edits`. It parses each result, and throws a `StackFileError` if anything else has changed. */
export function withEdits(text: string, edits: readonly Edit[]): string {
  return edits.reduce(withEdit, text);
}

function withEdit(text: string, edit: Edit): string {
  const wanted = changed(valuesOf(text), edit.keys, edit);
  if (isDeepStrictEqual(wanted, valuesOf(text))) return text;

  const lines = new LineCounter();
  const { node, missing } = descend(parse(text, lines).contents, "put" in edit ? edit.keys.slice(0, -1) : edit.keys);
  const result = node && !node.anchor ? splice(text, node, missing, edit) : undefined;
  if (result !== undefined && parse(result).errors.length === 0 && isDeepStrictEqual(valuesOf(result), wanted)) {
    return result;
  }
  const { line, col: column } = lines.linePos(node?.range?.[0] ?? 0);
  const name = edit.keys.slice(edit.keys[0] === "config" ? 1 : 0).join(".");
  const what =
    isAlias(node) || node?.anchor
      ? "it is an alias or has an anchor, so it cannot be edited alone. Write the value out, without either."
      : "it cannot be edited without changing something else. Write it and its section out as plain keys and values, " +
        "each on a line that ends with a line break.";
  throw new StackFileError(`${name}: ${what}`, { line, column });
}

function parse(text: string, lineCounter?: LineCounter): Document {
  return parseDocument(withLineFeeds(text), { schema: "failsafe", merge: true, logLevel: "error", lineCounter });
}

function changed(value: unknown, [key, ...rest]: Keys, edit: Edit): unknown {
  if (key === undefined) {
    if ("set" in edit) return edit.set;
    if ("put" in edit) return edit.put === undefined ? undefined : valuesOf(JSON.stringify({ own: edit.put })).own;
    return Array.isArray(value) ? value.filter((entry) => entry !== edit.remove) : value;
  }
  if ("remove" in edit && valueAt(value, [key]) === undefined) return value;
  if (Array.isArray(value) && Object.hasOwn(value, key))
    return value.with(Number(key), changed(value[Number(key)], rest, edit));
  const fields = isRecord(value) ? value : {};
  const entries = Object.entries({ ...fields, [key]: changed(fields[key], rest, edit) });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** The deepest node that is written out along `keys`, and the keys that are left. */
function descend(node: Node | null, keys: Keys): { node: Node | null; missing: Keys } {
  const [key, ...rest] = keys;
  const child: unknown = key !== undefined && isCollection(node) ? node.get(key, true) : undefined;
  return isNode(child) ? descend(child, rest) : { node, missing: keys };
}

function splice(text: string, node: Node, missing: Keys, edit: Edit): string | undefined {
  if ("remove" in edit) return isSeq(node) ? withoutEntry(text, node, edit.remove) : undefined;
  if ("put" in edit)
    return isMap(node) ? withValue(text, node, [...missing, ...edit.keys.slice(-1)], edit.put) : undefined;
  if (missing.length > 0) return isMap(node) ? withField(text, node, missing, edit.set) : undefined;
  return isScalar(node) ? withScalar(text, node, edit.set) : undefined;
}

const rangeOf = (node: unknown): [number, number, number] => (isNode(node) && node.range) || [0, 0, 0];
const between = (text: string, start: number, end: number, inserted = ""): string =>
  text.slice(0, start) + inserted + text.slice(end);

export function lineBreakOf(text: string): string {
  return /\r\n?|\n/.exec(text)?.[0] ?? "\n";
}

function lineAround(text: string, offset: number): { start: number; end: number; next: number } {
  const before = text.slice(0, text.startsWith("\r\n", offset - 1) ? offset - 1 : offset);
  const start = Math.max(before.lastIndexOf("\n"), before.lastIndexOf("\r")) + 1;
  const [whole = "", content = ""] = /^([^\r\n]*)(?:\r\n?|\n)?/.exec(text.slice(start)) ?? [];
  return { start, end: start + content.length, next: start + whole.length };
}

/** Replaces a scalar's value, and keeps its quotes. */
function withScalar(text: string, node: Scalar, value: string): string | undefined {
  const [start, end] = rangeOf(node);
  const old = String(node.value);
  const at = old === "" ? -1 : text.slice(start, end).lastIndexOf(old);
  return at < 0 ? undefined : between(text, start + at, start + at + old.length, value);
}

/** Adds a field at the end of `map`, laid out as its neighbours are. */
function withField(text: string, map: YAMLMap, keys: Keys, value: unknown): string {
  const [start, end] = rangeOf(map);
  if (map.flow) {
    const field = keys.reduceRight(
      (inner, key, index) => `${JSON.stringify(key)}: ${index === keys.length - 1 ? inner : `{ ${inner} }`}`,
      JSON.stringify(value),
    );
    const last = map.items.at(-1);
    if (!last) return between(text, start + 1, start + 1, field);
    const before = text.slice(0, rangeOf(last.key)[0]);
    const [, at] = rangeOf(last.value ?? last.key);
    const gap = /(\r\n?|\n)[ \t]*$/.exec(before)?.[0] ?? " ";
    return between(text, at, at, `,${gap}${field}`);
  }
  const indent = /^ */.exec(text.slice(lineAround(text, start).start))?.[0] ?? "";
  const lines = keys.map((key, depth) => `${indent}${(indent || "  ").repeat(depth)}${key}:`);
  const lineBreak = lineBreakOf(text);
  const field = `${lines.join(lineBreak)} ${JSON.stringify(value)}`;
  const last = lineAround(text, end - 1);
  return between(text, last.end, last.end, lineBreak + field);
}

/** Replaces or removes a field's value. A comment after the value stays, and comments within it go. */
function withValue(text: string, map: YAMLMap, keys: Keys, value: unknown): string {
  const index = keys.length > 1 ? -1 : map.items.findIndex(({ key }) => isScalar(key) && key.value === keys[0]);
  const pair = map.items[index];
  if (!pair) return withField(text, map, keys, value);
  const [start, keyEnd] = rangeOf(pair.key);
  const end = Math.max(text.indexOf(":", keyEnd) + 1, text.slice(0, endOf(pair.value)).trimEnd().length);
  if (value !== undefined) return between(text, keyEnd, end, `: ${JSON.stringify(value)}`);
  return map.flow
    ? withoutFlowItem(text, start, end, index === map.items.length - 1)
    : withoutBlankLine(between(text, start, end), start);
}

/** The offset at which a node's last value ends. A block's own range may include the comments that follow. */
function endOf(node: unknown): number {
  const last: unknown = (isMap(node) || isSeq(node)) && !node.flow ? node.items.at(-1) : undefined;
  return last === undefined ? rangeOf(node)[1] : endOf(isPair(last) ? last.value : last);
}

function withoutFlowItem(text: string, start: number, end: number, isLast: boolean): string {
  const [after = ""] = /^\s*,[ \t]*/.exec(text.slice(end)) ?? [];
  const [before = ""] = (isLast && !after && /,[ \t]*$/.exec(text.slice(0, start))) || [];
  return withoutBlankLine(between(text, start - before.length, end + after.length), start - before.length);
}

/** Removes an entry from a list, and keeps a comment beside it. */
function withoutEntry(text: string, list: YAMLSeq, entry: string): string | undefined {
  const index = list.items.findIndex((item) => isScalar(item) && item.value === entry);
  if (index < 0) return undefined;
  const [start, end] = rangeOf(list.items[index]);
  if (list.flow) return withoutFlowItem(text, start, end, index === list.items.length - 1);
  const dash = text.lastIndexOf("-", start - 1);
  const [spaces = ""] = /^[ \t]*/.exec(text.slice(end)) ?? [];
  const rest = withoutBlankLine(between(text, dash, end + spaces.length), dash);
  if (list.items.length > 1) return rest;
  // The key's colon is the last one before the list that no comment holds.
  const head = /^[^#\r\n]*:(?=(?:\s|#[^\r\n]*[\r\n])*$(?![^]))/m.exec(text.slice(0, dash));
  return head ? between(rest, head.index + head[0].length, head.index + head[0].length, " []") : undefined;
}

function withoutBlankLine(text: string, offset: number): string {
  const { start, end, next } = lineAround(text, offset);
  if (text.slice(start, end).trim() !== "") return text;
  return next > end ? between(text, start, next) : text.slice(0, start).replace(/(\r\n?|\n)$/, "");
}
