/** Finds the reasons to refuse an update that depend on the live cluster. Each says what is wrong and the fix. */
import type { KubeObject } from "../../lib/kube/client.ts";
import { secretValue } from "../../lib/kube/types.ts";
import { ENFORCE_LABEL, POD_SECURITY_LEVELS } from "../../model/kube/objects.ts";
import { findAbandoned, findReplacedClaim, type Abandoned } from "../../model/plan/abandonment.ts";
import { readRecord } from "../../model/plan/record.ts";
import { isExternal } from "../../model/plan/system.ts";
import type { SecretSlot } from "../../model/plan/types.ts";
import { replicasOf } from "../../model/pod/inspect.ts";
import { describeSecretFault, findBinaryVariables, type ReadSecret } from "../../model/pod/secret-faults.ts";
import { formatPath, formatProblem, valueAt, type Path } from "../../model/values/problem.ts";
import { declaredNames, type Observed, type Subject } from "./observe.ts";

/** Names the Pulumi state that made a Secret or a record. A stack's name would not tell a lost state from this one. */
export const STATE_ANNOTATION = "runink.org/state";

/** Finds the Secrets that the update would overwrite or delete. `stateId` is undefined in a new stack's preview. */
export function findSecretsAtRisk(
  { system, systemNamespace, plan }: Subject,
  found: Observed,
  stateId?: string,
): string[] {
  const { record, secrets } = found;
  const list: Path = [...system.section, "existingSecrets"];
  const isMarked = (object: KubeObject | undefined): boolean =>
    stateId !== undefined && object?.metadata.annotations?.[STATE_ANNOTATION] === stateId;
  const recorded = record && isMarked(record) ? (readRecord(record)?.secrets ?? []) : [];
  // A Secret that was put back by hand has lost its mark, but the record still knows it.
  const isRecorded = (name: string): boolean =>
    recorded.some((secret) => secret.name === name && secret.source === "stack");

  const overwritten = declaredNames(plan, "Secret")
    .filter((name) => secrets.has(name) && !isMarked(secrets.get(name)) && !isRecorded(name))
    .map(
      (name) =>
        `Secret ${name} already exists in ${systemNamespace.namespace}, and this stack did not make it, so it is not ` +
        `overwritten. To adopt it, list it under ${formatPath(list)}.`,
    );
  const deleted = systemNamespace.existingSecrets.flatMap((name, index) =>
    isMarked(secrets.get(name))
      ? `${formatPath(isExternal(systemNamespace, name) ? [...system.section, "externalSecrets", name] : [...list, index])}: this stack made ${name}, so listing it would make Pulumi delete it. Remove the entry.`
      : [],
  );
  return [...overwritten, ...deleted];
}

/** Finds Secret values that pods cannot use. `given` are the secret settings, with their values where known. */
export function findUnusableSecrets(
  { system, systemNamespace, plan }: Subject,
  found: Observed | undefined,
  given: readonly (SecretSlot & { value: string | undefined })[],
): string[] {
  const slotOf = (secret: string | undefined, key: string): (typeof given)[number] | undefined =>
    given.find((slot) => slot.secret === secret && slot.key === key);
  const read: ReadSecret = (name, key) =>
    systemNamespace.existingSecrets.includes(name) && !isExternal(systemNamespace, name)
      ? secretValue(found?.secrets.get(name), key)
      : slotOf(name, key)?.value;
  const now = new Date();
  const reasons = plan.pods.flatMap((entry) =>
    [...findBinaryVariables(entry.pod, read), ...(system.judgeSecrets?.(entry, read, now) ?? [])].flatMap((fault) => {
      const slot = slotOf(fault.secret, fault.key);
      if (slot) return formatProblem({ path: [slot.setting], what: `it ${fault.what}`, fix: fault.fix });
      // Someone else's Secret must not keep a user from scaling to zero.
      return replicasOf(entry.object) > 0 ? describeSecretFault(fault) : [];
    }),
  );
  return [...new Set(reasons)];
}

export function findWeakenedNamespace({ plan }: Subject, { namespace }: Observed): string[] {
  const declared = plan.declared.find(({ object }) => object.kind === "Namespace")?.object;
  const [now = "", wanted = ""] = [namespace, declared].map((object) => object?.metadata.labels?.[ENFORCE_LABEL]);
  const strictness = (level: string): number => POD_SECURITY_LEVELS.findIndex((known) => known === level);
  if (!namespace || strictness(wanted) >= strictness(now)) return [];
  const { name } = namespace.metadata;
  const orElse =
    wanted === "privileged" && !plan.sections?.[name]?.length ? "Set face:controlPlane.storage, or lower" : "Lower";
  return [
    `Namespace ${name} enforces Pod Security ${now}, and this stack would lower that to ${wanted}. ` +
      `${orElse} it yourself if that is meant: kubectl label namespace ${name} --overwrite ${ENFORCE_LABEL}=${wanted}`,
  ];
}

export function findLostData({ system, plan }: Subject, { running, claims }: Observed): Abandoned[] {
  const replaced = plan.declared.flatMap(({ object }) => {
    const live = object.kind === "PersistentVolumeClaim" ? claims.get(object.metadata.name) : undefined;
    if (!live || valueAt(live, ["status", "phase"]) !== "Bound") return [];
    // Pulumi compares with what it applied, which lacks a class that the API server filled in.
    const wasApplied = live.metadata.managedFields?.some(
      ({ operation, fieldsV1 }) => operation === "Apply" && valueAt(fieldsV1, ["f:spec", "f:storageClassName"]),
    );
    return findReplacedClaim(object, wasApplied ? valueAt(live, ["spec", "storageClassName"]) : undefined);
  });
  return [...findAbandoned(system, running, plan), ...replaced];
}
