/** Turns the resources that CrossGuard shows a stack policy into the inputs of a Plan. */
import { UnknownValueError, type PolicyResource } from "@pulumi/policy";
import { UNKNOWN } from "../model/kube/manifest.ts";
import { namespaceOf } from "../model/plan/plan.ts";
import { toManifest, withoutValues } from "../model/plan/pulumi-resource.ts";
import { inputsFromRecords, RECORD_NAME } from "../model/plan/record.ts";
import type { Declared, ExistingSecret, PlanInputs } from "../model/plan/types.ts";

const INSTALLED = /face:index:(FaceInstallation|FrontierInstallation|TenantRuntime)\$/;

export type Resource = Pick<PolicyResource, "type" | "props" | "urn" | "name"> & {
  opts: { protect: boolean };
  dependencies?: readonly { urn: string }[];
};

export interface ReadResources {
  inputs: Omit<PlanInputs, "systems">;
  /** Hand-written Secrets whose keys this preview cannot see. They are trusted to have what pods need. */
  unseen: Declared[];
}

export function readResources(resources: readonly Resource[], promised: readonly string[]): ReadResources {
  const read = withoutLeftovers(resources).flatMap((resource) => {
    const object = toManifest(resource.type, resource.name, () => copyKnown(resource.props));
    return object ? [{ object, urn: resource.urn, protect: resource.opts.protect }] : [];
  });
  const recorded = inputsFromRecords(read.map(({ object }) => object));
  const isRecorded = ({ object }: Declared): boolean =>
    recorded.existingSecrets.some(
      ({ namespace, name }) => namespace === namespaceOf(object) && name === object.metadata.name,
    );

  const hidden = read.filter(
    ({ object }) => object.kind === "Secret" && [object.data, object.stringData].includes(UNKNOWN),
  );
  const unseen = hidden.filter((secret) => !isRecorded(secret));
  const trusted: ExistingSecret[] = [
    ...unseen.map(({ object }) => ({ namespace: namespaceOf(object), name: object.metadata.name })),
    ...promised.map((id) => id.split("/")).map(([namespace = "", name = ""]) => ({ namespace, name })),
  ];
  const declared = read.map((entry) =>
    entry.object.kind === "Secret" ? { ...entry, object: withoutValues(entry.object) } : entry,
  );
  return { inputs: { ...recorded, declared, existingSecrets: [...trusted, ...recorded.existingSecrets] }, unseen };
}

/**
 * After a refresh the engine also shows the resources that it is about to delete. An installation's record depends on
 * all that it still has, so any other object of the installation is about to be deleted, and is left out.
 */
function withoutLeftovers(resources: readonly Resource[]): Resource[] {
  const installed = resources.filter(({ urn }) => INSTALLED.test(urn));
  const records = installed.filter(({ name }) => name.endsWith(`/${RECORD_NAME}`));
  const kept = new Set(records.flatMap((record) => [record, ...(record.dependencies ?? [])].map(({ urn }) => urn)));
  // A user may make a resource of their own a child of an installation. It is not named as the parts are.
  const prefixes = records.map(({ name }) => name.slice(0, -RECORD_NAME.length));
  const left = new Set(
    installed.filter(({ urn, name }) => !kept.has(urn) && prefixes.some((prefix) => name.startsWith(prefix))),
  );
  return resources.filter((resource) => !left.has(resource));
}

/**
 * Reading an unknown value would end the policy, and CrossGuard would then pass the preview with a note.
 * The copy has `UNKNOWN` there, which fails only the rules that need it.
 */
function copyKnown(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const copyOf = (key: string): unknown => {
    try {
      return copyKnown((value as Record<string, unknown>)[key]);
    } catch (error) {
      if (error instanceof UnknownValueError) return UNKNOWN;
      throw error;
    }
  };
  const keys = Object.keys(value).filter((key) => key !== "managedFields" && !key.startsWith("__"));
  return Array.isArray(value) ? keys.map(copyOf) : Object.fromEntries(keys.map((key) => [key, copyOf(key)]));
}
