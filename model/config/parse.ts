/** Turns a stack's raw config into a `StackConfig`, or into every problem that it has. */
import * as z from "zod";
import { formatPath, formatProblem, type Path, type Problem } from "../problem.ts";
import type { SecretSetting } from "../system.ts";
import { RULES, SYSTEMS, type StackConfig } from "../systems.ts";
import { decodeTopLevel, readAsTyped } from "./as-typed.ts";
import { baseSettings, crossCheckBase } from "./base.ts";
import { describeIssue, nearest, suggest } from "./wording.ts";

export const SETTINGS: z.ZodRawShape = Object.assign(
  {},
  baseSettings,
  ...SYSTEMS.map((s) => s.settings),
) as z.ZodRawShape;

export const SECRET_SETTINGS: ReadonlyMap<string, SecretSetting> = new Map(
  SYSTEMS.flatMap((system) => Object.entries(system.secretSettings)),
);

/** Stands for a top-level value that is encrypted, in whole or in part. */
export const ENCRYPTED = Symbol("encrypted");

/** The keys of the `face:` namespace, without that prefix. */
export type RawConfig = Readonly<Record<string, unknown>>;

export type Parsed = { ok: true; config: StackConfig } | { ok: false; problems: Problem[] };

export function parseConfig(raw: RawConfig): Parsed {
  const problems: Problem[] = [];
  const givenSecrets = Object.keys(raw).filter((key) => SECRET_SETTINGS.has(key) && (raw[key] ?? "") !== "");
  const config: Record<string, unknown> = { givenSecrets };

  for (const [key, schema] of Object.entries(SETTINGS)) {
    const setting = parseSetting(key, raw[key], schema);
    problems.push(...setting.problems);
    if (setting.value !== undefined) config[key] = setting.value;
  }
  problems.push(...givenSecrets.flatMap((key) => checkSecretSetting(key, raw[key])));
  const keys = [...Object.keys(SETTINGS), ...SECRET_SETTINGS.keys()];
  for (const key of Object.keys(raw).filter((name) => !keys.includes(name))) {
    const fix = nearest(key, keys) ? suggest(key, keys) : "Remove it; docs/configuration.md lists the keys.";
    problems.push({ path: [key], what: "there is no such key", fix });
  }
  problems.push(...crossCheckBase(config, RULES), ...SYSTEMS.flatMap((system) => system.crossCheck(config)));
  return problems.length > 0 ? { ok: false, problems } : { ok: true, config: config as StackConfig };
}

export function formatProblems(problems: readonly Problem[]): string {
  const count = problems.length === 1 ? "1 problem" : `${problems.length} problems`;
  return [`The config has ${count}:`, ...problems.map((problem) => `  - ${formatProblem(problem)}`)].join("\n");
}

function checkSecretSetting(key: string, value: unknown): Problem[] {
  if (value === ENCRYPTED) return [];
  if (!SECRET_SETTINGS.get(key)?.mayBePlain) {
    const fix = `Store a new value with: pulumi config set --secret ${formatPath([key])}`;
    return [{ path: [key], what: "this secret is not encrypted", fix }];
  }
  // The engine passes a list as JSON, which would reach FACE as it is.
  const isNested = typeof value === "string" ? /^[[{]/.test(value) : typeof value === "object";
  return isNested ? [{ path: [key], what: "it is not plain text", fix: "Write it as one text, in quotes." }] : [];
}

function parseSetting(key: string, raw: unknown, schema: z.core.$ZodType): { value?: unknown; problems: Problem[] } {
  if (raw === ENCRYPTED) {
    const what = "it holds an encrypted value, which would reach the state and the cluster in clear";
    const fix = "Put the value in a Secret, list that under face:existingSecrets, and refer to it with secretKeyRef.";
    return { problems: [{ path: [key], what, fix }] };
  }
  const problems: Problem[] = [];
  const typed = readAsTyped(decodeTopLevel(raw, schema), schema, [key], (problem) => problems.push(problem));
  const result = z.safeParse(schema, typed);
  const isReported = (path: Path): boolean =>
    problems.some((problem) => problem.path.every((step, index) => step === path[index]));
  for (const issue of result.error?.issues ?? []) {
    const problem = describeIssue({ ...issue, path: [key, ...issue.path] }, { [key]: typed });
    if (!isReported(problem.path)) problems.push(problem);
  }
  return { value: result.data, problems };
}
