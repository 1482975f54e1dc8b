/** Fills in a FrontierCluster's defaults. As in upstream's operator, 0 and an empty text count as unset. */
import { namespaceOf } from "../plan/plan.ts";
import type { Path } from "../values/problem.ts";
import { DEFAULT_PORTS, TLS_SECRETS, type Tier, type TlsField } from "./contract.ts";
import type { FrontierCluster } from "./kind.ts";
import type { FrontierClusterSpec } from "./spec.ts";

export type Listener = keyof typeof DEFAULT_PORTS;

export interface ResolvedService {
  tier: Tier;
  name: string;
  type: string;
  listeners: Listener[];
  annotations?: Record<string, string>;
  sourceRanges?: string[];
  /** The field of the spec that names the Service. */
  field: Path;
}

/** A Secret of the user's that the controller copies for the pods to mount. */
export type TlsCopy = (typeof TLS_SECRETS)[TlsField] & { field: TlsField; name: string; source: string | undefined };

export interface Resolved {
  name: string;
  namespace: string;
  spec: FrontierClusterSpec;
  ports: Record<Listener, number>;
  services: Record<"servicebound" | "edgebound" | "frontlas", ResolvedService>;
  /** It is empty without TLS. With TLS it has the certificate, and with mTLS also the CA. */
  tlsCopies: TlsCopy[];
}

export function orDefault<T extends string | number>(given: T | undefined, fallback: T): T {
  return given === undefined || given === "" || given === 0 ? fallback : given;
}

export function resolveCluster(resource: FrontierCluster): Resolved {
  const { spec } = resource;
  const { name } = resource.metadata;
  const { servicebound = {}, edgebound = {} } = spec.frontier;
  const { controlplane = {} } = spec.frontlas;
  const { tls = {} } = edgebound;
  const sources: TlsField[] = tls.mtls
    ? ["certificateKeySecretRef", "caCertificateSecretRef"]
    : ["certificateKeySecretRef"];
  return {
    name,
    namespace: namespaceOf(resource),
    spec,
    ports: {
      servicebound: orDefault(servicebound.port, DEFAULT_PORTS.servicebound),
      edgebound: orDefault(edgebound.port, DEFAULT_PORTS.edgebound),
      controlplane: orDefault(controlplane.port, DEFAULT_PORTS.controlplane),
      frontierplane: orDefault(controlplane.frontierPlanePort, DEFAULT_PORTS.frontierplane),
    },
    services: {
      servicebound: {
        tier: "frontier",
        name: orDefault(servicebound.service, `${name}-servicebound-svc`),
        type: orDefault(servicebound.serviceType, "ClusterIP"),
        listeners: ["servicebound"],
        field: ["frontier", "servicebound", "service"],
      },
      edgebound: {
        tier: "frontier",
        name: orDefault(edgebound.serviceName, `${name}-edgebound-svc`),
        type: orDefault(edgebound.serviceType, "NodePort"),
        listeners: ["edgebound"],
        annotations: edgebound.annotations,
        sourceRanges: edgebound.loadBalancerSourceRanges,
        field: ["frontier", "edgebound", "serviceName"],
      },
      frontlas: {
        tier: "frontlas",
        name: orDefault(controlplane.service, `${name}-frontlas-svc`),
        type: orDefault(controlplane.serviceType, "ClusterIP"),
        listeners: ["controlplane", "frontierplane"],
        field: ["frontlas", "controlplane", "service"],
      },
    },
    tlsCopies: (tls.enabled ? sources : []).map((field) => ({
      ...TLS_SECRETS[field],
      field,
      name: `${name}-${TLS_SECRETS[field].suffix}`,
      source: tls[field]?.name,
    })),
  };
}
