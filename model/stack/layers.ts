/**
 * A stack's config from all its files: the project's defaults, the shared files of `face:extends`, and its own. The
 * program and `facectl` both read it through here.
 */
import { posix } from "node:path";
import { parseIfJson } from "../config/as-typed.ts";
import type { Rule } from "../plan/types.ts";
import { canonicalJson } from "../values/digest.ts";
import { formatPath, valueAt, type Path, type Problem } from "../values/problem.ts";
import { ENCRYPTED, parseStack, secretSettingsOf, type RawConfig } from "./parse.ts";
import type { StackConfig } from "./stack.ts";
import { isSection, readStackFile, StackFileError, type Position, type StackFile } from "./stack-file.ts";
import { loadSystems, switchedOnIn } from "./systems.ts";

/** A project's files, each by its path from the root, with forward slashes. */
export interface Files {
  /** The project's own file, if it has one. */
  project?: string;
  /** If it throws, the error's message must fit after "The file cannot be read: ". */
  read: (file: string) => string;
}

export type Layer = StackFile & { file: string };
export type Origin = Position & { file: string };

export interface Layers {
  /** The merged config, without `extends`. */
  raw: RawConfig;
  /** What the shared files say together; undefined for a stack that has none. */
  shared?: RawConfig;
  /** The keys that only the project's file sets. Any other file replaces such a value as a whole. */
  defaults: string[];
  files: string[];
  /** It works like `StackFile.locate`, in the file whose value wins. */
  locate: (paths: readonly Path[]) => Origin;
  /** The secrets in shared files, whether or not another file overrides them. */
  problems: PlacedProblem[];
}

export type PlacedProblem = Problem & { origin: Origin };

const EXTENDS = "extends";
const MOST_FILES = 50;

/** A cache of parsed files, since a fleet's stacks all read the same few. */
const parsed = new Map<string, StackFile>();

export function readLayer({ read, project }: Files, file: string, isShared = false): Layer {
  try {
    const text = read(file);
    const isProject = file === project;
    if (!isShared && !isProject) return { ...readStackFile(text), file };
    const key = `${String(isProject)} ${text}`;
    const parsedFile = parsed.get(key) ?? readStackFile(text, isProject);
    parsed.set(key, parsedFile);
    return { ...parsedFile, file };
  } catch (error) {
    const position = error instanceof StackFileError ? error.position : undefined;
    throw new StackFileError(`The file cannot be read: ${(error as Error).message}`, position, file);
  }
}

/** Reads and merges all the files of a stack. It throws a `StackFileError` that names the file at fault. */
export async function readLayers(files: Files, stackLayer: Layer): Promise<Layers> {
  const project = files.project === undefined ? undefined : readLayer(files, files.project);
  const extending = EXTENDS in stackLayer.raw || !project ? stackLayer : project;
  const shared = sharedBelow(extending, files, [stackLayer.file], new Map());
  const layers = [...shared, stackLayer];
  const unclear = shared.length > 0 ? layers.find(({ firstEmpty }) => firstEmpty) : undefined;
  if (unclear) {
    const message =
      "This key has no value. Write null to remove what a shared file sets, or {} for a section with nothing of its own.";
    throw new StackFileError(message, unclear.firstEmpty, unclear.file);
  }
  const below =
    shared.length > 0 ? shared.reduce<RawConfig>((sofar, { raw }) => mergeConfig(sofar, raw), {}) : undefined;
  const defaults = Object.keys(project?.raw ?? {}).filter((key) => !layers.some(({ raw }) => key in raw));
  const { [EXTENDS]: named, ...raw } = {
    ...Object.fromEntries(defaults.map((key) => [key, project?.raw[key]])),
    ...(below ? mergeConfig(below, stackLayer.raw) : stackLayer.raw),
  };
  const all = [...(project ? [project] : []), ...layers];
  return {
    raw,
    shared: below,
    defaults,
    files: all.map(({ file }) => file),
    problems: shared.length > 0 ? await findSecrets(shared, raw) : [],
    locate(paths) {
      const [first = []] = paths;
      const candidates = defaults.includes(String(first[0])) && project ? [project] : layers;
      for (const path of [...paths, ...first.map((_step, index) => first.slice(0, -index - 1))]) {
        const layer = holderOf(path, candidates);
        if (layer) return { file: layer.file, ...layer.locate([path]) };
      }
      return { file: stackLayer.file, ...stackLayer.locate([]) };
    },
  };
}

export async function parseLayers(
  { raw, problems, locate }: Layers,
  ownRules: readonly Rule[],
): Promise<{ ok: true; config: StackConfig } | { ok: false; problems: PlacedProblem[] }> {
  if (problems.length > 0) return { ok: false, problems };
  const result = await parseStack(raw, ownRules);
  return result.ok
    ? result
    : { ok: false, problems: result.problems.map((problem) => ({ ...problem, origin: locate([problem.path]) })) };
}

