import { existsSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { findProject, pathIn, STACK_FILE_VARIABLE, stackFileOf, type Project } from "../lib/project.ts";
import { restoreSpellings } from "../model/config/as-typed.ts";
import type { ClusterConfig } from "../model/config/base.ts";
import { imagesOf } from "../model/plan/system.ts";
import type { Rule, System } from "../model/plan/types.ts";
import { parseLayers, readLayer, readLayers, type Layer } from "../model/stack/layers.ts";
import { ENCRYPTED, settingsOf, type Parsed, type RawConfig } from "../model/stack/parse.ts";
import { shareOutExceptions, type StackConfig } from "../model/stack/stack.ts";
import { rawName, readStackFile, StackFileError } from "../model/stack/stack-file.ts";
import { switchedOnIn } from "../model/stack/systems.ts";
import { PROJECT, valueAt } from "../model/values/problem.ts";
import { loadOwnRules } from "./core/own-rules.ts";
import { configOrRefusal, refusal } from "./core/refusal.ts";
import type { FaceSecretSettings } from "./face/args.ts";
import type { FaceInstallationArgs } from "./face/installation.ts";
import type { FrontierInstallationArgs } from "./frontier/index.ts";
import type { TenantRuntimeArgs } from "./tenant-runtime/index.ts";

/** A component's arguments as plain values, except for the secrets. */
type Settings<Args, Secrets = object> = pulumi.Unwrap<Omit<Args, "cluster" | "crds" | keyof Secrets>> & Secrets;

/** A stack's config, with the arguments of each system that it switches on. */
export interface LoadedConfig {
  cluster: ClusterConfig;
  /** Whether this stack owns the CRDs. */
  crds: boolean;
  images: Record<string, string>;
  face?: Settings<FaceInstallationArgs, FaceSecretSettings>;
  frontier?: Settings<FrontierInstallationArgs>;
  tenantRuntime?: Settings<TenantRuntimeArgs>;
}

/** Reads and checks the stack's `face:` config. If it has problems, the run ends with all of them. */
export async function loadStackConfig(): Promise<LoadedConfig> {
  const parsed = await parseOwnStack(await loadOwnRules());
  const config = configOrRefusal(parsed);
  const { raw = {} } = parsed;
  const { cluster, crds, images } = config;
  const exceptions = shareOutExceptions(config);
  const systems = switchedOnIn(raw).map((name, index) => {
    const system = config.systems[index] as System;
    return [name, { ...argumentsOf(system, config, raw), policyExceptions: exceptions.get(system) ?? [] }] as const;
  });
  return { cluster, crds, images, ...Object.fromEntries(systems) };
}

function argumentsOf(system: System, config: StackConfig, raw: RawConfig): object {
  const keys = Object.keys(settingsOf([system])).filter((key) => key !== "cluster" && key !== "crds");
  const secrets = config.givenSecrets.filter((key) => system.secretSettings?.[key]);
  // A secret that may be unencrypted may come from a shared file, which the engine has not read.
  const secretOf = (key: string): pulumi.Output<string> =>
    raw[key] === ENCRYPTED ? new pulumi.Config(PROJECT).requireSecret(key) : pulumi.secret(String(raw[key]));
  return {
    ...Object.fromEntries(keys.map((key) => [key, valueAt(config, [key])])),
    ...Object.fromEntries(secrets.map((key) => [key, secretOf(key)])),
    images: imagesOf(system, config.images),
  };
}

/** Parses the settings that the engine passes, merged over those of the shared files. */
export async function parseOwnStack(rules: readonly Rule[] = []): Promise<Parsed & { raw?: RawConfig }> {
  const project = findProject(pulumi.getRootDirectory());
  const written = readOwnFile(project);
  const declared = project.project === undefined ? undefined : readLayer(project, project.project).raw;
  const passed = Object.entries(pulumi.runtime.allConfig()).flatMap(([key, value]) =>
    rawName(key).map((name): [string, unknown] => [
      name,
      isEncrypted(key) ? ENCRYPTED : restoreSpellings(value, (name in written.raw ? written.raw : declared)?.[name]),
    ]),
  );
  // The engine has filled in the project's defaults, which must not override a shared file.
  const isShared = passed.some(([name]) => name === "extends");
  const stackSettings = passed.filter(([name]) => !isShared || name in written.raw || !(declared && name in declared));
  try {
    const layers = await readLayers(project, { ...written, raw: Object.fromEntries(stackSettings) });
    const parsed = await parseLayers(layers, rules);
    if (parsed.ok) return { ...parsed, raw: layers.raw };
    const placed = parsed.problems.map(({ origin: { file, line }, ...problem }) =>
      layers.shared || file !== written.file ? { ...problem, fix: `${problem.fix} (${file}:${line})` } : problem,
    );
    return { ok: false, problems: placed };
  } catch (error) {
    throw refusalOf(error);
  }
}

/** The plain getters decrypt a value without saying so. The language host names the encrypted keys in this variable. */
function isEncrypted(key: string): boolean {
  return (JSON.parse(process.env.PULUMI_CONFIG_SECRET_KEYS || "[]") as string[]).includes(key);
}

/** Reads the stack file, if any, for its spellings: the engine turns `1.0` into `1` before the program sees it. */
function readOwnFile(project: Project): Layer {
  const file = pathIn(project, stackFileOf(project, pulumi.getStack()));
  const path = process.env[STACK_FILE_VARIABLE] || join(project.root, file);
  try {
    return { ...(existsSync(path) ? readLayer(project, pathIn(project, path)) : readStackFile("")), file };
  } catch (error) {
    throw refusalOf(error, file);
  }
}

function refusalOf(error: unknown, file?: string): unknown {
  if (!(error instanceof StackFileError)) return error;
  return refusal(`${file ?? error.file ?? ""}:${error.position.line}:${error.position.column}: ${error.message}`);
}
