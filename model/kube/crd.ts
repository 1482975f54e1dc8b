import * as z from "zod";
import { isRecord } from "../values/json.ts";
import { compact, type Manifest, type Metadata, type WithSpec } from "./manifest.ts";

/** A custom resource kind. Its zod schemas are the one source of its types, its CRD and its config. */
export interface CustomKind<Spec = unknown> {
  group: string;
  version: string;
  kind: string;
  plural: string;
  shortNames?: string[];
  categories?: string[];
  spec: z.ZodType<Spec>;
  status?: z.ZodType;
  /** A limit on `metadata.name`, for the sake of the names derived from it. */
  name?: { pattern: RegExp; maxLength: number; reason: string };
  columns: { name: string; jsonPath: string; type?: "integer"; priority?: number }[];
}

export function apiVersionOf(kind: CustomKind): string {
  return `${kind.group}/${kind.version}`;
}

export function isKind(object: Manifest, kind: CustomKind): boolean {
  return object.kind === kind.kind && object.apiVersion === apiVersionOf(kind);
}

export function buildCrd(kind: CustomKind): Manifest {
  const kindColumns = kind.columns.map((column) => ({ type: "string", ...column }));
  const columns = [
    ...kindColumns.filter(({ priority }) => !priority),
    { type: "date", name: "Age", jsonPath: ".metadata.creationTimestamp" },
    ...kindColumns.filter(({ priority }) => priority),
  ];
  const nameRules = kind.name && [
    {
      rule: `size(self.metadata.name) <= ${kind.name.maxLength} && self.metadata.name.matches('${kind.name.pattern.source}')`,
      message: `the name must be at most ${kind.name.maxLength} lower-case letters, digits and dashes: ${kind.name.reason}`,
    },
  ];
  const buildSchema = (): object =>
    compact({
      type: "object",
      required: ["spec"],
      properties: compact({ spec: toOpenApi(kind.spec), status: kind.status && toOpenApi(kind.status) }),
      "x-kubernetes-validations": nameRules,
    });
  let schema: object | undefined;
  const version = compact({
    name: kind.version,
    served: true,
    storage: true,
    // No rule reads it, and it takes longer to build than all the rest of a Plan.
    schema: {
      get openAPIV3Schema() {
        return (schema ??= buildSchema());
      },
    },
    subresources: kind.status && { status: {} },
    additionalPrinterColumns: columns,
  });
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${kind.plural}.${kind.group}` },
    spec: {
      group: kind.group,
      scope: "Namespaced",
      names: compact({
        kind: kind.kind,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        shortNames: kind.shortNames,
        categories: kind.categories,
      }),
      versions: [version],
    },
  };
}

function toOpenApi(schema: z.ZodType): unknown {
  return structural(z.toJSONSchema(schema, { target: "openapi-3.0", io: "input" }));
}

/** Rewrites the parts of a JSON schema that a CRD's structural schema does not allow. */
function structural(node: unknown): unknown {
  if (!isRecord(node)) return node;
  const { properties, items, additionalProperties, ...rest } = node;
  delete rest.deprecated;
  if (rest["x-kubernetes-int-or-string"]) delete rest.type;
  const isOpen = isRecord(additionalProperties) && Object.keys(additionalProperties).length === 0;
  const children = isRecord(properties)
    ? Object.fromEntries(Object.entries(properties).map(([name, child]) => [name, structural(child)]))
    : undefined;
  return {
    ...rest,
    ...compact({
      properties: children,
      items: structural(items),
      additionalProperties: structural(additionalProperties),
      "x-kubernetes-preserve-unknown-fields": isOpen || undefined,
    }),
  };
}

export function buildResource<Spec extends object>(
  kind: CustomKind<Spec>,
  metadata: Metadata,
  spec: Spec,
): WithSpec<Spec> {
  return { apiVersion: apiVersionOf(kind), kind: kind.kind, metadata, spec: compact(spec) };
}
