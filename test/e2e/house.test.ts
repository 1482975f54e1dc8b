import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createCa, issueLeaf } from "../../lib/pki/certificates.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { fails, succeeds } from "../support/command.ts";
import { planOf, podIn } from "../support/plans.ts";
import { grantLeastAccess } from "./harness/access.ts";
import { CP } from "./harness/by-hand.ts";
import { standInCrd } from "./harness/crds.ts";
import { ASSIGNED_ID, PLATFORM_LABEL, PLATFORM_POLICIES } from "./harness/platforms.ts";
import { EDGE_HOST, throughTraefik } from "./harness/traefik.ts";
import { Stack } from "./harness/stack.ts";

const NAME = "face-control-plane";
const DEPLOYMENT = `deployment/${NAME}`;
const GATEWAY_API = "gateway.networking.k8s.io";
const CRDS = [
  standInCrd("external-secrets.io", "ExternalSecret"),
  standInCrd("cert-manager.io", "Certificate"),
  standInCrd(GATEWAY_API, "GatewayClass", { scope: "Cluster" }),
  ...["Gateway", "HTTPRoute", "GRPCRoute", "TLSRoute", "ReferenceGrant", "BackendTLSPolicy"].map((kind) =>
    standInCrd(GATEWAY_API, kind, { versions: ["v1", "v1beta1"] }),
  ),
];
const elsewhere = (image: string) => image.replace("face.test", "vendor.test");

