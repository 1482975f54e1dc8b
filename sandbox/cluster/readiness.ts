import type { V1Node, V1Pod, V1PodList } from "@kubernetes/client-node";
import { mkdirSync } from "node:fs";
import { NETWORK_VOLUMES, NODE_NAME } from "./addresses.ts";
import type { Admin } from "./admin.ts";
import type { Launch } from "./protocol.ts";
import { until } from "./until.ts";

const VOLUMES = 60;
const RESUME_MS = 90_000;

/**
 * After a restart, etcd still says that the node and its pods are Ready. This takes that back, before the kubelet
 * starts, and gives the uids of the pods concerned.
 */
export async function forgetReadiness(admin: Admin, node: string): Promise<Set<string | undefined>> {
  const pods = (await admin.get<V1PodList>(`/api/v1/pods?fieldSelector=spec.nodeName=${node}`)).items.filter(isReady);
  const status = { conditions: [{ type: "Ready", status: "False" }] };
  for (const { metadata: { namespace = "", name = "" } = {} } of pods) {
    await admin.send("PATCH", `/api/v1/namespaces/${namespace}/pods/${name}/status`, { status }, 404);
  }
  await admin.send("PATCH", `/api/v1/nodes/${node}/status`, { status }, 404);
  return new Set(pods.map((pod) => pod.metadata?.uid));
}

/** Waits until a pod can be created and scheduled. */
export async function awaitNode(admin: Admin, name: string): Promise<void> {
  await until("the node to be Ready", async () => {
    const node = await admin.get<V1Node>(`/api/v1/nodes/${name}`);
    return isReady(node) && !node.spec?.taints?.some(({ key }) => /not-ready|unreachable/.test(key));
  });
  await until("the controller manager", () => admin.send("GET", "/api/v1/namespaces/default/serviceaccounts/default"));
}

/** Gives these pods time to be Ready again. One that is not is its owner's problem, and does not fail the sandbox. */
export async function awaitPods(admin: Admin, uids: Set<string | undefined>): Promise<void> {
  const resumed = async (): Promise<boolean> =>
    (await admin.get<V1PodList>("/api/v1/pods")).items.every((pod) => !uids.has(pod.metadata?.uid) || isReady(pod));
  await until("the pods to be Ready again", resumed, RESUME_MS).catch(console.error);
}

/** The class `local` is the default, and its volumes are on the first node. A second node brings the class `network`. */
export function createStorage(admin: Admin, { node }: Launch): Promise<void> {
  const key = "kubernetes.io/hostname";
  return node.name === NODE_NAME
    ? createClass(admin, "local", "/var/lib/volumes", { key, operator: "In", values: [NODE_NAME] })
    : createClass(admin, "network", NETWORK_VOLUMES, { key, operator: "Exists" });
}

/** A class binds on first use, as clouds' do. There is no provisioner: each volume serves one claim. */
async function createClass(admin: Admin, name: string, folder: string, onNodes: object): Promise<void> {
  const storageClass = {
    metadata: { name, annotations: { "storageclass.kubernetes.io/is-default-class": String(name === "local") } },
    provisioner: "kubernetes.io/no-provisioner",
    volumeBindingMode: "WaitForFirstConsumer",
  };
  await admin.send("POST", "/apis/storage.k8s.io/v1/storageclasses", storageClass, 409);

  for (let index = 1; index <= VOLUMES; index++) {
    const path = `${folder}/${index}`;
    mkdirSync(path, { recursive: true });
    const spec = {
      storageClassName: name,
      capacity: { storage: "20Gi" },
      accessModes: ["ReadWriteOnce"],
      local: { path },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onNodes] }] } },
    };
    await admin.send("POST", "/api/v1/persistentvolumes", { metadata: { name: `${name}-${index}` }, spec }, 409);
  }
}

function isReady(object: V1Node | V1Pod): boolean {
  return object.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}
