/** Whether the person who runs the command could deploy the stack: their tools and their rights. */
import type { V1PolicyRule, V1ResourceAttributes } from "@kubernetes/client-node";
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import { valueAt } from "../../model/values/problem.ts";
import { runPulumi } from "../project/pulumi.ts";
import { isOlder, type Check, type Finding, type DoctorContext } from "./check.ts";

/** The first Pulumi version with `Stash`, which keeps the keys. */
const LEAST_PULUMI = "3.208.0";

const REVIEWS_AT_ONCE = 8;
const REVIEWS = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };
const MANAGE = ["get", "list", "watch", "create", "patch", "delete"];

/** The rights needed to follow a rollout, to show why it failed, and to verify it. */
const WATCHING: V1PolicyRule[] = [
  { apiGroups: [""], resources: ["pods", "events"], verbs: ["list", "watch"] },
  { apiGroups: ["apps"], resources: ["replicasets"], verbs: ["list", "watch"] },
  { apiGroups: [""], resources: ["pods/log", "pods/portforward"], verbs: ["get"] },
];

/** Checks the Pulumi CLI. kubectl needs no check, since connecting to the cluster has already used it. */
export async function checkTools(cwd: string): Promise<Finding[]> {
  try {
    const version = (await runPulumi(["version"], { cwd, env: { PULUMI_SKIP_UPDATE_CHECK: "true" } })).trim();
    const fix = `Install ${LEAST_PULUMI} or later.`;
    return isOlder(version, LEAST_PULUMI) ? [{ what: `The Pulumi CLI is ${version}.`, fix }] : [];
  } catch (error) {
    return [{ what: messageOf(error) }];
  }
}

export const checkRights: Check = async (context) => {
  const needs = new Map((await needsOf(context)).map((need) => [canonicalJson(need), need]));
  const answers = await inParallel([...needs.values()], REVIEWS_AT_ONCE, async (resourceAttributes) => {
    const review = await context.installation.client.create(REVIEWS, { spec: { resourceAttributes } });
    return valueAt(review, ["status", "allowed"]) === true ? [] : [resourceAttributes];
  });
  const denied = answers.flat();
  if (denied.length === 0) return [];
  const nameOf = ({ resource, subresource, name }: V1ResourceAttributes): string =>
    [resource, subresource, name].filter(Boolean).join("/");
  const list = [...Map.groupBy(denied, nameOf)]
    .map(([name, needs]) => `${[...new Set(needs.map(({ verb }) => verb))].sort().join(", ")} on ${name}`)
    .sort((a, b) => a.split(" on ")[1]?.localeCompare(b.split(" on ")[1] ?? "") ?? 0);
  return [
    {
      what: `Your login lacks ${denied.length === 1 ? "a right" : "rights"} that a deploy needs: ${list.slice(0, 3).join("; ")}${list.length > 3 ? "; and more" : ""}.`,
      fix: "Have an administrator apply the deployer's roles of docs/access.yaml.",
      details: list.slice(3),
    },
  ];
};

async function needsOf({ installation, plan, objects }: DoctorContext): Promise<V1ResourceAttributes[]> {
  const kinds = plan.systems.flatMap((system) => system.kinds);
  const needs = installation.namespaces.flatMap((namespace) =>
    WATCHING.flatMap((rule) => attributesOf(rule, namespace)),
  );
  for (const { object } of plan.declared) {
    const { apiVersion, kind } = object;
    const { name, namespace } = object.metadata;
    const { plural } =
      kinds.find((candidate) => candidate.kind === kind) ?? (await installation.typeOf(apiVersion, kind)) ?? {};
    const isMissing = objects.some(({ resource, state }) => resource === `${kind}/${name}` && state === "Missing");
    const rule = {
      apiGroups: [apiVersion.split("/").at(-2) ?? ""],
      resources: plural ? [plural] : [],
      ...(namespace
        ? { verbs: MANAGE }
        : { verbs: ["get", "patch", ...(isMissing ? ["create"] : [])], resourceNames: [name] }),
    };
    // Kubernetes lets nobody grant what they do not have themselves.
    const granted = kind.endsWith("Role") ? (object.rules as V1PolicyRule[]) : [];
    needs.push(
      ...[rule, ...granted].flatMap((oneRule) => attributesOf(oneRule, kind === "Namespace" ? name : namespace)),
    );
  }
  return needs;
}

function attributesOf(rule: V1PolicyRule, namespace: string | undefined): V1ResourceAttributes[] {
  const { apiGroups = [], resources = [], verbs, resourceNames = [undefined] } = rule;
  return apiGroups.flatMap((group) =>
    resources.flatMap((path) => {
      const [resource, subresource] = path.split("/");
      return verbs.flatMap((verb) =>
        resourceNames.map((name) => ({ namespace, group, resource, subresource, verb, name })),
      );
    }),
  );
}
