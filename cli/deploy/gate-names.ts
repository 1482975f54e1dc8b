export const OVERRIDABLE_GATES = [
  "order",
  "last-update",
  "healthy",
  "soak",
  "not-rolled-back",
  "only-release",
] as const;

/** A missing Secret and a broken policy have no override. */
export type Gate = (typeof OVERRIDABLE_GATES)[number] | "secrets" | "policies";
