/** A Pulumi project that runs the checkout's program on stack files of its own, so that the checkout stays clean. */
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isSeq, parseDocument } from "yaml";
import { SECRETS } from "../model/face/contract.ts";
import { FACE_SECRET_SETTINGS } from "../model/face/secrets.ts";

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
  const [copy, lastCopied] = [join(directory, file), join(directory, `.${stack}.copied`)];
  const read = (path: string): string => (existsSync(path) ? readFileSync(path, "utf8") : "");
  const [source, old] = [read(join(CHECKOUT, file)), parseDocument(read(copy))];
  const hasMeshCa = old.hasIn(["config", "face:meshCaKey"]);
  if (existsSync(copy) && read(lastCopied) === source) return hasMeshCa;

  const fresh = parseDocument(source);
  if (fresh.errors.length > 0)
    throw new Error(`${file} is not valid YAML. To see where: npm run facectl check ${stack}`);
  for (const path of [
    ["encryptionsalt"],
    ...Object.keys(FACE_SECRET_SETTINGS).map((key) => ["config", `face:${key}`]),
  ]) {
    if (old.hasIn(path)) fresh.setIn(path, old.getIn(path, true));
  }
  const existing = fresh.getIn(["config", "face:existingSecrets"]);
  if (hasMeshCa && isSeq(existing))
    existing.items = existing.items.filter((item) => String(item) !== SECRETS.meshCa.name);
  writeFileSync(copy, fresh.toString());
  writeFileSync(lastCopied, source);
  return hasMeshCa;
}
