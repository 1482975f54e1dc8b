export const OVERRIDABLE_GATES = [
  "order",
  "frozen",
  "window",
  "last-update",
  "healthy",
  "soak",
  "not-rolled-back",
  "rehearsed",
  "only-release",
] as const;

/** A missing Secret and a broken policy have no override. */
export type Gate = (typeof OVERRIDABLE_GATES)[number] | "secrets" | "policies";
