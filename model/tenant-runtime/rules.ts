import type { V1LabelSelector, V1NetworkPolicySpec } from "@kubernetes/client-node";
import { namespaceOf } from "../plan/plan.ts";
import { ADVISORY, ALWAYS, WARN_IN_DEV } from "../plan/rule.ts";
import type { Entry, Plan, Rule } from "../plan/types.ts";
import { templateOf } from "../pod/inspect.ts";
import { valueAt } from "../values/problem.ts";
import { SECTION } from "./config.ts";
import { NAMES } from "./contract.ts";
import { isWorkload, variablesOf } from "./expand.ts";
import { readTenantPod, type Variables } from "./variables.ts";

function workloadsOf(plan: Plan, ...names: string[]): (Entry & { variables: Variables })[] {
  const objects = plan.declared.map(({ object }) => object);
  return plan.entries
    .filter(({ object }) => isWorkload(object, ...names))
    .map((entry) => ({ ...entry, variables: variablesOf(entry.object, objects) }));
}

function selects(
  { matchLabels = {}, matchExpressions = [] }: V1LabelSelector,
  labels: Record<string, string>,
): boolean {
  const meetsExpressions = matchExpressions.every(({ key, operator, values }) => {
    const value = labels[key];
    const hasValue = value !== undefined && (values?.length ? values.includes(value) : true);
    return hasValue === ["In", "Exists"].includes(operator);
  });
  return meetsExpressions && Object.entries(matchLabels).every(([key, value]) => labels[key] === value);
}

const tenantsIsolated: Rule = {
  id: "tenants-isolated",
  summary: "A NetworkPolicy limits who reaches the tenants' pods, and the base server is not exposed.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { object, origin } of workloadsOf(plan, NAMES.tenant)) {
      const labels = templateOf(object)?.metadata?.labels ?? {};
      const selecting = plan.entries
        .filter((other) => other.object.kind === "NetworkPolicy" && namespaceOf(other.object) === namespaceOf(object))
        .map((policy) => policy.object.spec as V1NetworkPolicySpec)
        .filter(({ policyTypes }) => policyTypes?.includes("Ingress") ?? true)
        .filter(({ podSelector = {} }) => selects(podSelector, labels));
      // Policies add up, so one rule that names no source opens the pod.
      const sources = selecting.flatMap(({ ingress = [] }) => ingress.map((rule) => valueAt(rule, ["from", 0])));
      if (selecting.length > 0 && sources.every(Boolean)) continue;
      yield {
        origin: { ...origin, source: origin.source && [SECTION, "networkPolicies"] },
        what: "any pod can call a tenant's pod, which believes the x-tenant-id that it is sent",
        fix: "Set networkPolicies to true.",
      };
    }
    for (const { object, origin } of plan.entries) {
      const isServer = object.kind === "Service" && object.metadata.name === NAMES.server;
      if (!isServer || (valueAt(object, ["spec", "type"]) ?? "ClusterIP") === "ClusterIP") continue;
      const what = "the server verifies no token, and can be called from outside the cluster";
      yield { origin, field: ["service", "type"], what, fix: "Use ClusterIP, and expose the router instead." };
    }
  },
};

const variablesValid: Rule = {
  id: "runtime-variables-valid",
  summary: "The tenant controller's variables describe a pod that can be built.",
  levels: ALWAYS,
  acceptsNoException: true,
  *check(plan) {
    for (const { origin, variables } of workloadsOf(plan, NAMES.controller)) {
      try {
        readTenantPod(variables);
      } catch (error) {
        const what = `the controller would exit: ${(error as Error).message.replace(/\.$/, "")}`;
        yield { origin: { ...origin, source: origin.source && [SECTION, "tenantPod"] }, what, fix: "Correct it." };
      }
    }
  },
};

const envMatches: Rule = {
  id: "runtime-env-matches",
  summary: "The tenant runtime's ENV is the stack's environment.",
  levels: { ...ADVISORY, dev: "off" },
  *check(plan) {
    const { environment } = plan;
    for (const { origin, variables } of workloadsOf(plan, NAMES.server, NAMES.controller, NAMES.router)) {
      const { ENV = "dev" } = variables;
      if (environment === undefined || ENV === environment) continue;
      const what = `ENV is ${ENV} in a ${environment} stack`;
      yield { origin, field: ["config", "env"], what, fix: `Set it to ${environment}.` };
    }
  },
};

export const RUNTIME_RULES = [tenantsIsolated, variablesValid, envMatches];
