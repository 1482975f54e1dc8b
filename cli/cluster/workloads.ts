/** The state of each workload of a Plan, read from the cluster. */
import { hasStatus, type KubeObject } from "../../lib/kube/client.ts";
import { currentPodsOf, isReady, readRollout, type LiveDeployment, type LivePod } from "../../lib/kube/rollout.ts";
import { DEPLOYMENTS, EVENTS, PODS, REPLICA_SETS } from "../../lib/kube/types.ts";
import { covers } from "../../model/kube/covers.ts";
import { apiVersionOf, isKind } from "../../model/kube/crd.ts";
import { idOf } from "../../model/kube/manifest.ts";
import { APP_LABEL } from "../../model/kube/objects.ts";
import type { Cause, Condition } from "../../model/kube/status.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import type { LiveNamespace, Plan, Remark } from "../../model/plan/types.ts";
import { replicasOf } from "../../model/pod/inspect.ts";
import { withSidecarsOf } from "../../model/pod/sidecars.ts";
import { valueAt } from "../../model/values/problem.ts";
import type { LiveInstallation } from "./live-installation.ts";
import { explainWaiting, type Warning } from "./warnings.ts";

export interface WorkloadState extends Partial<Cause> {
  name: string;
  namespace: string;
  /** The object that Pulumi applies for this workload, as `Kind/name`. */
  resource: string;
  /** A custom resource's own phase, or `Absent`, `Stopped` or `Paused`. */
  phase: string;
  /** Whether the cluster's object lacks something that the Plan declares. */
  drifted: boolean;
  remarks: Remark[];
  meshCaExpiresAt?: string;
  /** Whether an operator builds the workload from a custom resource. */
  isOperated: boolean;
  pods: LivePod[];
  /** The pods of the Deployment's current template. */
  current: LivePod[];
  /** Each container's image in the Plan (`planned`) and in the live Deployment (`deployed`). */
  planned: Images;
  deployed: Images;
}

type Images = Record<string, string | undefined>;

type Operated = KubeObject & {
  status?: { phase?: string; observedGeneration?: number; conditions?: Condition[]; meshCaExpiresAt?: string };
};

type PhaseReport = Pick<WorkloadState, "phase" | "reason" | "message">;

const BEHIND = { phase: "Provisioning", reason: "WaitingForController", message: "It still has another image." };

const STOPPED = {
  phase: "Stopped",
  reason: "ScaledToZero",
  message: "It is scaled to zero, but the stack wants it to run.",
};

export function isSettled({ phase }: Pick<WorkloadState, "phase">): boolean {
  return phase === "Ready" || phase === "Suspended";
}

/** Reads each workload's state. `onDemand` adds those that a controller creates on request, such as tenants. */
export async function readWorkloads(
  installation: LiveInstallation,
  plan: Plan,
  { onDemand = false } = {},
): Promise<WorkloadState[]> {
  const byNamespace = Map.groupBy(
    plan.pods.filter(({ object, pattern }) => object.kind === "Deployment" && (onDemand || !pattern)),
    ({ object }) => namespaceOf(object),
  );
  const kinds = plan.systems.flatMap((system) => system.kinds);
  const read = [...byNamespace].map(async ([namespace, workloads]) => {
    const owners = kinds.filter((kind) => workloads.some(({ origin }) => isKind(origin.object, kind)));
    const [evidence, sets, ...objects] = await Promise.all([
      readNamespace(installation, plan, namespace, new Date()),
      ifAllowed(installation.list({ ...REPLICA_SETS, namespace })),
      installation.list({ ...DEPLOYMENTS, namespace }),
      ...owners.map((kind) => installation.list({ apiVersion: apiVersionOf(kind), plural: kind.plural, namespace })),
    ]);
    for (const object of objects.flat()) evidence.objects.set(idOf(object), object);
    const all = workloads.flatMap((workload) => (workload.pattern ? instancesOf(workload, evidence) : workload));
    return explain(installation, namespace, statesOf(all, plan, evidence, sets));
  });
  return (await Promise.all(read)).flat();
}

/** Whether RBAC denied the request. A refusal by admission has the same status, 403. */
export function isDenied(error: unknown): boolean {
  return hasStatus(error, 403) && /cannot \w+ resource/.test(error.message);
}

/** Gives the result of `request`, or undefined if RBAC denies it. */
export function ifAllowed<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (!isDenied(error)) throw error;
    return undefined;
  });
}

export function listWarnings(installation: LiveInstallation, namespace: string): Promise<Warning[] | undefined> {
  return ifAllowed(installation.list<Warning>({ ...EVENTS, namespace }, { fieldSelector: "type=Warning" }));
}

/** Replaces each generic "waiting" message with the kubelet's latest warning. */
async function explain(
  installation: LiveInstallation,
  namespace: string,
  states: WorkloadState[],
): Promise<WorkloadState[]> {
  const isWaiting = ({ reason }: WorkloadState): boolean =>
    reason === "WaitingForPod" || reason === "WaitingForPreviousPod";
  const warnings = (states.some(isWaiting) && (await listWarnings(installation, namespace))) || [];
  return states.map((state) => {
    const unready = state.current.filter((pod) => !isReady(pod));
    return isWaiting(state) ? { ...state, ...explainWaiting(unready, warnings) } : state;
  });
}

