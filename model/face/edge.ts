/** What is in front of the sleeve: an Ingress or a Gateway API route, and perhaps a certificate to ask for. */
import type { ICertificate } from "@kubernetes-models/cert-manager/cert-manager.io/v1";
import type { IGateway, IHTTPRoute } from "@kubernetes-models/gateway-api/gateway.networking.k8s.io/v1";
import * as z from "zod";
import { compact, type Manifest } from "../kube/manifest.ts";
import * as field from "../values/fields.ts";
import { NAMES, PORTS } from "./contract.ts";

const GATEWAY_API = "gateway.networking.k8s.io";

/** The content types of gRPC-Web. A route matches only exact values, so any other form goes to the sleeve. */
const GRPC_WEB_TYPES = ["", "+proto", "-text", "-text+proto"].map((form) => `application/grpc-web${form}`);

const gateway = z
  .object({
    name: field.objectName.optional().describe("A Gateway that exists."),
    namespace: field.dnsLabel.optional().describe("Its namespace; FACE's if unset."),
    listener: field.objectName.optional().describe("Its HTTPS listener; every one if unset."),
    className: field.objectName.optional().describe("Instead, the class of a Gateway that the stack makes."),
    requestTimeout: z
      .string()
      .regex(/^([0-9]{1,5}(h|m|s|ms)){1,4}$/, "Write a duration, such as 10m.")
      .optional()
      .describe("How long a call may take; 0s for no limit. The gateway's own if unset."),
  })
  .refine(
    ({ className, name, namespace, listener }) => (className ? !(name ?? namespace ?? listener) : name),
    "Give either name, for a Gateway that exists, or className.",
  );

export const edgeSection = z
  .object({
    host: z
      .string()
      .max(253)
      .regex(
        RegExp(field.SUBDOMAIN.source.replace("^", "^(?![0-9.]+$)(\\*\\.)?")),
        "Write a DNS name in lower case, which may start with *.",
      )
      .describe("The name that browsers use. It may start with *."),
    tlsSecret: field.objectName.optional().describe("The Secret with its certificate."),
    certificate: z
      .object({
        issuer: field.objectName.describe("The issuer's name."),
        kind: z.string().min(1).default("ClusterIssuer").describe("Its kind."),
        group: field.objectName.default("cert-manager.io").describe("Its API group."),
      })
      .optional()
      .describe("Asks cert-manager to fill tlsSecret."),
    ingressClassName: field.objectName.optional().describe("The Ingress class; the cluster's default if unset."),
    gateway: gateway.optional().describe("Makes a Gateway API route instead of an Ingress."),
    annotations: field.annotations.optional().describe("Annotations on the Ingress, or on the route and its Gateway."),
  })
  .refine((edge) => !edge.certificate || edge.tlsSecret, { path: ["certificate"], error: "Set tlsSecret too." })
  .refine((edge) => !edge.gateway || !edge.ingressClassName, {
    path: ["ingressClassName"],
    error: "Remove it, or gateway.",
  })
  .refine((edge) => !edge.gateway?.name || !edge.tlsSecret, {
    path: ["tlsSecret"],
    error: "Remove it: a Gateway that exists has its own certificate.",
  });
export type EdgeConfig = z.output<typeof edgeSection>;

export interface EdgeOptions extends EdgeConfig {
  namespace: string;
  /** The control plane's Service, if a gateway may dial its plain port. */
  grpcWebTo?: string;
}

export function urlOf({ host, tlsSecret, gateway }: EdgeConfig): string {
  return `${(tlsSecret ?? gateway?.name) ? "https" : "http"}://${host}`;
}

export function buildEdge(options: EdgeOptions): Manifest[] {
  const { namespace, host, tlsSecret, certificate, gateway, annotations } = options;
  const metadata = { name: NAMES.sleeve, namespace };
  const object = (apiVersion: string, kind: string, spec: object): Manifest => ({
    apiVersion,
    kind,
    spec,
    metadata: kind === "Certificate" ? metadata : compact({ ...metadata, annotations }),
  });
  const request =
    certificate &&
    tlsSecret &&
    object("cert-manager.io/v1", "Certificate", {
      secretName: tlsSecret,
      dnsNames: [host],
      issuerRef: { name: certificate.issuer, kind: certificate.kind, group: certificate.group },
    } satisfies ICertificate["spec"]);
  return [
    ...(request ? [request] : []),
    ...(gateway?.className ? [object(`${GATEWAY_API}/v1`, "Gateway", gatewayOf(gateway.className, options))] : []),
    gateway
      ? object(`${GATEWAY_API}/v1`, "HTTPRoute", routeOf(options))
      : object("networking.k8s.io/v1", "Ingress", ingressOf(options)),
  ];
}

/** Sends everything to the sleeve, which forwards what belongs to the control plane. */
function ingressOf({ host, tlsSecret, ingressClassName }: EdgeOptions): object {
  const backend = { service: { name: NAMES.sleeve, port: { number: PORTS.sleeveService } } };
  return compact({
    ingressClassName,
    tls: tlsSecret === undefined ? [] : [{ hosts: [host], secretName: tlsSecret }],
    rules: [{ host, http: { paths: [{ path: "/", pathType: "Prefix", backend }] } }],
  });
}

/** Here and in the route every default is written out, since one that is filled into a list would show as drift. */
function gatewayOf(gatewayClassName: string, { host: hostname, tlsSecret: name }: EdgeOptions): IGateway["spec"] {
  const common = { hostname, allowedRoutes: { namespaces: { from: "Same" as const } } };
  return {
    gatewayClassName,
    listeners: [
      name === undefined
        ? { ...common, name: "http", protocol: "HTTP", port: 80 }
        : {
            ...common,
            name: "https",
            protocol: "HTTPS",
            port: 443,
            tls: { mode: "Terminate", certificateRefs: [{ group: "", kind: "Secret", name }] },
          },
    ],
  };
}

function routeOf({ host, gateway = {}, grpcWebTo }: EdgeOptions): IHTTPRoute["spec"] {
  type Rule = NonNullable<IHTTPRoute["spec"]["rules"]>[number];
  const { name = NAMES.sleeve, namespace, listener: sectionName, requestTimeout: request } = gateway;
  const path = { type: "PathPrefix", value: "/" } as const;
  const rule = (service: string, port: number, matches: Rule["matches"]): Rule => ({
    matches,
    backendRefs: [{ group: "", kind: "Service", name: service, port, weight: 1 }],
    ...(request && { timeouts: { request } }),
  });
  const grpcWeb: Rule["matches"] = GRPC_WEB_TYPES.map((value) => ({
    path,
    headers: [{ type: "Exact", name: "Content-Type", value }],
  }));
  return {
    parentRefs: [compact({ group: GATEWAY_API, kind: "Gateway", name, namespace, sectionName })],
    hostnames: [host],
    rules: [
      ...(grpcWebTo ? [rule(grpcWebTo, PORTS.server, grpcWeb)] : []),
      rule(NAMES.sleeve, PORTS.sleeveService, [{ path }]),
    ],
  };
}
