/** Compares each object of a Plan with the live object in the cluster. */
import type { KubeObject } from "../../lib/kube/client.ts";
import { isRestart, othersFieldsOf } from "../../lib/kube/hand-edits.ts";
import { covers } from "../../model/kube/covers.ts";
import { idOf, keyOf, type Manifest } from "../../model/kube/manifest.ts";
import { secretKeysOf } from "../../model/kube/objects.ts";
import { MANAGED_BY, type Condition } from "../../model/kube/status.ts";
import { describeDifference, isReportable, type FieldChange } from "../../model/plan/changes.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import { isRecordObject } from "../../model/plan/record.ts";
import type { Plan } from "../../model/plan/types.ts";
import { describeGap, podOf } from "../../model/pod/inspect.ts";
import { withSidecarsOf } from "../../model/pod/sidecars.ts";
import { compare } from "../../model/values/differences.ts";
import { valueAt } from "../../model/values/problem.ts";
import type { LiveInstallation } from "./live-installation.ts";
import { ifAllowed } from "./workloads.ts";

export interface ObjectState {
  /** `Kind/name`. */
  resource: string;
  namespace?: string;
  /** `Differs` means that the stack file says something else, but nobody is known to have edited the object. */
  state: "Present" | "Missing" | "Deleting" | "NotReady" | "Edited" | "Differs" | "Unchecked";
  /** What is wrong, in whole sentences. */
  message?: string;
  /** `from` is what the stack declares, and `to` what the cluster has. */
  fields?: FieldChange[];
  /** Whether the object is supplied from outside the stack, as an existing Secret is. */
  isExternal?: true;
  live?: KubeObject;
}

/** The kinds whose fields controllers fill in, so that an added field is not a hand edit. */
const FILLED_IN = ["Lease", "PersistentVolumeClaim", "Namespace", "ServiceAccount", "CustomResourceDefinition"];

/** The kinds that are fetched by name, not listed: they may be large or secret, and many may not be ours. */
const READ_BY_NAME = ["Secret", "ConfigMap"];

const READINESS = ["Ready", "Accepted", "Programmed", "Established"];

export function isFaulty({ state }: ObjectState): boolean {
  return !["Present", "Differs", "Unchecked"].includes(state);
}

/** The kinds that the caller may not read, sorted. */
export function unreadKindsOf(objects: readonly Pick<ObjectState, "state" | "resource">[]): string[] {
  const kinds = objects.flatMap(({ state, resource }) => (state === "Unchecked" ? resource.split("/", 1) : []));
  return [...new Set(kinds)].sort();
}

/** Reads the state of each planned object. With `isFileDeployed`, a missing field also counts as a hand edit. */
export async function readObjects(
  installation: LiveInstallation,
  plan: Plan,
  isFileDeployed = false,
): Promise<ObjectState[]> {
  const find = finder(installation);
  const check = async (object: Manifest, judge: (live: KubeObject) => Verdict): Promise<ObjectState> => {
    const identity = { resource: idOf(object), namespace: object.metadata.namespace };
    const found = await ifAllowed(find(object).then((live) => ({ live })));
    if (!found) return { ...identity, state: "Unchecked" };
    const { live } = found;
    if (!live) return { ...identity, state: "Missing", message: `${identity.resource} does not exist.` };
    if (!live.metadata.deletionTimestamp) return { ...identity, ...judge(live), live };
    return { ...identity, state: "Deleting", message: `${identity.resource} is being deleted.`, live };
  };

  // A program's ConfigMap is named after its content, so the one that counts is the one that the pods mount.
  const entries = plan.entries.filter(({ object, pattern }) => !pattern && !object.immutable);
  const operated = new Set(plan.pods.map(({ origin }) => origin.object));
  const planned = await Promise.all(
    entries.map(({ object, origin }) =>
      check(object, (live) => {
        if (isRecordObject(object)) return { state: "Present" };
        if (object.kind === "Secret") return judgeSecret(live, secretKeysOf(object));
        const wanted = withSidecarsOf(object, podOf(live));
        const verdict = judgeFields(wanted, live, object === origin.object, isFileDeployed);
        return (verdict.state === "Edited" || operated.has(object) ? undefined : findUnready(live)) ?? verdict;
      }),
    ),
  );
  const known = new Set(entries.map(({ object }) => keyOf(object)));
  const mounted = new Map(
    planned.flatMap(({ live }) => (live ? mountedBy(live) : [])).map((configMap) => [keyOf(configMap), configMap]),
  );
  const needed = new Set(
    plan.pods.flatMap(({ object, secrets }) =>
      secrets.flatMap(({ name, optional }) => (optional ? [] : `${namespaceOf(object)}/${name}`)),
    ),
  );
  const supplied = plan.existingSecrets
    .filter(({ namespace, name }) => needed.has(`${namespace}/${name}`))
    .map(async ({ namespace, name, keys }): Promise<ObjectState> => {
      const secret = { apiVersion: "v1", kind: "Secret", metadata: { namespace, name } };
      return { ...(await check(secret, (live) => judgeSecret(live, keys))), isExternal: true };
    });
  const others = [...mounted].flatMap(([key, configMap]) =>
    known.has(key) ? [] : check(configMap, () => ({ state: "Present" })),
  );
  return [...planned, ...(await Promise.all([...supplied, ...others]))];
}

