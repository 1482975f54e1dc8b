/** Applies an owner's objects, and writes one only if it differs from what is wanted. */
import { hasStatus, KubeError, type KubeClient, type KubeObject } from "../../lib/kube/client.ts";
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { covers } from "../../model/kube/covers.ts";
import { APPLIED_ANNOTATION, idOf, type Manifest } from "../../model/kube/manifest.ts";
import { INSTANCE_LABEL } from "../../model/kube/objects.ts";
import { MANAGED_BY, type Cause } from "../../model/kube/status.ts";
import { digestOf } from "../../model/values/digest.ts";
import { isOurs, takeOverEdits } from "./takeover.ts";

/** No stored object has this version, so an apply that names it can create, but never overwrite. */
const ONLY_CREATE = "1";

export interface Wanted<T extends KubeObject = KubeObject> {
  cache: WatchCache<T>;
  desired: Manifest;
  /** If set, the object has no owner reference and others' edits stay, as a volume claim needs. */
  retained?: boolean;
}

/** Says why the operator must leave an object of this name alone, if it must. */
export function findConflict(live: KubeObject | undefined, desired: Manifest, owner: KubeObject): Cause | undefined {
  if (!live) return undefined;
  const { ownerReferences = [], managedFields = [], labels = {} } = live.metadata;
  const controller = ownerReferences.find((reference) => reference.controller);
  const isMarked =
    labels[MANAGED_BY.label] === MANAGED_BY.operator &&
    labels[INSTANCE_LABEL] === desired.metadata.labels?.[INSTANCE_LABEL];
  if (controller ? controller.uid === owner.metadata.uid : isMarked || managedFields.some(isOurs)) return undefined;
  const holder = controller
    ? `belongs to another ${controller.kind}, ${controller.name}`
    : "was not made by this operator";
  return {
    reason: "NameTaken",
    message: `${idOf(desired)} exists and ${holder}, so it is left alone. Delete it, or give this resource another name.`,
  };
}

/** Fails with 409 when the object is someone else's, or has changed since the cache saw it. */
export async function ensure<T extends KubeObject>(
  client: KubeClient,
  wanted: Wanted<T>,
  owner: KubeObject,
): Promise<T> {
  const { cache, retained } = wanted;
  const desired = stamp(wanted.desired, retained ? undefined : owner);
  const { name } = desired.metadata;
  let live: KubeObject | undefined = cache.get(name);
  const conflict = findConflict(live, desired, owner);
  if (conflict) throw new KubeError(409, conflict.message);
  if (live?.metadata.deletionTimestamp) return live as T;

  const managedFields = live && !retained ? takeOverEdits(live) : undefined;
  if (live && !managedFields && covers(live, desired)) return live as T;
  if (live && managedFields) {
    // The hash is removed so that, if this process dies before the apply, the next reconcile applies again.
    const annotations = { ...live.metadata.annotations, [APPLIED_ANNOTATION]: undefined };
    const fields = { "/metadata/managedFields": managedFields, "/metadata/annotations": annotations };
    live = await client.replaceFields(cache.collection, live, fields);
  }

  const apply = (current: KubeObject | undefined): Promise<KubeObject> => {
    const resourceVersion = current?.metadata.resourceVersion ?? ONLY_CREATE;
    return client.apply(cache.collection, name, { ...desired, metadata: { ...desired.metadata, resourceVersion } });
  };
  try {
    return cache.note((await apply(live)) as T);
  } catch (error) {
    if (!live || retained || !hasStatus(error, 422)) throw error;
    // An edit can bring defaults that nobody owns and that clash with ours, as `rollingUpdate` does with `Recreate`.
    const reset = await client.replaceFields(cache.collection, live, { "/spec": desired.spec });
    return cache.note((await apply(reset)) as T);
  }
}

/** The objects of a cache that `owner` controls, and that are not being deleted already. */
export function ownedBy<T extends KubeObject>(cache: WatchCache<T>, owner: KubeObject): T[] {
  const isOwned = ({ metadata: { ownerReferences = [], deletionTimestamp } }: T): boolean =>
    !deletionTimestamp && ownerReferences.some(({ controller, uid }) => controller && uid === owner.metadata.uid);
  return cache.values().filter(isOwned);
}

export function ownerReferenceTo({ apiVersion, kind, metadata: { name, uid } }: KubeObject): object {
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

function stamp(desired: Manifest, owner: KubeObject | undefined): Manifest {
  const { metadata } = desired;
  const annotations = { ...metadata.annotations, [APPLIED_ANNOTATION]: digestOf(desired) };
  const ownerReferences = owner && [ownerReferenceTo(owner)];
  return { ...desired, metadata: { ...metadata, annotations, ...(ownerReferences && { ownerReferences }) } };
}
