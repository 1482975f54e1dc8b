/** Applies the three Services, and chooses their node ports. */
import { hasStatus } from "../../lib/kube/client.ts";
import { findServiceFaults } from "../../model/frontier/faults.ts";
import type { Resolved } from "../../model/frontier/resolve.ts";
import { buildServices, type Service } from "../../model/frontier/services.ts";
import { ownedBy } from "../runtime/ownership.ts";
import { announce } from "../runtime/status.ts";
import { failIfTaken, failOn, keep } from "./step.ts";
import type { LiveService, Resource, View } from "./view.ts";

export async function ensureServices(cluster: Resolved, owner: Resource, view: View): Promise<undefined> {
  failOn(findServiceFaults(cluster));
  const wanted = buildServices(cluster);
  for (const service of wanted) failIfTaken(view.services, service, owner);

  // A renamed Service frees its node port for the new one at once. Other old ones go once nothing dials them.
  const asked = wanted.flatMap(nodePortsOf);
  for (const old of ownedBy(view.services, owner)) {
    const isRenamed = wanted.every(({ metadata }) => metadata.name !== old.metadata.name);
    if (isRenamed && nodePortsOf(old).some((port) => asked.includes(port)))
      await view.manager.client.delete(view.services.collection, old);
  }
  for (const service of wanted) await ensureService(service, owner, view);
}

async function ensureService(service: Service, owner: Resource, view: View): Promise<void> {
  const { name } = service.metadata;
  const live = view.services.get(name);
  // A Service that once had to take another node port keeps it, since its clients use that one.
  const hasAnother = (port: number): boolean =>
    live?.spec.type === "NodePort" &&
    live.spec.ports.some((livePort) => livePort.port === port && livePort.nodePort !== port);
  try {
    await keep(view.services, unpin(service, hasAnother), owner, view);
  } catch (error) {
    if (!hasStatus(error, 422) || !error.message.includes("nodePort")) throw error;
    const anyPort = unpin(service, () => true);
    const given = nodePortsOf(await keep(view.services, anyPort, owner, view)).join(", ");
    const message = `Service ${name} cannot have node port ${nodePortsOf(service).join(", ")}, so it has ${given}.`;
    await announce(view.manager, owner, "Warning", { reason: "NodePortUnavailable", message });
  }
}

function nodePortsOf({ spec }: Service | LiveService): number[] {
  return spec.ports.flatMap(({ nodePort }) => nodePort ?? []);
}

/** Leaves the choice of the node port to Kubernetes, for the ports that `applies` to. */
function unpin(service: Service, applies: (port: number) => boolean): Service {
  const ports = service.spec.ports.map((wantedPort) =>
    applies(wantedPort.port) ? { ...wantedPort, nodePort: undefined } : wantedPort,
  );
  return { ...service, spec: { ...service.spec, ports } };
}
