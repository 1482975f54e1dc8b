import type { V1EnvVar } from "@kubernetes/client-node";

/**
 * Joins lists of variables as the kubelet would read them appended: the last entry of a name wins, whole and in its
 * own place. Server-side apply refuses a repeated name, and sorting would break `$(NAME)` references.
 */
export function mergeEnv(...lists: readonly (readonly V1EnvVar[])[]): V1EnvVar[] {
  const merged = new Map<string, V1EnvVar>();
  for (const variable of lists.flat()) {
    merged.delete(variable.name);
    merged.set(variable.name, variable);
  }
  return [...merged.values()];
}

/** Variables that reach the container exactly as given, `$` included. Undefined and empty ones are left out. */
export function literals(values: Record<string, string | number | undefined>): { name: string; value: string }[] {
  return Object.entries(values)
    .filter(([, value]) => value !== undefined && value !== "")
    .map(([name, value]) => ({ name, value: String(value).replaceAll("$", () => "$$") }));
}

/** Reads one variable back as it was given to `literals`. */
export function literalOf(env: readonly V1EnvVar[] | undefined, name: string): string | undefined {
  return env?.findLast((variable) => variable.name === name)?.value?.replaceAll("$$", "$");
}

export function fromSecret(name: string, secret: string, key: string, optional = false): V1EnvVar {
  return { name, valueFrom: { secretKeyRef: { name: secret, key, ...(optional && { optional }) } } };
}

export function fromField(name: string, fieldPath: string): V1EnvVar {
  return { name, valueFrom: { fieldRef: { apiVersion: "v1", fieldPath } } };
}

/** The names that the kubelet will substitute in `value`. `$$` escapes a reference. */
export function referencesIn(value: string): string[] {
  return [...value.matchAll(/\$\$|\$\(([^)]+)\)/g)].flatMap(([, name]) => name ?? []);
}
