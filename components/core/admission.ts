/** The checks that an installation passes before anything of it reaches the cluster. */
import * as pulumi from "@pulumi/pulumi";
import { secretKeysOf } from "../../model/kube/objects.ts";
import { describeAbandoned, holdsData } from "../../model/plan/abandonment.ts";
import { blocks, formatFinding, INHERITED_VARIABLE, judge } from "../../model/plan/judge.ts";
import { EXCEPTIONS_ID } from "../../model/plan/rule.ts";
import { rulesOf } from "../../model/plan/rules/shared.ts";
import { systemNamespaceOf, isExternal, promisedSecret, type SystemNamespace } from "../../model/plan/system.ts";
import type { ExistingSecret, Plan, Rule, System } from "../../model/plan/types.ts";
import { describeNewerFormat } from "../../model/plan/version.ts";
import { planStack, type StackConfig } from "../../model/stack/stack.ts";
import { digestOf } from "../../model/values/digest.ts";
import type { Cluster } from "../cluster.ts";
import { findLostData, findSecretsAtRisk, findUnusableSecrets, findWeakenedNamespace } from "./guards.ts";
import { keepRandomBytes } from "./keep.ts";
import { observe, type Observed, type Subject } from "./observe.ts";
import { refusal } from "./refusal.ts";
import type { Owner } from "./register.ts";
import { settle } from "./resolve.ts";

const SKIPPED =
  "Pulumi skipped the resource that tells which Secrets are this stack's, for --target or an earlier failure. " +
  "Run a whole update.";

export interface Request<Config> {
  owner: Owner;
  cluster: Cluster;
  /** The config, with exactly one system. */
  config: Config & StackConfig;
  /** The secret settings, as they were given. */
  secrets: Readonly<Record<string, pulumi.Input<string>>>;
  /** Whether the installation is checked before any other on the cluster has changed anything. */
  isFirst: boolean;
}

export interface Admission<Config = unknown> extends Request<Config>, Subject {
  /** Ends the run if there are any reasons. */
  refuse: (reasons: readonly string[]) => void;
  /** The Plan that was checked. It has the existing Secrets that were found, and no bundles. */
  plan: Plan;
  /** What the cluster has now. It is undefined in a preview that could not read the cluster. */
  found: Observed | undefined;
  /** The HMAC key for the hashes of Secret values, since those hashes are public. */
  salt: pulumi.Output<string>;
  /** Tells this state's objects from those of a state that was lost. */
  stateId: pulumi.Output<string>;
}

/** Gives the options for a resource that holds keys: it is protected outside dev. */
export function protectionOf({ environment }: StackConfig): { protect?: true } {
  return environment === "dev" ? {} : { protect: true };
}

/** Rejects if a rule is broken, or if a key, some data or a protection is at risk. It changes nothing in the cluster. */
export async function admit<Config>(request: Request<Config>): Promise<Admission<Config>> {
  const { owner, cluster, config, secrets, isFirst } = request;
  const refuse = (reasons: readonly string[]): void => {
    const heading = isFirst ? "Refused, and nothing was changed:" : `Refused, and ${owner.name} is as it was:`;
    if (reasons.length > 0) throw refusal([heading, ...reasons.map((line) => `  - ${line}`)].join("\n"));
  };
  const [system] = config.systems as [System];
  const systemNamespace = systemNamespaceOf(system, config);
  const slots = (system.slotsOf?.(config) ?? []).filter(({ setting }) => setting in secrets);
  const [found, given] = await Promise.all([
    cluster.read((client) => observe(client, { system, systemNamespace, plan: planStack(config) })),
    Promise.all(slots.map(async (slot) => ({ ...slot, value: (await settle(secrets[slot.setting])).value }))),
  ]);
  refuse([describeNewerFormat(found?.record) ?? []].flat());
  const plan = planStack(config, { existingSecrets: existingSecretsOf(systemNamespace, found) });
  const subject = { system, systemNamespace, plan };

  const mayAbandon = cluster.dataNamespaces.acknowledge(config.abandon);
  const lost = found ? findLostData(subject, found) : [];
  const dangers = [
    ...(config.signatures ? await (await import("./signatures.ts")).findUnsigned(config, found) : []),
    ...findUnusableSecrets(subject, found, given),
    ...(found ? findWeakenedNamespace(subject, found) : []),
    ...lost.filter(({ resource, withheld }) => withheld ?? !mayAbandon(resource)).map(describeAbandoned),
  ];
  refuse(await applyRules(plan, rulesOf(plan.systems, config.ownRules), dangers));

  const salt = keepRandomBytes(`${owner.name}/salt`, "hex", { parent: owner.parent, ...protectionOf(config) });
  const stateId = pulumi.unsecret(salt.apply((value) => digestOf(value)));
  const { value: id } = await settle(stateId);
  const atRisk = found ? findSecretsAtRisk(subject, found, id) : [];
  const wasSkipped = id === undefined && !pulumi.runtime.isDryRun();
  refuse(wasSkipped && atRisk.length > 0 ? [SKIPPED] : atRisk);
  await settle(cluster.dataNamespaces.claim(owner, systemNamespace.namespace, holdsData(system, plan)).output);
  return { ...request, ...subject, refuse, found, salt, stateId };
}

function existingSecretsOf(systemNamespace: SystemNamespace, observed?: Observed): ExistingSecret[] {
  const { namespace, existingSecrets } = systemNamespace;
  return existingSecrets.map((name) => {
    if (isExternal(systemNamespace, name)) return promisedSecret(systemNamespace, name);
    const secret = observed?.secrets.get(name);
    return { namespace, name, keys: secret && secretKeysOf(secret), absent: observed !== undefined && !secret };
  });
}

/**
 * Gives the reasons to refuse: the broken rules and `dangers`. With a broken rule a preview only warns of both, so
 * that the policy pack sees every resource and fails it under the rule's name.
 */
async function applyRules(plan: Plan, rules: Rule[], dangers: string[]): Promise<string[]> {
  const { findings, exceptions } = judge(plan, rules, new Date(), process.env[INHERITED_VARIABLE]);
  const broken = findings.filter(blocks);
  const isDeferred = broken.length > 0 && pulumi.runtime.isDryRun();
  const warnings = [
    ...findings.filter((finding) => !finding.excepted && (isDeferred || !blocks(finding))).map(formatFinding),
    ...exceptions.map(({ message }) => `[${EXCEPTIONS_ID}] ${message}`),
    ...(isDeferred ? dangers : []),
  ];
  for (const warning of warnings) await pulumi.log.warn(warning);
  return isDeferred ? [] : [...broken.map(formatFinding), ...dangers];
}