/** Gives the shared files in the order in which they apply. A file that is reached twice counts the first time. */
function sharedBelow(layer: Layer, files: Files, chain: readonly string[], seen: Map<string, Layer>): Layer[] {
  const written = layer.raw[EXTENDS] ?? "";
  const given = typeof written === "string" ? parseIfJson(written) : written;
  for (const [index, name] of (given === "" ? [] : [given].flat()).entries()) {
    const refusal = (what: string): StackFileError =>
      new StackFileError(`${formatPath([EXTENDS])}: ${what}`, layer.locate([[EXTENDS, index]]), layer.file);
    if (typeof name !== "string" || /^$|^([A-Za-z]:)?[/\\]|^~/.test(name))
      throw refusal("it is not a path from this file's folder. Write a list such as [shared/prod.yaml].");
    const file = posix.join(posix.dirname(layer.file), name.replaceAll("\\", "/"));
    if (chain.includes(file))
      throw refusal(
        `it closes a circle: ${[...chain.slice(chain.indexOf(file)), file].join(" > ")}. Remove one of those steps.`,
      );
    if (file === files.project) throw refusal("the project's file applies by itself. Remove it from the list.");
    if (seen.has(file)) continue;
    if (seen.size + chain.length > MOST_FILES) throw refusal(`it leads to more than ${MOST_FILES} files. Join some.`);
    try {
      files.read(file);
    } catch (error) {
      throw refusal(`${file} cannot be read: ${(error as Error).message}`);
    }
    const next = readLayer(files, file, true);
    if (next.firstForeign) {
      const message = "Pulumi would never see this key. Move it to each stack's own file.";
      throw new StackFileError(message, next.firstForeign, file);
    }
    sharedBelow(next, files, [...chain, file], seen);
    seen.set(file, next);
  }
  return [...seen.values()];
}

/** Finds secrets in shared files. Pulumi decrypts only a stack's own file, with that stack's key. */
async function findSecrets(shared: readonly Layer[], merged: RawConfig): Promise<PlacedProblem[]> {
  const settings = secretSettingsOf(await loadSystems(switchedOnIn(merged)));
  return shared.flatMap(({ file, raw, locate }) =>
    Object.keys(raw)
      .filter(
        (key) => raw[key] === ENCRYPTED || (settings.has(key) && !settings.get(key)?.mayBePlain && raw[key] !== null),
      )
      .map((key) => ({
        path: [key],
        what: "a shared file cannot hold a secret",
        origin: { file, ...locate([[key]]) },
        fix: `Remove it, and give each stack its own with: pulumi config set --secret ${formatPath([key])}`,
      })),
  );
}

/** Pulumi saves a top-level null as an empty text, and `pulumi config set` writes a whole section as JSON. */
function mergeConfig(below: RawConfig, above: RawConfig): RawConfig {
  const decoded = ({ [EXTENDS]: named, ...raw }: RawConfig, other: RawConfig): RawConfig =>
    Object.fromEntries(
      Object.entries(raw).map(([key, value]) => {
        const json = typeof value === "string" && key in other ? parseIfJson(value) : undefined;
        return [key, value === "" ? null : isSection(json) ? json : value];
      }),
    );
  return merge(decoded(below, above), decoded(above, below)) as RawConfig;
}

/** Sections merge by key, null removes, and anything else replaces. */
export function merge(below: unknown, above: unknown): unknown {
  if (!isSection(above)) return above ?? undefined;
  const fields = new Map(Object.entries(isSection(below) ? below : {}));
  for (const [key, value] of Object.entries(above)) fields.set(key, merge(fields.get(key), value));
  return Object.fromEntries([...fields].filter(([, value]) => value !== undefined));
}

/** The smallest override that turns `below` into `wanted`, or undefined if they are equal. */
export function overlay(below: unknown, wanted: unknown): unknown {
  if (canonicalJson(below) === canonicalJson(wanted)) return undefined;
  if (!isSection(below) || !isSection(wanted)) return wanted ?? null;
  const fields = Object.keys({ ...below, ...wanted }).map(
    (key) => [key, overlay(valueAt(below, [key]), valueAt(wanted, [key]))] as const,
  );
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** The last layer that writes `path`, unless a later one has replaced something around it. */
function holderOf(path: Path, layers: readonly Layer[]): Layer | undefined {
  for (const layer of layers.toReversed()) {
    if (layer.has(path) || valueAt(layer.raw, path) !== undefined) return layer;
    const around = path.map((_step, index) => valueAt(layer.raw, path.slice(0, index)));
    if (around.some((value) => value !== undefined && !isSection(value))) return undefined;
  }
  return undefined;
}
