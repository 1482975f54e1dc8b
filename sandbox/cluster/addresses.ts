/** The nodes' networks. They exist only in their own network namespaces, so they cannot clash with the host's. */
export interface NodeAddress {
  readonly name: string;
  readonly ip: string;
  readonly podCidr: string;
}

/** The first node also runs Kubernetes' own programs. The second exists only in a sandbox that asks for it. */
export const FIRST_NODE: NodeAddress = { name: "face-sandbox", ip: "10.200.0.1", podCidr: "10.244.0.0/24" };
export const SECOND_NODE: NodeAddress = { name: "face-sandbox-2", ip: "10.200.0.2", podCidr: "10.244.1.0/24" };

export const { name: NODE_NAME, ip: NODE_IP } = FIRST_NODE;
export const POD_CIDR = "10.244.0.0/16";
export const SERVICE_CIDR = "10.96.0.0/16";
export const API_SERVICE_IP = "10.96.0.1";
export const API_PORT = 6443;
export const CLUSTER_DOMAIN = "cluster.local";
export const CONTEXT = "face-sandbox";

/** Inside the node: its folder on the host, and its tools. Fixed and short, wherever the checkout is. */
export const NODE_DIR = "/run/node";
export const TOOLS_DIR = "/run/tools";

/** Every node has the same folder here. It stands in for a cloud's disks, which can follow a pod to another node. */
export const NETWORK_VOLUMES = "/var/lib/network-volumes";
