/** The reconcile of each kind: read the resource, resolve what it depends on, converge, and report. */
import type { WatchCache } from "../../lib/kube/watch-cache.ts";
import { CONTROL_PLANE, FACE_INSTANCE, type FaceInstance } from "../../model/face/kinds.ts";
import type { ControlPlaneSpec, FaceInstanceSpec, WorkloadSpec } from "../../model/face/specs.ts";
import {
  resolveControlPlane,
  resolveRunner,
  tenantOf,
  tenantServedBy,
  tenantsNamedBy,
} from "../../model/face/backend/workload.ts";
import type { CustomKind } from "../../model/kube/crd.ts";
import { readAll } from "../../model/kube/read.ts";
import { begin } from "../runtime/begin.ts";
import { againAfter, done, retry, type Outcome } from "../runtime/work-queue.ts";
import { APPLY_REFUSED, converge } from "./converge.ts";
import { degraded, publish, type Report } from "./report.ts";
import { createAbsentSecrets } from "./secrets.ts";
import { namespaceFactsOf, type Resource, type View } from "./view.ts";
import { awaitControlPlaneBuild } from "./move.ts";

/** Time alone can change the answer: a user's access ends, a pod outlives its grace period, a CA becomes valid. */
const RESYNC_MS = 60_000;

export function reconcileControlPlane(name: string, view: View): Promise<Outcome> {
  return reconcile(CONTROL_PLANE, view.controlPlanes, name, view, driveControlPlane);
}

export function reconcileRunner(name: string, view: View): Promise<Outcome> {
  return reconcile(FACE_INSTANCE, view.faceInstances, name, view, driveRunner);
}

async function reconcile<Spec extends WorkloadSpec>(
  kind: CustomKind<Spec>,
  cache: WatchCache<Resource>,
  name: string,
  view: View,
  drive: (resource: Resource & { spec: Spec }, view: View) => Promise<Report>,
): Promise<Outcome> {
  // A revision means that Pulumi wrote the spec, and only Pulumi waits for the Secrets that it wrote before.
  const inputsOf = ({ revision }: Spec): Pick<WatchCache, "refresh">[] =>
    revision ? [view.secrets, view.clientInstances, view.programs] : [];
  const begun = await begin(view, kind, cache, name, inputsOf);
  if (!begun) return done();

  const { resource } = begun;
  const report = "invalid" in begun ? degraded(begun.invalid) : await drive({ ...resource, spec: begun.spec }, view);
  await publish(report, resource, cache, view);

  if (report.reason === APPLY_REFUSED) return retry(1000);
  const untilCaEnds = Date.parse(report.facts?.meshCaExpiresAt ?? "") - view.now().getTime();
  return againAfter(Math.min(...[untilCaEnds, report.againMs ?? 0, RESYNC_MS].filter((ms) => ms > 0)));
}

async function driveControlPlane(controlPlane: Resource & { spec: ControlPlaneSpec }, view: View): Promise<Report> {
  await createAbsentSecrets(controlPlane, view);
  const instances = instancesFor(controlPlane.spec, view);
  const tenant = tenantOf(controlPlane, instances);
  const named = tenantsNamedBy(instances, controlPlane);
  if (tenant === undefined && named.length === 0) {
    const message =
      "It would keep its data under the default tenant. Set spec.tenant, or add a FaceInstance that names one.";
    return { phase: "Pending", reason: "TenantUnknown", message };
  }

  const report = await converge(resolveControlPlane(controlPlane, tenant, namespaceFactsOf(view)), controlPlane, view);
  if (tenant !== undefined) return report;
  const message = `Its runners name several tenants (${named.join(", ")}), so FACE_TENANT is unset. Set spec.tenant.`;
  return { ...report, warnings: { ...report.warnings, TenantAmbiguous: { reason: "SeveralTenants", message } } };
}

async function driveRunner(instance: Resource & { spec: FaceInstanceSpec }, view: View): Promise<Report> {
  const { tenant, controlPlaneRef } = instance.spec;
  const stored = view.controlPlanes.get(controlPlaneRef.name);
  const [controlPlane] = readAll(stored && !stored.metadata.deletionTimestamp ? [stored] : [], CONTROL_PLANE);
  if (!controlPlane) {
    const message = `There is no valid ControlPlane ${controlPlaneRef.name} in this namespace. Create it, or correct controlPlaneRef.`;
    return degraded({ reason: "ControlPlaneMissing", message });
  }
  const served = tenantServedBy(controlPlane, instancesFor(controlPlane.spec, view));
  if (served !== tenant) {
    const message = `Its tenant is ${tenant}, but ControlPlane ${controlPlaneRef.name} serves ${served}. Give both the same tenant.`;
    return degraded({ reason: "TenantMismatch", message });
  }
  const workload = resolveRunner(instance, controlPlane, namespaceFactsOf(view));
  return awaitControlPlaneBuild(workload, view) ?? converge(workload, instance, view);
}

/** Only a control plane that names no tenant needs to know its runners. */
function instancesFor({ tenant }: ControlPlaneSpec, view: View): FaceInstance[] {
  if (tenant) return [];
  const live = view.faceInstances.values().filter(({ metadata }) => !metadata.deletionTimestamp);
  return readAll(live, FACE_INSTANCE);
}
