/** Whether new pods could start with the Secrets as the cluster has them. */
import { SECRETS, secretValue, type Secret } from "../../lib/kube/types.ts";
import { secretKeysOf } from "../../model/kube/objects.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import type { Plan } from "../../model/plan/types.ts";
import { describeGap, secretGaps } from "../../model/pod/inspect.ts";
import { describeSecretFault, findBinaryVariables, type ReadSecret } from "../../model/pod/secret-faults.ts";
import type { LiveInstallation } from "./live-installation.ts";

/** Lists each fault once, with its fix. A Secret for which `isComing` is true may be absent. */
export async function findSecretFaults(
  installation: LiveInstallation,
  plan: Plan,
  workloads: Plan["pods"],
  isComing: (namespace: string, name: string) => boolean = () => false,
): Promise<string[]> {
  const faults = [...Map.groupBy(workloads, ({ object }) => namespaceOf(object))].map(async ([namespace, entries]) => {
    const references = entries.flatMap(({ secrets }) => secrets);
    const found = [...new Set(references.map(({ name }) => name))].map(
      async (name) => [name, await installation.client.get<Secret>({ ...SECRETS, namespace }, name)] as const,
    );
    const secrets = new Map(await Promise.all(found));
    const read: ReadSecret = (name, key) => secretValue(secrets.get(name), key);
    const keysOf = (name: string): string[] | undefined => {
      const secret = secrets.get(name);
      return secret && secretKeysOf(secret);
    };
    const gaps = secretGaps(references, keysOf).filter(({ name }) => !isComing(namespace, name));
    const isOurs = (name: string): boolean =>
      !plan.existingSecrets.some((one) => one.namespace === namespace && one.name === name);
    const values = entries.flatMap((workload) => [
      ...findBinaryVariables(workload.pod, read),
      ...plan.systems.flatMap((system) => system.judgeSecrets?.(workload, read, new Date()) ?? []),
    ]);
    return [
      ...gaps.map((gap) => {
        const fix = isOurs(gap.name)
          ? "Put it back with facectl up --refresh."
          : `Supply it in the namespace ${namespace}.`;
        return `${describeGap({ ...gap, keys: [...new Set(gap.keys)] })}. ${fix}`;
      }),
      ...values.map(describeSecretFault),
    ];
  });
  return [...new Set((await Promise.all(faults)).flat())];
}
