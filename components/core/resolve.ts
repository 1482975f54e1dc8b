/** Turns arguments that may be Outputs into plain values, and what a preview cannot know back into unknowns. */
import * as pulumi from "@pulumi/pulumi";
import { UNKNOWN } from "../../model/kube/manifest.ts";
import type { Path, Problem } from "../../model/values/problem.ts";
import { problemsRefusal } from "./refusal.ts";

/** An argument that is an Output or a promise. */
export interface AsyncArgument {
  path: Path;
  input: pulumi.Input<unknown>;
}

const NOT_YET_KNOWN = UNKNOWN.slice(0, UNKNOWN.indexOf("/"));

/**
 * The fields that a preview may leave unknown, each with a valid placeholder to build and check with. Nothing else
 * that is built may depend on such a field, and the policy pack must pass with it unknown.
 */
const STAND_INS: [path: RegExp, text: string][] = [
  [/^images\.\w+$|(^|\.)(nodeI|i)mage$|(^|\.)env\.\d+\.value$/, UNKNOWN],
  [/^inferenceUrl$/, `http://${NOT_YET_KNOWN}`],
];

let hasStandIns = false;

/** Waits for an input. `apply` is skipped for an unknown, but `isSecret` settles either way, and after it. */
export async function settle<T>(input: pulumi.Input<T>): Promise<{ isSecret: boolean; isKnown: boolean; value?: T }> {
  let known: { value: T } | undefined;
  const isSecret = await pulumi.isSecret(pulumi.output(input).apply((value) => void (known = { value: value as T })));
  return { isSecret, isKnown: known !== undefined, ...known };
}

export function findAsyncArguments(value: unknown, path: Path = []): AsyncArgument[] {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) return [{ path, input: value }];
  return entriesOf(value).flatMap(([key, inner]) => findAsyncArguments(inner, [...path, key]));
}

/** Gives `args` with the value of each of `late` in its place. It refuses a secret, and an unknown with no stand-in. */
export async function resolve(args: object, late: readonly AsyncArgument[]): Promise<unknown> {
  const settled = await Promise.all(late.map(async ({ path, input }) => ({ path, ...(await settle(input)) })));
  const problems: Problem[] = [];
  let resolved: unknown = args;
  for (const { path, isSecret, isKnown, value } of settled) {
    const standIn = STAND_INS.find(([pattern]) => pulumi.runtime.isDryRun() && pattern.test(path.join(".")))?.[1];
    if (isSecret) {
      const what = "it is a secret, which would reach the state and the cluster in clear";
      problems.push({ path, what, fix: "Put it in a Secret or, if it is no secret, pass it through pulumi.unsecret." });
    } else if (!isKnown && standIn === undefined) {
      const what = "it is not known yet, and what is created depends on it";
      problems.push({ path, what, fix: "Create the resource that gives it first, as with pulumi up --target." });
    }
    hasStandIns ||= !isKnown;
    resolved = withValueAt(resolved, path, isKnown ? value : standIn);
  }
  if (problems.length > 0) throw problemsRefusal(problems);
  return resolved;
}

/** Turns the placeholders of `STAND_INS` back into unknowns. Nothing else may do that. */
export function withUnknowns<T>(value: T): T {
  const isStandIn = (field: unknown): boolean => typeof field === "string" && field.includes(NOT_YET_KNOWN);
  const visit = (inner: unknown): unknown => {
    if (isStandIn(inner)) return pulumi.output(pulumi.unknown);
    const entries = entriesOf(inner);
    if (entries.length === 0) return inner;
    if (Array.isArray(inner)) return inner.map(visit);
    const { image } = inner as { image?: unknown };
    const fields = entries.map(([key, field]) => {
      // A bundle may hold any text, and a pull policy follows from its image.
      if (String(key).endsWith(".mjs")) return [key, field];
      return [key, visit(key === "imagePullPolicy" && field !== undefined && isStandIn(image) ? image : field)];
    });
    return Object.fromEntries(fields);
  };
  return hasStandIns && pulumi.runtime.isDryRun() ? (visit(value) as T) : value;
}

/** Gives the entries of an array or a plain object. A resource, an Output and the like have none. */
function entriesOf(value: unknown): [string | number, unknown][] {
  if (Array.isArray(value)) return [...value.entries()];
  const isPlain = typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
  return isPlain ? Object.entries(value) : [];
}

function withValueAt(root: unknown, [step, ...rest]: Path, value: unknown): unknown {
  if (step === undefined) return value;
  const inner = withValueAt((root as Record<string | number, unknown>)[step], rest, value);
  return Array.isArray(root) ? root.with(Number(step), inner) : { ...(root as object), [step]: inner };
}
