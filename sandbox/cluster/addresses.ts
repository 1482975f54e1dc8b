/** The node's networks. They exist only in its own network namespace, so they cannot clash with the host's. */
export const NODE_IP = "10.200.0.1";
export const POD_CIDR = "10.244.0.0/24";
export const SERVICE_CIDR = "10.96.0.0/16";
export const API_SERVICE_IP = "10.96.0.1";
export const API_PORT = 6443;
export const CLUSTER_DOMAIN = "cluster.local";
export const NODE_NAME = "face-sandbox";
export const CONTEXT = "face-sandbox";

/** Inside the node: its folder on the host, and its tools. Fixed and short, wherever the checkout is. */
export const NODE_DIR = "/run/node";
export const TOOLS_DIR = "/run/tools";
