/** Rules that nothing is missing from a Plan: no Secret that a pod needs, and no value that a rule needs. */
import { isKind } from "../../kube/crd.ts";
import { buildSecretOutline } from "../../kube/objects.ts";
import { invalidFieldsOf, parseSpec } from "../../kube/read.ts";
import { describeGap, hasPods, podOf, secretGaps, type SecretGap } from "../../pod/inspect.ts";
import { formatPath, type Path } from "../../values/problem.ts";
import { namespaceOf } from "../plan.ts";
import { ALWAYS, SECRETS_RULE_ID } from "../rule.ts";
import type { Plan, Rule } from "../types.ts";

function listOf(plan: Plan, namespace: string): Path {
  return [...(plan.sections?.[namespace] ?? []), "existingSecrets"];
}

function howToSupply({ name, exists }: SecretGap, namespace: string, plan: Plan): string {
  if (exists) return "Add what is missing to the Secret.";
  const list = formatPath(listOf(plan, namespace));
  const byHand = plan.existingSecrets.some((secret) => secret.namespace === namespace && secret.name === name)
    ? `Create it in the namespace, as ${list} promises`
    : `Create it in the namespace and list it under ${list}`;
  const otherwise = plan.systems.map((system) => system.waysToSupply?.(name)).find(Boolean);
  return otherwise ? `${byHand}, or ${otherwise}.` : `${byHand}.`;
}

export const requiredSecretsExist: Rule = {
  id: SECRETS_RULE_ID,
  summary: "Every Secret and key that a pod requires is made by the stack or known to exist.",
  levels: ALWAYS,
  acceptsNoException: true,
  *check(plan) {
    const uses = [
      ...plan.pods.map(({ object, origin, secrets }) => ({
        origin,
        namespace: namespaceOf(object),
        references: secrets,
      })),
      // A listed Secret that is absent is a fault even when pods could do without it.
      ...plan.existingSecrets.flatMap(({ namespace, name, absent }) => {
        const origin = { object: buildSecretOutline(name, namespace, []), source: listOf(plan, namespace) };
        return absent ? [{ origin, namespace, references: [{ name, optional: false, reachesContainer: false }] }] : [];
      }),
    ];
    // Each gap is reported once, at the first workload that has it: 500 runners may miss the same Secret.
    const seen = new Set<string>();
    for (const { origin, namespace, references } of uses) {
      for (const gap of secretGaps(references, (name) => plan.keysOfSecret(namespace, name))) {
        const id = `${namespace}/${gap.name}/${gap.exists ? gap.keys.join() : ""}`;
        if (seen.has(id)) continue;
        seen.add(id);
        yield { origin, what: describeGap(gap), fix: howToSupply(gap, namespace, plan) };
      }
    }
  },
};

export const resourcesValid: Rule = {
  id: "resources-valid",
  summary: "Each custom resource fits its schema and each pod is known, so that the other rules can judge them.",
  levels: ALWAYS,
  acceptsNoException: true,
  *check(plan) {
    const kinds = plan.systems.flatMap((system) => system.kinds);
    for (const origin of plan.declared) {
      if (hasPods(origin.object) && !Array.isArray(podOf(origin.object)?.containers)) {
        yield {
          origin,
          what: "no rule can be evaluated for it, since its pod is not yet known",
          fix: "Use Outputs only for single values.",
        };
      }
      const kind = kinds.find((candidate) => isKind(origin.object, candidate));
      const error = kind && parseSpec(origin.object, kind).error;
      if (!error) continue;
      const what = `no rule can be evaluated for it, since ${invalidFieldsOf(error)} is invalid or not yet known`;
      yield { origin, what, fix: "Give it a plain value that the CRD accepts." };
    }
  },
};
