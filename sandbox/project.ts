/** A Pulumi project that runs the checkout's program on stack files of its own, so that the checkout stays clean. */
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { parseDocument } from "yaml";
import { decode } from "../cli/project/stacks.ts";
import { failureIn, replaceFile } from "../cli/project/user-file.ts";
import { SECRETS } from "../model/face/contract.ts";
import { FACE_SECRET_SETTINGS } from "../model/face/secrets/sources.ts";
import { keysOfSetting, secretsOf, valuesOf, withEdits } from "../model/stack/edit.ts";
import { readStackFile, StackFileError } from "../model/stack/stack-file.ts";
import { valueAt } from "../model/values/problem.ts";

export const CHECKOUT = dirname(import.meta.dirname);
export const FACECTL = join(CHECKOUT, "cli", "facectl.ts");

export function createProject(directory: string, main = join(CHECKOUT, "index.ts")): void {
  mkdirSync(directory, { recursive: true });
  const project = parseDocument(readFileSync(join(CHECKOUT, "Pulumi.yaml"), "utf8"));
  project.set("main", main);
  writeFileSync(join(directory, "Pulumi.yaml"), project.toString());
  rmSync(join(directory, "policies"), { force: true });
  symlinkSync(join(CHECKOUT, "policies"), join(directory, "policies"));
}

/**
 * Copies a stack file from the checkout, if it has changed since the last copy. The copy keeps its salt and its
 * secret settings, which the state depends on. Returns whether it has a mesh CA.
 */
export function copyStack(directory: string, stack: string): boolean {
  const file = `Pulumi.${stack}.yaml`;
  const copy = join(directory, file);
  const lastCopied = join(directory, `.${stack}.copied`);
  const read = (path: string): string => (existsSync(path) ? decode(readFileSync(path)) : "");
  const source = read(join(CHECKOUT, file));
  const old = read(copy);
  const hasMeshCa = valueAt(valuesOf(old), keysOfSetting(old, "meshCaKey")) !== undefined;
  if (valuesOf(old).config && read(lastCopied) === source) return hasMeshCa;

  try {
    const shared = [readStackFile(source).raw.extends ?? []]
      .flat()
      .map((sharedFile) => relative(directory, join(CHECKOUT, sharedFile as string)));
    const listed = { keys: keysOfSetting(source, "existingSecrets"), remove: SECRETS.meshCa.name };
    const edits = [
      ...(shared.length > 0 ? [{ keys: keysOfSetting(source, "extends"), put: shared }] : []),
      ...(hasMeshCa ? [listed] : []),
      ...secretsOf(old, Object.keys(FACE_SECRET_SETTINGS), source),
    ];
    (existsSync(copy) ? replaceFile : writeFileSync)(copy, withEdits(source, edits));
  } catch (error) {
    throw error instanceof StackFileError ? failureIn(file, error) : error;
  }
  writeFileSync(lastCopied, source);
  return hasMeshCa;
}
