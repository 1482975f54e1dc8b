import type { KubeObject } from "./client.ts";

/** Whether a spec that Pulumi wrote has since been changed by anyone else; undefined if Pulumi never wrote it. */
export function isHandEdited(resource: KubeObject): boolean | undefined {
  const entries = resource.metadata.managedFields ?? [];
  const isPulumi = (manager = ""): boolean => manager.startsWith("pulumi-kubernetes");
  if (!entries.some(({ manager }) => isPulumi(manager))) return undefined;
  return entries.some(({ manager, fieldsV1 }) => !isPulumi(manager) && fieldsV1?.["f:spec"] !== undefined);
}
