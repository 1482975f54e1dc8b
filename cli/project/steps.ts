/** Reads what an engine run did, or would do, out of its events. */
import type { EngineEvent, StepEventMetadata } from "@pulumi/pulumi/automation/index.js";
import { APPLIED_ANNOTATION, idOf, type Manifest } from "../../model/kube/manifest.ts";
import { buildPlan, namespaceOf } from "../../model/plan/plan.ts";
import { toManifest } from "../../model/plan/pulumi-resource.ts";
import { inputsFromRecords } from "../../model/plan/record.ts";
import type { Declared, Plan, SecretChanges } from "../../model/plan/types.ts";
import { foundAmong, loadSystems } from "../../model/stack/systems.ts";

const OPERATIONS = ["same", "create", "update", "replace", "delete"] as const;

export interface Step {
  operation: (typeof OPERATIONS)[number];
  urn: string;
  /** `Kind/name`, or the like for a resource that is no Kubernetes object. */
  resource: string;
  before?: Manifest;
  after?: Manifest;
  /** The resource's new inputs, with each secret hidden. */
  inputs?: unknown;
  /** The properties that change, as the provider names them. */
  fields: string[];
  /** Whether a deletion only removes the resource from the state, and leaves it in the cluster. */
  retained: boolean;
}

export function objectOf({ type, urn, inputs }: { type: string; urn: string; inputs?: unknown }): Manifest | undefined {
  return toManifest(type, urn.split("::").at(-1) ?? "", () => inputs);
}

/** Gives one step for each resource. Components are left out, since they have no object in the cluster. */
export function stepsOf(events: readonly EngineEvent[]): Step[] {
  const steps = events.flatMap(({ resourcePreEvent }) =>
    resourcePreEvent ? (toStep(resourcePreEvent.metadata) ?? []) : [],
  );
  return [...new Map(steps.map((step) => [step.urn, step])).values()];
}

function toStep({ op, urn, type, old, new: next, detailedDiff, diffs }: StepEventMetadata): Step | undefined {
  const operation = OPERATIONS.find((name) => name === op);
  if (!operation || !(next ?? old)?.custom) return undefined;
  const [before, after] = [old, next].map((state) => (state ? objectOf(state) : undefined));
  const object = after ?? before;
  const resource = object ? idOf(object) : `${type.split(":").at(-1) ?? ""}/${urn.split("::").at(-1) ?? ""}`;
  const fields = (detailedDiff ? Object.keys(detailedDiff) : (diffs ?? [])).filter(
    (field) => !field.includes(APPLIED_ANNOTATION),
  );
  const retained = old?.retainOnDelete ?? false;
  return { operation, urn, resource, before, after, inputs: next?.inputs, fields, retained };
}

/** Whether a report omits the step: a stored random value, a default provider, or a provider added or removed. */
export function isBookkeeping({ urn, operation }: Step): boolean {
  if (/pulumi:providers:\w+::default/.test(urn)) return true;
  if (urn.includes("pulumi:providers:")) return operation === "create" || operation === "delete";
  return /\bface:[^:]+:\w+\$(pulumi:index:Stash|random:[^:]+:\w+)::/.test(urn);
}

async function planOf(declared: readonly Declared[]): Promise<Plan> {
  const objects = declared.map(({ object }) => object);
  return buildPlan({ ...inputsFromRecords(objects), declared, systems: await loadSystems(foundAmong(objects)) });
}

export function plansOf(steps: readonly Step[]): Promise<[before: Plan, after: Plan]> {
  const side = (name: "before" | "after"): Promise<Plan> =>
    planOf(steps.flatMap((step) => (step[name] ? [{ object: step[name] }] : [])));
  return Promise.all([side("before"), side("after")]);
}

export function secretChangesOf(steps: readonly Step[]): SecretChanges {
  const changes = steps.flatMap(({ operation, before, after, fields }): [string, string[] | "all"][] => {
    const secret = after ?? before;
    if (secret?.kind !== "Secret" || operation === "same") return [];
    const keys = fields.flatMap((field) => /^data(?:\.(.+)|\["(.+)"\])$/.exec(field)?.slice(1).filter(Boolean) ?? []);
    const isWhole = operation !== "update" || fields.includes("data");
    if (!isWhole && keys.length === 0) return [];
    return [[`${namespaceOf(secret)}/${secret.metadata.name}`, isWhole ? "all" : keys]];
  });
  return new Map(changes);
}

export function messagesOf(events: readonly EngineEvent[], severity: "error" | "warning"): string[] {
  return events.flatMap(({ diagnosticEvent: said }) => (said?.severity === severity ? said.message.trim() : []));
}

/** Gives the distinct error messages, without the engine's closing "update failed" and the like. */
export function errorsOf(events: readonly EngineEvent[]): string[] {
  const messages = [...new Set(messagesOf(events, "error"))];
  return messages.filter((message) => !/^(preview|update) (failed|canceled)$/.test(message));
}
