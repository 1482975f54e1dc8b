import type { V1Node, V1Pod, V1PodList } from "@kubernetes/client-node";
import { mkdirSync } from "node:fs";
import { NODE_NAME } from "./addresses.ts";
import type { Admin } from "./admin.ts";
import { until } from "./until.ts";

const NODE = `/api/v1/nodes/${NODE_NAME}`;
const VOLUMES = 60;
const RESUME_MS = 90_000;

/**
 * After a restart, etcd still says that the node and its pods are Ready. This takes that back, before the kubelet
 * starts, and gives the uids of the pods concerned.
 */
export async function forgetReadiness(admin: Admin): Promise<Set<string | undefined>> {
  const pods = (await admin.get<V1PodList>("/api/v1/pods")).items.filter(isReady);
  const status = { conditions: [{ type: "Ready", status: "False" }] };
  for (const { metadata: { namespace = "", name = "" } = {} } of pods) {
    await admin.send("PATCH", `/api/v1/namespaces/${namespace}/pods/${name}/status`, { status }, 404);
  }
  await admin.send("PATCH", `${NODE}/status`, { status }, 404);
  return new Set(pods.map((pod) => pod.metadata?.uid));
}

/** Waits until a pod can be created and scheduled. */
export async function awaitNode(admin: Admin): Promise<void> {
  await until("the node to be Ready", async () => {
    const node = await admin.get<V1Node>(NODE);
    return isReady(node) && !node.spec?.taints?.some(({ key }) => key === "node.kubernetes.io/not-ready");
  });
  await until("the controller manager", () => admin.send("GET", "/api/v1/namespaces/default/serviceaccounts/default"));
}

/** Gives these pods time to be Ready again. One that is not is its owner's problem, and does not fail the sandbox. */
export async function awaitPods(admin: Admin, uids: Set<string | undefined>): Promise<void> {
  const resumed = async (): Promise<boolean> =>
    (await admin.get<V1PodList>("/api/v1/pods")).items.every((pod) => !uids.has(pod.metadata?.uid) || isReady(pod));
  await until("the pods to be Ready again", resumed, RESUME_MS).catch(console.error);
}

/** A default class that binds on first use, as clouds' do. There is no provisioner: each volume serves one claim. */
export async function createStorage(admin: Admin): Promise<void> {
  const storageClass = {
    metadata: { name: "local", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    provisioner: "kubernetes.io/no-provisioner",
    volumeBindingMode: "WaitForFirstConsumer",
  };
  await admin.send("POST", "/apis/storage.k8s.io/v1/storageclasses", storageClass, 409);

  const onThisNode = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [NODE_NAME] }] };
  for (let index = 1; index <= VOLUMES; index++) {
    const name = `local-${index}`;
    const path = `/var/lib/volumes/${index}`;
    mkdirSync(path, { recursive: true });
    const spec = {
      storageClassName: storageClass.metadata.name,
      capacity: { storage: "20Gi" },
      accessModes: ["ReadWriteOnce"],
      local: { path },
      nodeAffinity: { required: { nodeSelectorTerms: [onThisNode] } },
    };
    await admin.send("POST", "/api/v1/persistentvolumes", { metadata: { name }, spec }, 409);
  }
}

function isReady(object: V1Node | V1Pod): boolean {
  return object.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}
