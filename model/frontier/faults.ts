/** Finds specs that the CRD accepts, as upstream's does, but that cannot work. A rule and the controller use this. */
import * as z from "zod";
import { PULL_POLICIES } from "../pod/image.ts";
import { endpoint, serviceName } from "../values/fields.ts";
import type { Problem } from "../values/problem.ts";
import { METRICS_PORTS, TIERS } from "./contract.ts";
import type { Listener, Resolved } from "./resolve.ts";

const SERVICE_TYPES = ["ClusterIP", "NodePort", "LoadBalancer"];
const CIDR = z.union([z.cidrv4(), z.cidrv6()]);

const PORT_FIELDS: Record<Listener, string[]> = {
  servicebound: ["frontier", "servicebound", "port"],
  edgebound: ["frontier", "edgebound", "port"],
  controlplane: ["frontlas", "controlplane", "port"],
  frontierplane: ["frontlas", "controlplane", "frontierPlanePort"],
};

/** The path of each problem is relative to the spec. */
export function findFaults(cluster: Resolved): Problem[] {
  return [...findServiceFaults(cluster), ...findTlsFaults(cluster), ...findPodFaults(cluster)];
}

export function describeFault({ path, what }: Problem): string {
  return `spec.${path.join(".")} ${what}`;
}

export function* findServiceFaults({ services, ports }: Resolved): Iterable<Problem> {
  const names = new Set<string>();
  const opened = new Set(TIERS.map((tier) => `${tier}:${METRICS_PORTS[tier]}`));
  for (const { tier, name, type, listeners, field, sourceRanges = [] } of Object.values(services)) {
    if (!serviceName.safeParse(name).success) {
      const fix = "Set it to at most 63 lower-case letters, digits and dashes, starting with a letter.";
      yield { path: field, what: `gives ${name}, which cannot name a Service`, fix };
    }
    if (names.has(name)) yield { path: field, what: `gives ${name} to a second Service`, fix: "Choose another name." };
    names.add(name);
    if (!SERVICE_TYPES.includes(type)) {
      const fix = `Use one of: ${SERVICE_TYPES.join(", ")}.`;
      yield { path: [...field.slice(0, -1), "serviceType"], what: `is ${type}`, fix };
    }
    const ranges = [...field.slice(0, -1), "loadBalancerSourceRanges"];
    if (sourceRanges.length > 0 && type !== "LoadBalancer")
      yield { path: ranges, what: `limits nothing on a ${type} Service`, fix: "Set serviceType to LoadBalancer." };
    for (const range of sourceRanges.filter((range) => !CIDR.safeParse(range).success))
      yield { path: ranges, what: `has ${range}`, fix: "Give each as a CIDR, such as 203.0.113.0/24." };
    for (const listener of listeners) {
      const path = PORT_FIELDS[listener];
      const port = ports[listener];
      if (port < 1 || port > 65535) yield { path, what: `is ${port}`, fix: "Use a port from 1 to 65535." };
      if (opened.has(`${tier}:${port}`))
        yield { path, what: `is ${port}, on which ${tier} already listens`, fix: "Choose another port." };
      opened.add(`${tier}:${port}`);
    }
  }
}

export function* findTlsFaults({ tlsCopies }: Resolved): Iterable<Problem> {
  for (const { field, name, source, keys } of tlsCopies) {
    const path = ["frontier", "edgebound", "tls", field];
    if (!source) yield { path, what: "names no Secret", fix: `Name the one that holds ${keys.join(" and ")}.` };
    if (source === name) yield { path, what: `names ${name}, the controller's copy`, fix: "Rename your Secret." };
  }
}

export function* findPodFaults({ spec }: Resolved): Iterable<Problem> {
  const { addrs, redisType, masterName, passwordSecret } = spec.frontlas.redis;
  const at = (field: string): string[] => ["frontlas", "redis", field];
  // An address is never quoted: it may be a URL with a password.
  if (addrs.length === 0 || !addrs.every((address) => endpoint.safeParse(address).success))
    yield { path: at("addrs"), what: "is not a list of host:port", fix: "Give at least one, with no scheme." };
  if (redisType === "sentinel" && !masterName)
    yield { path: at("masterName"), what: "is not set", fix: "Name the master that the sentinels watch." };
  if (passwordSecret && !passwordSecret.name)
    yield { path: at("passwordSecret"), what: "names no Secret", fix: "Set its name." };
  for (const tier of TIERS) {
    const policy = spec[tier].pod?.imagePullPolicy;
    if (!policy || PULL_POLICIES.some((known) => known === policy)) continue;
    const fix = `Use one of: ${PULL_POLICIES.join(", ")}.`;
    yield { path: [tier, "pod", "imagePullPolicy"], what: `is ${policy}`, fix };
  }
}
