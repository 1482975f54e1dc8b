/** Finds the stacks that a change since some commit touches, and those whose file it removes. */
import { existsSync, lstatSync, realpathSync } from "node:fs";
import { join, posix, relative, resolve, sep } from "node:path";
import { messageOf } from "../../lib/process/log.ts";
import { decode, findProject, pathIn, type Project } from "../../lib/project.ts";
import { valuesOf } from "../../model/stack/edit.ts";
import { ENCRYPTED } from "../../model/stack/parse.ts";
import { ownName } from "../../model/stack/stack-file.ts";
import { digestOf } from "../../model/values/digest.ts";
import { cannotRun } from "../output/failure.ts";
import { git } from "../project/git.ts";
import { listStackFiles, loadAllStacks, loadStacks, openProject, stackNameOf, type Stack } from "../project/stacks.ts";

/** Matches a path from the project's root that may be a part of the program or of its rules. */
const CODE = /^(?!(\.\.|\.github|test|docs|bench)\/)(.*\.([cm]?[jt]s|json)|Pulumi\.ya?ml)$/;

/** Matches what says which packages are installed, in the project's root or in a workspace above it. */
const DEPENDENCIES =
  /^(\.\.\/)*(package(-lock)?\.json|npm-shrinkwrap\.json|(yarn|bun|deno)\.lock|bun\.lockb|pnpm-(lock|workspace)\.yaml)$/;

export interface Changes {
  touched: Stack[];
  /** The stacks that had a file at that commit, and have none now. */
  removed: Stack[];
}

/** A Plan follows from the code and the settings, so only a stack for which one of those differs can have another. */
export async function findChanges(stacks: readonly Stack[], directory: string, commit: string): Promise<Changes> {
  const project = findProject(directory);
  const repository = new Repository(project.root, commit);
  const loadEarlier = await openProject(directory, repository.readEarlier);
  const present = listStackFiles(directory);
  const removed: Stack[] = [];
  for (const path of repository.changed) {
    const name = stackNameOf(posix.basename(path), project.extension);
    if (!name || present.has(name) || resolve(project.root, path, "..") !== resolve(project.stacks)) continue;
    const earlier = await loadEarlier(name, relative(directory, join(project.root, path)));
    if (!earlier.isAsShipped) removed.push(earlier);
  }

  const settings = new Set(
    stacks.flatMap(({ layers }) => layers?.files.filter((file) => file !== project.project) ?? []),
  );
  const isCode = (path: string): boolean =>
    DEPENDENCIES.test(path) ||
    ((CODE.test(path) || repository.links.includes(path)) &&
      !settings.has(path) &&
      !stackNameOf(posix.basename(path), project.extension));
  if (repository.changed.some(isCode)) return { touched: [...stacks], removed };

  const touched: Stack[] = [];
  for (const stack of stacks) {
    const file = pathIn(project, resolve(directory, stack.file));
    const now = fingerprintOf(stack, file, project.read);
    const then = fingerprintOf(await loadEarlier(stack.name, stack.file), file, repository.readEarlier);
    if (now === undefined || now !== then) touched.push(stack);
  }
  return { touched, removed };
}

/** Chooses among the stacks that are named, or among all that are filled in, those that a change touches. */
export async function chooseChanged(
  directory: string,
  names: readonly string[],
  commit: string | undefined,
): Promise<Changes> {
  const stacks =
    names.length > 0
      ? await loadStacks(directory, names)
      : (await loadAllStacks(directory)).filter(({ isAsShipped }) => !isAsShipped);
  return commit === undefined ? { touched: stacks, removed: [] } : findChanges(stacks, directory, commit);
}

/** The git repository around a project. Every path is from the project's root. */
class Repository {
  /** The files that differ from the commit. One that a link in the project leads to is there under that name too. */
  readonly changed: string[];
  /** The symbolic links in the project. */
  readonly links: string[];
  readonly #root: string;
  readonly #commit: string;
  readonly #prefix: string;
  readonly #texts = new Map<string, string>();

  constructor(root: string, commit: string) {
    this.#root = realpathSync(root);
    this.#commit = commit;
    this.#prefix = String(this.#git(["rev-parse", "--show-prefix"])).trim();
    const paths = (...args: string[]): string[] => String(this.#git(args)).split("\0").filter(Boolean);
    const direct = paths(
      "diff",
      "--name-only",
      "--no-renames",
      "--no-relative",
      "-z",
      "--end-of-options",
      commit,
      "--",
    ).map((path) => posix.relative(`/${this.#prefix}`, `/${path}`));
    this.links = paths("ls-files", "-z").filter((path) =>
      lstatSync(join(root, path), { throwIfNoEntry: false })?.isSymbolicLink(),
    );
    const linked = this.links
      .filter((link) => existsSync(join(root, link)))
      .flatMap((link) => {
        const target = relative(this.#root, realpathSync(join(root, link))).replaceAll(sep, "/");
        return direct.flatMap((path) => (`${path}/`.startsWith(`${target}/`) ? link + path.slice(target.length) : []));
      });
    this.changed = [...new Set([...direct, ...linked])];
  }

  /** Reads a file as the commit has it, by way of the links that it had then. */
  readonly readEarlier: Project["read"] = (file) => {
    const known = this.#texts.get(file);
    if (known !== undefined) return known;
    const output = this.#git(
      ["cat-file", "--batch", "--follow-symlinks"],
      `${this.#commit}:${posix.join(this.#prefix, file)}\n`,
    );
    const start = output.indexOf("\n") + 1;
    if (!/^\w+ blob \d+\n$/.test(output.toString("utf8", 0, start))) throw new Error("the commit has no such file.");
    const text = decode(output.subarray(start, -1));
    this.#texts.set(file, text);
    return text;
  };

  #git(args: string[], input?: string): Buffer {
    try {
      return git(this.#root, args, { input });
    } catch (error) {
      cannotRun(`The project cannot be compared with ${this.#commit}. ${messageOf(error)}`);
    }
  }
}

/** Hashes all that an update depends on: the parsed settings, the secrets, and other programs' config keys. */
function fingerprintOf({ config, layers }: Stack, file: string, read: Project["read"]): string | undefined {
  if (!config || !layers) return undefined;
  const { systems, ownRules, promotion, ...settings } = config;
  const { config: written = {}, ...rest } = valuesOf(read(file));
  const isBeyond = (key: string): boolean => ownName(key).every((name) => layers.raw[name] === ENCRYPTED);
  const plainSecrets = config.givenSecrets.map((key) => layers.raw[key]);
  return digestOf([
    { ...settings, givenSecrets: undefined },
    plainSecrets,
    rest,
    Object.fromEntries(Object.entries(written as object).filter(([key]) => isBeyond(key))),
  ]);
}
