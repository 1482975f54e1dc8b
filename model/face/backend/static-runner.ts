import { buildResource } from "../../kube/crd.ts";
import type { Manifest } from "../../kube/manifest.ts";
import { buildAccess } from "../../kube/objects.ts";
import { SIDECARS_ANNOTATION } from "../../pod/sidecars.ts";
import { digestOf } from "../../values/digest.ts";
import { needsOwnAmbassador } from "./ambassador.ts";
import { buildBackend, listBackend } from "./objects.ts";
import { BACKUP_LEASE } from "../backup/state.ts";
import { NAMES } from "../contract.ts";
import { buildLease, FENCE_RULE, KEEPER_RULE } from "../database/keeper.ts";
import { FACE_INSTANCE, type ControlPlane } from "../kinds.ts";
import type { FaceInstanceSpec } from "../specs.ts";
import { resolveRunner, type NamespaceFacts } from "./workload.ts";

/** `face-runner`: the pod that the operator would build for this spec, as plain objects that no operator watches. */
export function buildStaticRunner(
  spec: FaceInstanceSpec,
  controlPlane: ControlPlane,
  facts: NamespaceFacts,
): Manifest[] {
  const instance = buildResource(FACE_INSTANCE, { name: NAMES.staticRunner }, spec);
  const workload = resolveRunner(instance, controlPlane, facts, NAMES.staticRunner);
  const { name, namespace } = workload;
  const programs = [needsOwnAmbassador(spec) ? facts.ambassador : undefined, facts.keeper];
  const backend = buildBackend(workload);
  backend.deployment.metadata.annotations = { [SIDECARS_ANNOTATION]: digestOf(programs) };
  return [
    ...programs.flatMap((program) => program?.configMap ?? []),
    ...buildAccess(name, namespace, [
      { ...KEEPER_RULE, resourceNames: [name] },
      { ...KEEPER_RULE, resourceNames: [BACKUP_LEASE], verbs: ["get"] },
      ...(spec.fence === "keeper" ? [FENCE_RULE] : []),
    ]),
    buildLease(name, namespace),
    ...listBackend(backend),
  ];
}
