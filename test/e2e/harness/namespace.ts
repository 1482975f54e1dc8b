import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { KubeClient } from "../../../lib/kube/client.ts";
import * as types from "../../../lib/kube/types.ts";
import { until } from "../../../sandbox/cluster/until.ts";
import { command, succeeds } from "../../support/command.ts";
import { sandbox } from "./sandbox.ts";

/** Requests small enough for many backends on two cores. */
export const SMALL = { requests: { cpu: "20m", memory: "64Mi" } };

/** These kinds are read without kubectl, which takes a hundred times the CPU and would run again and again in a wait. */
const POLLED = {
  pod: types.PODS,
  deployment: types.DEPLOYMENTS,
  service: types.SERVICES,
  secret: types.SECRETS,
  configmap: types.CONFIG_MAPS,
  event: types.EVENTS,
  pvc: types.CLAIMS,
  cp: { apiVersion: "runink.org/v1alpha1", plural: "controlplanes" },
  fi: { apiVersion: "runink.org/v1alpha1", plural: "faceinstances" },
  fc: { apiVersion: "frontier.singchia.io/v1alpha1", plural: "frontierclusters" },
};

/** By the text of its kubeconfig, since a sandbox that starts again has another port. */
const clients = new Map<string, KubeClient>();

function clientOf(kubeconfig: string) {
  const text = readFileSync(kubeconfig, "utf8");
  if (!clients.has(text)) {
    const { clusters, users } = parse(text);
    const { server, "certificate-authority-data": ca } = clusters[0].cluster;
    const options = () => ({ ca: atob(ca), headers: { authorization: `Bearer ${users[0].user.token}` } });
    clients.set(text, new KubeClient({ server, options }, { userAgent: "tests", retries: 2 }));
  }
  return clients.get(text)!;
}

/** As kubectl prints an object. */
const withoutManagers = ({ metadata: { managedFields, ...metadata }, ...object }) => ({ ...object, metadata });

/** A namespace of a test's own, with kubectl pointed at it. */
export class Namespace {
  readonly name: string;
  /** The sandbox that it is on. */
  cluster = sandbox;

  constructor(prefix: string) {
    this.name = `${prefix}-${randomBytes(2).toString("hex")}`;
  }

  tryKubectl(args: string[], input?: string) {
    const { kubeconfig, env } = this.cluster();
    return command("kubectl", ["--kubeconfig", kubeconfig, "--namespace", this.name, ...args], { env, input });
  }

  async kubectl(...args: string[]) {
    return (await succeeds(this.tryKubectl(args))).stdout;
  }

  tryApply(...items: object[]) {
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    return this.tryKubectl(["apply", "--server-side", "--force-conflicts", "--filename=-"], list);
  }

  async apply(...items: object[]) {
    await succeeds(this.tryApply(...items));
  }

  /** Undefined if there is no such object. */
  async get(object: string) {
    const [kind, name] = object.split("/");
    if (POLLED[kind!]) {
      const found = await clientOf(this.cluster().kubeconfig).get({ ...POLLED[kind!], namespace: this.name }, name!);
      return found && withoutManagers(found);
    }
    const json = await this.kubectl("get", object, "--output=json", "--ignore-not-found");
    return json ? JSON.parse(json) : undefined;
  }

  async list(kinds: string, ...filters: string[]) {
    const polled = kinds.split(",").map((kind) => POLLED[kind.replace(/s$/, "")]);
    const labelSelector = /^--selector=(.*)/.exec(filters[0] ?? "")?.[1];
    if (polled.every(Boolean) && filters.length === (labelSelector ? 1 : 0)) {
      const client = clientOf(this.cluster().kubeconfig);
      const lists = polled.map((type) => client.list({ ...type, namespace: this.name }, { labelSelector }));
      return (await Promise.all(lists)).flatMap(({ items }) => items.map(withoutManagers));
    }
    return JSON.parse(await this.kubectl("get", kinds, ...filters, "--output=json")).items;
  }

