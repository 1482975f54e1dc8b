import { before, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { buildNetworkPolicies } from "../../../model/face/network-policies.ts";
import { partsOf } from "../../../model/face/parts.ts";
import { NODE_IP } from "../../../sandbox/cluster/addresses.ts";
import { until } from "../../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../../sandbox/images/tags.ts";
import { succeeds } from "../../support/command.ts";
import { configOf } from "../../support/stacks.ts";
import { invoke, tokenOf } from "../../support/tenant-calls.ts";
import { runIdentity } from "../harness/identity.ts";
import { Namespace, SMALL } from "../harness/namespace.ts";
import type { Stack } from "../harness/stack.ts";

const named = (name: string) => ({ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } } });
const NODE = { ipBlock: { cidr: `${NODE_IP}/32` } };

/** The sandbox's DNS is on the node, which also stands for all that is outside the cluster. */
export const POLICIES = { dns: [NODE, named("kube-system")] };

/** Namespaces with one idle pod each, `server.pods`. The last is the stack's own. */
const BYSTANDERS = ["ingress", "monitoring", "inference", "kube-system", "elsewhere", "neighbour"];

/** A refusal shows as well as a connection that the packet got through. A policy drops it. */
const DIAL = `
const dial = ([host, port]) => new Promise((resolve) => {
  const socket = require("node:net").connect({ host, port, timeout: 3500 }, () => resolve("open"));
  socket.on("timeout", () => resolve("shut")).on("error", ({ code }) => resolve(code === "ECONNREFUSED" ? "open" : code));
});
Promise.all(JSON.parse(process.argv[1]).map(dial)).then((all) => process.stdout.write(all.join(), () => process.exit()));`;

const runtimeOf = (stack: Stack) => `${stack.name}-runtime`;

/** Starts what the tenant runtime needs, and gives the settings that add it to the stack. */
export async function prepareFlows(stack: Stack) {
  const identityGRPCAddr = await runIdentity(Object.assign(new Namespace("identity"), { cluster: stack.cluster }));
  const small = { resources: SMALL };
  return {
    "images.runtimeServer": IMAGE_TAGS.runtimeServer,
    tenantRuntime: {
      namespace: runtimeOf(stack),
      server: small,
      controller: small,
      tenantPod: small,
      router: { ...small, replicas: 1, config: { identityGRPCAddr } },
    },
  };
}

