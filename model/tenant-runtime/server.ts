import type { Manifest } from "../kube/manifest.ts";
import { budgetsFor, buildDeployment, buildService } from "../kube/objects.ts";
import { NO_DOWNTIME } from "../pod/availability.ts";
import { sized } from "../pod/hardening.ts";
import { overrideResources } from "../pod/resources.ts";
import type { RuntimeConfig } from "./config.ts";
import { NAMES } from "./contract.ts";
import { imageOfPart } from "./images.ts";
import { buildServerPod } from "./server-pod.ts";
import { buildSettingsMap } from "./settings-map.ts";

/** The base Deployment of the user's application. No router sends to it. */
export function buildServer(config: RuntimeConfig): Manifest[] {
  const { tenantRuntime: values, imagePullSecrets } = config;
  const { replicas, service, config: serverConfig } = values.server;
  const identity = { app: NAMES.server, name: NAMES.server, namespace: values.namespace };
  const { configMap, envFrom, annotations } = buildSettingsMap(identity, values, "server", {
    GRPC_PORT: serverConfig.grpcPort,
  });
  const resources = overrideResources(sized(["100m", "128Mi"], ["500m", "256Mi"]), values.server.resources);
  const options = { ...imageOfPart(config, "server"), imagePullSecrets, port: serverConfig.grpcPort, resources };
  const internal = buildService(identity, [{ name: "grpc", port: service.port, targetPort: "grpc" }]);
  return [
    configMap,
    { ...internal, spec: { ...(internal.spec as object), type: service.type } },
    ...budgetsFor(identity, replicas),
    buildDeployment(identity, buildServerPod(options, { envFrom }), { replicas, strategy: NO_DOWNTIME }, annotations),
  ];
}
