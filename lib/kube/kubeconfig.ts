import type { RequestOptions } from "node:https";
import { KubeClient, type Connection } from "./client.ts";
import { plainConnection } from "./plain-kubeconfig.ts";
import { NAMESPACES } from "./types.ts";

/** A client for a context of the user's kubeconfig, and the id of the cluster that it leads to. */
export async function connectTo(
  context: string,
  userAgent: string,
): Promise<{ client: KubeClient; id: string | undefined }> {
  const connection = plainConnection(context) ?? (await kubeconfigConnection(context));
  const client = new KubeClient(connection, { userAgent, timeoutMs: 15_000 });
  return { client, id: (await client.get(NAMESPACES, "kube-system"))?.metadata.uid };
}

/** The connection of one named context of the user's kubeconfig, with any login that kubectl supports. */
export async function kubeconfigConnection(context: string): Promise<Connection> {
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  config.loadFromDefault();
  config.setCurrentContext(context);
  const cluster = config.getContextObject(context) && config.getCurrentCluster();
  if (!cluster) throw new Error(`the kubeconfig has no context named ${context}`);
  return {
    server: cluster.server,
    async options() {
      const options: RequestOptions = {};
      await config.applyToHTTPSOptions(options);
      return options;
    },
  };
}
