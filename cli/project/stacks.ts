/** Reads a project's stack files, with no engine, cluster or passphrase. */
import { existsSync, readdirSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { importOwnRules } from "../../lib/own-rules.ts";
import * as project from "../../lib/project.ts";
import { isBlank } from "../../model/config/as-typed.ts";
import { readOwnRules } from "../../model/plan/rule.ts";
import { parseLayers, readLayer, readLayers, type Files, type Layers, type Origin } from "../../model/stack/layers.ts";
import { describeWaveConflict, inWaves } from "../../model/stack/order.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { StackFileError } from "../../model/stack/stack-file.ts";
import { matchesPattern, splitList } from "../../model/values/pattern.ts";
import { formatProblem, valueAt, type Path } from "../../model/values/problem.ts";
import { formatLine, type Diagnostic } from "../output/diagnostics.ts";
import { cannotRun, refuse } from "../output/failure.ts";

/** The settings that a shipped stack file leaves blank. No stack can be deployed without them. */
const FIRST_BLANKS = [
  ["cluster", "context"],
  ["images", "backend"],
  ["images", "frontend"],
];

export interface Stack {
  name: string;
  /** The file's path, from the folder that the command works in. */
  file: string;
  /** The parsed config. It is undefined if the stack has errors. */
  config?: StackConfig;
  /** The merged files, or undefined if one cannot be read. Their locations are relative to the working folder. */
  layers?: Layers;
  errors: Diagnostic[];
  /** Whether it is a shipped file that nobody has begun to fill in. */
  isAsShipped: boolean;
}

/** Gives the path from `directory` of each stack file that Pulumi would read, by stack name. */
export function listStackFiles(directory: string): Map<string, string> {
  const { stacks, extension } = project.findProject(directory);
  const names = (existsSync(stacks) ? readdirSync(stacks).sort() : []).flatMap((file) => {
    const name = stackNameOf(file, extension);
    return name ? [[name, relative(directory, join(stacks, file))] as const] : [];
  });
  return new Map(names);
}

/** Gives the stack whose file has this name, if any. `Pulumi.dev.deploy.yaml` has the settings of Pulumi Deployments. */
export function stackNameOf(file: string, extension: string): string | undefined {
  return RegExp(`^Pulumi\\.([\\w.-]+)(?<!\\.deploy)\\${extension}$`).exec(file)?.[1];
}

/** Loads the stacks that are named or, with no names, all that someone has begun to fill in. */
export async function loadStacks(directory: string, names: readonly string[]): Promise<Stack[]> {
  const load = await openProject(directory);
  const files = listStackFiles(directory);
  const chosen = names.length > 0 ? names : [...files.keys()];
  const stacks = await Promise.all(
    chosen.map((name) => load(name, files.get(shortNameOf(name)) ?? findStackFile(directory, name))),
  );
  if (names.length > 0) return stacks;
  const filled = stacks.filter(({ isAsShipped }) => !isAsShipped);
  if (filled.length === 0) cannotRun(`No stack is filled in yet in ${directory}. Use --cwd.`);
  return filled;
}

/** Gives the names of the stacks that `loadStacks` takes. */
export async function chooseStacks(directory: string, names: readonly string[]): Promise<readonly string[]> {
  return names.length > 0 ? names : (await loadStacks(directory, [])).map(({ name }) => name);
}

/** Replaces each name that has a `*` with the stacks that match it. One argument may be a list, as a CI variable is. */
export function expandStacks(directory: string, names: readonly string[]): string[] {
  const expanded = names.flatMap(splitList).flatMap((name) => {
    if (!name.includes("*")) return name;
    const all = [...listStackFiles(directory).keys()];
    const matching = all.filter((candidate) => matchesPattern(candidate, name));
    if (matching.length === 0) cannotRun(`No stack matches ${name}. The stacks here are: ${all.join(", ") || "none"}.`);
    return matching;
  });
  return [...new Set(expanded)];
}

/** Gives the path of a stack's file. `name` may be qualified, as in `organization/face/prod`. */
export function findStackFile(directory: string, name: string): string {
  const files = listStackFiles(directory);
  const short = shortNameOf(name);
  const file = files.get(short);
  if (file) return file;
  const found = project.findProject(directory);
  const stray = [found.stacks, found.root]
    .flatMap((stacks) =>
      project.EXTENSIONS.map((extension) => project.stackFileOf({ ...found, stacks, extension }, short)),
    )
    .find(existsSync);
  const known =
    files.size > 0
      ? `The stacks here are: ${[...files.keys()].join(", ")}.`
      : "Use --cwd to name the project's folder.";
  const fix = stray ? `Pulumi does not read ${stray}: move or rename it.` : known;
  cannotRun(`There is no ${basename(project.stackFileOf(found, short))} in ${found.stacks}. ${fix}`);
}

export function decode(bytes: Buffer): string {
  try {
    return project.decode(bytes);
  } catch (error) {
    throw error instanceof TypeError ? new StackFileError(project.NOT_TEXT) : error;
  }
}

/** Gives a loader of a project's stacks. `read` replaces the disk, as for an earlier commit or an unsaved edit. */
export async function openProject(
  directory: string,
  read?: Files["read"],
): Promise<(name: string, file: string) => Promise<Stack>> {
  const located = project.findProject(directory);
  const files = { ...located, read: read ?? located.read };
  const rules = readOwnRules(await importOwnRules(join(located.root, project.POLICY_PACK)));
  const placed = <Located extends Origin>(origin: Located): Located => ({
    ...origin,
    file: relative(directory, join(located.root, origin.file)),
  });
  const error = (origin: Origin, message: string): Diagnostic => ({
    ...placed(origin),
    severity: "error",
    id: "config",
    message,
  });
  return async (name, file) => {
    try {
      const layer = readLayer(files, project.pathIn(located, resolve(directory, file)));
      const found = await readLayers(files, layer);
      const parsed = await parseLayers(found, rules);
      const layers = { ...found, locate: (paths: readonly Path[]) => placed(found.locate(paths)) };
      if (parsed.ok) return { name, file, config: parsed.config, layers, errors: [], isAsShipped: false };
      const errors = parsed.problems.map((problem) => error(problem.origin, formatProblem(problem)));
      const isAsShipped = FIRST_BLANKS.every((path) => isBlank(valueAt(layer.raw, path)));
      return { name, file, layers, errors, isAsShipped };
    } catch (cause) {
      if (!(cause instanceof StackFileError)) throw cause;
      const errors = [error({ file: cause.file ?? file, ...cause.position }, cause.message)];
      return { name, file, errors, isAsShipped: false };
    }
  };
}

/** Loads one stack. `text`, if given, is used instead of the content of the stack's own file. */
export async function loadStack(
  directory: string,
  name: string,
  text?: string,
  file = findStackFile(directory, name),
): Promise<Stack> {
  const found = project.findProject(directory);
  const edited = project.pathIn(found, resolve(directory, file));
  return (await openProject(directory, (path) => (path === edited ? text : undefined) ?? found.read(path)))(name, file);
}

export async function loadAllStacks(directory: string): Promise<Stack[]> {
  const load = await openProject(directory);
  return Promise.all([...listStackFiles(directory)].map(([name, file]) => load(name, file)));
}

export type ValidStack = Stack & Required<Pick<Stack, "config" | "layers">>;

export function requireValid(stack: Stack): ValidStack {
  const { config, layers, errors } = stack;
  return config && layers ? { ...stack, config, layers } : refuse(errors.map(formatLine).join("\n"));
}

export async function requireConfig(directory: string, name: string): Promise<StackConfig> {
  return requireValid(await loadStack(directory, name)).config;
}

/** Leaves out the organisation and the project, which a stack's name has on Pulumi Cloud. */
export function shortNameOf(name: string): string {
  return name.slice(name.lastIndexOf("/") + 1);
}

/** Gives the stack `name` the organisation and the project that `other` has, unless it has some itself. */
export function qualifiedLike(other: string, name: string): string {
  return name.includes("/") ? name : other.slice(0, other.lastIndexOf("/") + 1) + name;
}

/** Groups stacks in the order of their deploys. It refuses an order that cannot be kept. */
export function inStages(names: readonly string[], stacks: readonly Stack[]): string[][] {
  const configs = new Map(stacks.map(({ name, config }) => [shortNameOf(name), config]));
  const configOf = (name: string): StackConfig | undefined => configs.get(shortNameOf(name));
  const conflict = names.map((name) => describeWaveConflict(name, configOf)).find(Boolean);
  if (conflict) refuse(`${conflict}. Change face:promotion.wave in one of the two.`);
  const fullNames = new Map(names.map((name) => [shortNameOf(name), name]));
  return inWaves([...fullNames.keys()], configOf).map((stage) => stage.map((name) => fullNames.get(name) ?? name));
}
