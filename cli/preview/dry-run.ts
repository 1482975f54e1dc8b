/** Asks the cluster what it would refuse of an update, as far as the caller's access allows. It changes nothing. */
import type { LivePod } from "../../lib/kube/rollout.ts";
import { CLAIMS, DEPLOYMENTS } from "../../lib/kube/types.ts";
import { covers } from "../../model/kube/covers.ts";
import { idOf, keyOf, UNKNOWN, type Manifest } from "../../model/kube/manifest.ts";
import { claimSizeOf, INSTANCE_LABEL } from "../../model/kube/objects.ts";
import type { Impact } from "../../model/plan/impact.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import type { Plan } from "../../model/plan/types.ts";
import { templateOf } from "../../model/pod/inspect.ts";
import { valueAt } from "../../model/values/problem.ts";
import { parseQuantity } from "../../model/values/quantity.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import { ifAllowed, isDenied, readNamespace } from "../cluster/workloads.ts";
import { checkNewPod, refusalOf } from "../cluster/successor.ts";
import type { Step } from "../project/steps.ts";

export interface DryRunResult {
  impact: Impact[];
  /** What could not be asked, and why. */
  unchecked: string[];
}

export interface Update {
  before: Plan;
  after: Plan;
  steps: readonly Step[];
  impact: Impact[];
}

/** The kinds that affect admission. If an update changes one, a dry run of a pod before it proves nothing. */
const ADMISSION_KINDS = ["Namespace", "PriorityClass", "LimitRange", "ResourceQuota"];

/** One update, and the cluster that is asked about it. */
interface Inquiry extends Update {
  /** The objects of the Plans before and after the update, by `keyOf`. */
  was: ReadonlyMap<string, Manifest>;
  will: ReadonlyMap<string, Manifest>;
  cluster: LiveInstallation | undefined;
  unchecked: Set<string>;
}

export async function dryRun(update: Update, cluster: LiveInstallation | undefined): Promise<DryRunResult> {
  const { before, after } = update;
  const impacts = new Map(update.impact.map((impact) => [`${impact.namespace}/${impact.workload}`, impact]));
  const was = new Map(before.entries.map(({ object }) => [keyOf(object), object]));
  const will = new Map(after.entries.map(({ object }) => [keyOf(object), object]));
  const touched = after.pods.flatMap((entry) => {
    const namespace = namespaceOf(entry.object);
    const workload = entry.object.metadata.name;
    const claims = (entry.pod.volumes ?? [])
      .flatMap(
        (volume) =>
          will.get(`${namespace}/PersistentVolumeClaim/${volume.persistentVolumeClaim?.claimName ?? ""}`) ?? [],
      )
      .filter((claim) => was.has(keyOf(claim)) && !covers(was.get(keyOf(claim))?.spec, claim.spec));
    const planned = impacts.get(`${namespace}/${workload}`)?.effect;
    const effect = planned === "waits" ? undefined : planned;
    const isAsked = was.has(keyOf(entry.object)) && effect !== "held" && (effect !== undefined || claims.length > 0);
    return isAsked && !entry.pattern ? [{ entry, namespace, workload, claims, effect }] : [];
  });
  if (touched.length === 0) return { impact: update.impact, unchecked: [] };

  const unchecked = new Set<string>();
  const inquiry = { ...update, was, will, cluster, unchecked };
  if (!cluster) unchecked.add("Whether the new pods can start: the cluster was not asked.");
  for (const [namespace, workloads] of Map.groupBy(touched, (workload) => workload.namespace)) {
    const evidence = cluster && (await readEvidence(cluster, after, namespace));
    if (evidence?.isComplete === false)
      unchecked.add("The state of the data: you may not list Leases, claims and Deployments.");
    for (const { entry, workload, claims, effect } of workloads) {
      const pods = evidence?.pods.filter(({ metadata }) => metadata.labels?.[INSTANCE_LABEL] === workload) ?? [];
      const causes = [
        ...(await Promise.all(claims.map((claim) => checkClaim(claim, evidence?.objects.get(idOf(claim)), inquiry)))),
        ...after.systems.map(({ observer }) => effect && evidence && observer?.dryRun(entry, after, evidence)),
        effect === "restarts" ? await checkPod(entry.object, pods, inquiry) : undefined,
      ].filter((cause) => cause !== undefined);
      if (causes.length > 0)
        impacts.set(`${namespace}/${workload}`, { workload, namespace, effect: "held", causes, downtime: false });
    }
  }
  return { impact: [...impacts.values()], unchecked: [...unchecked] };
}

