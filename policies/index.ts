import { setTimeout as sleep } from "node:timers/promises";
import { PolicyPack, type Policies } from "@pulumi/policy";
import { importThroughCache } from "../lib/compile-cache.ts";
import { importOwnRules } from "../lib/own-rules.ts";
import { readOwnRules } from "../model/plan/rule.ts";
import type { Rule } from "../model/plan/types.ts";
import { buildPolicies } from "./policies.ts";

export * from "./own.ts";

/** How long to put off loading the rules, which would delay the answers to the engine's first calls. */
const HEAD_START_MS = 300;

export interface PackOptions {
  /** The pack's name; `face` by default. */
  name?: string;
  /** Rules that run only in the pack. Those in the pack's `rules.ts` run wherever the built-in rules do. */
  rules?: readonly Rule[];
  /** Ordinary CrossGuard policies of your own. */
  policies?: Policies;
}

/** Serves this project's rules, and yours, as a CrossGuard policy pack. */
export async function servePolicyPack({ name = "face", rules = [], policies = [] }: PackOptions = {}): Promise<void> {
  const ownRules = readOwnRules(await importOwnRules(process.cwd()));
  new PolicyPack(name, { policies: [...buildPolicies([...ownRules, ...rules]), ...policies] });
  // The rules load while the engine starts the program.
  await sleep(HEAD_START_MS);
  await importThroughCache(() => import("./verdict.ts"));
}
