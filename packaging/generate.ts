/**
 * `npm run generate`: writes the stack files' JSON Schema, the pack's list of rules, the components' argument types
 * and the manual's tables.
 */
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { baseSettings } from "../model/config/base.ts";
import { CLIENT_INSTANCE, CONTROL_PLANE, FACE_INSTANCE } from "../model/face/kinds.ts";
import { FRONTIER_CLUSTER } from "../model/frontier/kind.ts";
import { rulesOf } from "../model/plan/rules/shared.ts";
import type { System } from "../model/plan/types.ts";
import { secretSettingsOf, settingsOf } from "../model/stack/parse.ts";
import { loadSystems } from "../model/stack/systems.ts";
import { ENVIRONMENTS } from "../model/values/fields.ts";
import { PROJECT } from "../model/values/problem.ts";
import { buildArgumentTypes } from "./argument-types.ts";

type Schema = z.core.JSONSchema.JSONSchema;

const ROOT = dirname(import.meta.dirname);

const PAGES_WITH_TABLES = [
  "docs/configuration.md",
  "docs/frontier-configuration.md",
  "docs/tenant-runtime-configuration.md",
  "docs/resources.md",
  "docs/rules.md",
];

const SYSTEMS = await loadSystems();
const [FACE, FRONTIER, TENANT_RUNTIME] = SYSTEMS as [System, System, System];
const SETTINGS = settingsOf(SYSTEMS);
const SECRET_SETTINGS = secretSettingsOf(SYSTEMS);
const RULES = rulesOf(SYSTEMS);

const toSchema = (schema: z.core.$ZodType): Schema => z.toJSONSchema(schema, { target: "draft-7", io: "input" });
const childrenOf = (schema: Schema): [string, Schema][] =>
  Object.entries(schema.properties ?? {}) as [string, Schema][];

/** Adapts a schema to be as strict about keys as the program, and as lenient about scalars and empty sections. */
function forEditors(schema: Schema): Schema {
  const { type, properties, items, additionalProperties, ...rest } = schema;
  const also: Record<string, string[]> = { string: ["number", "boolean"], object: ["null"], array: ["null"] };
  const nested = (inner: unknown): unknown => (typeof inner === "object" ? forEditors(inner as Schema) : inner);
  return {
    ...Object.fromEntries(Object.entries(rest).filter(([key]) => !key.startsWith("x-") && key !== "$schema")),
    type: typeof type === "string" && !schema.enum ? [type, ...(also[type] ?? [])] : type,
    properties: properties && Object.fromEntries(childrenOf(schema).map(([key, child]) => [key, forEditors(child)])),
    items: nested(items),
    additionalProperties: nested(additionalProperties) ?? (properties && false),
  } as Schema;
}

function buildStackSchema(): object {
  const encrypted = { type: "object", properties: { secure: { type: "string" } }, required: ["secure"] };
  const settings = [
    // Which images a stack must name depends on its systems.
    ...Object.entries(SETTINGS).map(
      ([key, schema]) => [key, { ...forEditors(toSchema(schema)), ...(key === "images" && { required: [] }) }] as const,
    ),
    ...[...SECRET_SETTINGS].map(
      ([key, { description, mayBePlain }]) =>
        [key, { description, anyOf: [encrypted, ...(mayBePlain ? [{ type: "string" }] : [])] }] as const,
    ),
  ];
  const config = {
    type: "object",
    properties: Object.fromEntries(settings.map(([key, schema]) => [`${PROJECT}:${key}`, schema])),
    // Any other key belongs to a provider.
    patternProperties: { [`^(?!${PROJECT}:)`]: {} },
    additionalProperties: false,
  };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "A stack of face-infra",
    type: "object",
    properties: { config },
  };
}

function table(heading: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replace(/[|<]/g, "\\$&")).join(" | ")} |`;
  return [line(heading), `|${"---|".repeat(heading.length)}`, ...rows.map(line)].join("\n");
}

/** A row for each described field. `isShown` decides, by its path, whether it is listed. */
function rowsOf(schema: Schema, isShown: (path: string) => boolean, prefix = ""): string[][] {
  return childrenOf(schema).flatMap(([key, child]) => {
    const path = `${prefix}${key}`;
    if (!child.description || !isShown(path)) return [];
    const type =
      child.enum?.join(", ") ??
      { object: "section", array: "list", string: "text" }[String(child.type)] ??
      String(child.type);
    const scalarDefault = typeof child.default === "object" ? undefined : (child.default as string | undefined);
    const shownDefault = scalarDefault === undefined ? "" : `\`${scalarDefault}\``;
    const fallback = schema.required?.includes(key) ? "required" : shownDefault;
    const inner =
      child.type === "array"
        ? rowsOf(child.items as Schema, isShown, `${path}[].`)
        : rowsOf(child, isShown, `${path}.`);
    return [[`\`${path}\``, type, fallback, child.description], ...inner];
  });
}

