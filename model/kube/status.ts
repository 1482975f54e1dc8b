/** The status fields that every controller of this project writes. */
import * as z from "zod";

export const condition = z.object({
  type: z.string(),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: z.string(),
});
export type Condition = z.output<typeof condition>;

export const conditions = z
  .array(condition)
  .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] });

/** A named cause, with a sentence that says what is wrong or awaited and, where there is one, the fix. */
export interface Cause {
  reason: string;
  message: string;
}

/** If this is `true` on a custom resource, the operator changes nothing that the resource owns. */
export const PAUSED_ANNOTATION = "runink.org/paused";

/** The label on every object that the operator builds. */
export const MANAGED_BY = { label: "app.kubernetes.io/managed-by", operator: "face-operator" } as const;
