/** The three Services of a FrontierCluster. */
import type { V1ServicePort, V1ServiceSpec } from "@kubernetes/client-node";
import { compact, type WithSpec } from "../kube/manifest.ts";
import { selectorOfTier } from "./contract.ts";
import type { Resolved } from "./resolve.ts";

export type Service = WithSpec<V1ServiceSpec & { ports: V1ServicePort[] }>;

/** Kubernetes' default range of node ports. */
const NODE_PORTS = { first: 30000, last: 32767 };

/** A NodePort Service asks for its own port number as the node port if that is in range, or else takes any. */
export function buildServices({ name: cluster, namespace, ports, services }: Resolved): Service[] {
  return Object.values(services).map(({ tier, name, type, listeners, annotations, sourceRanges }) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, namespace, labels: selectorOfTier(cluster, tier), ...compact({ annotations }) },
    spec: {
      type,
      ...compact({ loadBalancerSourceRanges: sourceRanges }),
      selector: selectorOfTier(cluster, tier),
      publishNotReadyAddresses: true,
      ports: listeners.map((listener) => {
        const port = ports[listener];
        const isPinned = type === "NodePort" && port >= NODE_PORTS.first && port <= NODE_PORTS.last;
        return { name: `${cluster}-${listener}`, port, targetPort: port, ...(isPinned && { nodePort: port }) };
      }),
    },
  }));
}
