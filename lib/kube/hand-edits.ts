/** Tells an edit of a spec from a restart, which someone else may ask for without changing what runs. */
import type { KubeObject, ManagedFields } from "./client.ts";

/** Matches the fields that ask for a restart: pod annotations, and the variable that Stakater's Reloader sets. */
const RESTART = /^f:template\/f:metadata\/f:annotations(\/|$)|\/f:env\/(\.$|k:\{"name":"STAKATER_)/;

const isPulumi = (manager = ""): boolean => manager.startsWith("pulumi-kubernetes");

function leavesOf(fields: object): string[] {
  return Object.entries(fields as Record<string, object>).flatMap(([key, inner]) =>
    Object.keys(inner).length === 0 ? key : leavesOf(inner).map((leaf) => `${key}/${leaf}`),
  );
}

export function editsSpec({ fieldsV1 }: ManagedFields): boolean {
  const spec = fieldsV1?.["f:spec"] as object | undefined;
  const leaves = leavesOf(spec ?? {});
  return spec !== undefined && (leaves.length === 0 || leaves.some((leaf) => !RESTART.test(leaf)));
}

/** Whether a spec that Pulumi wrote has since been changed by anyone else; undefined if Pulumi never wrote it. */
export function isHandEdited(resource: KubeObject): boolean | undefined {
  const entries = resource.metadata.managedFields ?? [];
  if (!entries.some(({ manager }) => isPulumi(manager))) return undefined;
  return entries.some((entry) => !isPulumi(entry.manager) && editsSpec(entry));
}

export interface OthersFields {
  /** Whether someone else has set the field at `steps`, a field inside it, or a field that contains it. */
  has: (steps: readonly (string | number)[]) => boolean;
  /** Whether fields that others own were added by hand. It is false if they made the object and own its defaults. */
  areAdditions: boolean;
  isAutoscaled: boolean;
}

/** Finds the fields written by anyone but Pulumi, Kubernetes' own controllers and the managers in `ours`. */
export function othersFieldsOf({ metadata, spec }: KubeObject, ours: readonly string[]): OthersFields {
  const entries = metadata.managedFields ?? [];
  const isOurs = ({ manager = "" }: ManagedFields): boolean => isPulumi(manager) || ours.includes(manager);
  const isCluster = ({ manager }: ManagedFields): boolean => manager === "kube-controller-manager";
  const others = entries.filter((entry) => !isOurs(entry) && !isCluster(entry) && entry.subresource !== "status");
  // A scale to zero takes the field from its owner, and gives it to nobody.
  const isScaledAway =
    (spec as { replicas?: number } | undefined)?.replicas === 0 &&
    !entries.some(({ fieldsV1 = {} }) => reaches(fieldsV1, ["spec", "replicas"]));
  return {
    has: (steps) =>
      (isScaledAway && steps.join() === "spec,replicas") ||
      others.some(({ fieldsV1 }) => fieldsV1 && reaches(fieldsV1, steps)),
    areAdditions: entries.some((entry) => isOurs(entry) && entry.subresource === undefined),
    isAutoscaled: entries.some((entry) => isCluster(entry) && entry.subresource === "scale"),
  };
}

/** Whether a `fieldsV1` set covers a path. A list entry that is not keyed by name matches any step. */
function reaches(fields: object, [step, ...rest]: readonly (string | number)[]): boolean {
  const keys = Object.entries(fields as Record<string, object>);
  if (step === undefined || keys.length === 0) return true;
  return keys.some(([key, inner]) => {
    const name = key.startsWith("k:") ? ((JSON.parse(key.slice(2)) as { name?: string }).name ?? step) : key.slice(2);
    return name === step && reaches(inner, rest);
  });
}

/** Whether someone who adds the field that `steps` lead to only asks for a restart. */
export function isRestart(steps: readonly (string | number)[]): boolean {
  return /^spec template metadata annotations| env STAKATER_/.test(steps.join(" "));
}
