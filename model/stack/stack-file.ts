/** Reads the text of a `Pulumi.<stack>.yaml` as the engine does, and keeps the place of every value. */
import {
  Composer,
  Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  type CST,
  type Scalar,
} from "yaml";
import { distance } from "fastest-levenshtein";
import { Respelled } from "../config/as-typed.ts";
import { isRecord } from "../values/json.ts";
import { PROJECT, type Path } from "../values/problem.ts";
import { ENCRYPTED, type RawConfig } from "./parse.ts";

const MAX_ALIASED_VALUES = 200_000;
const MAX_DEPTH = 64;
/** Each key, value, punctuation mark, indent and line break is one token. A setting takes about eight. */
const MAX_TOKENS = 300_000;
const MAX_KEY_LENGTH = 1024;
const UNBOUNDED = "its aliases or its nesting expand without bound. Write the values out.";

export interface Position {
  line: number;
  column: number;
}

export interface StackFile {
  raw: RawConfig;
  /** The place of the first of `paths` that is written out, or else of the nearest section around the first. */
  locate: (paths: readonly Path[]) => Position;
  has: (path: Path) => boolean;
  /** The first key of the settings with nothing after its colon. */
  firstEmpty?: Position;
  /** The first key of the settings that belongs to another Pulumi namespace. */
  firstForeign?: Position;
}

/** The error for a file that is not a valid stack file. It never quotes the file, which may hold a secret. */
export class StackFileError extends Error {
  readonly position: Position;
  /** The file's path from the project's root. It is set if several files were read. */
  readonly file?: string;
  constructor(message: string, position: Position = { line: 1, column: 1 }, file?: string) {
    super(message);
    this.position = position;
    this.file = file;
  }
}

/** The offset at which a value is written, and the places of the values within it, by key or index. */
interface Place {
  offset: number;
  isEmpty?: boolean;
  inner?: Map<unknown, Place>;
}

/** With `isProject`, the text is the project's own file, whose settings are declarations. */
export function readStackFile(text: string, isProject = false): StackFile {
  const lineCounter = new LineCounter();
  const positionAt = (offset: number): Position => {
    const { line, col } = lineCounter.linePos(offset);
    return { line, column: col };
  };
  const document = parseBounded(text, lineCounter, positionAt);
  const [error] = document.errors;
  if (error) {
    const what = error.code.toLowerCase().replaceAll("_", " ");
    throw new StackFileError(`it is not valid YAML (${what}). Correct the syntax here.`, positionAt(error.pos[0]));
  }

  const places: Place = { offset: 0 };
  const root = toValue(document, places, positionAt);
  const find = (path: readonly unknown[]): number | undefined =>
    path.reduce<Place | undefined>((place, step) => place?.inner?.get(step), places)?.offset;
  const config = isProject ? declaredIn(root, places) : isRecord(root) ? (root.config ?? {}) : (root ?? {});
  if (!isSection(config)) {
    throw new StackFileError("it has no section of settings. Put each setting under config:, indented.");
  }
  const stray = Object.keys(isRecord(root) ? root : {}).find((key) => key.startsWith(`${PROJECT}:`));
  if (stray !== undefined) {
    const position = positionAt(find([stray]) ?? 0);
    throw new StackFileError(`${stray} is outside config:, so Pulumi ignores it. Indent it.`, position);
  }

  const misspelt = Object.entries(isRecord(root) ? root : {}).find(([key, value]) => {
    const hasSettings = isRecord(value) && Object.keys(value).some((name) => name.startsWith(`${PROJECT}:`));
    // Another key may hold anchors for the settings to use.
    const isUnused = hasSettings && Object.keys(config).length === 0;
    return key !== "config" && (distance(key.toLowerCase(), "config") <= 2 || isUnused);
  })?.[0];
  if (misspelt !== undefined)
    throw new StackFileError("Pulumi ignores this section. Rename it to config:.", positionAt(find([misspelt]) ?? 0));

  const names = new Map(Object.keys(config).flatMap((key) => rawName(key).map((name) => [name, key] as const)));
  const offsetOf = ([name, ...rest]: Path): number | undefined =>
    find(name === undefined ? ["config"] : ["config", names.get(String(name)), ...rest]);
  const ofKeys = (keys: Iterable<string>): Place[] =>
    [...keys].flatMap((key) => places.inner?.get("config")?.inner?.get(key) ?? []);
  const [empty] = ofKeys(names.values()).flatMap(emptiesIn);
  const [foreign] = ofKeys(Object.keys(config).filter((key) => rawName(key).length === 0));
  return {
    firstEmpty: empty && positionAt(empty.offset),
    firstForeign: foreign && positionAt(foreign.offset),
    has: (path) => offsetOf(path) !== undefined,
    raw: Object.fromEntries(
      [...names].map(([name, key]) => [name, holdsSecret(config[key]) ? ENCRYPTED : config[key]]),
    ),
    locate(paths) {
      const [first = []] = paths;
      const around = first.map((_step, index) => first.slice(0, first.length - index - 1));
      return positionAt([...paths, ...around, []].map(offsetOf).find((offset) => offset !== undefined) ?? 0);
    },
  };
}