describe("a stack under house rules, on an imitation of OpenShift and GKE Autopilot", function () {
  this.bail(true);
  const stack = new Stack("house");
  const inBackend = (...args: string[]) => stack.kubectl("exec", DEPLOYMENT, "-c", "face-backend", "--", ...args);
  const pods = () => stack.list("pods", `--selector=app.kubernetes.io/instance=${NAME}`);
  let ca: Awaited<ReturnType<typeof createCa>>;

  before(async () => {
    ca = await createCa({ commonName: "corp", days: 1 });
    stack.env = (await grantLeastAccess(stack)).deployer;
    await stack.apply(...PLATFORM_POLICIES, ...CRDS, {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "corp-ca" },
      data: { "ca.crt": ca.cert },
    });
    await stack.init({
      runners: undefined,
      images: { backend: elsewhere(IMAGE_TAGS.backend), frontend: elsewhere(IMAGE_TAGS.frontend) },
      "controlPlane.storage": { size: "1Gi" },
      "controlPlane.fence": "keeper",
      "controlPlane.env": [{ name: "WAREHOUSE", valueFrom: { secretKeyRef: { name: "warehouse", key: "password" } } }],
      externalSecrets: {
        warehouse: { secretStoreRef: { name: "vault" }, dataFrom: [{ extract: { key: "warehouse" } }] },
      },
      edge: { ...EDGE_HOST, certificate: { issuer: "corp" }, gateway: { className: "traefik" } },
      namespaceLabels: PLATFORM_LABEL,
      pods: {
        assignedUser: true,
        labels: { team: "data" },
        caBundle: { configMap: "corp-ca" },
        // Nothing listens there, so whatever is sent to it fails.
        proxy: { url: "http://127.0.0.1:9" },
        registryMirror: { "vendor.test": "face.test" },
        patches: { "face-frontend": { spec: { hostAliases: [{ ip: "127.0.0.1", hostnames: ["patched.test"] }] } } },
      },
    });
  });
  after(() => stack.remove());

  it("waits for its external Secret, and is then verified", async () => {
    const running = stack.facectl("up");
    const isAsked = async () => running.child.exitCode !== null || stack.get("externalsecret/warehouse");
    await until("the ExternalSecret", isAsked, 120_000);
    await sleep(2000);
    assert.deepEqual(await stack.list("deployments"), []);
    // A stand-in for the External Secrets Operator.
    const report = (status: string, message: string) => {
      const patch = JSON.stringify({ status: { conditions: [{ type: "Ready", status, message }] } });
      return stack.tryKubectl([
        "patch",
        "externalsecret/warehouse",
        "--subresource=status",
        "--type=merge",
        "-p",
        patch,
      ]);
    };
    await report("False", "no such key");
    await until("the cause", () => running.soFar.output.includes("warehouse is not Ready: no such key"), 20_000);
    await stack.putSecret("warehouse", { password: "from-the-store" });
    await report("True", "synced");
    assert.match((await succeeds(running)).output, /verified/);
    assert.equal(await inBackend("sh", "-c", "echo $WAREHOUSE $(id -u)"), `from-the-store ${ASSIGNED_ID}\n`);
    assert.deepEqual(await stack.list("pods", "--selector=team!=data"), []);
    assert.equal((await stack.podOf("face-frontend")).spec.hostAliases[0].hostnames[0], "patched.test");
  });

  it("would be refused without each setting", async () => {
    const create = (settings: object) => {
      const spec = { ...podIn(planOf("dev", settings), NAME), serviceAccountName: undefined };
      const pod = JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "trial" }, spec });
      return stack.tryKubectl(["create", "--dry-run=server", "--filename=-"], pod);
    };
    await fails(create({ controlPlane: { storage: {}, fence: "keeper" } }), /OpenShift: runAsUser/);
    await fails(
      create({ controlPlane: { storage: {} }, pods: { assignedUser: true } }),
      /Autopilot: required anti-affinity/,
    );
  });

  it("has Node and Litestream trust the company's authority", async () => {
    const leaf = await issueLeaf(ca, { commonName: "store", hosts: ["localhost"], days: 1 });
    const script = `const seen = new Set();
      https.createServer(JSON.parse(process.argv[1]), (request, response) => {
        seen.add(request.headers["user-agent"].split(/\\W/)[0]);
        response.writeHead(403).end();
      }).listen(9443, async () => {
        await fetch("https://localhost:9443");
        const url = "s3://bucket/path?endpoint=https://localhost:9443&region=us-east-1&force-path-style=true";
        const env = { ...process.env, AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "b" };
        child_process.execFile("litestream", ["ltx", url], { env, timeout: 20000 }, () => process.exit(console.log(seen.size)));
      });`;
    assert.equal(await inBackend("node", "-e", script, JSON.stringify(leaf)), "2\n");
  });

  it("lets no second backend start while the first runs", async () => {
    await stack.addRow("before");
    const { metadata } = await stack.podOf(NAME);
    const twin = { ...(await stack.get(`pod/${metadata.name}`)), status: undefined };
    twin.metadata = { name: "twin", labels: { ...metadata.labels, "pod-template-hash": "twin" } };
    // On a volume of its own, as on another node, so that no lock on the file holds it back.
    twin.spec.volumes = twin.spec.volumes.map((volume) =>
      volume.name === "state" ? { name: "state", emptyDir: {} } : volume,
    );
    await stack.apply(twin);
    const statusOf = async (name: string) =>
      (await stack.get("pod/twin")).status.initContainerStatuses?.find((status) => status.name === name);
    await until("the twin's keeper", async () => (await statusOf("keeper"))?.state.running);
    await sleep(5000);
    assert.equal((await statusOf("keeper")).started, false);
    assert.equal(await stack.kubectl("logs", "twin", "-c", "keeper"), "");
    await stack.kubectl("delete", "pod", "twin", "--grace-period=1");
  });

  const restarts = {
    "kubectl rollout restart": () => stack.kubectl("rollout", "restart", DEPLOYMENT, "deployment/face-frontend"),
    "a reloader's variable": () =>
      stack.kubectl(
        "set",
        "env",
        DEPLOYMENT,
        "deployment/face-frontend",
        "STAKATER_WAREHOUSE_SECRET=1",
        "--field-manager=Reloader",
      ),
  };
  for (const [what, restart] of Object.entries(restarts)) {
    it(`restarts once for ${what}, which is no hand edit @long`, async () => {
      const revision = async () =>
        Number((await stack.get(DEPLOYMENT)).metadata.annotations["deployment.kubernetes.io/revision"]);
      const before = await revision();
      const [old] = await pods();
      await restart();
      await stack.kubectl("rollout", "status", "deployment", "--timeout=120s");
      await stack.ready(CP);
      assert.deepEqual([await revision(), (await pods())[0].metadata.uid === old.metadata.uid], [before + 1, false]);
      const status = () => succeeds(stack.run(process.execPath, FACECTL, "status", stack.name));
      assert.doesNotMatch((await until("a good status", status, 30_000)).output, /by hand|differs/i);
      assert.deepEqual(await stack.rows(), ["before"]);
    });
  }

  it("has a real gateway send gRPC-web past the sleeve", async () => {
    await stack.apply({
      apiVersion: `${GATEWAY_API}/v1`,
      kind: "GatewayClass",
      metadata: { name: "traefik" },
      spec: { controllerName: "traefik.io/gateway-controller" },
    });
    await throughTraefik(stack, ["--providers.kubernetesgateway"], async (call) => {
      await stack.kubectl("scale", "deployment/face-frontend", "--replicas=0");
      await until("the sleeve to go", async () => (await call("GET", "/auth/config")).status >= 500);
      assert.equal((await call("GET", "/auth/config", { "content-type": "application/grpc-web+proto" })).status, 200);
    });
  });
});
