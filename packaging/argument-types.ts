/** Writes the components' argument types from the config's schemas, so that an editor shows each field's meaning. */
import type * as z from "zod";

type Schema = z.core.JSONSchema.JSONSchema;

const HEAD = `// Written by npm run generate from the schemas in model/. Change those, not this.
import type { Input } from "@pulumi/pulumi";
`;

const capitalized = (key: string): string => key.replace(/^./, (first) => first.toUpperCase());

/** A module with an interface for each of `roots`, and one for each distinct section within them. */
export function buildArgumentTypes(roots: Record<string, Schema>): string {
  /** The name of each interface, by its body. */
  const names = new Map<string, string>();
  const isTaken = (name: string): boolean => [...names.values()].includes(name);

  /** Gives a schema's TypeScript type. `stems` are the names that a new interface may take, the best first. */
  function typeOf(schema: Schema, stems: string[]): string {
    const singulars = stems.map((stem) => stem.replace(/(?<=Runner|User|Secret|Exception)s$/, ""));
    const inner = (innerSchema: unknown): string => `Input<${typeOf(innerSchema as Schema, singulars)}>`;
    if (schema.anyOf) return [...new Set(schema.anyOf.map((option) => typeOf(option, stems)))].join(" | ");
    const choices = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
    if (choices) return choices.map((choice) => JSON.stringify(choice)).join(" | ");
    if (schema["x-kubernetes-int-or-string"]) return "string | number";
    if (schema.type === "array") return `readonly ${inner(schema.items)}[]`;
    if (schema.type !== "object") return schema.type === "integer" ? "number" : String(schema.type ?? "unknown");
    if (Object.keys(schema.properties ?? {}).length > 0) {
      const body = bodyOf(schema, stems[0] ?? "");
      if (!names.has(body)) names.set(body, stems.map((stem) => `${stem}Args`).find((name) => !isTaken(name)) ?? "");
      return names.get(body) ?? "";
    }
    const values = schema.additionalProperties;
    return values && Object.keys(values).length > 0 ? `Record<string, ${inner(values)}>` : "object";
  }

  function bodyOf({ properties = {}, required = [] }: Schema, stem: string): string {
    const fields = Object.entries(properties as Record<string, Schema>).map(([key, property]) => {
      const shown = property.default !== undefined && typeof property.default !== "object";
      const notes = [
        property.description,
        shown && `The default is \`${JSON.stringify(property.default)}\`.`,
        property.deprecated && "@deprecated",
      ];
      const comment = notes.filter(Boolean).join(" ").replaceAll("*/", "*\\/").replaceAll("<", "\\<");
      const type = typeOf(property, [capitalized(key), stem + capitalized(key)]);
      return `${comment && `  /** ${comment} */\n`}  ${key}${required.includes(key) ? "" : "?"}: Input<${type}>;\n`;
    });
    return `{\n${fields.join("")}}`;
  }

  const declarations = Object.entries(roots).map(([name, schema]) => [
    bodyOf(schema, name.replace(/Args$|Settings$/, "")),
    name,
  ]);
  return [
    HEAD,
    ...[...declarations, ...names].map(([body = "", name = ""]) => `export interface ${name} ${body}\n`),
  ].join("\n");
}