/** Pulumi takes a declaration's `value`, or else its `default`. A key with no prefix is that of the project's name. */
function declaredIn(root: unknown, places: Place): Record<string, unknown> {
  const { name, config } = isRecord(root) ? root : {};
  const values = Object.entries(isRecord(config) ? config : {}).flatMap(([key, declaration]): [string, unknown][] => {
    if (!key.includes(":") && name !== PROJECT) return [];
    if (!isSection(declaration)) return [[key, declaration]];
    const field = "value" in declaration ? "value" : "default";
    const place = places.inner?.get("config")?.inner?.get(key);
    if (place) place.inner = place.inner?.get(field)?.inner;
    return field in declaration ? [[key, declaration[field]]] : [];
  });
  return Object.fromEntries(values);
}

/** Finds the keys that have no value. Lists are skipped: they are never merged, so none is ambiguous there. */
function emptiesIn(place: Place): Place[] {
  return place.isEmpty ? [place] : place.inner?.has(0) ? [] : [...(place.inner?.values() ?? [])].flatMap(emptiesIn);
}

/** The engine takes a lone carriage return for a line break, and the parser here does not. No offset moves. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r(?!\n)/g, "\n");
}

/** It works like `parseDocument`, without the two parts that take quadratic time on a hostile file. */
function parseBounded(text: string, lineCounter: LineCounter, positionAt: (offset: number) => Position): Document {
  const parser = new Parser(lineCounter.addNewLine);
  function* tokens(): Generator<CST.Token> {
    lineCounter.addNewLine(0);
    let count = 0;
    for (const lexeme of new Lexer().lex(withLineFeeds(text))) {
      if (++count > MAX_TOKENS) {
        const message = "it has over 300,000 YAML tokens, or about 35,000 settings. Check that it is the right file.";
        throw new StackFileError(message, positionAt(parser.offset));
      }
      yield* parser.next(lexeme);
      if (parser.stack.length > MAX_DEPTH) throw new StackFileError(UNBOUNDED, positionAt(parser.offset));
    }
    yield* parser.end();
  }
  // The failsafe schema leaves every scalar as text, to be resolved by the engine's rules rather than YAML 1.2's.
  const [first = new Document(), ...others] = new Composer({ schema: "failsafe", uniqueKeys: false }).compose(
    tokens(),
    true,
    text.length,
  );
  const second = others.find(({ contents }) => !isScalar(contents) || contents.source);
  if (second) {
    const message = "a second YAML document begins here, and Pulumi reads only the first. Join the two.";
    throw new StackFileError(message, positionAt(second.range[0]));
  }
  return first;
}

/** The setting that a key names, if the key is this project's: `name`, `face:name` or `face:config:name`. */
export function ownName(key: string): string[] {
  const name = new RegExp(`^(?:${PROJECT}:(?:config:)?)?([^:]*)$`).exec(key)?.[1];
  return name === undefined ? [] : [name];
}

/** It works like `ownName`, but gives a key whole if its namespace is a typo of `face`, so that it is reported. */
export function rawName(key: string): string[] {
  const [namespace = ""] = key.split(":", 1);
  const names = ownName(key);
  const lettersOf = (word: string): string => word.toLowerCase().split("").sort().join("");
  const isSlip = distance(namespace.toLowerCase(), PROJECT) <= 1 || lettersOf(namespace) === lettersOf(PROJECT);
  return names.length === 0 && isSlip ? [key] : names;
}

export function isSection(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && !(value instanceof Respelled);
}