type Verdict = Pick<ObjectState, "state" | "message" | "fields">;

/** Gives a function that finds an object's live version. It lists each kind only once in each namespace. */
function finder(installation: LiveInstallation): (object: Manifest) => Promise<KubeObject | undefined> {
  const lists = new Map<string, Promise<KubeObject[]>>();
  return async ({ apiVersion, kind, metadata: { name, namespace } }) => {
    const type = await installation.typeOf(apiVersion, kind);
    if (!type) return undefined;
    if (namespace === undefined || READ_BY_NAME.includes(kind)) return installation.get({ ...type, namespace }, name);
    const key = `${namespace}/${apiVersion}/${kind}`;
    const list = lists.get(key) ?? installation.list({ ...type, namespace });
    lists.set(key, list);
    return (await list).find(({ metadata }) => metadata.name === name);
  };
}

function mountedBy(workload: Manifest): Manifest[] {
  return (podOf(workload)?.volumes ?? []).flatMap(({ configMap }) =>
    configMap?.name && !configMap.optional
      ? { apiVersion: "v1", kind: "ConfigMap", metadata: { name: configMap.name, namespace: namespaceOf(workload) } }
      : [],
  );
}

function judgeSecret(live: KubeObject, wanted: readonly string[]): Verdict {
  const keys = wanted.filter((key) => !secretKeysOf(live).includes(key));
  if (keys.length === 0) return { state: "Present" };
  return { state: "NotReady", message: `${describeGap({ name: live.metadata.name, exists: true, keys })}.` };
}

export function findUnready(live: KubeObject): Verdict | undefined {
  const conditions = (valueAt(live, ["status", "conditions"]) ?? []) as Condition[];
  const failed = conditions.find(({ type, status }) => READINESS.includes(type) && status === "False");
  if (failed) return { state: "NotReady", message: `${idOf(live)} is not ${failed.type}: ${failed.message}` };
  const isLost = valueAt(live, ["status", "phase"]) === "Lost";
  return isLost ? { state: "NotReady", message: `${idOf(live)} has lost its volume.` } : undefined;
}

/** Compares the fields. An object that a controller builds may lag or lead the file, so only its edits count. */
function judgeFields(object: Manifest, live: KubeObject, isDeclared: boolean, isFileDeployed: boolean): Verdict {
  const others = othersFieldsOf(live, [MANAGED_BY.operator]);
  const contentOf = ({ apiVersion, kind, status, metadata, ...content }: Manifest): object => ({
    ...content,
    metadata: { labels: metadata.labels, annotations: metadata.annotations },
  });
  const differing = compare(contentOf(object), contentOf(live))
    .filter(isReportable)
    .flatMap((difference) => {
      const { steps, before, after } = difference;
      const isEdit = others.has(steps);
      if (before === undefined) {
        const isAddition =
          isEdit &&
          !isRestart(steps) &&
          others.areAdditions &&
          steps[0] !== "metadata" &&
          !FILLED_IN.includes(object.kind);
        return isAddition ? { difference, isEdit } : [];
      }
      const isScaled = steps.at(-1) === "replicas" && others.isAutoscaled;
      if (isScaled || covers(after, before, steps.includes("resources") || steps.includes("sizeLimit"))) return [];
      return isEdit || isDeclared ? { difference, isEdit: isEdit || (isFileDeployed && after === undefined) } : [];
    });
  const edits = differing.filter(({ isEdit }) => isEdit);
  const fields = (edits.length > 0 ? edits : differing).map(({ difference }) => describeDifference(difference));
  if (fields.length === 0) return { state: "Present" };
  const words = fields
    .slice(0, 3)
    .map(({ field, from = "unset", to = "unset" }) =>
      from === to ? `${field} has another value` : `${field} is ${cut(to)}, and the stack has ${cut(from)}`,
    );
  const list = [...words, ...(fields.length > 3 ? [`and ${fields.length - 3} more`] : [])].join("; ");
  const how = edits.some(({ difference }) => others.has(difference.steps)) ? "" : ", or by an earlier face-infra";
  return edits.length > 0
    ? { state: "Edited", fields, message: `Edited by hand${how}: ${list}.` }
    : { state: "Differs", fields, message: `Differs from the file: ${list}.` };
}

function cut(value: string): string {
  return value.length > 160 ? `${value.slice(0, 160)}…` : value;
}
