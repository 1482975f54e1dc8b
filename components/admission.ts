/** The checks that an installation passes before anything of it is registered. */
import * as pulumi from "@pulumi/pulumi";
import type { KubeObject } from "../lib/kube/client.ts";
import { CONFIG_MAPS, SECRETS } from "../lib/kube/types.ts";
import { blocks, formatFinding, INHERITED_VARIABLE, judge } from "../model/judge.ts";
import { secretKeysOf } from "../model/objects.ts";
import type { ExistingSecret, Plan } from "../model/plan.ts";
import { formatPath, type Path } from "../model/problem.ts";
import { readRecord, RECORD_NAME } from "../model/record.ts";
import { EXCEPTIONS_ID } from "../model/rule.ts";
import { rulesOf } from "../model/rules/shared.ts";
import type { Home } from "../model/system.ts";
import type { Cluster } from "./cluster.ts";
import { refusal } from "./refusal.ts";

/** On the Secrets and the record: which Pulumi state made them. A stack's name would not tell a lost state from this. */
export const STATE_ANNOTATION = "runink.org/state";

/** What is in the namespace now. None of it reaches the state. */
export interface Observed {
  secrets: Map<string, KubeObject>;
  record: KubeObject | undefined;
}

export function observe(cluster: Cluster, namespace: string, names: readonly string[]): Promise<Observed | undefined> {
  return cluster.read(async (client) => {
    const [record, ...found] = await Promise.all([
      client.get({ ...CONFIG_MAPS, namespace }, RECORD_NAME),
      ...names.map((name) => client.get({ ...SECRETS, namespace }, name)),
    ]);
    return { record, secrets: new Map(found.flatMap((secret) => (secret ? [[secret.metadata.name, secret]] : []))) };
  });
}

export function existingSecretsOf({ namespace, existingSecrets }: Home, observed?: Observed): ExistingSecret[] {
  return existingSecrets.map((name) => {
    const secret = observed?.secrets.get(name);
    return { namespace, name, keys: secret && secretKeysOf(secret), absent: observed !== undefined && !secret };
  });
}

/** A preview only warns, so that the policy pack sees every resource and the diff is whole. An update refuses. */
export async function enforceRules(plan: Plan): Promise<void> {
  const { findings, exceptions } = judge(plan, rulesOf(plan.systems), new Date(), process.env[INHERITED_VARIABLE]);
  const refused = pulumi.runtime.isDryRun() ? [] : findings.filter(blocks);
  const warnings = [
    ...findings.filter((finding) => !finding.excepted && !refused.includes(finding)).map(formatFinding),
    ...exceptions.map(({ message }) => `[${EXCEPTIONS_ID}] ${message}`),
  ];
  for (const warning of warnings) await pulumi.log.warn(warning);
  refuse(refused.map(formatFinding));
}

export interface SecretClaims extends Home {
  /** Where the config lists `existingSecrets`. */
  list: Path;
  /** The Secrets that the stack makes. */
  managed: readonly string[];
  /** Why one of those must not be written over as it is now. */
  guard?: (secret: KubeObject) => string[];
}

/** Each Secret has one creator. `stateId` is undefined in the preview of a new stack, which has made nothing. */
export function enforceSecretsAreSafe(claims: SecretClaims, { record, secrets }: Observed, stateId?: string): void {
  const { namespace, existingSecrets, list, managed, guard = () => [] } = claims;
  const isMarked = (object: KubeObject | undefined): boolean =>
    stateId !== undefined && object?.metadata.annotations?.[STATE_ANNOTATION] === stateId;
  const recorded = record && isMarked(record) ? (readRecord(record)?.secrets ?? []) : [];
  // A Secret that was put back by hand has lost its mark, but the record still knows it.
  const isRecorded = (name: string): boolean => recorded.some((own) => own.name === name && own.source === "stack");

  const overwritten = managed.flatMap((name) => {
    const secret = secrets.get(name);
    if (!secret) return [];
    if (isMarked(secret) || isRecorded(name)) return guard(secret);
    return (
      `Secret ${name} already exists in ${namespace}, and this stack did not make it, so it is not ` +
      `overwritten. To adopt it, list it under ${formatPath(list)}.`
    );
  });
  const deleted = existingSecrets.flatMap((name, index) =>
    isMarked(secrets.get(name))
      ? `${formatPath([...list, index])}: this stack made ${name}, so listing it would make Pulumi delete it. Remove the entry.`
      : [],
  );
  refuse([...overwritten, ...deleted]);
}

function refuse(reasons: readonly string[]): void {
  if (reasons.length === 0) return;
  throw refusal(["Refused, and nothing was changed:", ...reasons.map((line) => `  - ${line}`)].join("\n"));
}