function buildTables(): Record<string, string> {
  const fields = (schema: z.core.$ZodType, isShown: (path: string) => boolean = () => true): string =>
    table(["Field", "Type", "Default", "Meaning"], rowsOf(toSchema(schema), isShown));
  const settingsOfOne = (system: System, isShown: (path: string) => boolean): string =>
    fields(z.object(settingsOf([system])), isShown);
  const [controlPlane, runner] = [CONTROL_PLANE, FACE_INSTANCE].map(({ spec }) => toSchema(spec).properties ?? {});
  const topKeyOf = (path: string): string => path.split(/[.[]/)[0] ?? "";
  const isShared = (path: string): boolean =>
    JSON.stringify(controlPlane?.[topKeyOf(path)]) === JSON.stringify(runner?.[topKeyOf(path)]);
  const isOfEveryStack = (path: string): boolean => topKeyOf(path) in baseSettings;
  return {
    "base-settings": settingsOfOne(FACE, isOfEveryStack),
    settings: settingsOfOne(
      FACE,
      (path) => !isOfEveryStack(path) && !/^(controlPlane\.(?!name)|staticRunner\.|clientInstance\.)/.test(path),
    ),
    "frontier-settings": settingsOfOne(FRONTIER, (path) => /^(images|frontier)(?!\.spec\.)/.test(path)),
    "tenant-runtime-settings": settingsOfOne(TENANT_RUNTIME, (path) => /^(images|tenantRuntime)/.test(path)),
    // The two tiers take the same overrides.
    "frontier-cluster": fields(FRONTIER_CLUSTER.spec, (path) => !/^(frontlas\.pod|pods)\./.test(path)),
    "frontier-status": fields(FRONTIER_CLUSTER.status ?? z.object(), (path) => !path.includes(".")),
    secrets: table(
      ["Key", "Encrypted", "Meaning"],
      [...SECRET_SETTINGS].map(([key, { description, mayBePlain }]) => [
        `\`${key}\``,
        mayBePlain ? "optional" : "required",
        description,
      ]),
    ),
    shared: fields(CONTROL_PLANE.spec, (path) => isShared(path) && !path.startsWith("pods.")),
    "control-plane": fields(CONTROL_PLANE.spec, (path) => !isShared(path)),
    "face-instance": fields(FACE_INSTANCE.spec, (path) => !isShared(path)),
    "client-instance": fields(CLIENT_INSTANCE.spec),
    status: fields(CONTROL_PLANE.status ?? z.object(), (path) => !path.includes(".")),
    rules: table(
      ["Rule", ...ENVIRONMENTS, "Passes when"],
      RULES.map(({ id, levels, summary, acceptsNoException }) => [
        `\`${id}\``,
        ...ENVIRONMENTS.map((name) => ({ mandatory: "fails", advisory: "warns", off: "" })[levels[name]]),
        `${summary}${acceptsNoException ? " It accepts no exception." : ""}`,
      ]),
    ),
  };
}

function buildArgumentModules(): Record<string, string> {
  const { cluster, crds, extends: shared, ...base } = baseSettings;
  const ownOf = (system: System): Schema =>
    toSchema(z.object({ images: settingsOf([system]).images, ...system.settings } as z.ZodRawShape));
  const secrets = [...SECRET_SETTINGS].map(([key, { description }]) => [
    key,
    z.string().optional().describe(description),
  ]);
  const modules = {
    "components/args.ts": { BaseSettings: toSchema(z.object(base)), ClusterSettings: toSchema(cluster) },
    "components/face/args.ts": {
      FaceSettings: ownOf(FACE),
      FaceSecretSettings: toSchema(z.object(Object.fromEntries(secrets) as z.ZodRawShape)),
      ControlPlaneSpecArgs: toSchema(CONTROL_PLANE.spec),
      FaceInstanceSpecArgs: toSchema(FACE_INSTANCE.spec),
    },
    "components/frontier/args.ts": { FrontierSettings: ownOf(FRONTIER) },
    "components/tenant-runtime/args.ts": { TenantRuntimeSettings: ownOf(TENANT_RUNTIME) },
  };
  return Object.fromEntries(Object.entries(modules).map(([file, roots]) => [file, buildArgumentTypes(roots)]));
}

/** Gives the text that each generated file should hold, by its path in the checkout. */
export function generate(): Record<string, string> {
  const tables = buildTables();
  const pages = PAGES_WITH_TABLES.map((page) => [
    page,
    readFileSync(join(ROOT, page), "utf8").replace(
      /(<!-- generated: ([\w-]+) -->\n)[^]*?(<!-- end -->)/g,
      (_block, start: string, name: string, end: string) => `${start}${tables[name] ?? ""}\n${end}`,
    ),
  ]);
  return {
    ...(Object.fromEntries(pages) as Record<string, string>),
    ...buildArgumentModules(),
    "policies/rules.json": `${JSON.stringify(Object.fromEntries(RULES.map(({ id, summary }) => [id, summary])), undefined, 2)}\n`,
    "stack.schema.json": `${JSON.stringify(buildStackSchema(), undefined, 2)}\n`,
  };
}

if (process.argv[1] === import.meta.filename) {
  for (const [file, text] of Object.entries(generate())) writeFileSync(join(ROOT, file), text);
}
