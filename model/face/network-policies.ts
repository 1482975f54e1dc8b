/** FACE's network policies: default deny with the manual's flows, or only those that an ambassador needs. */
import type * as k8s from "@kubernetes/client-node";
import { isIP } from "node:net";
import { compact, type Manifest } from "../kube/manifest.ts";
import { APP_LABEL, INSTANCE_LABEL } from "../kube/objects.ts";
import { literalOf } from "../pod/env.ts";
import { OPERATOR_PORT } from "../pod/operator.ts";
import { possibleNamespacesOf } from "../values/endpoint.ts";
import { meshPortOf } from "./backend/ambassador.ts";
import { credentialUrlsOf } from "./backup/identity.ts";
import type { BackupSettings } from "./backup/settings.ts";
import type { FaceConfig, NetworkPoliciesConfig } from "./config.ts";
import { INFERENCE_URL_VARIABLE, NAMES, PORTS, ROLE_LABEL, runnerName } from "./contract.ts";
import { BUNDLED_STORE_APP } from "./object-store.ts";
import type { Parts } from "./parts.ts";
import type { WorkloadSpec } from "./specs.ts";

type Peer = k8s.V1NetworkPolicyPeer;
type Egress = k8s.V1NetworkPolicyEgressRule;

/** The allowed peers and TCP ports. Undefined peers mean any peer. */
type Flow = [peers: Peer[] | undefined, ports: number[]];

export const DEFAULT_DENY = "face-default-deny";

export const BOTH_WAYS = ["Ingress", "Egress"];
const URL_VARIABLES = [
  INFERENCE_URL_VARIABLE,
  "VISION_REMOTE_URL",
  "VOICE_REMOTE_URL",
  "EMBEDDING_URL",
  "OIDC_ISSUER",
  "OIDC_JWKS_URL",
  "CORE_HEALTH_URL",
  "TIDE_HEALTH_URL",
];

/** Every IPv4 and IPv6 address except that of the cloud's metadata service. */
const OUTSIDE: Peer[] = [
  { ipBlock: { cidr: "0.0.0.0/0", except: ["169.254.169.254/32"] } },
  { ipBlock: { cidr: "::/0", except: ["fd00:ec2::254/128"] } },
];

export const pods = (label: string, value: string): Peer => ({ podSelector: { matchLabels: { [label]: value } } });
const inNamespace = (name: string): Peer => ({
  namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } },
});
const tcp = (ports: number[]): k8s.V1NetworkPolicyPort[] =>
  [...new Set(ports)].map((port) => ({ protocol: "TCP", port }));
export const to = ([peers, ports]: Flow): Egress => compact({ to: peers, ports: tcp(ports) });
const from = ([peers, ports]: Flow): k8s.V1NetworkPolicyIngressRule => compact({ from: peers, ports: tcp(ports) });

const [SLEEVE, OPERATOR, STORE, BACKUP] = [NAMES.sleeve, NAMES.operator, BUNDLED_STORE_APP, NAMES.backup].map((app) =>
  pods(APP_LABEL, app),
) as [Peer, Peer, Peer, Peer];
const CONTROL_PLANE = pods(ROLE_LABEL, "controlplane");
const RUNNER = pods(ROLE_LABEL, "runner");

/** The specs of policies, by name. */
type Specs = Record<string, k8s.V1NetworkPolicySpec>;

export const admit = ({ podSelector = {} }: Peer, ...flows: Flow[]): k8s.V1NetworkPolicySpec => ({
  podSelector,
  policyTypes: ["Ingress"],
  ingress: flows.map(from),
});

export function buildNetworkPolicies(
  { namespace, networkPolicies, pods: house, checks = [] }: FaceConfig,
  parts: Parts,
): Manifest[] {
  const specs = networkPolicies ? allFlows(namespace, networkPolicies, parts, house?.proxy?.url) : meshFlows(parts);
  return policiesOf(namespace, { ...specs, ...(networkPolicies && checks.length > 0 && checkFlows(networkPolicies)) });
}

export function policiesOf(namespace: string, specs: Specs): Manifest[] {
  return Object.entries(specs).map(([name, spec]) => ({
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name, namespace },
    spec,
  }));
}

