/** A tenant's pod trusts the headers that it gets, so nothing but a router may reach it. Egress is left open. */
import type { Manifest } from "../kube/manifest.ts";
import { APP_LABEL } from "../kube/objects.ts";
import { NAMES, PORTS, TENANT_LABEL } from "./contract.ts";

export function buildNetworkPolicies(namespace: string): Manifest[] {
  const fromRouters = { from: [{ podSelector: { matchLabels: { [APP_LABEL]: NAMES.router } } }] };
  const toMetrics = { ports: [{ protocol: "TCP", port: PORTS.health }] };
  const policy = (name: string, matchLabels: object, ingress: object[]): Manifest => ({
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name, namespace },
    spec: { podSelector: { matchLabels }, policyTypes: ["Ingress"], ingress },
  });
  return [
    policy(NAMES.tenant, { [TENANT_LABEL]: "true" }, [fromRouters]),
    policy(NAMES.controller, { [APP_LABEL]: NAMES.controller }, [fromRouters, toMetrics]),
  ];
}