type ReadNamespace = Omit<LiveNamespace, "objects" | "pods"> & { objects: Map<string, KubeObject>; pods: LivePod[] };

/** The pods of a namespace, and what the systems' observers read there, as far as the caller may. */
export async function readNamespace(
  installation: LiveInstallation,
  plan: Plan,
  namespace: string,
  now: Date,
): Promise<ReadNamespace> {
  const [pods, ...lists] = await Promise.all([
    installation.list<LivePod>({ ...PODS, namespace }),
    ...plan.systems.flatMap(
      ({ observer }) => observer?.reads.map((type) => ifAllowed(installation.list({ ...type, namespace }))) ?? [],
    ),
  ]);
  const objects = new Map(lists.flatMap((list) => list ?? []).map((object) => [idOf(object), object]));
  return { objects, pods, now, isComplete: !lists.includes(undefined) };
}

/** Gives the running workloads made from `pattern`, or `pattern` itself if all are scaled to zero. */
function instancesOf(pattern: Plan["pods"][number], { objects }: ReadNamespace): Plan["pods"] {
  const app = pattern.object.metadata.labels?.[APP_LABEL];
  const awake = [...objects.values()].filter(
    (deployment) =>
      deployment.kind === "Deployment" &&
      deployment.metadata.labels?.[APP_LABEL] === app &&
      valueAt(deployment, ["spec", "replicas"]) !== 0,
  );
  return awake.length > 0 ? awake.map((object) => ({ ...pattern, object })) : [pattern];
}

function imagesIn(pod: LivePod["spec"]): Images {
  return Object.fromEntries((pod?.containers ?? []).map(({ name, image }) => [name, image]));
}

function statesOf(
  workloads: Plan["pods"],
  { systems }: Plan,
  evidence: ReadNamespace,
  sets?: KubeObject[],
): WorkloadState[] {
  const { objects: live, pods, now } = evidence;
  return workloads.map((workload) => {
    const { object, origin, pod } = workload;
    const { name } = object.metadata;
    const deployment = live.get(idOf(object)) as LiveDeployment | undefined;
    const declared = live.get(idOf(origin.object));
    const operated: Operated | undefined = declared?.kind === "Deployment" ? undefined : declared;
    const selector = valueAt(object, ["spec", "selector", "matchLabels"]);
    const selectedPods = pods.filter(({ metadata }) => covers(metadata.labels, selector));
    const told = operated && phaseOfResource(operated);
    const observed = systems.flatMap(({ observer }) => observer?.observe(workload, evidence) ?? []);
    const hold = observed.find((observation) => observation.hold)?.hold;
    const rollout =
      workload.pattern && !deployment ? { phase: "Suspended" } : phaseOfRollout(deployment, selectedPods, now, sets);
    const isStopped = rollout.phase === "Suspended" && !workload.pattern && replicasOf(object) > 0;
    const ofPods = hold ? { phase: "Degraded", ...hold } : isStopped ? STOPPED : rollout;
    const planned = imagesIn(pod);
    const deployed = imagesIn(deployment?.spec.template.spec);
    const isBehind = workload.pattern && ofPods.phase === "Ready" && !covers(deployed, planned);
    return {
      name,
      namespace: namespaceOf(object),
      resource: idOf(origin.object),
      // The operator may be down and its status stale, so a healthy status is checked against the pods.
      ...(told && !isSettled(told) ? told : isBehind ? BEHIND : ofPods),
      remarks: observed.flatMap(({ remarks }) => remarks),
      drifted: !covers(declared?.spec, withSidecarsOf(origin.object, deployment?.spec.template.spec).spec),
      meshCaExpiresAt: operated?.status?.meshCaExpiresAt,
      isOperated: operated !== undefined,
      pods: selectedPods,
      current: deployment ? currentPodsOf(deployment, selectedPods, sets) : [],
      planned,
      deployed,
    };
  });
}

/** Reads a custom resource's phase. Gives undefined if it has no `Ready` condition, and the Deployment decides. */
function phaseOfResource({ metadata, status }: Operated): PhaseReport | undefined {
  const find = (type: string): Condition | undefined =>
    status?.conditions?.find((condition) => condition.type === type);
  const paused = find("Paused");
  if (paused) return { phase: "Paused", reason: paused.reason, message: paused.message };
  if (!status?.phase || (status.observedGeneration ?? metadata.generation) !== metadata.generation) {
    return {
      phase: "Provisioning",
      reason: "WaitingForOperator",
      message: "The operator has not seen this generation yet.",
    };
  }
  const ready = find("Ready");
  const degraded = find("Degraded");
  if (ready) return { phase: status.phase, reason: ready.reason, message: ready.message };
  return degraded?.status === "True"
    ? { phase: "Degraded", reason: degraded.reason, message: degraded.message }
    : undefined;
}

function phaseOfRollout(
  deployment: LiveDeployment | undefined,
  pods: LivePod[],
  now: Date,
  sets?: KubeObject[],
): PhaseReport {
  if (!deployment) return { phase: "Absent" };
  const rollout = readRollout(deployment, pods, now, sets);
  if (rollout.state === "complete") return { phase: deployment.spec.replicas === 0 ? "Suspended" : "Ready" };
  return {
    phase: rollout.state === "failing" ? "Degraded" : "Provisioning",
    reason: rollout.reason,
    message: rollout.message,
  };
}
