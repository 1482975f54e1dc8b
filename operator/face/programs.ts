/** Keeps a copy of each current sidecar for pods to mount, and each older one for as long as any pod does. */
import { programsFrom, SIDECARS } from "../../model/face/backend/sidecar-programs.ts";
import { MANAGED_BY } from "../../model/kube/status.ts";
import { done, type Outcome } from "../runtime/work-queue.ts";
import type { View } from "./view.ts";

export async function reconcilePrograms({ manager: { client }, programs, pods, deployments }: View): Promise<Outcome> {
  const sources = programsFrom((name) => programs.get(name));
  const current = SIDECARS.flatMap((sidecar) => sources[sidecar]?.configMap ?? []);
  const names = current.map(({ metadata }) => metadata.name);
  const copies = programs
    .values()
    .filter(({ metadata }) => metadata.labels?.[MANAGED_BY.label] === MANAGED_BY.operator);
  for (const copy of current.filter(({ metadata }) => !programs.get(metadata.name))) {
    // A copy has no owner reference: it must outlive its source while a held or paused workload mounts it.
    const labels = { ...copy.metadata.labels, [MANAGED_BY.label]: MANAGED_BY.operator };
    programs.note(await client.create(programs.collection, { ...copy, metadata: { ...copy.metadata, labels } }));
  }
  if (copies.every(({ metadata }) => names.includes(metadata.name))) return done();

  const specs = [
    ...pods.values().map(({ spec }) => spec),
    ...deployments.values().map(({ spec }) => spec.template.spec),
  ];
  const needed = new Set([
    ...names,
    ...specs.flatMap((spec) => spec?.volumes?.map(({ configMap }) => configMap?.name) ?? []),
  ]);
  for (const copy of copies.filter(({ metadata }) => !needed.has(metadata.name)))
    await client.delete(programs.collection, copy);
  return done();
}
