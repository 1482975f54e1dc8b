/** Starts FACE's controllers, and says which change queues which resource. */
import type { KubeObject } from "../../lib/kube/client.ts";
import type { Listener } from "../../lib/kube/watch-cache.ts";
import { BACKUP_LEASE, stateOn } from "../../model/face/backup/state.ts";
import { runnerName } from "../../model/face/contract.ts";
import { databaseStatusOf } from "../../model/face/database/status.ts";
import { TRIAL_LABEL } from "../../model/face/database/trial.ts";
import { readOperatorSettings } from "../../model/face/operator.ts";
import { INSTANCE_LABEL } from "../../model/kube/objects.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import { valueAt } from "../../model/values/problem.ts";
import type { Manager } from "../runtime/manager.ts";
import { exposeMetrics } from "./metrics.ts";
import { reconcilePrograms } from "./programs.ts";
import { reconcileControlPlane, reconcileRunner } from "./reconcile.ts";
import { podsOf, watchNamespace, type Resource } from "./view.ts";

export function addFaceControllers(manager: Manager): void {
  const settings = readOperatorSettings((name) => process.env[name]);
  const view = watchNamespace(manager, settings, () => new Date());
  const controlPlanes = manager.control("controlplane", (name) => reconcileControlPlane(name, view));
  const runners = manager.control("faceinstance", (name) => reconcileRunner(name, view));

  const wakeAll = (): void => {
    for (const { metadata } of view.controlPlanes.values()) controlPlanes.add(metadata.name);
    for (const { metadata } of view.faceInstances.values()) runners.add(metadata.name);
  };
  const wakeWorkload = (name = ""): void => {
    const instance = name.slice(runnerName("").length);
    if (view.controlPlanes.get(name)) controlPlanes.add(name);
    if (runnerName(instance) === name && view.faceInstances.get(instance)) runners.add(instance);
  };
  // The operator's own write queues nothing, since the reconcile that made it has seen the result.
  const wakeByName: Listener<KubeObject> = ({ metadata }, _before, _after, isOwn) =>
    wakeWorkload(isOwn ? undefined : metadata.name);
  const wakeByLabel = ({ metadata: { labels } }: KubeObject): void =>
    wakeWorkload(labels?.[INSTANCE_LABEL] ?? labels?.[TRIAL_LABEL]);

  view.controlPlanes.onChange(({ metadata }, before, after) => {
    controlPlanes.add(metadata.name);
    if (seenByOthers(before) !== seenByOthers(after)) wakeAll();
  });
  view.faceInstances.onChange(({ metadata }, before, after, isOwn) => {
    if (!isOwn) runners.add(metadata.name);
    const infersTenant = view.controlPlanes.values().some((resource) => !valueAt(resource, ["spec", "tenant"]));
    if (infersTenant && seenByOthers(before) !== seenByOthers(after)) wakeAll();
  });
  view.secrets.onChange(wakeAll);
  view.clientInstances.onChange(wakeAll);
  view.deployments.onChange(wakeByName);
  view.services.onChange(wakeByName);
  view.claims.onChange(({ metadata }) => wakeWorkload(metadata.name.replace(/-state$/, "")));
  view.pods.onChange(wakeByLabel);
  view.budgets.onChange(wakeByLabel);
  view.programs.onChange(wakeAll);
  view.leases.onChange(({ metadata: { name } }, before, after) => {
    if (name === BACKUP_LEASE && stateOn(after).hold?.backup)
      for (const { metadata } of view.controlPlanes.values()) controlPlanes.add(metadata.name);
    // Most changes say only that a keeper has checked again.
    const [was, is] = [before, after].map((lease) => ({
      ...databaseStatusOf(lease, podsOf(name, view), view.now()),
      silentAt: 0,
    }));
    if (!after || canonicalJson(was) !== canonicalJson(is)) wakeWorkload(name);
  });

  const programs = manager.control("programs", () => reconcilePrograms(view));
  for (const cache of [view.programs, view.pods, view.deployments]) cache.onChange(() => programs.add("sidecars"));
  exposeMetrics(view);
}

/** The parts of a resource that the reconcile of another one reads. */
function seenByOthers(resource: Resource | undefined): string {
  const { metadata, status } = resource ?? {};
  return canonicalJson([metadata?.uid, metadata?.generation, status?.dataLocation, status?.envelopeKeyFingerprint]);
}
