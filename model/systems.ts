/** The one list of systems, and what follows from it. */
import type { BaseConfig } from "./config/base.ts";
import { canonicalJson } from "./digest.ts";
import type { FaceConfig } from "./face/config.ts";
import { face } from "./face/system.ts";
import { buildPlan, type ExistingSecret, type Plan, type PlanInputs } from "./plan.ts";
import { buildRecord, recordDataOf } from "./record.ts";
import type { Rule } from "./rule.ts";
import { SHARED_RULES } from "./rules/shared.ts";
import type { Bundler, System } from "./system.ts";

export type StackConfig = BaseConfig & FaceConfig;

export const SYSTEMS: readonly System<StackConfig>[] = [face];

export const RULES: readonly Rule[] = [...SYSTEMS.flatMap((system) => system.rules), ...SHARED_RULES];

export function planObjects(inputs: PlanInputs): Plan {
  return buildPlan(inputs, (objects) => SYSTEMS.flatMap((system) => system.expand(objects)));
}

export interface StackPlanOptions {
  /** Rules do not read bundles, so the default leaves them empty. */
  bundle?: Bundler;
  /** The existing Secrets as found in the cluster. By default, those that the config lists are trusted to be there. */
  existingSecrets?: readonly ExistingSecret[];
}

/** The Plan of a stack, with the record as its last declared object. */
export function planStack(config: StackConfig, options: StackPlanOptions = {}): Plan {
  const { environment, namespace } = config;
  const { bundle = () => "", existingSecrets = config.existingSecrets.map((name) => ({ namespace, name })) } = options;
  const declared = SYSTEMS.flatMap((system) => system.declare(config, bundle));
  const plan = planObjects({ environment, exceptions: config.policyExceptions, declared, existingSecrets });
  const data = { ...recordDataOf(plan), release: canonicalJson(config.images) };
  const record = { object: buildRecord(namespace, data), protect: environment !== "dev" };
  return { ...plan, declared: [...declared, record], entries: [...plan.entries, { ...record, origin: record }] };
}