export function toDns(config?: NetworkPoliciesConfig): Egress {
  // A policy sees the port of the DNS pods and not of their Service, and OpenShift's listen on 5353.
  const ports = (config?.dns ? [53, 5353] : [53]).flatMap((port) =>
    ["UDP", "TCP"].map((protocol) => ({ protocol, port })),
  );
  return { to: config?.dns ?? [inNamespace("kube-system")], ports };
}

function checkFlows(config: NetworkPoliciesConfig): Specs {
  const checks = pods(APP_LABEL, NAMES.check);
  const egress = [toDns(config), to([[SLEEVE], [PORTS.sleeve]])];
  return {
    [NAMES.check]: { podSelector: checks.podSelector, policyTypes: ["Egress"], egress },
    [`${NAMES.sleeve}-checks`]: admit(SLEEVE, [[checks], [PORTS.sleeve]]),
  };
}

/** Closes the plain port of each pod with an ambassador. Policies add up, so these admit as little as they can. */
function meshFlows(parts: Parts): Specs {
  return {
    ...(meshPortOf(parts.controlPlane.spec) && {
      [NAMES.controlPlane]: admit(CONTROL_PLANE, ...intoControlPlane(parts)),
    }),
    ...intoMeshRunners(parts),
  };
}

function intoControlPlane({ controlPlane }: Parts, edge: Peer[] = []): Flow[] {
  return [
    [[SLEEVE, ...edge], [meshPortOf(controlPlane.spec) ?? PORTS.server]],
    [[CONTROL_PLANE], [PORTS.raft]],
  ];
}

/** The names of the runners that have an ambassador, grouped by its port. */
function meshRunnersOf({ runners, staticRunner }: Parts): Map<number, string[]> {
  const all = Object.entries(runners).map(([name, spec]) => [runnerName(name), meshPortOf(spec)] as const);
  const byPort = new Map<number, string[]>();
  for (const [name, port] of [...all, [NAMES.staticRunner, staticRunner && meshPortOf(staticRunner)] as const])
    if (port) byPort.set(port, [...(byPort.get(port) ?? []), name]);
  return byPort;
}

function runnersNamed(operator: "In" | "NotIn", values: string[]): Peer {
  const matchExpressions = values.length > 0 ? [{ key: INSTANCE_LABEL, operator, values }] : [];
  return { podSelector: compact({ ...RUNNER.podSelector, matchExpressions }) };
}

function intoMeshRunners(parts: Parts): Specs {
  return Object.fromEntries(
    [...meshRunnersOf(parts)].map(([port, names]) => [
      `${NAMES.staticRunner}-mesh-${port}`,
      admit(runnersNamed("In", names), [[CONTROL_PLANE], [port]]),
    ]),
  );
}

