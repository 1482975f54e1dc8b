/** A control plane with its own store and operator, and the things that can happen to it. */
import { AwsClient } from "aws4fetch";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../../sandbox/cluster/until.ts";
import { controlPlane, CP, prepare } from "./by-hand.ts";
import { Namespace } from "./namespace.ts";
import type { TwoNodes } from "./two-nodes.ts";

export const WORKLOAD = "face-control-plane";

/** The objects of a replica, as `<level>/<first>-<last>.ltx`, that each kind of damage takes. */
export const DAMAGE = {
  "every object": (keys: string[]) => keys,
  "its oldest objects": (keys: string[]) => keys.filter((key) => key.includes(`/${"1".padStart(16, "0")}-`)),
  "its newest objects": (keys: string[]) => keys.filter((key) => key.includes("/0000/")).slice(-3),
  "all of level 0": (keys: string[]) => keys.filter((key) => key.includes("/0000/")),
  "every other object": (keys: string[]) => keys.filter((_key, index) => index % 2 === 0),
};

export class Subject extends Namespace {
  /** It is set if the subject has a sandbox with two nodes to itself. */
  nodes?: TwoNodes;

  async deploy(spec: object, podSecurity: "privileged" | "restricted" = "privileged") {
    await prepare(this, { store: true, podSecurity });
    await this.apply(controlPlane(spec));
    await this.ready(CP);
  }

  change(spec: object) {
    return this.patch(CP, { spec });
  }

  pod() {
    return this.podOf(WORKLOAD);
  }

  /** Waits until the control plane has this condition, or has it no more, and gives it. */
  async condition(type: string, holds = true, timeoutMs = 60_000) {
    const check = async () => {
      const found = (await this.get(CP)).status.conditions.find((condition) => condition.type === type);
      return holds === Boolean(found) ? (found ?? true) : sleep(700, false);
    };
    return until(`the condition ${type} to ${holds ? "come" : "go"}`, check, timeoutMs);
  }

  /** False if the API server refuses. */
  async evict() {
    const name = (await this.pod())?.metadata.name;
    const eviction = JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name } });
    const path = `/api/v1/namespaces/${this.name}/pods/${name}/eviction`;
    return (
      name !== undefined && (await this.tryKubectl(["create", "--raw", path, "--filename=-"], eviction)).code === 0
    );
  }

  restart(workload = WORKLOAD) {
    return this.kubectl("delete", "pod", `--selector=app.kubernetes.io/instance=${workload}`, "--wait=false");
  }

  /** Sends SIGKILL to the named containers, or to all. One that has ended already is passed over. */
  async kill(pod, names?: string[]) {
    const running = [...(pod?.status.initContainerStatuses ?? []), ...(pod?.status.containerStatuses ?? [])].filter(
      ({ name, state }) => state.running && (names?.includes(name) ?? true),
    );
    await Promise.allSettled(running.map(({ containerID }) => this.cluster().killContainer(containerID)));
  }

  /** As a power cut does: nothing gets to finish, and the next pod is a new one. */
  async killPod() {
    await this.kill(await this.pod());
    await this.kubectl(
      "delete",
      "pod",
      `--selector=app.kubernetes.io/instance=${WORKLOAD}`,
      "--grace-period=1",
      "--wait=false",
    );
  }

  async scaleStore(replicas: number) {
    await this.kubectl("scale", "deployment/face-objectd", `--replicas=${replicas}`);
    if (replicas > 0) await this.kubectl("rollout", "status", "deployment/face-objectd", "--timeout=240s");
    else await this.kubectl("wait", "--for=delete", "pod", "--selector=app.kubernetes.io/instance=face-objectd");
  }

  /** Deletes some of the replica's objects, and says how many. */
  async damage(choose: (keys: string[]) => string[]) {
    const pair = (await this.secret("objectstore-creds"))!;
    const s3 = new AwsClient({
      accessKeyId: pair["access-key"]!,
      secretAccessKey: pair["secret-key"]!,
      service: "s3",
      retries: 0,
    });
    const { litestreamBucket } = (await this.get(CP)).status.dataLocation;
    const url = `${await this.cluster().expose(this.name, "face-objectd", 9000)}/${litestreamBucket}`;
    const send = (method: string, rest: string) =>
      until(`the store to take a ${method}`, async () => {
        const response = await s3.fetch(url + rest, { method, signal: AbortSignal.timeout(10_000) });
        return response.ok && { text: await response.text() };
      });
    const { text } = await send("GET", "?list-type=2");
    const keys = choose([...text.matchAll(/<Key>([^<]+\.ltx)</g)].map(([, key]) => key!));
    for (const key of keys) await send("DELETE", `/${key}`);
    return keys.length;
  }

  /** Ends the pod with `stop`, and has the next one start on the other node. */
  async move(stop: () => Promise<unknown>) {
    // No container may start in between, since it would be on both nodes at once.
    await this.kubectl("annotate", CP, "runink.org/paused=true");
    await this.condition("Paused", true, 180_000);
    await Promise.all([stop(), sleep(100).then(() => this.kubectl("scale", `deployment/${WORKLOAD}`, "--replicas=0"))]);
    const pods = () => this.list("pods", `--selector=app.kubernetes.io/instance=${WORKLOAD}`);
    await until("the pod to go", async () => (await pods()).length === 0 || sleep(500, false));
    this.swapNodes();
    await this.kubectl("annotate", CP, "runink.org/paused-");
    await this.condition("Paused", false, 180_000);
  }

  /** The sandbox has one node. While no pod runs, swapping the database's host path with another folder makes a second. */
  swapNodes() {
    const here = resolve(dirname(this.cluster().kubeconfig), "node/var/lib/core/face-data", this.name, WORKLOAD);
    const there = join(dirname(here), "other-node");
    const between = join(dirname(here), "between");
    if (!existsSync(there)) mkdirSync(there);
    renameSync(here, between);
    renameSync(there, here);
    renameSync(between, there);
  }
}