function holdsSecret(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(holdsSecret);
  if (!isSection(value)) return false;
  const values = Object.values(value);
  return (values.length === 1 && typeof value.secure === "string") || values.some(holdsSecret);
}

function toValue(document: Document, top: Place, positionAt: (offset: number) => Position): unknown {
  const anchors = new Map<string, unknown>();
  let aliasedValues = 0;
  const convert = (node: unknown, place: Place, depth: number, aliasOffset?: number): unknown => {
    if (!isNode(node)) return null;
    const offset = aliasOffset ?? node.range?.[0] ?? 0;
    if (depth > MAX_DEPTH || (aliasOffset !== undefined && ++aliasedValues > MAX_ALIASED_VALUES)) {
      throw new StackFileError(UNBOUNDED, positionAt(offset));
    }
    if (isAlias(node)) {
      if (!anchors.has(node.source)) throw new StackFileError("this alias has no anchor above it.", positionAt(offset));
      return convert(anchors.get(node.source), place, depth + 1, offset);
    }
    if (node.anchor !== undefined && aliasOffset === undefined) anchors.set(node.anchor, node);
    const mark = (step: string | number, marker: unknown): Place => {
      if (aliasOffset !== undefined || !isNode(marker)) return place;
      const marked = { offset: marker.range?.[0] ?? offset };
      (place.inner ??= new Map()).set(step, marked);
      return marked;
    };
    const child = (step: string | number, marker: unknown, value: unknown): unknown => {
      const marked = mark(step, marker);
      marked.isEmpty ||= !isNode(value) || (isScalar(value) && value.type === "PLAIN" && !value.source);
      return convert(value, marked, depth + 1, aliasOffset);
    };
    if (isSeq(node)) {
      return node.items.map((item, index) => {
        // A finding names an entry of `env` by its name, not by its index.
        if (isMap(item)) mark(String(item.get("name")), item);
        return child(index, item, item);
      });
    }
    if (!isMap(node)) return resolveScalar(node as Scalar<string | null>);
    const seen = new Set<string>();
    const fields = node.items.map(({ key, value }) => {
      const name = isScalar(key) ? String(key.value) : "";
      const keyOffset = (isNode(key) && key.range?.[0]) || offset;
      const refusal = (what: string): StackFileError => new StackFileError(what, positionAt(keyOffset));
      if (seen.has(name)) throw refusal("it has a duplicate key. Remove one of the two.");
      if (name.length > MAX_KEY_LENGTH)
        throw refusal(`this key is over ${MAX_KEY_LENGTH} characters long. Shorten it.`);
      seen.add(name);
      return [name, child(name, key, value)] as const;
    });
    const merged = fields.filter(([name]) => name === "<<").flatMap(([, value]) => [value].flat().filter(isRecord));
    return Object.fromEntries([
      ...merged.reverse().flatMap(Object.entries),
      ...fields.filter(([name]) => name !== "<<"),
    ]);
  };
  return convert(document.contents, top, 0);
}

function resolveScalar({ value, type, tag }: Scalar<string | null>): unknown {
  const text = value ?? "";
  if (type !== "PLAIN" || tag === "tag:yaml.org,2002:str") return text;
  if (/^(|~|null|Null|NULL)$/.test(text)) return null;
  if (/^\d{4}-\d\d?-\d\d?([Tt]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)| \d\d?:\d\d?:\d\d?(\.\d+)?)?$/.test(text)) {
    return /^\d{4}-\d\d-\d\d$/.test(text) ? text : new Respelled(text, text);
  }
  const resolved = /^(true|True|TRUE|false|False|FALSE)$/.test(text) ? /^t/i.test(text) : resolveNumber(text);
  if (resolved === undefined) return text;
  return String(resolved) === text ? resolved : new Respelled(text, resolved);
}

function resolveNumber(text: string): number | undefined {
  const [, sign, digits = ""] = /^([-+]?)([\d.].*)$/.exec(text) ?? [];
  const plain = digits.replaceAll("_", "").replace(/^0(?=[0-7]+$)/, "0o");
  if (!/^(0x[\da-f]+|0o[0-7]+|0b[01]+|(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?)$/i.test(plain)) return undefined;
  return Number.isFinite(Number(plain)) ? (sign === "-" ? -1 : 1) * Number(plain) : undefined;
}
