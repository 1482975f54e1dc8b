/** 1,000 suspended FaceInstances on a sandbox of their own, the operator as a process, and a bare client. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { pathOf } from "../lib/kube/client.ts";
import { inParallel } from "../lib/parallel.ts";
import { bundleOwnProgram } from "../lib/programs.ts";
import { FACE_KINDS } from "../model/face/kinds.ts";
import { buildOperator } from "../model/face/operator.ts";
import { buildCrd } from "../model/kube/crd.ts";
import type { Manifest } from "../model/kube/manifest.ts";
import { buildNamespace } from "../model/kube/objects.ts";
import { NODE_FLAGS } from "../model/pod/program.ts";
import { until } from "../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../sandbox/images/tags.ts";
import { freePort } from "../sandbox/ports.ts";
import { BenchEnvironment } from "./environment.ts";

export const SIZE = 1000;
const namespace = "fleet";
export const CONNECTIONS = 8;

const resource = (kind: string, name: string, spec: object): Manifest => ({
  apiVersion: "runink.org/v1alpha1",
  kind,
  metadata: { name, namespace },
  spec: { tenant: "acme", image: IMAGE_TAGS.backend, ...spec },
});
export const CONTROL_PLANE = resource("ControlPlane", "face-control-plane", { replicas: 0 });
export const INSTANCES = Array.from({ length: SIZE }, (_entry, index) =>
  resource("FaceInstance", `r${index}`, { suspend: true }),
);

export interface RunningOperator {
  /** Resolves when it has started, and its queues are empty. */
  idle: () => Promise<unknown>;
  metrics: () => Promise<string>;
  /** Gives its peak memory. */
  stop: () => Promise<number>;
}

export function pathTo({ apiVersion, kind }: Manifest, name?: string, query?: Parameters<typeof pathOf>[2]): string {
  return pathOf({ apiVersion, plural: `${kind.toLowerCase()}s`, namespace }, name, query);
}

export class Fleet {
  readonly environment: BenchEnvironment;
  readonly #server: URL;
  readonly #token: string;
  readonly #ca: Buffer;
  readonly #agent = new Agent({ keepAlive: true });

  private constructor(environment: BenchEnvironment) {
    type Kubeconfig = {
      clusters: [{ cluster: { server: string; "certificate-authority-data": string } }];
      users: [{ user: { token: string } }];
    };
    const {
      clusters: [{ cluster }],
      users: [{ user }],
    } = JSON.parse(readFileSync(environment.sandbox.kubeconfig, "utf8")) as Kubeconfig;
    this.environment = environment;
    this.#server = new URL(cluster.server);
    this.#token = user.token;
    this.#ca = Buffer.from(cluster["certificate-authority-data"], "base64");
  }

  static async open(): Promise<Fleet> {
    const fleet = new Fleet(await BenchEnvironment.open());
    const { environment } = fleet;
    const access = buildOperator({ namespace, image: IMAGE_TAGS.node, prebuilt: true }, bundleOwnProgram);
    await environment.apply([
      ...FACE_KINDS.map(buildCrd),
      buildNamespace(namespace, "privileged"),
      ...access.filter(({ kind }) => kind !== "Deployment"),
    ]);
    await environment.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
    await inParallel([CONTROL_PLANE, ...INSTANCES], CONNECTIONS, (object) =>
      fleet.send("POST", pathTo(object), object),
    );

    writeFileSync(join(environment.folder, "main.mjs"), bundleOwnProgram("operator/face"));
    writeFileSync(join(environment.folder, "ca.crt"), fleet.#ca);
    const token = await environment.kubectlIn(namespace, "create", "token", "face-operator");
    writeFileSync(join(environment.folder, "token"), token);
    return fleet;
  }

  async open(method: string, path: string, body?: object, type = "json"): Promise<IncomingMessage> {
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": `application/${type}` };
    const sent = request(new URL(path, this.#server), { method, headers, agent: this.#agent, ca: this.#ca });
    const [response] = (await once(sent.end(body && JSON.stringify(body)), "response")) as [IncomingMessage];
    if ((response.statusCode ?? 0) >= 300) throw new Error(`${method} ${path}: ${await text(response)}`);
    return response;
  }

  async send(...call: Parameters<Fleet["open"]>): Promise<string> {
    return text(await this.open(...call));
  }

  /** As in its pod: the same bundle, flags and ServiceAccount. */
  async startOperator(): Promise<RunningOperator> {
    const port = await freePort();
    const env = {
      KUBERNETES_SERVICE_HOST: this.#server.hostname,
      KUBERNETES_SERVICE_PORT: this.#server.port,
      SERVICE_ACCOUNT_DIR: this.environment.folder,
      POD_NAMESPACE: namespace,
      HEALTH_HOST: "127.0.0.1",
      HEALTH_PORT: String(port),
    };
    const child = spawn(process.execPath, [...NODE_FLAGS, join(this.environment.folder, "main.mjs")], {
      env,
      stdio: ["ignore", "ignore", "inherit"],
    });
    process.once("exit", () => child.kill());
    const get = (path: string): Promise<Response> => fetch(`http://127.0.0.1:${port}${path}`);
    const metrics = async (): Promise<string> => (await get("/metrics")).text();
    const isIdle = async (): Promise<boolean> => {
      await sleep(1000);
      return (await get("/readyz")).ok && !/^workqueue_depth.* [1-9]\d*$/m.test(await metrics());
    };
    return {
      metrics,
      idle: () => until("the operator to be idle", isIdle),
      async stop() {
        const [, kilobytes] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid ?? 0}/status`, "utf8")) ?? [];
        child.kill();
        await once(child, "exit");
        return Number(kilobytes) * 1024;
      },
    };
  }

  /** Resolves once a watch has seen `count` objects like `example` whose event passes `isAwaited`. */
  async watchFor(
    example: Manifest,
    count: number,
    isAwaited: (line: string) => boolean,
    query = {},
  ): Promise<{ seen: Promise<void> }> {
    const stream = await this.open("GET", pathTo(example, undefined, { watch: true, resourceVersion: "0", ...query }));
    const names = new Set<string>();
    const read = async (): Promise<void> => {
      for await (const line of createInterface(stream)) {
        if (isAwaited(line)) names.add((JSON.parse(line) as { object: Manifest }).object.metadata.name);
        if (names.size === count) return void stream.destroy();
      }
      throw new Error(`The watch ended after ${names.size} of ${count}.`);
    };
    return { seen: read() };
  }

  async close(): Promise<void> {
    this.#agent.destroy();
    await this.environment.close();
  }
}
