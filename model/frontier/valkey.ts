/** A one-pod Valkey for Frontlas, behind a generated password. */
import type { Manifest } from "../kube/manifest.ts";
import { buildClaim, buildDeployment, buildService } from "../kube/objects.ts";
import { fromSecret } from "../pod/env.ts";
import { confined, runAsVolumeOwner, sized } from "../pod/hardening.ts";
import { imageFields, pullSecretRefs, type Pulling } from "../pod/image.ts";
import { overrideResources, schedulingOf } from "../pod/resources.ts";
import type { ValkeyConfig } from "./config.ts";
import type { RedisSpec } from "./spec.ts";

const PORT = 6379;
const USER = 999;
const DATA = "/data";

export const VALKEY_APP = "valkey";
export const PASSWORD_KEY = "password";

export interface ValkeyOptions extends ValkeyConfig, Pulling {
  /** The name of its Deployment, Service, claim and Secret. */
  name: string;
  namespace: string;
}

export function redisSpecOf({ name }: Pick<ValkeyOptions, "name">): RedisSpec {
  return { addrs: [`${name}:${PORT}`], redisType: "standalone", passwordSecret: { name, key: PASSWORD_KEY } };
}

export function buildValkey(options: ValkeyOptions): Manifest[] {
  const { name, namespace, persistence } = options;
  const identity = { app: VALKEY_APP, name, namespace };
  const container = {
    name: "valkey",
    ...imageFields(options.image, options),
    // The kubelet fills in the password, and Valkey then overwrites the arguments that `ps` shows.
    command: ["valkey-server", "--requirepass", "$(PASSWORD)"],
    args: ["--dir", DATA, "--save", "", "--appendonly", persistence ? "yes" : "no"],
    env: [fromSecret("PASSWORD", name, PASSWORD_KEY)],
    ports: [{ name: "redis", containerPort: PORT, protocol: "TCP" }],
    readinessProbe: { tcpSocket: { port: PORT }, periodSeconds: 2, timeoutSeconds: 5 },
    resources: overrideResources(sized(["20m", "32Mi"], ["1", "512Mi"]), options.resources),
    securityContext: confined({ readOnlyRootFilesystem: true }),
    volumeMounts: [{ name: "data", mountPath: DATA }],
  };
  const pod = {
    securityContext: runAsVolumeOwner(USER),
    containers: [container],
    volumes: [
      {
        name: "data",
        ...(persistence ? { persistentVolumeClaim: { claimName: name } } : { emptyDir: { sizeLimit: options.size } }),
      },
    ],
    imagePullSecrets: pullSecretRefs(options),
    ...schedulingOf(options),
  };
  return [
    ...(persistence ? [buildClaim(identity, name, options.size, options.storageClassName)] : []),
    buildService(identity, [{ name: "redis", port: PORT, targetPort: PORT }]),
    buildDeployment(identity, pod, { replicas: 1, strategy: { type: "Recreate" } }),
  ];
}
