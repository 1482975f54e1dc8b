/** A one-pod S3 store for development, under the name that FACE expects. It keeps one copy and has no backup. */
import type { V1Container } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { buildClaim, buildDeployment, buildService } from "../kube/objects.ts";
import { fromSecret, literals } from "../pod/env.ts";
import { confined, runAsVolumeOwner, sized } from "../pod/hardening.ts";
import { imageFields, pullSecretRefs, type Pulling } from "../pod/image.ts";
import { DEFAULT_NODE_IMAGE } from "../pod/program.ts";
import { overrideResources } from "../pod/resources.ts";
import type { Resources } from "../values/fields.ts";
import { parseQuantity } from "../values/quantity.ts";
import { NAMES, PORTS, SECRETS } from "./contract.ts";

export const BUNDLED_STORE_APP = "face-bundled-store";

export interface ObjectStoreOptions extends Pulling {
  namespace: string;
  /** A SeaweedFS image. */
  image: string;
  /** The image that runs the credentials step and the relay. */
  nodeImage?: string;
  size: string;
  storageClassName?: string;
  resources?: Resources;
}

const LOOPBACK_PORT = 9001;
const CREDENTIALS = "/config/s3.json";
const CONFIG_MOUNT = { name: "config", mountPath: "/config" };

const VOLUME_MIB = 64;

const WEED = [
  ...["weed", "server", "-dir=/data", "-ip=127.0.0.1"],
  ...["-s3", `-s3.port=${LOOPBACK_PORT}`, `-s3.config=${CREDENTIALS}`, "-s3.port.iceberg=0", "-s3.iam=false"],
  ...["-master.peers=none", "-master.telemetry=false", `-master.volumeSizeLimitMB=${VOLUME_MIB}`],
];

/** SeaweedFS logs an access key that it finds in its environment, so it gets the keys in a file. */
const WRITE_CREDENTIALS = `
const credentials = [{ accessKey: process.env.ACCESS_KEY, secretKey: process.env.SECRET_KEY }];
const identities = [{ name: "face", credentials, actions: ["Admin"] }];
fs.writeFileSync("${CREDENTIALS}", JSON.stringify({ identities }));`;

/** Beside its S3 port SeaweedFS opens one that checks no signature, so it stays on loopback behind this relay. */
const RELAY = `
net.createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
  const store = net.connect({ host: "127.0.0.1", port: ${LOOPBACK_PORT}, allowHalfOpen: true, noDelay: true });
  stream.pipeline(client, store, client, () => {});
}).listen(${PORTS.store});
process.on("SIGTERM", () => process.exit());`;

/** Gives enough SeaweedFS volumes to fill the claim, even though each bucket has a partly filled one. */
function volumesFor(size: string): number {
  return Math.max(100, Math.ceil(parseQuantity(size) / 1000 / 2 ** 20 / VOLUME_MIB) + 20);
}

export function buildObjectStore(options: ObjectStoreOptions): Manifest[] {
  const name = NAMES.objectStore;
  const identity = { app: BUNDLED_STORE_APP, name, namespace: options.namespace };
  const { sharedStore } = SECRETS;
  const securityContext = confined({ readOnlyRootFilesystem: true });
  const script = (step: string, text: string): V1Container => ({
    name: step,
    ...imageFields(options.nodeImage ?? DEFAULT_NODE_IMAGE, options),
    command: ["node", "-e", text],
    resources: sized(["10m", "32Mi"], ["1", "256Mi"]),
    securityContext,
  });
  const credentials = {
    ...script("credentials", WRITE_CREDENTIALS),
    env: [
      fromSecret("ACCESS_KEY", sharedStore.name, sharedStore.accessKey),
      fromSecret("SECRET_KEY", sharedStore.name, sharedStore.secretKey),
    ],
    volumeMounts: [CONFIG_MOUNT],
  };
  const relay = {
    ...script("relay", RELAY),
    ports: [{ name: "s3", containerPort: PORTS.store, protocol: "TCP" }],
    readinessProbe: { httpGet: { path: "/healthz", port: PORTS.store }, periodSeconds: 2, timeoutSeconds: 5 },
  };
  const store = {
    name: "store",
    ...imageFields(options.image, options),
    command: [...WEED, `-volume.max=${volumesFor(options.size)}`, "-volume.preStopSeconds=0"],
    env: literals({ WEED_MASTER_VOLUME_GROWTH_COPY_1: 1 }),
    resources: overrideResources(sized(["20m", "128Mi"], ["1", "1Gi"]), options.resources),
    securityContext,
    volumeMounts: [{ name: "data", mountPath: "/data" }, { name: "tmp", mountPath: "/tmp" }, CONFIG_MOUNT],
  };
  const pod = {
    securityContext: runAsVolumeOwner(1000),
    initContainers: [credentials],
    containers: [store, relay],
    // After any write SeaweedFS ignores SIGTERM for 30 s, though it has nothing left to flush.
    terminationGracePeriodSeconds: 2,
    volumes: [
      { name: "data", persistentVolumeClaim: { claimName: name } },
      { name: "tmp", emptyDir: { sizeLimit: "1Gi" } },
      { name: CONFIG_MOUNT.name, emptyDir: { medium: "Memory", sizeLimit: "1Mi" } },
    ],
    imagePullSecrets: pullSecretRefs(options),
  };
  return [
    buildClaim(identity, name, options.size, options.storageClassName),
    buildService(identity, [{ name: "s3", port: PORTS.store, targetPort: PORTS.store }]),
    buildDeployment(identity, pod, { replicas: 1, strategy: { type: "Recreate" } }),
  ];
}
