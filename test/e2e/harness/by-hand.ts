/** An installation made with kubectl alone, for the operator's tests. */
import { randomBytes } from "node:crypto";
import { createCa } from "../../../lib/pki/certificates.ts";
import { bundleOwnProgram } from "../../../lib/programs.ts";
import { FACE_KINDS } from "../../../model/face/kinds.ts";
import { buildObjectStore } from "../../../model/face/object-store.ts";
import { buildOperator } from "../../../model/face/operator.ts";
import { buildCrd } from "../../../model/kube/crd.ts";
import { buildNamespace, type PodSecurity } from "../../../model/kube/objects.ts";
import { IMAGE_TAGS } from "../../../sandbox/images/tags.ts";
import { Namespace, SMALL } from "./namespace.ts";

export const CP = "cp/face-control-plane";
export const INFERENCE_URL = "http://model-router.inference:8080";

/** No store to wait for and no probes, for tests that are about neither. */
export const QUICK = { probes: { disabled: true }, terminationGracePeriodSeconds: 5 };
export const NO_STORE = { ...QUICK, objectStoreEndpoint: "" };

function resource(kind: string, name: string, spec: object) {
  const fullSpec = { image: IMAGE_TAGS.backend, resources: SMALL, ...spec };
  return { apiVersion: "runink.org/v1alpha1", kind, metadata: { name }, spec: fullSpec };
}

export const controlPlane = (spec: object = {}, name = "face-control-plane") =>
  resource("ControlPlane", name, { tenant: "acme", ...spec });
export const runner = (name: string, spec: object = {}) => resource("FaceInstance", name, { tenant: "acme", ...spec });

export async function putMeshCa(namespace: Namespace, days = 30, now = new Date()) {
  const { cert, key } = await createCa({ commonName: "test", days, now });
  await namespace.putSecret("core-mesh-ca", { MESH_CA_CERT: cert, MESH_CA_KEY: key });
}

export interface Prerequisites {
  store?: boolean;
  /** False leaves out the operator's pod, for a test that runs the operator itself. */
  operator?: boolean;
  podSecurity?: PodSecurity;
}

/** Everything but the custom resources. */
export async function prepare(
  namespace: Namespace,
  { store = false, operator = true, podSecurity = "privileged" }: Prerequisites = {},
) {
  const common = { namespace: namespace.name, imagePullPolicy: "IfNotPresent" } as const;
  const operatorObjects = buildOperator(
    { ...common, image: IMAGE_TAGS.node, inferenceUrl: INFERENCE_URL },
    bundleOwnProgram,
  );
  await namespace.apply(...FACE_KINDS.map(buildCrd), buildNamespace(namespace.name, podSecurity));
  await namespace.kubectl("wait", "--for=condition=Established", "crd", "--all");
  await putMeshCa(namespace);
  if (store) {
    const key = () => randomBytes(16).toString("hex");
    await namespace.putSecret("objectstore-creds", { "access-key": key(), "secret-key": key() });
    await namespace.apply(
      ...buildObjectStore({ ...common, image: IMAGE_TAGS.objectStore, nodeImage: IMAGE_TAGS.node, size: "1Gi" }),
    );
  }
  await namespace.apply(...operatorObjects.filter(({ kind }) => operator || kind !== "Deployment"));
  if (operator) await namespace.kubectl("rollout", "status", "deployment", "--timeout=120s");
}

export async function envOf(namespace: Namespace, workload: string) {
  const { env } = (await namespace.get(`deployment/${workload}`)).spec.template.spec.containers[0];
  return Object.fromEntries(env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom.secretKeyRef?.name]));
}

/** Reads the operator's metrics through the API server's proxy. */
export async function metricsOf(namespace: Namespace) {
  const pod = await namespace.podOf("face-operator");
  return namespace.kubectl(
    "get",
    "--raw",
    `/api/v1/namespaces/${namespace.name}/pods/${pod.metadata.name}:8080/proxy/metrics`,
  );
}

export function sumOf(metrics: string, series: RegExp) {
  return metrics
    .split("\n")
    .filter((line) => series.test(line))
    .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

export async function writesOf(namespace: Namespace) {
  return sumOf(await metricsOf(namespace), /^rest_client_requests_total\{.*method="(?!GET)/);
}
