/** What a workload's data depends on, as the operator notes it on the workload's Deployment and Lease. */
import * as z from "zod";
import type { Manifest } from "../../kube/manifest.ts";
import { canonicalJson } from "../../values/digest.ts";
import { dataLocation } from "../specs.ts";

const BINDING_ANNOTATION = "runink.org/data";

const binding = z.object({
  /** The fingerprints of the envelope keys, with the current key first. */
  keys: z.array(z.string()),
  location: dataLocation.optional(),
  /** The volume that the workload's claim is bound to. Only the copy on the Lease has it. */
  volume: z.string().optional(),
  /** Why the import of an earlier build's database has failed. Only the copy on the Lease has it. */
  importFault: z.string().optional(),
});
export type DataBinding = z.output<typeof binding>;

export function bindingOn(object: Manifest | undefined): DataBinding | undefined {
  try {
    return binding.parse(JSON.parse(object?.metadata.annotations?.[BINDING_ANNOTATION] ?? ""));
  } catch {
    return undefined;
  }
}

export function asAnnotations(value: DataBinding): Record<string, string> {
  return { [BINDING_ANNOTATION]: canonicalJson(value) };
}
