/** Turns a stack's raw config into a `StackConfig`, or into every problem that it has. */
import * as z from "zod";
import { decodeTopLevel, readAsTyped, type Report } from "../config/as-typed.ts";
import { baseSettings, READ_CLUSTER_ID, type BaseConfig } from "../config/base.ts";
import { describeIssue, nearest, quote, suggest } from "../config/wording.ts";
import { OWN_NAMESPACE_LABELS } from "../kube/objects.ts";
import { patchKeysOf } from "../pod/house-rules.ts";
import { rulesOf } from "../plan/rules/shared.ts";
import type { SystemNamespace } from "../plan/system.ts";
import type { Rule, SecretSetting, System } from "../plan/types.ts";
import { formatPath, formatProblem, valueAt, type Problem } from "../values/problem.ts";
import { planStack, type StackConfig } from "./stack.ts";
import { loadSystems, switchedOnIn, switchOf, SYSTEM_NAMES } from "./systems.ts";

/** The top-level keys of a stack that holds `systems`. */
export function settingsOf(systems: readonly System[]): z.ZodRawShape {
  const merge = (shapes: z.ZodRawShape[]): z.ZodRawShape => Object.assign({}, ...shapes) as z.ZodRawShape;
  const images = z.object(merge(systems.map((system) => system.images)));
  const release = images.safeParse({}).success ? images.prefault({}) : images;
  return merge([
    baseSettings,
    { images: release.describe("The release.") },
    ...systems.map((system) => system.settings),
  ]);
}

export function secretSettingsOf(systems: readonly System[]): ReadonlyMap<string, SecretSetting> {
  return new Map(systems.flatMap((system) => Object.entries(system.secretSettings ?? {})));
}

/** Stands for a top-level value that is encrypted, in whole or in part. */
export const ENCRYPTED = Symbol("encrypted");

/** The keys of the `face:` namespace, without that prefix. */
export type RawConfig = Readonly<Record<string, unknown>>;

/** The most problems that are reported for one stack. */
export const MOST_PROBLEMS = 50;

export type Parsed = { ok: true; config: StackConfig } | { ok: false; problems: Problem[] };

/** Parses the config of a whole stack, and loads only the systems that it switches on. */
export async function parseStack(raw: RawConfig, ownRules: readonly Rule[] = []): Promise<Parsed> {
  const names = switchedOnIn(raw);
  const parsed = parseConfig(raw, await loadSystems(names), ownRules);
  if (parsed.ok) {
    const window = parsed.config.promotion?.window;
    const rest = [
      ...findStrayPatches(parsed.config),
      ...(window ? (await import("./window.ts")).checkWindow(window) : []),
    ];
    return rest.length > 0 ? { ok: false, problems: rest } : parsed;
  }

  // A key that seems unknown may belong to a system that is off.
  const problems = [...parsed.problems];
  for (const name of SYSTEM_NAMES.filter((other) => !names.includes(other))) {
    const [{ settings, secretSettings, images }] = (await loadSystems([name])) as [System];
    for (const [index, { path }] of problems.entries()) {
      const keys = path[0] === "images" ? images : { ...settings, ...secretSettings };
      if (!Object.hasOwn(keys, path[path[0] === "images" ? 1 : 0] ?? "")) continue;
      const what = `it has no effect without ${formatPath([switchOf(name)])}`;
      problems[index] = { path, what, fix: "Set that too, or remove this." };
    }
  }
  return { ok: false, problems };
}

/** Finds the patches that name no workload, which takes the Plan of the whole stack. */
function findStrayPatches(config: StackConfig): Problem[] {
  const keys = Object.keys(config.pods?.patches ?? {}).slice(0, MOST_PROBLEMS);
  const workloads = keys.length > 0 ? planStack(config).pods.flatMap(({ object }) => patchKeysOf(object)) : [];
  return keys
    .filter((key) => !workloads.includes(key))
    .map((key) => ({
      path: ["pods", "patches", key],
      what: "there is no such workload",
      fix: suggest(key, [...new Set(workloads)]),
    }));
}

export function parseConfig(raw: RawConfig, systems: readonly System[], ownRules: readonly Rule[] = []): Parsed {
  const settings = settingsOf(systems);
  const secretSettings = secretSettingsOf(systems);
  const problems: Problem[] = [];
  const givenSecrets = Object.keys(raw).filter((key) => secretSettings.has(key) && (raw[key] ?? "") !== "");
  const config: Record<string, unknown> = { givenSecrets, systems, ownRules };

  for (const [key, schema] of Object.entries(settings)) {
    const setting = parseSetting(key, raw[key], schema);
    problems.push(...setting.problems);
    if (setting.value !== undefined) config[key] = setting.value;
  }
  problems.push(...givenSecrets.flatMap((key) => checkSecretSetting(key, raw[key], secretSettings.get(key))));
  const keys = [...Object.keys(settings), ...secretSettings.keys()];
  const known = [...new Set([...keys, ...SYSTEM_NAMES.map(switchOf)])];
  const unknownKeys = Object.keys(raw).filter((key) => !keys.includes(key));
  for (const key of unknownKeys.slice(0, MOST_PROBLEMS)) {
    const [namespace = "", name] = key.split(":");
    if (name === undefined) {
      const fix = nearest(key, known) ? suggest(key, known) : "Remove it; docs/configuration.md lists the keys.";
      problems.push({ path: [key], what: "there is no such key", fix });
    } else if (known.includes(name)) {
      const fix = `Write ${formatPath([name])}.`;
      problems.push({ path: [key], what: `nothing reads the prefix ${namespace}`, fix });
    }
  }
  for (const system of systems)
    addExternalSecrets(valueAt(config, system.section) as Partial<SystemNamespace> | undefined);
  problems.push(
    ...crossCheckBase(config, rulesOf(systems, ownRules)),
    ...checkNamespacesDiffer(config, systems),
    ...systems.flatMap((system) => system.crossCheck(config)),
  );
  return problems.length > 0 ? { ok: false, problems } : { ok: true, config: config as StackConfig };
}

