import { KubeClient, type Connection } from "./client.ts";
import { proxyTo, type Login } from "./proxy.ts";
import { NAMESPACES } from "./types.ts";

export interface ClusterAddress extends Login {
  /** The UID of the cluster's kube-system namespace, if that is to be checked. */
  id?: string;
}

export class WrongCluster extends Error {}

/** The client's options. The timeout is just above the API server's own, which is 60 s. */
const CLIENT_OPTIONS = { timeoutMs: 65_000, retries: 4 };

/** The proxy of each login. It is reused, so that a person is prompted only once. */
const proxies = new Map<string, Connection>();

/**
 * Gives a client once the cluster has answered. It throws `WrongCluster` if the cluster has another `id`. With
 * `timeoutMs`, no request waits longer than that, not even for a login.
 */
export async function connectTo(
  { id, ...login }: ClusterAddress,
  userAgent: string,
  timeoutMs?: number,
): Promise<KubeClient> {
  const key = JSON.stringify([login.context, login.kubeconfig]);
  const connection = proxies.get(key) ?? proxyTo(login);
  proxies.set(key, connection);
  const options = { ...CLIENT_OPTIONS, userAgent, ...(timeoutMs && { timeoutMs, retries: 2, isImpatient: true }) };
  // The first request waits for the login, which takes as long as a person does.
  const first = new KubeClient(connection, { ...options, timeoutMs: timeoutMs ?? Infinity });
  const found = (await first.get(NAMESPACES, "kube-system").finally(() => first.close()))?.metadata.uid;
  if (id === undefined || id === found) return new KubeClient(connection, options);
  throw new WrongCluster(
    `${login.context ? `context ${login.context}` : "the kubeconfig"} leads to cluster ${found ?? "without an id"}, not to ${id}, so ` +
      "nothing was changed there. Correct the context or, if the stack is meant to move to that cluster, the id.",
  );
}
