/** Edge TLS. Frontier reads it only from its config file, so mounting the Secrets alone would not enable it. */
import type { V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { stringify } from "yaml";
import type { Manifest } from "../kube/manifest.ts";
import { digestOf } from "../values/digest.ts";
import { CONFIG_FILE, DEFAULT_PORTS, TLS_SECRETS, workloadName } from "./contract.ts";
import type { Resolved, TlsCopy } from "./resolve.ts";

const CONFIG_VOLUME = "config";
const OWNER_AND_GROUP_READ = 0o640;

/** The file replaces the image's own, so it repeats those settings. Variables then override the two ports. */
function buildConfigFile(mtls: boolean): string {
  const { certificateKeySecretRef: pair, caCertificateSecretRef: ca } = TLS_SECRETS;
  const listen = (port: number): object => ({ network: "tcp", addr: `0.0.0.0:${port}` });
  const tls = {
    enable: true,
    mtls,
    certs: [{ cert: `${pair.mountPath}/tls.crt`, key: `${pair.mountPath}/tls.key` }],
    ca_certs: mtls ? [`${ca.mountPath}/ca.crt`] : undefined,
  };
  return stringify({
    servicebound: { listen: listen(DEFAULT_PORTS.servicebound) },
    edgebound: { listen: { ...listen(DEFAULT_PORTS.edgebound), tls }, edgeid_alloc_when_no_idservice_on: true },
  });
}

/** The ConfigMap is named after its content, so a pod that restarts in a rollout finds the file for its mounts. */
export function buildConfigMap({ name, namespace, tlsCopies }: Resolved): Manifest | undefined {
  if (tlsCopies.length === 0) return undefined;
  const file = buildConfigFile(tlsCopies.some(({ field }) => field === "caCertificateSecretRef"));
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `${workloadName(name, "frontier")}-config-${digestOf(file, 10)}`, namespace },
    data: { [CONFIG_FILE.name]: file },
  };
}

/** Copies only the keys that Frontier reads, so no pod gets a CA's key. Without `source` the values are empty. */
export function buildTlsCopy(
  { name, type, keys }: TlsCopy,
  namespace: string,
  source: Readonly<Record<string, string>> = {},
): Manifest {
  const data = Object.fromEntries(keys.map((key) => [key, source[key] ?? ""]));
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, type, data };
}

export function buildTlsMounts(cluster: Resolved): { volumes: V1Volume[]; volumeMounts: V1VolumeMount[] } {
  const configMap = buildConfigMap(cluster);
  if (!configMap) return { volumes: [], volumeMounts: [] };
  return {
    volumes: [
      ...cluster.tlsCopies.map(({ volume, name }) => ({
        name: volume,
        secret: { secretName: name, defaultMode: OWNER_AND_GROUP_READ },
      })),
      { name: CONFIG_VOLUME, configMap: { name: configMap.metadata.name } },
    ],
    volumeMounts: [
      ...cluster.tlsCopies.map(({ volume, mountPath }) => ({ name: volume, mountPath, readOnly: true })),
      { name: CONFIG_VOLUME, mountPath: CONFIG_FILE.directory, readOnly: true },
    ],
  };
}