/** Adds `externalSecrets` to `existingSecrets`, which is how all other code treats them. */
function addExternalSecrets(systemNamespace: Partial<SystemNamespace> | undefined): void {
  if (systemNamespace?.existingSecrets && systemNamespace.externalSecrets)
    systemNamespace.existingSecrets = [
      ...new Set([...systemNamespace.existingSecrets, ...Object.keys(systemNamespace.externalSecrets)]),
    ];
}

function checkNamespacesDiffer(config: object, systems: readonly System[]): Problem[] {
  const namespaces = systems.map(({ section }) => ({
    path: [...section, "namespace"],
    name: (valueAt(config, section) as Partial<SystemNamespace> | undefined)?.namespace,
  }));
  return namespaces.flatMap(({ path, name }, index) => {
    const taken = namespaces.slice(0, index).find((earlier) => name !== undefined && earlier.name === name);
    return taken
      ? [{ path, what: `it is the same as ${formatPath(taken.path)}`, fix: "Give each system its own." }]
      : [];
  });
}

export function formatProblems(problems: readonly Problem[]): string {
  const count = problems.length === 1 ? "1 problem" : `${problems.length} problems`;
  const heading =
    problems.length > MOST_PROBLEMS ? `The first ${MOST_PROBLEMS} problems of the config:` : `The config has ${count}:`;
  return [heading, ...problems.slice(0, MOST_PROBLEMS).map((problem) => `  - ${formatProblem(problem)}`)].join("\n");
}

function checkSecretSetting(key: string, value: unknown, setting?: SecretSetting): Problem[] {
  if (value === ENCRYPTED) return [];
  if (!setting?.mayBePlain) {
    const fix = `Store a new value with: pulumi config set --secret ${formatPath([key])}`;
    return [{ path: [key], what: "this secret is not encrypted", fix }];
  }
  // The engine passes a list as JSON, which would reach FACE as it is.
  const isNested = typeof value === "string" ? /^[[{]/.test(value) : typeof value === "object";
  return isNested ? [{ path: [key], what: "it is not plain text", fix: "Write it as one text, in quotes." }] : [];
}

/** A top-level value with the types that its schema means, and with no defaults. */
export function typedSetting(
  key: string,
  raw: unknown,
  schema: z.core.$ZodType,
  report: Report = () => undefined,
): unknown {
  return readAsTyped(decodeTopLevel(raw, schema), schema, [key], report);
}

class TooMany extends Error {}

function parseSetting(key: string, raw: unknown, schema: z.core.$ZodType): { value?: unknown; problems: Problem[] } {
  if (raw === ENCRYPTED) {
    const what = "it holds an encrypted value, which would reach the state and the cluster in clear";
    const fix = "Put the value in a Secret, list that under face:existingSecrets, and refer to it with secretKeyRef.";
    return { problems: [{ path: [key], what, fix }] };
  }
  const problems: Problem[] = [];
  const report: Report = (problem) => {
    const isReported = problems.some(({ path }) => path.every((step, index) => step === problem.path[index]));
    if (!isReported && problems.push(problem) > MOST_PROBLEMS) throw new TooMany();
  };
  try {
    const typed = typedSetting(key, raw, schema, report);
    const result = z.safeParse(schema, typed);
    for (const issue of result.error?.issues ?? []) report(describeIssue(issue, typed, [key]));
    return { value: result.data, problems };
  } catch (error) {
    if (error instanceof TooMany) return { problems };
    throw error;
  }
}

function crossCheckBase(config: Partial<BaseConfig>, rules: readonly Rule[]): Problem[] {
  const problems: Problem[] = [];
  if (config.environment === "prod" && config.cluster && !config.cluster.id) {
    const fix = `Set it to what this prints: ${READ_CLUSTER_ID}`;
    problems.push({ path: ["cluster", "id"], what: "a prod stack must identify its cluster", fix });
  }
  for (const label of Object.keys(config.namespaceLabels ?? {}).filter((label) => OWN_NAMESPACE_LABELS.includes(label)))
    problems.push({ path: ["namespaceLabels", label], what: "the stack sets this label itself", fix: "Remove it." });
  const ruleIds = rules.map(({ id }) => id);
  for (const [index, { rule: id }] of (config.policyExceptions ?? []).entries()) {
    const path = ["policyExceptions", index, "rule"];
    const rule = rules.find((candidate) => candidate.id === id);
    if (!rule) problems.push({ path, what: `there is no rule ${quote(id)}`, fix: suggest(id, ruleIds) });
    if (rule?.acceptsNoException) problems.push({ path, what: `${id} accepts no exception`, fix: "Fix the finding." });
  }
  return problems;
}
