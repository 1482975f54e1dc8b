/** Reads the random bytes that the program keeps in a state: each in a Stash or, in format 1, in a RandomBytes. */
import { valueAt } from "../../model/values/problem.ts";
import type { State, StateResource } from "./engine.ts";

const STASH = "pulumi:index:Stash";

const nameOf = ({ urn }: StateResource): string => urn.split("::").at(-1) ?? "";

function ofFormat1({ type, inputs }: StateResource): boolean {
  return type === "random:index/randomBytes:RandomBytes" && inputs?.length === 32;
}

/** The URNs that show a kept value as their id, and are safe to replace because a Stash has that value too. */
export function exposedIn({ resources = [] }: State): string[] {
  const isStashed = (old: StateResource): boolean =>
    resources.some(
      (resource) => resource.type === STASH && resource.parent === old.parent && nameOf(resource) === nameOf(old),
    );
  return resources
    .filter((resource) => ofFormat1(resource) && !resource.delete && isStashed(resource))
    .map(({ urn }) => urn);
}

/** Gives each installation's envelope keys, oldest first, by its name. `state` must show its secrets. */
export function envelopeKeysIn({ resources = [] }: State): Map<string, string[]> {
  const keys = new Map<string, string[]>();
  const current = resources.filter((resource) => !resource.delete);
  // A Stash comes last, and so wins.
  for (const holder of [...current.filter(ofFormat1), ...current.filter(({ type }) => type === STASH)]) {
    const [, owner, generation] = /^(.+)\/envelope-key-(\d+)$/.exec(nameOf(holder)) ?? [];
    if (owner === undefined) continue;
    const ownerKeys = keys.get(owner) ?? [];
    const secret = valueAt(holder.outputs, [holder.type === STASH ? "output" : "base64", "plaintext"]);
    ownerKeys[Number(generation) - 1] = JSON.parse(String(secret)) as string;
    keys.set(owner, ownerKeys);
  }
  return keys;
}
