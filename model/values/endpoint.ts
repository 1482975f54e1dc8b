/** Spells a `host:port` one way, so that two names of the same Service compare equal. */
export function qualifyEndpoint(endpoint: string, namespace: string): string {
  const [, host = "", port = ""] = /^(?:https?:\/\/)?(.*?)(:\d+)?$/.exec(endpoint.toLowerCase()) ?? [];
  const qualified = /[.:]/.test(host) ? host.replace(/\.svc(\..*)?$|\.$/, "") : `${host}.${namespace}`;
  return `${qualified}${port}`;
}

/** Whether a `host:port` surely names a Service, and so means another server in each cluster. */
export function isInCluster(endpoint: string): boolean {
  return /^(https?:\/\/)?([^.:[]+|.+\.svc(\.cluster\.local)?\.?)(:\d+)?$/.test(endpoint);
}

/**
 * Where a pod of `namespace` may find a host. Cluster DNS serves `[pod.]service[.namespace[.svc[.domain]]]` and
 * `address.namespace.pod[.domain]`, and a name such as `example.com` fits the first form too.
 */
export function possibleNamespacesOf(host: string, namespace: string): { namespaces: string[]; mayBeOutside: boolean } {
  const [, named, domain = ""] = /^(?:[^.]+\.){1,2}([^.]+)\.(?:svc|pod)(?:\.(.*?)\.?)?$/.exec(host) ?? [];
  if (named) return { namespaces: [named], mayBeOutside: !["", "cluster.local"].includes(domain) };
  const labels = host.split(".");
  const last = labels.at(-1) ?? "";
  // A final dot turns the search path off.
  const searched = last ? [[namespace], [last, namespace], [last]][labels.length - 1] : undefined;
  return { namespaces: [...new Set(searched)], mayBeOutside: labels.length > 1 };
}

/** The host of a URL or of a `host:port`, normalised so that two names of the same Service compare equal. */
export function hostOf(endpoint: string, namespace: string): string {
  const url = URL.parse(endpoint.includes("://") ? endpoint : `http://${endpoint}`);
  return url ? qualifyEndpoint(url.hostname, namespace) : endpoint;
}
