/** Takes a control plane through the stages of a move to another build, and holds its runners until that has ended. */
import { isReady, type LivePod } from "../../lib/kube/rollout.ts";
import { logLinesOf } from "../../lib/kube/run-pod.ts";
import type { Workload } from "../../model/face/backend/workload.ts";
import { BACKUP_LEASE } from "../../model/face/backup/state.ts";
import { NAMES } from "../../model/face/contract.ts";
import type { DataBinding } from "../../model/face/database/binding.ts";
import { buildOfPod } from "../../model/face/database/data-location.ts";
import { currentPlaceOn, describeGivingUp, lossTokenOf } from "../../model/face/database/ledger.ts";
import { buildOperated } from "../../model/face/expand.ts";
import { asImporter, findImportFault, findImportSource, findMoveBlocker, isImporter } from "../../model/face/move.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import type { Cause } from "../../model/kube/status.ts";
import { degraded, type Report } from "./report.ts";
import { podsOf, type View } from "./view.ts";

export interface Stage {
  /** The Deployment that the workload is to have now. */
  deployment: Deployment;
  blocker?: Cause;
  /** What to report in the place of a rollout that goes well. */
  report?: Report;
  importFault?: string;
}

const IMPORTING: Report = {
  phase: "Provisioning",
  reason: "Importing",
  message: "The new build boots once with the earlier one's database, to import it. The final pod follows.",
  againMs: 2000,
};

export async function findStage(
  workload: Workload,
  final: Deployment,
  binding: DataBinding,
  view: View,
): Promise<Stage> {
  const { name, namespace, role, build, spec, replicas } = workload;
  if (role !== "server") return { deployment: final };
  const lease = view.leases.get(name);
  const facts = {
    lease,
    backupLease: view.leases.get(BACKUP_LEASE),
    location: binding.location,
    livePod: view.deployments.get(name)?.spec.template.spec,
  };
  const wish = { runs: replicas > 0, acknowledged: spec.acknowledge?.build };
  const blocker = findMoveBlocker(final.spec.template.spec, wish, facts);
  const source = findImportSource(build, facts);
  const place = currentPlaceOn(lease);
  // Once FACE has written rows of its own, it imports no more and logs no failure. So a fault is remembered.
  const known = place?.importsFrom ? binding.importFault : undefined;
  if (!source || !build.imports) return { deployment: final, blocker, importFault: known };

  const earlier = buildOperated({ ...workload, build: build.imports.from }).deployment.spec.template.spec;
  const deployment = asImporter(final, earlier, source);
  if (!place?.importsFrom) return { deployment, blocker, report: IMPORTING };

  const booted = podsOf(name, view).find((pod) => pod.metadata.uid === place.run && isReady(pod));
  const importFault = known ?? (booted && findImportFault(build, await readLog(booted, view)));
  if (!importFault) return booted ? { deployment: final } : { deployment, report: IMPORTING };
  const token = lossTokenOf(place.file, undefined);
  if (spec.acknowledge?.lostRows === token) return { deployment: final, importFault };
  const log = `kubectl logs -n ${namespace} deployment/${name} -c ${NAMES.backend}`;
  const message = `The import is not known to have worked. ${importFault} See ${log}. Go back with facectl rollback --with-data. ${describeGivingUp(token)}`;
  return { deployment, importFault, report: degraded({ reason: "ImportFailed", message }) };
}

function readLog(pod: LivePod, { manager }: View): Promise<string[]> {
  return Array.fromAsync(logLinesOf(manager.client, pod, { container: NAMES.backend, limitBytes: 2 ** 21 }));
}

/** A runner gets a pod of another build only after its control plane has the final pod of that build. */
export function awaitControlPlaneBuild(
  { name, build, replicas, controlPlane }: Workload,
  view: View,
): Report | undefined {
  const [runner, server] = [name, controlPlane.metadata.name].map(
    (one) => view.deployments.get(one)?.spec.template.spec,
  );
  if (replicas === 0 || (runner && buildOfPod(runner) === build)) return undefined;
  if (!server || (buildOfPod(server) === build && !isImporter(server))) return undefined;
  const message = `It waits until ControlPlane ${controlPlane.metadata.name} runs the build ${build.name}. Give both the same build.`;
  return { phase: "Provisioning", reason: "WaitingForBuild", message, againMs: 2000 };
}