export function flows(stack: Stack) {
  const pods: Record<string, { namespace: string; name: string; ip: string }> = {};

  async function findPods() {
    for (const { metadata, status } of await stack.list("pods", "--all-namespaces")) {
      const { namespace, name, labels, deletionTimestamp } = metadata;
      const short = labels.place ?? labels["app.kubernetes.io/instance"]?.replace(/^(face|runtime)-|-0190aaaa$/g, "");
      if (!deletionTimestamp) pods[short] = { namespace, name, ip: status.podIP };
    }
  }

  /** Takes lines of `from target:port open|shut`. A target is one of `pods`, `node`, or a name for DNS. */
  async function holds(table: string) {
    await findPods();
    const rows = table
      .trim()
      .split("\n")
      .map((line) => line.trim().split(/[ :]+/) as [string, string, string, string]);
    const dialAll = async ([from, ofSource]: [string, typeof rows]) => {
      const targets = ofSource.map(([, to, port]) => [to === "node" ? NODE_IP : (pods[to]?.ip ?? to), Number(port)]);
      const { namespace, name } = pods[from]!;
      const seen = await stack.kubectl(
        "exec",
        `--namespace=${namespace}`,
        name,
        "--",
        "node",
        "-e",
        DIAL,
        JSON.stringify(targets),
      );
      return seen
        .split(",")
        .flatMap((result, index) => (result === ofSource[index]![3] ? [] : `${ofSource[index]!.join(" ")}: ${result}`));
    };
    // The enforcer learns of a policy a moment after the API server has it.
    const look = async () => {
      assert.deepEqual((await Promise.all([...Map.groupBy(rows, ([from]) => from)].map(dialAll))).flat(), []);
      return true;
    };
    await until("the flows", look, 15_000);
  }

  /** Puts the policies of other settings in the place of the stack's, with no restart. */
  async function policedAs(settings: object) {
    const ambassador = { enabled: true };
    const runners = { etl: { ambassador }, plain: {} };
    const config = configOf("dev", { namespace: stack.name, controlPlane: { ambassador }, runners, ...settings });
    await stack.kubectl("delete", "networkpolicies", "--all");
    await stack.apply(...buildNetworkPolicies(config, partsOf(config)));
  }

  before(async () => {
    for (const place of BYSTANDERS) {
      const namespace = place === "neighbour" ? stack.name : place;
      const container = { name: "idle", image: IMAGE_TAGS.node, command: ["sleep", "3600"], imagePullPolicy: "Never" };
      const items = [
        ...(place === "neighbour" ? [] : [{ kind: "Namespace", metadata: { name: namespace } }]),
        { kind: "Service", metadata: { name: "pods", namespace }, spec: { clusterIP: "None", selector: { place } } },
        { kind: "ServiceAccount", metadata: { name: "idle", namespace } },
        {
          kind: "Pod",
          metadata: { name: "server", namespace, labels: { place } },
          spec: { serviceAccountName: "idle", hostname: "server", subdomain: "pods", containers: [container] },
        },
      ].map((item) => ({ apiVersion: "v1", ...item }));
      const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
      await succeeds(stack.tryKubectl(["apply", `--namespace=${namespace}`, "--filename=-"], list));
    }
    const router = await stack.cluster().expose(runtimeOf(stack), "runtime-router", 8080);
    const token = tokenOf("0190aaaa-0000-7000-8000-00000000000a");
    await until("a tenant", async () => (await invoke(router, { token })).status === "OK" || sleep(500, false));
    const idle = () =>
      stack.list("pods", "--all-namespaces", "--selector=place", "--field-selector=status.phase=Running");
    await until("the idle pods", async () => (await idle()).length === BYSTANDERS.length);
  });

  it("has the manual's flows open, and the ones beside them shut", () =>
    holds(`
      elsewhere      frontend:8080        open
      elsewhere      frontend:8444        shut
      frontend       control-plane:8443   open
      frontend       control-plane:7100   shut
      frontend       runner-etl:8443      shut
      frontend       node:443             shut
      elsewhere      control-plane:8443   shut
      control-plane  face-control-plane:7443  open
      frontend       control-plane:7443   shut
      control-plane  runner-etl:8443      open
      control-plane  runner-etl:7102      shut
      control-plane  runner-plain:7102    open
      runner-etl     runner-plain:7102    shut
      runner-etl     control-plane:8443   shut
      control-plane  objectd:9000         open
      runner-etl     objectd:9000         open
      runner-etl     objectd:8888         shut
      operator       objectd:9000         shut
      control-plane  node:5432            open
      runner-etl     node:5432            open
      operator       node:5432            shut
      operator       node:6443            open
      monitoring     operator:8080        open
      elsewhere      operator:8080        shut
      frontend       kube-system:53       open
      frontend       elsewhere:53         shut
      neighbour      elsewhere:80         shut
      elsewhere      neighbour:80         shut`));

  it("lets only the routers reach a tenant and the controller's gRPC port", () =>
    holds(`
      router     t:50051           open
      server     t:50051           shut
      elsewhere  t:50051           shut
      router     controller:50051  open
      t          controller:50051  shut
      elsewhere  controller:8081   open
      t          elsewhere:80      open`));

  it("narrows as the settings say", async () => {
    const env = [
      { name: "REQUIRE_RUNNER_ISOLATION", value: "true" },
      { name: "OIDC_ISSUER", value: "https://accounts.example.com:4443" },
      { name: "CORE_HEALTH_URL", value: `http://${NODE_IP}:4444` },
    ];
    const backup = {
      podSelector: { matchLabels: { place: "neighbour" } },
      policyTypes: ["Egress"],
      egress: [{ ports: [{ port: 22 }] }],
    };
    await policedAs({
      controlPlane: { ambassador: { enabled: true }, env, embeddingUrl: "http://pods.inference.svc:9090" },
      inferenceUrl: "http://pods.inference.svc:8080",
      networkPolicies: {
        ...POLICIES,
        edge: [named("ingress")],
        metrics: [named("elsewhere")],
        apiServer: [NODE],
        extra: { backup },
        dataSources: [{ to: [NODE], ports: [{ port: 5432 }] }],
      },
    });
    await holds(`
      ingress        frontend:8080       open
      elsewhere      frontend:8080       shut
      ingress        control-plane:8443  open
      ingress        control-plane:7100  shut
      elsewhere      operator:8080       open
      monitoring     operator:8080       shut
      runner-etl     node:5432           open
      runner-etl     node:5433           shut
      control-plane  node:5432           shut
      control-plane  node:6443           open
      runner-etl     node:6443           open
      operator       elsewhere:6443      shut
      runner-etl     inference:8080      open
      control-plane  inference:8080      open
      control-plane  inference:9090      open
      control-plane  inference:9091      shut
      control-plane  elsewhere:8080      shut
      control-plane  node:4443           open
      control-plane  node:4444           open
      control-plane  elsewhere:4444      shut
      neighbour      elsewhere:22        open
      neighbour      elsewhere:23        shut`);
  });

  it("reaches a store or a model server under each form of name that cluster DNS serves", async () => {
    await findPods();
    const byAddress = `${pods.inference!.ip.replaceAll(".", "-")}.inference.pod`;
    const qualified = ["pods.inference.svc", "server.pods.inference.svc", byAddress];
    const hosts = [
      ...["pods", "server.pods", "pods.inference", "server.pods.inference", "Pods.Inference.SVC"],
      ...qualified.flatMap((host) => [host, `${host}.cluster.local`, `${host}.cluster.local.`]),
    ];
    // Each name has a port of its own, so that no rule opens the way for another.
    const [store, ...models] = hosts.map((host, index) => `${host}:${5000 + index}`);
    const runners = Object.fromEntries(
      models.map((model, index) => [`r${index}`, { embeddingUrl: `http://${model}` }]),
    );
    await policedAs({ objectStore: { endpoint: store }, runners, networkPolicies: { ...POLICIES, dataSources: [] } });
    const rows = [store!, ...models].flatMap((address) => [
      `runner-plain ${address} open`,
      // A short name may also be that of any server outside.
      /\.(svc|pod)\b|^pods:/i.test(address) ? `runner-plain elsewhere:${address.split(":")[1]} shut` : [],
    ]);
    await holds([...rows.flat(), "runner-plain inference:5999 shut", "frontend neighbour:5000 shut"].join("\n"));
  });

  it("closes only the plain ports behind an ambassador when the stack asks for no policies", async () => {
    stack.set({ networkPolicies: undefined });
    await stack.kubectl("delete", "networkpolicies", "--all");
    await succeeds(stack.up("--refresh"));
    await holds(`
      elsewhere      control-plane:7100  shut
      frontend       control-plane:7100  shut
      frontend       control-plane:8443  open
      control-plane  runner-etl:7102     shut
      control-plane  runner-etl:8443     open
      elsewhere      runner-plain:7102   open
      frontend       elsewhere:80        open`);
    assert.equal((await stack.fetch()).runnerId, "face-runner-etl");
  });
}
