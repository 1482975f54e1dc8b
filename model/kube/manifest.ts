export interface Metadata {
  name: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** A Kubernetes object as it is sent to the API server. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

export type WithSpec<Spec> = Manifest & { spec: Spec };

/** Stands for a value that Pulumi will know only during the update. It is valid as an image, and as no name. */
export const UNKNOWN = "not-yet-known/value";

/**
 * This annotation is on each object that an update waits for or an operator builds. Its value is opaque, and changes
 * with the spec, so it shows that a field was removed, which comparing values cannot.
 */
export const APPLIED_ANNOTATION = "runink.org/applied";

/** How reports and policy exceptions name an object, such as `FaceInstance/etl`. */
export function idOf(object: Manifest): string {
  return `${object.kind}/${object.metadata.name}`;
}

/** Names an object as `idOf` does, with its namespace in front. */
export function keyOf(object: Manifest): string {
  return `${object.metadata.namespace ?? ""}/${idOf(object)}`;
}

/**
 * Drops the fields of `fields` that are undefined, `{}` or `[]`. The API server does not store them, so declaring one
 * shows as a change at every refresh. It goes one level deep, since `emptyDir: {}` and the like do mean something.
 */
export function compact<T extends object>(fields: T): T {
  const isEmpty = (value: unknown): boolean =>
    value === undefined || (typeof value === "object" && value !== null && Object.keys(value).length === 0);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => !isEmpty(value))) as T;
}