function allFlows(namespace: string, config: NetworkPoliciesConfig, parts: Parts, proxy?: string): Specs {
  const { spec } = parts.controlPlane;
  const runners = [...Object.values(parts.runners), ...(parts.staticRunner ? [parts.staticRunner] : [])];
  const meshRunners = meshRunnersOf(parts);

  const apiServer = to([config.apiServer, [443, 6443]]);
  const dataSources = config.dataSources ?? [{ to: OUTSIDE }];
  const storeUrl = `${spec.objectStoreTls ? "https" : "http"}://${spec.objectStoreEndpoint}`;
  const serversOf = (specs: WorkloadSpec[]): Server[] =>
    [
      proxy,
      parts.objectStore ? undefined : storeUrl,
      ...specs.flatMap(({ env, embeddingUrl }) => [embeddingUrl, ...URL_VARIABLES.map((name) => literalOf(env, name))]),
    ].flatMap((url) => serverAt(url, namespace));
  const fromBackends = (specs: WorkloadSpec[]): Egress[] => [
    apiServer,
    ...(parts.objectStore ? [to([[STORE], [PORTS.store]])] : []),
    ...new Map(serversOf(specs).map((server) => [JSON.stringify(server), to([server.peers, [server.port]])])).values(),
  ];
  // The default deny covers the namespace's other pods too, such as a store of the user's own.
  const vault = serverAt(parts.backup?.url, namespace);
  const ofStore = [CONTROL_PLANE, RUNNER, ...(parts.backup ? [BACKUP] : [])];
  const nearPorts = [...serversOf([spec, ...runners]), ...vault].flatMap(({ isNear, port }) => (isNear ? port : []));
  const ownApps = [
    NAMES.sleeve,
    NAMES.operator,
    NAMES.backend,
    BUNDLED_STORE_APP,
    ...(parts.backup ? [NAMES.backup] : []),
  ];
  const neighbours = { podSelector: { matchExpressions: [{ key: APP_LABEL, operator: "NotIn", values: ownApps }] } };
  // Without REQUIRE_RUNNER_ISOLATION, the control plane queries SQL sources itself when its runner is down.
  const isIsolated = literalOf(spec.env, "REQUIRE_RUNNER_ISOLATION") === "true";

  const allow = (peer: Peer, ingress: Flow[], egress: Egress[]): k8s.V1NetworkPolicySpec =>
    compact({ ...admit(peer, ...ingress), policyTypes: BOTH_WAYS, egress: [toDns(config), ...egress] });
  return {
    [NAMES.sleeve]: allow(
      SLEEVE,
      [[config.edge, [PORTS.sleeve]]],
      [to([[CONTROL_PLANE], [meshPortOf(spec) ?? PORTS.server]])],
    ),
    [NAMES.controlPlane]: allow(CONTROL_PLANE, intoControlPlane(parts, config.edge), [
      to([[CONTROL_PLANE], [PORTS.raft]]),
      to([[RUNNER], [PORTS.runner, ...meshRunners.keys()]]),
      ...fromBackends([spec]),
      ...(isIsolated ? [] : dataSources),
    ]),
    [NAMES.staticRunner]: allow(RUNNER, [], [...fromBackends(runners), ...dataSources]),
    [`${NAMES.staticRunner}-plain`]: admit(runnersNamed("NotIn", [...meshRunners.values()].flat()), [
      [CONTROL_PLANE],
      [PORTS.runner],
    ]),
    ...intoMeshRunners(parts),
    ...(parts.operator && {
      [NAMES.operator]: allow(
        OPERATOR,
        [[config.metrics ?? [inNamespace("monitoring")], [OPERATOR_PORT]]],
        [apiServer],
      ),
    }),
    ...(parts.objectStore && { [NAMES.objectStore]: allow(STORE, [[ofStore, [PORTS.store]]], []) }),
    ...(nearPorts.length > 0 && { "face-neighbours": admit(neighbours, [ofStore, nearPorts]) }),
    ...(parts.backup && {
      [NAMES.backup]: allow(
        BACKUP,
        [],
        [
          ...fromBackends([]),
          ...toVault(parts.backup, "roleArn", namespace),
          ...(parts.backup.notify?.length ? [to([OUTSIDE, [443]])] : []),
        ],
      ),
    }),
    ...Object.fromEntries(Object.entries(config.extra ?? {}).map(([name, policy]) => [`extra-${name}`, policy])),
    [DEFAULT_DENY]: { podSelector: {}, policyTypes: BOTH_WAYS },
  };
}

/** The egress rules to the backup store and, under workload identity, to the source of `role`'s credentials. */
export function toVault(
  { url, region, workloadIdentity }: BackupSettings,
  role: "roleArn" | "readerRoleArn",
  namespace: string,
): Egress[] {
  const urls = [url, ...(workloadIdentity ? credentialUrlsOf(region, workloadIdentity[role]) : [])];
  return urls.flatMap((text) => serverAt(text, namespace)).map(({ peers, port }) => to([peers, [port]]));
}

interface Server {
  peers: Peer[];
  port: number;
  /** Whether the server may be in the installation's own namespace. */
  isNear?: boolean;
}

/** A policy cannot name a host, so a host name becomes every peer that DNS may resolve it to. */
export function serverAt(text: string | undefined, namespace: string): Server[] {
  const url = URL.parse(text ?? "");
  if (!url?.hostname) return [];
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
  if (isIP(host)) return [{ peers: [{ ipBlock: { cidr: `${host}/${isIP(host) === 4 ? 32 : 128}` } }], port }];
  const { namespaces, mayBeOutside } = possibleNamespacesOf(host, namespace);
  const peers = [...namespaces.map(inNamespace), ...(mayBeOutside ? OUTSIDE : [])];
  return [{ peers, port, isNear: namespaces.includes(namespace) }];
}
