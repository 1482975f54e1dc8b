import { join } from "node:path";
import { bundleProgram } from "./bundle.ts";

const bundles = new Map<string, string>();

/** The bundle of the in-cluster program whose folder is `program`, made from the sources as they are now. */
export function bundleOwnProgram(program: string): string {
  const entry = join(import.meta.dirname, "..", program, "main.ts");
  const bundle = bundles.get(entry) ?? bundleProgram(entry);
  bundles.set(entry, bundle);
  return bundle;
}
