/** Finds custom resources among objects that anyone may have written. */
import { isKind, type CustomKind } from "./crd.ts";
import type { Manifest, WithSpec } from "./manifest.ts";
import type * as z from "zod";

const parsed = new WeakMap<Manifest, z.ZodSafeParseResult<unknown>>();

/** Parses each object once, however many rules and reconciles ask. */
export function parseSpec<Spec>(object: Manifest, kind: CustomKind<Spec>): z.ZodSafeParseResult<Spec> {
  const result = parsed.get(object) ?? kind.spec.safeParse(object.spec);
  parsed.set(object, result);
  return result as z.ZodSafeParseResult<Spec>;
}

/** The valid resources of a kind, with defaults filled in. `read` is the object that each was parsed from. */
export function readAll<Spec>(
  objects: Iterable<Manifest>,
  kind: CustomKind<Spec>,
): (WithSpec<Spec> & { read: Manifest })[] {
  return [...objects].flatMap((object) => {
    const spec = isKind(object, kind) ? parseSpec(object, kind).data : undefined;
    return spec === undefined ? [] : [{ ...object, spec, read: object }];
  });
}

/** The fields that make a spec invalid, by name only. */
export function invalidFieldsOf(error: z.ZodError): string {
  return [...new Set(error.issues.map(({ path }) => ["spec", ...path].join(".")))].join(", ");
}
