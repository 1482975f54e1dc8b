/** The Plan: everything that a stack will put in the cluster, and everything that its controllers will then build. */
import type { V1PodSpec } from "@kubernetes/client-node";
import type { CustomKind } from "./crd.ts";
import type { PolicyException } from "./exceptions.ts";
import type { Environment } from "./fields.ts";
import type { Manifest, WithSpec } from "./manifest.ts";
import { buildSecretOutline, secretKeysOf } from "./objects.ts";
import { podOf, secretReferencesOf, type SecretReference } from "./pod/inspect.ts";
import type { Path } from "./problem.ts";
import { readAll } from "./read.ts";
import type { System } from "./system.ts";

/** An object that Pulumi applies. */
export interface Declared {
  object: Manifest;
  /** The part of the stack config that it comes from. */
  source?: Path;
  /** Its Pulumi resource, when the Plan is read from the engine. */
  urn?: string;
  protect?: boolean;
}

/** An object that a controller will build. */
export interface Built {
  object: Manifest;
  from: Manifest;
  /** For a workload, the Secrets that its controller reads to build it, besides those that its pod names. */
  needs?: readonly SecretReference[];
  /** For one of several workloads of a resource, its own share of `spec.revision`. */
  revision?: string;
  /** It shows the form of objects that are made on demand, under other names. */
  pattern?: true;
}

/** Any object of a Plan, with the declared object that answers for it: itself, or the one it is built from. */
export interface Entry extends Omit<Built, "from"> {
  origin: Declared;
}

/** A Secret that someone else supplies. Without `keys` it was not looked at, and is trusted to have what pods need. */
export interface ExistingSecret {
  namespace: string;
  name: string;
  keys?: readonly string[];
  /** It was looked for, and is not there. */
  absent?: boolean;
}

export interface PlanInputs {
  /** Undefined when nothing says which it is. The strictest levels then apply. */
  environment: Environment | undefined;
  exceptions: readonly PolicyException[];
  declared: readonly Declared[];
  existingSecrets: readonly ExistingSecret[];
  /** Those whose resources are expanded, and whose rules apply. */
  systems: readonly System[];
  /** By namespace, the section of the config that describes it. */
  sections?: Readonly<Record<string, Path>>;
}

export interface Plan extends PlanInputs {
  /** The declared objects, then the built ones. */
  entries: readonly Entry[];
  pods: readonly (Entry & { pod: V1PodSpec; secrets: readonly SecretReference[] })[];
  /** Each holds only the keys that pods use. */
  existingSecrets: readonly Required<ExistingSecret>[];
  /** Undefined when no such Secret is known to exist. */
  keysOfSecret: (namespace: string, name: string) => readonly string[] | undefined;
}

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
  const pods = entries.flatMap((entry) => {
    const pod = podOf(entry.object);
    return pod ? [{ ...entry, pod, secrets: [...secretReferencesOf(pod), ...(entry.needs ?? [])] }] : [];
  });

  const references = pods.flatMap(({ object, secrets }) =>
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
  return { ...inputs, entries, pods, existingSecrets, keysOfSecret: (space, name) => secrets.get(`${space}/${name}`) };
}

/** The valid custom resources of a kind that the Plan declares. */
export function resourcesOf<Spec>(plan: Plan, kind: CustomKind<Spec>): (WithSpec<Spec> & { origin: Declared })[] {
  return plan.declared.flatMap((origin) => readAll([origin.object], kind).map((resource) => ({ ...resource, origin })));
}
