/** The checks that an installation passes before anything of it is registered. */
import * as pulumi from "@pulumi/pulumi";
import type { KubeObject } from "../lib/kube/client.ts";
import { CONFIG_MAPS, SECRETS, secretValue } from "../lib/kube/types.ts";
import { SECRETS as FACE_SECRETS } from "../model/face/contract.ts";
import { retiredFingerprintsOf } from "../model/face/envelope-key.ts";
import { blocks, EXCEPTIONS_ID, formatFinding, INHERITED_VARIABLE, judge } from "../model/judge.ts";
import { secretKeysOf } from "../model/objects.ts";
import type { ExistingSecret, Plan } from "../model/plan.ts";
import { formatPath } from "../model/problem.ts";
import { readRecord, RECORD_NAME } from "../model/record.ts";
import { RULES, type StackConfig } from "../model/systems.ts";
import type { Cluster } from "./cluster.ts";
import { refusal } from "./refusal.ts";
import { GENERATION_ANNOTATION } from "./secrets.ts";

/** On the Secrets and the record: which Pulumi state made them. A stack's name would not tell a lost state from this. */
export const STATE_ANNOTATION = "runink.org/state";

/** What is in the namespace now. The Secrets' values are dropped at once, and never reach the state. */
export interface Observed {
  secrets: Map<string, { keys: string[]; stateId: string | undefined }>;
  /** How many keys the envelope Secret holds, and the generation that a stack last wrote to it. */
  envelope: { keys: number; generation: number | undefined };
  record: KubeObject | undefined;
}

export function observe(cluster: Cluster, namespace: string, names: readonly string[]): Promise<Observed | undefined> {
  return cluster.read(async (client) => {
    const [record, ...found] = await Promise.all([
      client.get({ ...CONFIG_MAPS, namespace }, RECORD_NAME),
      ...names.map((name) => client.get({ ...SECRETS, namespace }, name)),
    ]);
    const secrets = found
      .filter((secret) => secret !== undefined)
      .map((secret) => [secret.metadata.name, { keys: secretKeysOf(secret), stateId: stateIdOf(secret) }] as const);
    const envelope = found.find((secret) => secret?.metadata.name === FACE_SECRETS.envelope.name);
    const keys = 1 + retiredFingerprintsOf(secretValue(envelope, FACE_SECRETS.envelope.retired) ?? "").length;
    const generation = Number(envelope?.metadata.annotations?.[GENERATION_ANNOTATION]) || undefined;
    return { secrets: new Map(secrets), envelope: { keys, generation }, record };
  });
}

export function existingSecretsOf({ namespace, existingSecrets }: StackConfig, observed?: Observed): ExistingSecret[] {
  return existingSecrets.map((name) => {
    const keys = observed?.secrets.get(name)?.keys;
    return { namespace, name, keys, absent: observed !== undefined && keys === undefined };
  });
}

/** A preview only warns, so that the policy pack sees every resource and the diff is whole. An update refuses. */
export async function enforceRules(plan: Plan): Promise<void> {
  const { findings, exceptions } = judge(plan, RULES, new Date(), process.env[INHERITED_VARIABLE]);
  const refused = pulumi.runtime.isDryRun() ? [] : findings.filter(blocks);
  const warnings = [
    ...findings.filter((finding) => !finding.excepted && !refused.includes(finding)).map(formatFinding),
    ...exceptions.map(({ message }) => `[${EXCEPTIONS_ID}] ${message}`),
  ];
  for (const warning of warnings) await pulumi.log.warn(warning);
  refuse(refused.map(formatFinding));
}

/** Each Secret has one creator, and no key is dropped. `stateId` is undefined in the preview of a new stack, which has made nothing. */
export function enforceSecretsAreSafe(
  config: StackConfig,
  managed: readonly string[],
  observed: Observed,
  stateId?: string,
): void {
  const isOurs = (id: string | undefined): boolean => id !== undefined && id === stateId;
  const { record, secrets } = observed;
  const recorded = record && isOurs(stateIdOf(record)) ? (readRecord(record)?.secrets ?? []) : [];
  // A Secret that was put back by hand has lost its mark, but the record still knows it.
  const isRecorded = (name: string): boolean => recorded.some((own) => own.name === name && own.source === "stack");

  const foreign = managed.filter(
    (name) => secrets.has(name) && !isOurs(secrets.get(name)?.stateId) && !isRecorded(name),
  );
  const listed = config.existingSecrets.filter((name) => isOurs(secrets.get(name)?.stateId));
  const writesKeys = managed.includes(FACE_SECRETS.envelope.name) && !foreign.includes(FACE_SECRETS.envelope.name);
  refuse([
    ...(writesKeys ? findDroppedKeys(config.envelopeKey.generation, observed.envelope) : []),
    ...foreign.map(
      (name) =>
        `Secret ${name} already exists in ${config.namespace}, and this stack did not make it, so it is not ` +
        "overwritten. To adopt it, list it under face:existingSecrets.",
    ),
    ...listed.map(
      (name) =>
        `${formatPath(["existingSecrets", config.existingSecrets.indexOf(name)])}: this stack made ${name}, so listing it ` +
        "would make Pulumi delete it. Remove the entry.",
    ),
  ]);
}

function findDroppedKeys(wanted: number, { keys, generation = wanted }: Observed["envelope"]): string[] {
  if (keys > generation) {
    return [
      `Secret ${FACE_SECRETS.envelope.name} has keys that this stack did not make, and an update could drop them. ` +
        "Run facectl key export, then start a new state and adopt the installation: see docs/runbooks/adopt.md.",
    ];
  }
  const lowered = `face:envelopeKey.generation: ${wanted} would drop keys that data is sealed with. Set it back to ${generation}.`;
  return generation > wanted ? [lowered] : [];
}

function stateIdOf(object: KubeObject): string | undefined {
  return object.metadata.annotations?.[STATE_ANNOTATION];
}

function refuse(reasons: readonly string[]): void {
  if (reasons.length === 0) return;
  throw refusal(["Refused, and nothing was changed:", ...reasons.map((line) => `  - ${line}`)].join("\n"));
}