async function readEvidence(
  cluster: LiveInstallation,
  plan: Plan,
  namespace: string,
): ReturnType<typeof readNamespace> {
  const [evidence, deployments] = await Promise.all([
    readNamespace(cluster, plan, namespace, new Date()),
    ifAllowed(cluster.list({ ...DEPLOYMENTS, namespace })),
  ]);
  for (const deployment of deployments ?? []) evidence.objects.set(idOf(deployment), deployment);
  return { ...evidence, isComplete: evidence.isComplete && deployments !== undefined };
}

/** Finds why a claim's change would be refused. Going by the live claim lets a failed resize be reverted. */
async function checkClaim(claim: Manifest, live: Manifest | undefined, inquiry: Inquiry): Promise<string | undefined> {
  const old = inquiry.was.get(keyOf(claim)) ?? claim;
  const name = `Claim ${claim.metadata.name}`;
  const current = live ?? old;
  const exceeds = (one: Manifest, other: Manifest): boolean =>
    parseQuantity(claimSizeOf(one)) > parseQuantity(claimSizeOf(other));
  if (exceeds(old, claim) && exceeds(current, claim))
    return `${name} cannot shrink from ${claimSizeOf(current)} to ${claimSizeOf(claim)}. Take the size back.`;
  const [wanted, present] = [claim, current].map((version) => valueAt(version, ["spec", "storageClassName"]));
  // Pulumi replaces a claim that it declares when the class changes, which face:abandon has to allow.
  const isBuilt = !inquiry.after.declared.some(({ object }) => object === claim);
  if (wanted !== undefined && present !== undefined && wanted !== present)
    return isBuilt ? `${name} cannot change its class. Take storageClassName back.` : undefined;
  if (!inquiry.cluster || !live || !exceeds(claim, live)) return undefined;
  const request = inquiry.cluster.dryRun({ ...CLAIMS, namespace: namespaceOf(claim) }, claim, "apply");
  const refusal = await unlessDenied(
    refusalOf(request),
    "Whether a claim can grow: you may not patch claims.",
    inquiry,
  );
  return refusal && `${name} cannot grow: ${refusal}. Take the size back, or let its class expand.`;
}

async function checkPod(workload: Manifest, pods: readonly LivePod[], inquiry: Inquiry): Promise<string | undefined> {
  const { cluster, steps, was, will } = inquiry;
  const namespace = namespaceOf(workload);
  const { metadata, spec } = templateOf(workload) ?? {};
  // Under any other strategy the old pods serve until the new ones do.
  if (!cluster || !spec || valueAt(workload, ["spec", "strategy", "type"]) !== "Recreate") return undefined;
  const isAdmissionChanging = steps.some(
    ({ operation, before, after }) => operation !== "same" && ADMISSION_KINDS.includes((after ?? before)?.kind ?? ""),
  );
  if (isAdmissionChanging || JSON.stringify(spec).includes(UNKNOWN)) {
    inquiry.unchecked.add("Whether the new pods can start: that depends on other parts of this update.");
    return undefined;
  }
  const account = `${namespace}/ServiceAccount/${spec.serviceAccountName ?? ""}`;
  const pod = will.has(account) && !was.has(account) ? { ...spec, serviceAccountName: undefined } : spec;
  const question = "Whether the cluster would admit the new pods: you may not create pods, even as a dry run.";
  const asked = checkNewPod(cluster, { metadata, spec: pod }, namespace, pods, inquiry.after);
  return (await unlessDenied(asked, question, inquiry))?.message;
}

/** Gives the answer. If RBAC denies the request, it notes `question` as unchecked and gives undefined. */
function unlessDenied<T>(answer: Promise<T>, question: string, { unchecked }: Inquiry): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (!isDenied(error)) throw error;
    unchecked.add(question);
    return undefined;
  });
}
