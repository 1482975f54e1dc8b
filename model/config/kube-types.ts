/**
 * The strict form of each Kubernetes type that a stack file embeds. `kube-types.json` has their fields, from the API
 * server's own OpenAPI, and `kube-values.ts` what the API server asks beyond that. Each is built when it is first met.
 */
import * as z from "zod";
import { KUBE_TYPES, quantity } from "../values/fields.ts";
import { VALUE_RULES, VALUE_TYPES } from "./kube-values.ts";
import definitions from "./kube-types.json" with { type: "json" };

/** The field types of each type. `name!` is required, `T[]` is a list, `T{}` a map, and `A|B` an enum. */
const TYPES: Record<string, Record<string, string> | undefined> = definitions;

/** This prefix on a type's name asks for a partial value, as in a patch. */
const PART = "part of ";

const SCALARS: Record<string, z.ZodType | undefined> = {
  string: z.string(),
  boolean: z.boolean(),
  int32: z.int32(),
  int64: z.int(),
  IntOrString: z.union([z.int32(), z.string()], "Write a number or a name."),
  Quantity: quantity,
};

/** The schemas of Kubernetes objects. For these, a key with no value is absent, and `{}` often means "all". */
export const EMBEDDED = new WeakSet<z.core.$ZodType>();

const built = new Map<string, z.ZodType>();

/** The strict schema of the Kubernetes type that `schema` stands for, if it stands for one. */
export function strictFormOf(schema: z.core.$ZodType): z.ZodType | undefined {
  const type = KUBE_TYPES.get(schema)?.type;
  return type === undefined ? undefined : strictType(type);
}

export function strictType(type: string): z.ZodType {
  const schema = built.get(type) ?? build(type);
  built.set(type, schema);
  return schema;
}

function build(full: string): z.ZodType {
  const part = full.startsWith(PART) ? PART : "";
  const type = full.slice(part.length);
  if (type.endsWith("[]")) return z.array(strictType(full.slice(0, -2)));
  if (type.endsWith("{}")) return z.record(z.string(), strictType(full.slice(0, -2)));
  if (type.includes("|")) return z.enum(type.split("|").filter(Boolean));
  const plain = SCALARS[type] ?? VALUE_TYPES[type]?.();
  if (plain) return plain;

  const fields = Object.entries(TYPES[type] ?? {}).map(([field, of]) => {
    const name = field.replace("!", "");
    const schema = strictType(part + (VALUE_TYPES[`${type}.${name}`] ? `${type}.${name}` : of));
    // Entries of a list are matched by their names.
    const isRequired = field.endsWith("!") && (!part || name === "name");
    return [name, isRequired ? schema : schema.optional()] as const;
  });
  const object = z.object(Object.fromEntries(fields)).check(({ value, issues }) => {
    const faults = part || issues.length > 0 ? [] : (VALUE_RULES[type]?.(value as never) ?? []);
    for (const [, message, ...path] of faults.filter(([isWrong]) => isWrong))
      issues.push({ code: "custom", input: value, message, path });
  });
  EMBEDDED.add(object);
  return object;
}
