/** Reads a project's stack files, with no engine, cluster or passphrase. */
import { existsSync, readdirSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { importOwnRules } from "../lib/own-rules.ts";
import * as project from "../lib/project.ts";
import { readOwnRules } from "../model/plan/rule.ts";
import { parseLayers, readLayer, readLayers, type Files, type Layers, type Origin } from "../model/stack/layers.ts";
import type { StackConfig } from "../model/stack/stack.ts";
import { StackFileError } from "../model/stack/stack-file.ts";
import { digestOf } from "../model/values/digest.ts";
import { matchesPattern } from "../model/values/pattern.ts";
import { formatProblem, type Path } from "../model/values/problem.ts";
import { formatLine, type Diagnostic } from "./diagnostics.ts";
import { EXIT, Failure, refuse } from "./failure.ts";

/** The digests of the settings in the staging and prod files that each release has shipped. */
const SHIPPED = ["f4484814cc907b91", "9ef54c208656cf42", "c6ad8327b324d228", "6db4c0b7a03204b7", "1d09a15f830622ea"];

export interface Stack {
  name: string;
  /** The file's path, from the folder that the command works in. */
  file: string;
  /** Undefined if it has errors. */
  config?: StackConfig;
  /** Undefined if a file cannot be read. It locates a value from the folder that the command works in. */
  layers?: Layers;
  errors: Diagnostic[];
  /** Whether it is a shipped file that nobody has begun to fill in. */
  isAsShipped: boolean;
}

/** By stack name, the path from `directory` of each file that Pulumi would read. */
export function listStackFiles(directory: string): Map<string, string> {
  const { stacks, extension } = project.findProject(directory);
  const form = RegExp(`^Pulumi\\.([\\w.-]+)\\${extension}$`);
  const files = existsSync(stacks) ? readdirSync(stacks).sort() : [];
  return new Map(
    files.flatMap(
      (file) =>
        form
          .exec(file)
          ?.slice(1)
          .map((name) => [name, relative(directory, join(stacks, file))]) ?? [],
    ),
  );
}

/** The stacks that a command takes when none is named. */
export async function listFilledStacks(directory: string): Promise<string[]> {
  const names = (await loadAllStacks(directory)).filter(({ isAsShipped }) => !isAsShipped).map(({ name }) => name);
  if (names.length === 0) throw new Failure(EXIT.couldNotRun, `No stack is filled in yet in ${directory}. Use --cwd.`);
  return names;
}

/** Puts the stacks that match in the place of each name with a `*`. */
export function expandStacks(directory: string, names: readonly string[]): string[] {
  const expanded = names.flatMap((name) => {
    if (!name.includes("*")) return name;
    const all = [...listStackFiles(directory).keys()];
    const matching = all.filter((own) => matchesPattern(own, name));
    if (matching.length > 0) return matching;
    throw new Failure(EXIT.couldNotRun, `No stack matches ${name}. The stacks here are: ${all.join(", ") || "none"}.`);
  });
  return [...new Set(expanded)];
}

/** `name` may be qualified, as in `organization/face/prod`. */
export function findStackFile(directory: string, name: string): string {
  const files = listStackFiles(directory);
  const short = name.split("/").at(-1) ?? name;
  const file = files.get(short);
  if (file) return file;
  const own = project.findProject(directory);
  const stray = [own.stacks, own.root]
    .flatMap((stacks) =>
      project.EXTENSIONS.map((extension) => project.stackFileOf({ ...own, stacks, extension }, short)),
    )
    .find(existsSync);
  const known =
    files.size > 0
      ? `The stacks here are: ${[...files.keys()].join(", ")}.`
      : "Use --cwd to name the project's folder.";
  const fix = stray ? `Pulumi does not read ${stray}: move or rename it.` : known;
  throw new Failure(
    EXIT.couldNotRun,
    `There is no ${basename(project.stackFileOf(own, short))} in ${own.stacks}. ${fix}`,
  );
}

export function decode(bytes: Buffer): string {
  try {
    return project.decode(bytes);
  } catch (error) {
    throw error instanceof TypeError ? new StackFileError(project.NOT_TEXT) : error;
  }
}

/** Reads stacks of one project. `read` may stand for the folder, as to read an earlier commit or an unsaved edit. */
export async function openProject(
  directory: string,
  read?: Files["read"],
): Promise<(name: string, file: string) => Promise<Stack>> {
  const own = project.findProject(directory);
  const files = { ...own, read: read ?? own.read };
  const rules = readOwnRules(await importOwnRules(join(own.root, project.POLICY_PACK)));
  const placed = <Own extends Origin>(origin: Own): Own => ({
    ...origin,
    file: relative(directory, join(own.root, origin.file)),
  });
  const error = (origin: Origin, message: string): Diagnostic => ({
    ...placed(origin),
    severity: "error",
    id: "config",
    message,
  });
  return async (name, file) => {
    try {
      const layer = readLayer(files, project.pathIn(own, resolve(directory, file)));
      const found = await readLayers(files, layer);
      const parsed = await parseLayers(found, rules);
      const layers = { ...found, locate: (paths: readonly Path[]) => placed(found.locate(paths)) };
      if (parsed.ok) return { name, file, config: parsed.config, layers, errors: [], isAsShipped: false };
      const errors = parsed.problems.map((problem) => error(problem.origin, formatProblem(problem)));
      return { name, file, layers, errors, isAsShipped: SHIPPED.includes(digestOf(layer.raw)) };
    } catch (cause) {
      if (!(cause instanceof StackFileError)) throw cause;
      return {
        name,
        file,
        errors: [error({ file: cause.file ?? file, ...cause.position }, cause.message)],
        isAsShipped: false,
      };
    }
  };
}

/** With `text`, as if its own file had that. */
export async function loadStack(
  directory: string,
  name: string,
  text?: string,
  file = findStackFile(directory, name),
): Promise<Stack> {
  const own = project.findProject(directory);
  const edited = project.pathIn(own, resolve(directory, file));
  return (await openProject(directory, (path) => (path === edited ? text : undefined) ?? own.read(path)))(name, file);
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
