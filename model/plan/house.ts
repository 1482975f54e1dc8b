/** Applies the house rules to each object that Pulumi applies. A Plan and the components both call this. */
import { isKind } from "../kube/crd.ts";
import { compact, type Manifest } from "../kube/manifest.ts";
import type { Deployment } from "../kube/objects.ts";
import { withHouseRules } from "../pod/house-rules.ts";
import type { HouseRules } from "../pod/house-schema.ts";
import type { System } from "./types.ts";

/** The rules that a controller needs. It gives undefined for none, so that empty settings restart nothing. */
export function podRulesOf({ serviceAccountAnnotations, assignedUser, ...rest }: HouseRules = {}):
  HouseRules | undefined {
  const rules = compact({ ...rest, ...(assignedUser && { assignedUser }) });
  return Object.keys(rules).length > 0 ? rules : undefined;
}

export function withHouseRulesOf(object: Manifest, system: System, rules: HouseRules | undefined): Manifest {
  if (!rules) return object;
  if (object.kind === "ServiceAccount") {
    const annotations = { ...rules.serviceAccountAnnotations, ...object.metadata.annotations };
    return { ...object, metadata: compact({ ...object.metadata, annotations }) };
  }
  const pods = podRulesOf(rules);
  if (object.kind === "Deployment") return withHouseRules(object as Deployment, pods);
  if (object.kind === "CronJob") {
    const { jobTemplate, ...spec } = object.spec as { jobTemplate: Deployment };
    const job = withHouseRules({ ...object, spec: jobTemplate.spec }, pods).spec;
    return { ...object, spec: { ...spec, jobTemplate: { ...jobTemplate, spec: job } } };
  }
  const isOperated = system.kinds.some((kind) => kind.status && isKind(object, kind));
  return isOperated && pods ? { ...object, spec: { ...(object.spec as object), pods } } : object;
}