  patch(object: string, patch: object) {
    return this.kubectl(
      "patch",
      object,
      `--type=${Array.isArray(patch) ? "json" : "merge"}`,
      `--patch=${JSON.stringify(patch)}`,
    );
  }

  create() {
    return this.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: this.name } });
  }

  /** The resources go first and the pods at once, so that the next test does not share the node with them. */
  async remove() {
    await this.tryKubectl(["delete", "namespace", this.name, "--wait=false"]);
    await this.tryKubectl(["delete", "deployments,replicasets,pods", "--all", "--force", "--wait=false"]);
  }

  putSecret(name: string, stringData: Record<string, string>) {
    const data = Object.fromEntries(Object.entries(stringData).map(([key, text]) => [key, btoa(text)]));
    return this.apply({ apiVersion: "v1", kind: "Secret", metadata: { name }, data });
  }

  async secret(name: string): Promise<Record<string, string> | undefined> {
    const secret = await this.get(`secret/${name}`);
    return secret && Object.fromEntries(Object.entries<string>(secret.data).map(([key, text]) => [key, atob(text)]));
  }

  /** Waits until the current generation of a ControlPlane or FaceInstance has this reason, and gives its status. */
  async reaches(resource: string, reason: string, timeoutMs = 120_000) {
    const check = async () => {
      const { metadata, status } = await this.get(resource);
      const ready = status?.conditions?.find(({ type }) => type === "Ready");
      if (status?.observedGeneration === metadata.generation && ready?.reason === reason)
        return { ...status, message: ready.message };
      throw new Error(`it has ${JSON.stringify(ready)}`);
    };
    return until(`${resource} to have the reason ${reason}`, check, timeoutMs);
  }

  async ready(...resources: string[]) {
    for (const resource of resources) await this.reaches(resource, "Available");
  }

  /** By workload, the uids of its pods that are not being deleted. */
  async podIds(): Promise<Record<string, string>> {
    const pods = (await this.list("pods")).filter(({ metadata }) => !metadata.deletionTimestamp);
    const groups = Object.groupBy(pods, ({ metadata }) => metadata.labels["app.kubernetes.io/instance"]);
    return Object.fromEntries(
      Object.entries(groups).map(([name, group]) => [
        name,
        group!
          .map((pod) => pod.metadata.uid)
          .sort()
          .join(),
      ]),
    );
  }

  async podOf(workload: string) {
    return (await this.list("pods", `--selector=app.kubernetes.io/instance=${workload}`)).find(
      (pod) => !pod.metadata.deletionTimestamp,
    );
  }

  /** Changes with any write to what a stack or the operator manages. */
  async versions(kinds = "cp,fi,deployments,services,secrets,configmaps,pvc") {
    const objects = await this.list(kinds);
    return Object.fromEntries(
      objects.map(({ kind, metadata }) => [`${kind}/${metadata.name}`, metadata.resourceVersion]),
    );
  }

  /** Calls a Service. It tries again while the Service has no endpoint yet, so a POST may arrive twice. */
  async call(service: string, port: number, path: string, init?: RequestInit) {
    const url = (await this.cluster().expose(this.name, service, port)) + path;
    const attempt = async () => {
      const response = await fetch(url, {
        ...init,
        headers: { connection: "close" },
        signal: AbortSignal.timeout(20_000),
      });
      const text = await response.text();
      if (response.status >= 502) throw new Error(`${response.status} ${text}`);
      return { status: response.status, text, json: () => JSON.parse(text) };
    };
    return until(`an answer from ${service}${path}`, attempt, 60_000);
  }

  async rows(): Promise<string[]> {
    return (await this.call("face-control-plane", 7100, "/api/rows")).json();
  }

  addRow(body: string) {
    return this.call("face-control-plane", 7100, "/api/rows", { method: "POST", body });
  }
}

/** The workloads that still run, but have lost a pod that they had before. */
export function restartedBetween(before: Record<string, string>, after: Record<string, string>) {
  const hasLostPod = (name: string) => before[name]!.split(",").some((uid) => !after[name]!.includes(uid));
  return Object.keys(before)
    .filter((name) => name in after && hasLostPod(name))
    .sort();
}
