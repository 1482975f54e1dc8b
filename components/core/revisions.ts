/** Values that change exactly when a workload's pod or the Secret values that it uses do. */
import { createHmac } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import type { Plan } from "../../model/plan/types.ts";
import { secretValuesUsedBy, templateOf } from "../../model/pod/inspect.ts";
import { withSidecarsOf } from "../../model/pod/sidecars.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import { withUnknowns } from "./resolve.ts";

/** The values of Secrets, by Secret name and then by key. */
export type SecretValues = Record<string, Record<string, pulumi.Output<string>>>;

export interface Revisions {
  /** Hashes the Secret values that a workload uses. It is for a Deployment that Pulumi applies itself. */
  ofSecrets: (workload: string) => pulumi.Output<string>;
  /** Hashes the Secret values and the pod that the operator will build. It is for a custom resource. */
  ofPod: (workload: string) => pulumi.Output<string>;
}

/** The hashes are public, so they are keyed with `salt`: nobody can test a guess of a password against them. */
export function revisionsOf(
  plan: Plan,
  values: SecretValues | Promise<SecretValues>,
  salt: pulumi.Output<string>,
): Revisions {
  const workloads = new Map(plan.pods.map((entry) => [entry.object.metadata.name, entry]));
  const hash = (name: string, withPod: boolean): pulumi.Output<string> => {
    const workload = workloads.get(name);
    const template = workload && withPod ? templateOf(withSidecarsOf(workload.object)) : undefined;
    const used = Promise.resolve(values).then((known) =>
      workload ? secretValuesUsedBy(workload.pod, (secret) => known[secret]) : {},
    );
    const digest = ([key, secrets]: [string, unknown, unknown]): string =>
      createHmac("sha256", key).update(canonicalJson({ secrets, template })).digest("hex").slice(0, 16);
    const whenKnown = withUnknowns(JSON.stringify(template ?? null));
    return pulumi.unsecret(pulumi.all([salt, pulumi.output(used), whenKnown]).apply(digest));
  };
  return { ofSecrets: (name) => hash(name, false), ofPod: (name) => hash(name, true) };
}
