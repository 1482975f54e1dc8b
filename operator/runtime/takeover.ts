/** Finds, in `managedFields`, what others have added to an object of the operator's. */
import type { KubeObject, ManagedFields } from "../../lib/kube/client.ts";
import { editsSpec } from "../../lib/kube/hand-edits.ts";
import { MANAGED_BY } from "../../model/kube/status.ts";
import { isRecord } from "../../model/values/json.ts";

type FieldSet = Record<string, unknown>;

export function isOurs({ manager, operation }: ManagedFields): boolean {
  return manager === MANAGED_BY.operator && operation === "Apply";
}

/**
 * The fields that an entry of `managedFields` has edited: the spec, except for a restart, and labels and annotations
 * set with kubectl. Those of other programs stay, since controllers and cloud providers keep their own notes there.
 */
function editsOf(entry: ManagedFields): FieldSet | undefined {
  if (isOurs(entry) || entry.subresource === "status") return undefined;
  const { "f:spec": touched, "f:metadata": metadata } = entry.fieldsV1 ?? {};
  const spec = editsSpec(entry) ? touched : undefined;
  const { "f:labels": labels, "f:annotations": annotations } =
    entry.manager?.startsWith("kubectl") && isRecord(metadata) ? metadata : {};
  if (!spec && !labels && !annotations) return undefined;
  return { "f:spec": spec, "f:metadata": { "f:labels": labels, "f:annotations": annotations } };
}

/**
 * A forced apply restores the fields that it names, but leaves those that someone added. This returns `managedFields`
 * with those fields handed to the operator, whose next apply then removes them; undefined if there are none.
 */
export function takeOverEdits(live: KubeObject): ManagedFields[] | undefined {
  const entries = live.metadata.managedFields ?? [];
  const edits = entries.map(editsOf).filter((edit) => edit !== undefined);
  if (edits.length === 0) return undefined;
  const base = {
    manager: MANAGED_BY.operator,
    operation: "Apply",
    apiVersion: live.apiVersion,
    fieldsType: "FieldsV1",
  };
  const fieldsV1 = edits.reduce(union, entries.find(isOurs)?.fieldsV1 ?? {});
  // An editor's whole entry is dropped. Its other fields, such as a finalizer, stay without an owner.
  return [{ ...base, fieldsV1 }, ...entries.filter((entry) => !isOurs(entry) && !editsOf(entry))];
}

function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = { ...a };
  for (const [key, value] of Object.entries(b)) {
    if (!isRecord(value) || (key === "f:metadata" && !Object.values(value).some(Boolean))) continue;
    const existing = merged[key];
    merged[key] = union(isRecord(existing) ? existing : {}, value);
  }
  return merged;
}
