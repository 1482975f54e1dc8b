/** The Plan: everything that a stack will put in the cluster, and everything that its controllers will then build. */
import type { CustomKind } from "../kube/crd.ts";
import type { Manifest, WithSpec } from "../kube/manifest.ts";
import { buildSecretOutline, secretKeysOf } from "../kube/objects.ts";
import { readAll } from "../kube/read.ts";
import { podOf, secretReferencesOf } from "../pod/inspect.ts";
import type { Declared, Entry, Plan, PlanInputs } from "./types.ts";

export function namespaceOf(object: Manifest): string {
  return object.metadata.namespace ?? "default";
}

export function buildPlan(inputs: PlanInputs): Plan {
  const origins = new Map(inputs.declared.map((declared) => [declared.object, declared]));
  const outlines = inputs.existingSecrets.map(({ name, namespace }) => buildSecretOutline(name, namespace, []));
  const objects = [...origins.keys(), ...outlines];
  const entries: Entry[] = [
    ...inputs.declared.map((origin) => ({ object: origin.object, origin })),
    ...inputs.systems
      .flatMap((system) => system.expand(objects))
      .map(({ from, ...built }) => ({ ...built, origin: origins.get(from) ?? { object: from } })),
  ];
  const withPod = (entry: Entry): Plan["pods"] => {
    const pod = podOf(entry.object);
    return pod ? [{ ...entry, pod, secrets: [...secretReferencesOf(pod), ...(entry.needs ?? [])] }] : [];
  };
  const pods = entries.flatMap(withPod);
  const checkPods = (inputs.checks ?? []).flatMap((origin) => withPod({ object: origin.object, origin }));

  const references = [...pods, ...checkPods].flatMap(({ object, secrets }) =>
    secrets.map((reference) => ({ id: `${namespaceOf(object)}/${reference.name}`, ...reference })),
  );
  const existingSecrets = inputs.existingSecrets.map(({ namespace, name, keys, absent = false }) => {
    const required = references.filter(({ id, optional }) => id === `${namespace}/${name}` && !optional);
    const used = [...new Set(required.flatMap(({ key }) => key ?? []))].sort();
    return { namespace, name, absent, keys: used.filter((key) => !absent && (keys?.includes(key) ?? true)) };
  });

  const secrets = new Map<string, readonly string[]>();
  for (const { object } of entries) {
    if (object.kind === "Secret") secrets.set(`${namespaceOf(object)}/${object.metadata.name}`, secretKeysOf(object));
  }
  for (const { namespace, name, keys, absent } of existingSecrets)
    if (!absent) secrets.set(`${namespace}/${name}`, keys);
  return {
    ...inputs,
    entries,
    pods,
    checkPods,
    existingSecrets,
    keysOfSecret: (space, name) => secrets.get(`${space}/${name}`),
  };
}

/** The valid custom resources of a kind that the Plan declares. */
export function resourcesOf<Spec>(plan: Plan, kind: CustomKind<Spec>): (WithSpec<Spec> & { origin: Declared })[] {
  return plan.declared.flatMap((origin) => readAll([origin.object], kind).map((resource) => ({ ...resource, origin })));
}
