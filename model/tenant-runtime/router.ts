import type { Manifest } from "../kube/manifest.ts";
import { budgetsFor, buildDeployment, buildService } from "../kube/objects.ts";
import { NO_DOWNTIME, PRE_STOP_DELAY, spreadOverNodes } from "../pod/availability.ts";
import type { Bundler } from "../pod/program.ts";
import { buildRouterAccess } from "./access.ts";
import type { RuntimeConfig } from "./config.ts";
import { dnsSuffixOf, NAMES, PORTS } from "./contract.ts";
import { buildProgramPod } from "./program-pod.ts";
import { buildSettingsMap } from "./settings-map.ts";

export function buildRouter(config: RuntimeConfig, bundle: Bundler): Manifest[] {
  const { tenantRuntime: values } = config;
  const { namespace, vendorImages, lifecycle } = values;
  const { replicas, config: routerConfig } = values.router;
  const identity = { app: NAMES.router, name: NAMES.router, namespace };
  const { configMap, envFrom, annotations } = buildSettingsMap(identity, values, "router", {
    ROUTER_HTTP_PORT: routerConfig.httpPort,
    IDENTITY_GRPC_ADDR: routerConfig.identityGRPCAddr,
    TENANT_GRPC_PORT: routerConfig.tenantGRPCPort,
    K8S_NAMESPACE: namespace,
    K8S_DNS_SUFFIX: routerConfig.k8sDNSSuffix ?? dnsSuffixOf(namespace),
    ...(!vendorImages && {
      WAKE_TIMEOUT_SECONDS: lifecycle.wakeTimeoutSeconds,
      LAST_SEEN_SECONDS: lifecycle.lastSeenSeconds,
    }),
  });
  const { pod, bundles } = buildProgramPod(config, "router", bundle, {
    envFrom,
    ports: [{ name: "http", containerPort: routerConfig.httpPort, protocol: "TCP" }],
    lifecycle: PRE_STOP_DELAY,
    // The vendor names no probe path.
    ...(vendorImages && { readinessProbe: { tcpSocket: { port: routerConfig.httpPort }, periodSeconds: 3 } }),
  });
  const topologySpreadConstraints = spreadOverNodes(identity);
  const http = { name: "http", port: routerConfig.httpPort, targetPort: "http" };
  const metrics = { name: "metrics", port: PORTS.health, targetPort: "metrics" };
  return [
    ...buildRouterAccess(values),
    configMap,
    ...bundles,
    buildService(identity, vendorImages ? [http] : [{ ...http, appProtocol: "kubernetes.io/h2c" }, metrics]),
    ...budgetsFor(identity, replicas),
    buildDeployment(identity, { ...pod, topologySpreadConstraints }, { replicas, strategy: NO_DOWNTIME }, annotations),
  ];
}
