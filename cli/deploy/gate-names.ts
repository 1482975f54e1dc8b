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

/** Every gate. `secrets`, `signed` and `policies` cannot be overridden. */
export type Gate = (typeof OVERRIDABLE_GATES)[number] | "secrets" | "signed" | "policies";
