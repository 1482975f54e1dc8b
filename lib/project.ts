/** Finds a project's files where Pulumi does: see `DetectProjectPathFrom` and `ProjectStackPath` in its SDK. */
import { readFileSync, statSync } from "node:fs";
import { dirname, extname, join, relative, resolve, sep } from "node:path";
import { parse } from "yaml";

/** The extensions of a project file, in the order that Pulumi tries them. */
export const EXTENSIONS = [".json", ".yaml", ".yml"];

export const POLICY_PACK = "policies";

export interface Project {
  root: string;
  /** The folder of the stack files. */
  stacks: string;
  /** The extension of the project file, which the stack files must have too. */
  extension: string;
  /** The name of the project file; undefined if there is none. */
  project?: string;
  /** Reads a file by its path from the root. An error's message is a clause that gives the fault, and then a fix. */
  read: (file: string) => string;
}

const MAX_FILE_BYTES = 5 * 1024 * 1024;

const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;

/** Finds the nearest project at or above `start`. If there is none, `start` is taken as the root. */
export function findProject(start: string): Project {
  for (let root = resolve(start); ; root = dirname(root)) {
    const file = EXTENSIONS.map((extension) => join(root, `Pulumi${extension}`)).find(isFile);
    if (file) {
      const extension = extname(file);
      return { ...projectAt(root), stacks: join(root, stackFolderIn(file)), extension, project: `Pulumi${extension}` };
    }
    if (root === dirname(root)) return projectAt(resolve(start));
  }
}

function projectAt(root: string): Project {
  return { root, stacks: root, extension: ".yaml", read: (file) => readText(join(root, file)) };
}

/** Gives `path` relative to the project's root, with forward slashes, as `Project.read` takes it. */
export function pathIn({ root }: Project, path: string): string {
  return relative(root, path).replaceAll(sep, "/");
}

function readText(path: string): string {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isFile()) throw new Error("there is no such file. Correct the path.");
  if (found.size > MAX_FILE_BYTES)
    throw new Error("it is larger than 5 MB, far beyond any stack file. Check that it is the right file.");
  const bytes = readFileSync(path);
  try {
    return decode(bytes);
  } catch {
    throw new Error(NOT_TEXT);
  }
}

export const NOT_TEXT = "it is not UTF-8 text. Save it as UTF-8.";

/** Names the copy of the stack file that `facectl` has given the engine. */
export const STACK_FILE_VARIABLE = "FACE_STACK_FILE";

export function stackFileOf({ stacks, extension }: Project, stack: string): string {
  return join(stacks, `Pulumi.${stack}${extension}`);
}

function stackFolderIn(file: string): string {
  try {
    const text = decode(readFileSync(file));
    const { stackConfigDir, config } = parse(text, { logLevel: "error" }) as Record<string, unknown>;
    // A `config` that is a string is the older name of `stackConfigDir`.
    return [stackConfigDir, config].find((folder) => typeof folder === "string") ?? "";
  } catch {
    throw new Error(`${file} is not a valid project file. Run pulumi about to see why, and correct it.`);
  }
}

/** Windows PowerShell writes UTF-16, which Pulumi reads by its byte order mark. */
export function encodingOf(bytes: Buffer): string {
  return { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
}

export function decode(bytes: Buffer): string {
  return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
}
