/** Finds stacks that would fight over a namespace, the CRDs or anything else that only one may use. */
import type { ClusterConfig } from "../config/base.ts";
import type { Unshared, Plan } from "../plan/types.ts";
import { valueAt, type Problem } from "../values/problem.ts";
import type { StackConfig } from "./stack.ts";

export interface PlannedStack {
  name: string;
  config: StackConfig;
  plan: Plan;
}

/** Gives a function that says what one of `stacks` shares with the rest. */
export function collisionsAmong(stacks: readonly PlannedStack[]): (stack: PlannedStack) => Problem[] {
  const claims = stacks.flatMap((stack) => unsharedOf(stack).map((thing) => ({ stack, ...thing })));
  const byName = Map.groupBy(claims, ({ name }) => name);
  const byStack = Map.groupBy(claims, ({ stack }) => stack);
  return (judged) =>
    (byStack.get(judged) ?? []).flatMap(({ name, scope, path, fix, isImplied }) => {
      const [first, ...more] = (byName.get(name) ?? []).filter(
        ({ stack, ...other }) =>
          stack !== judged &&
          !(isImplied && other.isImplied) &&
          (scope === "everywhere" || isSameCluster(judged.config.cluster, stack.config.cluster)),
      );
      if (!first) return [];
      const who = `stack ${first.stack.name} ${more.length > 0 ? `and ${more.length} more also have` : "also has"}`;
      return { path, what: `${who} ${name}${scope === "cluster" ? ", on the same cluster" : ""}`, fix };
    });
}

/** Two kubeconfigs may give one cluster two names, or two clusters one name, so ids decide where both have one. */
function isSameCluster(a: ClusterConfig, b: ClusterConfig): boolean {
  return a.id && b.id ? a.id === b.id : a.context === b.context;
}

function unsharedOf({ config, plan }: PlannedStack): Unshared[] {
  const declared = plan.declared.flatMap(({ object: { kind, metadata, spec }, source: path = [] }): Unshared[] => {
    if (kind === "Namespace") {
      return [{ name: `the namespace ${metadata.name}`, scope: "cluster", path, fix: "Give each its own namespace." }];
    }
    if (kind !== "CustomResourceDefinition") return [];
    const name = `ownership of the CRDs of ${String(valueAt(spec, ["group"]))}`;
    return [{ name, scope: "cluster", path, fix: "Set face:crds to false in all but one." }];
  });
  const all = [...declared, ...config.systems.flatMap((system) => system.unshared?.(config, plan) ?? [])];
  return [...new Map(all.map((thing) => [thing.name, thing])).values()];
}
