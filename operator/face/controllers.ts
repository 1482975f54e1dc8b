/** Starts FACE's two controllers, and says which change wakes which resource. */
import type { KubeObject } from "../../lib/kube/client.ts";
import { canonicalJson } from "../../model/digest.ts";
import { runnerName } from "../../model/face/contract.ts";
import { PHASES } from "../../model/face/kinds.ts";
import type { OperatorSettings } from "../../model/face/workload.ts";
import { INSTANCE_LABEL } from "../../model/objects.ts";
import { valueAt } from "../../model/problem.ts";
import type { Manager } from "../runtime/manager.ts";
import { watchCluster, type Cluster, type Resource } from "./cluster.ts";
import { reconcileControlPlane, reconcileRunner } from "./reconcile.ts";

export function addFaceControllers(manager: Manager, settings: OperatorSettings, now: () => Date): void {
  const cluster = watchCluster(manager, settings, now);
  const controlPlanes = manager.control("controlplane", (name) => reconcileControlPlane(name, cluster));
  const runners = manager.control("faceinstance", (name) => reconcileRunner(name, cluster));

  const wakeAll = (): void => {
    for (const { metadata } of cluster.controlPlanes.values()) controlPlanes.add(metadata.name);
    for (const { metadata } of cluster.faceInstances.values()) runners.add(metadata.name);
  };
  const wakeWorkload = (name = ""): void => {
    const instance = name.slice(runnerName("").length);
    if (cluster.controlPlanes.get(name)) controlPlanes.add(name);
    if (runnerName(instance) === name && cluster.faceInstances.get(instance)) runners.add(instance);
  };
  const wakeByName = ({ metadata }: KubeObject): void => wakeWorkload(metadata.name);
  const wakeByLabel = ({ metadata }: KubeObject): void => wakeWorkload(metadata.labels?.[INSTANCE_LABEL]);

  cluster.controlPlanes.onChange(({ metadata }, before, after) => {
    controlPlanes.add(metadata.name);
    if (seenByOthers(before) !== seenByOthers(after)) wakeAll();
  });
  cluster.faceInstances.onChange(({ metadata }, before, after) => {
    runners.add(metadata.name);
    const infersTenant = cluster.controlPlanes.values().some((resource) => !valueAt(resource, ["spec", "tenant"]));
    if (infersTenant && seenByOthers(before) !== seenByOthers(after)) wakeAll();
  });
  cluster.secrets.onChange(wakeAll);
  cluster.clientInstances.onChange(wakeAll);
  cluster.deployments.onChange(wakeByName);
  cluster.services.onChange(wakeByName);
  cluster.claims.onChange(({ metadata }) => wakeWorkload(metadata.name.replace(/-state$/, "")));
  cluster.pods.onChange(wakeByLabel);
  exposePhases(cluster);
}

/** The parts of a resource that the reconcile of another one reads. */
function seenByOthers(resource: Resource | undefined): string {
  const { metadata, status } = resource ?? {};
  return canonicalJson([metadata?.uid, metadata?.generation, status?.dataLocation, status?.envelopeKeyFingerprint]);
}

function exposePhases({ manager, controlPlanes, faceInstances }: Cluster): void {
  manager.metrics.gauge(
    "face_resource_phase",
    "1 for the phase that a resource is in.",
    ["kind", "name", "phase"],
    () =>
      [...controlPlanes.values(), ...faceInstances.values()].flatMap(({ kind, metadata, status }) =>
        PHASES.map((phase): [string[], number] => [[kind, metadata.name, phase], Number(status?.phase === phase)]),
      ),
  );
}
