import type { Manifest } from "../kube/manifest.ts";
import { buildDeployment, buildService } from "../kube/objects.ts";
import { podRulesOf } from "../plan/house.ts";
import { literals } from "../pod/env.ts";
import type { Bundler } from "../pod/program.ts";
import { overrideResources } from "../pod/resources.ts";
import { canonicalJson } from "../values/digest.ts";
import { buildControllerAccess } from "./access.ts";
import type { RuntimeConfig } from "./config.ts";
import { DEFAULTS, dnsSuffixOf, NAMES, PORTS } from "./contract.ts";
import { imageOfPart } from "./images.ts";
import { buildProgramPod } from "./program-pod.ts";
import { buildSettingsMap } from "./settings-map.ts";

type Variables = Record<string, string | number | undefined>;

export function buildController(config: RuntimeConfig, bundle: Bundler): Manifest[] {
  const { tenantRuntime: values } = config;
  const { namespace, vendorImages } = values;
  const identity = { app: NAMES.controller, name: NAMES.controller, namespace };
  const variables = { ...chartVariables(config), ...(!vendorImages && ownVariables(config)) };
  const { configMap, envFrom, annotations } = buildSettingsMap(identity, values, "controller", variables);
  const { pod, bundles } = buildProgramPod(config, "controller", bundle, {
    envFrom,
    // The image may be unknown in a preview, so it stays out of the ConfigMap and its digest.
    env: literals({ TENANT_POD_IMAGE: imageOfPart(config, "tenantPod").image }),
    ports: vendorImages ? [] : [{ name: "grpc", containerPort: PORTS.grpc, protocol: "TCP" }],
  });
  const service = buildService(identity, [
    { name: "grpc", port: PORTS.grpc, targetPort: "grpc" },
    { name: "metrics", port: PORTS.health, targetPort: "metrics" },
  ]);
  const fields = { replicas: values.controller.replicas, strategy: { type: "Recreate" } };
  return [
    ...buildControllerAccess(values),
    configMap,
    ...bundles,
    ...(vendorImages ? [] : [service]),
    buildDeployment(identity, pod, fields, annotations),
  ];
}

function chartVariables({ tenantRuntime: values }: RuntimeConfig): Variables {
  const { namespace, vendorImages, tenantPod } = values;
  const { requests, limits } = overrideResources(DEFAULTS.tenantResources, tenantPod.resources);
  const idle = tenantPod.idleTimeoutSeconds;
  return {
    GRPC_PORT: vendorImages ? values.router.config.tenantGRPCPort : PORTS.grpc,
    IDENTITY_GRPC_ADDR: values.controller.config.identityGRPCAddr,
    TENANT_POD_CPU_REQUEST: requests.cpu,
    TENANT_POD_CPU_LIMIT: limits.cpu,
    TENANT_POD_MEMORY_REQUEST: requests.memory,
    TENANT_POD_MEMORY_LIMIT: limits.memory,
    K8S_NAMESPACE: namespace,
    K8S_DNS_SUFFIX: values.router.config.k8sDNSSuffix ?? dnsSuffixOf(namespace),
    IDLE_TIMEOUT_MINUTES: vendorImages && idle !== DEFAULTS.idleTimeoutSeconds ? idle / 60 : "",
  };
}

function ownVariables(config: RuntimeConfig): Variables {
  const { tenantPod, lifecycle, server, router } = config.tenantRuntime;
  const rules = podRulesOf(config.pods);
  return {
    TENANT_POD_PULL_POLICY: imageOfPart(config, "tenantPod").imagePullPolicy,
    TENANT_POD_PULL_SECRETS: config.imagePullSecrets.join(),
    TENANT_POD_RULES: rules && canonicalJson(rules),
    TENANT_POD_LOG_LEVEL: server.config.logLevel,
    TENANT_POD_ENV: server.config.env,
    TENANT_GRPC_PORT: router.config.tenantGRPCPort,
    MAX_TENANTS: lifecycle.maxTenants,
    WAKE_TIMEOUT_SECONDS: lifecycle.wakeTimeoutSeconds,
    LAST_SEEN_SECONDS: lifecycle.lastSeenSeconds,
    IDLE_TIMEOUT_SECONDS: tenantPod.idleTimeoutSeconds,
    IDLE_SWEEP_SECONDS: lifecycle.idleSweepSeconds,
    REMOVE_AFTER_SECONDS: lifecycle.removeAfterSeconds,
    REMOVAL_SWEEP_SECONDS: lifecycle.removalSweepSeconds,
  };
}
