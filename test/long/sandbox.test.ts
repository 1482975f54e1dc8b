import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { createCa } from "../../lib/pki/certificates.ts";
import { NODE_IP } from "../../sandbox/cluster/addresses.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { type Sandbox, startSandbox, stopSandbox } from "../../sandbox/sandbox.ts";
import { run } from "../../sandbox/tools/programs.mjs";
import { sandbox } from "../e2e/harness/sandbox.ts";

const NAMESPACE = `sandbox-test-${randomBytes(3).toString("hex")}`;
const RESTRICTED = { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };

function kubectl(on: Sandbox, args: string[], input?: object): Promise<string> {
  const options = { env: on.env, input: input && Readable.from([JSON.stringify(input)]) };
  return run("kubectl", ["--kubeconfig", on.kubeconfig, "--namespace", NAMESPACE, ...args], options);
}

const apply = (on: Sandbox, ...items: object[]) =>
  kubectl(on, ["apply", "--filename=-"], { apiVersion: "v1", kind: "List", items });
const awaitReady = (on: Sandbox, ...pods: string[]) =>
  kubectl(on, ["wait", "--for=condition=Ready", "--timeout=90s", ...pods.map((name) => `pod/${name}`)]);
const field = (on: Sandbox, object: string, path: string) => kubectl(on, ["get", object, `-o=jsonpath={${path}}`]);

async function createNamespace(on: Sandbox): Promise<void> {
  await kubectl(on, ["create", "namespace", NAMESPACE]);
  await until("its service account", () => kubectl(on, ["get", "serviceaccount/default"]));
}

/** A container with a read-only root, and the writable folders that FACE's pods have. */
function container(name: string, image: string, env: Record<string, string>, command?: string) {
  return {
    name,
    image,
    command: command?.split(" "),
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
    securityContext: RESTRICTED,
    volumeMounts: ["data", "tmp", "raft", "connections"].map((name) => ({ name, mountPath: `/${name}` })),
  };
}

/** A pod and its Service. The pod is Ready when its main container answers `path`. */
function workload(port: number, path: string, main: { name: string }, initContainers: object[] = [], data?: object) {
  const metadata = { name: main.name, labels: { app: main.name } };
  const spec = {
    securityContext: { runAsUser: 1000, fsGroup: 1000 },
    terminationGracePeriodSeconds: 5,
    initContainers,
    containers: [{ ...main, readinessProbe: { httpGet: { port, path }, periodSeconds: 1 } }],
    volumes: [{ name: "data", ...data }, { name: "tmp" }, { name: "raft" }, { name: "connections" }],
  };
  return [
    { apiVersion: "v1", kind: "Pod", metadata, spec },
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: metadata.labels, ports: [{ port }] } },
  ] as const;
}

const status = async (url: string) => (await fetch(url, { signal: AbortSignal.timeout(2000) })).status;

describe("the sandbox", function () {
  this.timeout(180_000);
  const sleeve = () =>
    workload(8080, "/", container("sleeve", sandbox().images.frontend.digest, { BACKEND_ADDR: "http://server:7100" }));

  before(async () => {
    await createNamespace(sandbox());
    await apply(sandbox(), ...sleeve());
    await awaitReady(sandbox(), "sleeve");
  });
  after(() => kubectl(sandbox(), ["delete", "namespace", NAMESPACE, "--wait=false"]));

  const inPod = (script: string) => kubectl(sandbox(), ["exec", "sleeve", "--", "node", "-e", script]);

  it("runs an image by its digest, and reports that digest", async () => {
    const imageId = await field(sandbox(), "pod/sleeve", ".status.containerStatuses[0].imageID");
    assert.equal(imageId, sandbox().images.frontend.digest);
  });

  it("refuses a pod's anonymous call to the kubelet", async () => {
    const call = `https.get("https://${NODE_IP}:10250/pods", { ca: fs.readFileSync("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt") },
      (reply) => console.log(reply.resume().statusCode + ""))`;
    assert.equal(await inPod(call), "401\n");
  });

  it("keeps etcd out of a pod's reach", async () => {
    const call = `net.connect(2379, "${NODE_IP}", () => process.exit()).on("error", (error) => console.log(error.code))`;
    assert.equal(await inPod(call), "ECONNREFUSED\n");
  });

  it("exposes a pod's address, and a Service at one URL that survives its re-creation", async () => {
    const url = await sandbox().expose(NAMESPACE, "sleeve", 8080);
    assert.equal(
      await status(await sandbox().exposeAddress(await field(sandbox(), "pod/sleeve", ".status.podIP"), 8080)),
      200,
    );
    await kubectl(sandbox(), ["delete", "service/sleeve"]);
    await apply(sandbox(), sleeve()[1]);
    assert.equal(await sandbox().expose(NAMESPACE, "sleeve", 8080), url);
    await until("the sleeve", async () => (await status(url)) === 200, 15_000);
  });

  it("has a backend image that crashes with a cause", async () => {
    const crashing = container("crash", IMAGE_TAGS.backendCrashing, {}, "/app/server serve --port 7100");
    await apply(sandbox(), workload(7100, "/livez", crashing)[0]);
    const exitCode = () => field(sandbox(), "pod/crash", ".status.containerStatuses[0].lastState.terminated.exitCode");
    assert.equal(await until("a crash", exitCode, 30_000), "1");
    assert.match(await kubectl(sandbox(), ["logs", "crash"]), /broken on purpose/);
    await kubectl(sandbox(), ["delete", "pod/crash", "--wait=false"]);
  });

  it("runs the stand-ins: a fetch reaches the runner, and Litestream carries rows to the next pod", async () => {
    const ca = await createCa({ commonName: "mesh", days: 1 });
    const accessKey = randomBytes(8).toString("hex");
    const secretKey = randomBytes(16).toString("hex");
    const shared = {
      AUTH_JWT_SECRET: "session",
      CORE_ENVELOPE_KEK: randomBytes(32).toString("base64"),
      MESH_CA_CERT: ca.cert,
      MESH_CA_KEY: ca.key,
      INFERENCE_REMOTE_URL: "http://inference.test",
      OBJECTSTORE_ENDPOINT: "store:9000",
      OBJECTSTORE_ACCESS_KEY: accessKey,
      OBJECTSTORE_SECRET_KEY: secretKey,
      FACE_TENANT: "acme",
      FACE_CONNECTIONS_DIR: "/connections",
      POD_NAMESPACE: NAMESPACE,
    };
    const onRunner = { ...shared, SERVICE_ROLE: "runner", RUNNER_ID: "etl" };
    const onServer = {
      ...shared,
      MANAGED_RUNNER_ENDPOINT: "runner:7102",
      RAFT_NODE_ID: "1",
      RAFT_MTLS_ADDR: ":7443",
      RAFT_DATA_DIR: "/raft",
      SQLITE_PATH: "/data/face.db",
      MINIO_ENDPOINT: "store:9000",
      MINIO_BUCKET: "replica",
      MINIO_ACCESS_KEY: accessKey,
      MINIO_SECRET_KEY: secretKey,
    };
    const { backend, backendNext, objectStore } = IMAGE_TAGS;
    const weed = [
      "weed server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port=9000 -s3.port.iceberg=0 -s3.iam=false",
      "-master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=64 -volume.max=100 -volume.preStopSeconds=0",
    ].join(" ");
    const restore = "litestream restore -if-db-not-exists -if-replica-exists -config /app/litestream.yml /data/face.db";
    const replicate = "litestream replicate -config /app/litestream.yml";
    const server = workload(7100, "/readyz", container("server", backend, onServer, "/app/server serve --port 7100"), [
      container("ensure-bucket", backend, onServer, "/app/server ensure-bucket"),
      container("restore", backend, onServer, restore),
      { ...container("litestream", backend, onServer, replicate), restartPolicy: "Always" },
    ]);
    const runner = workload(
      7102,
      "/readyz",
      container("runner", backendNext, onRunner, "/app/server serve --port 7102"),
      [container("ensure-bucket", backend, onRunner, "/app/server ensure-bucket")],
    );
    const keys = { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey };
    const store = workload(9000, "/healthz", container("store", objectStore, keys, weed));
    await apply(sandbox(), ...store, ...server, ...runner);
    await awaitReady(sandbox(), "store", "server", "runner");

    const url = await sandbox().expose(NAMESPACE, "sleeve", 8080);
    const call = async (path: string, init?: RequestInit): Promise<unknown> => {
      const response = await fetch(url + path, init);
      assert.ok(response.ok, `${response.status} ${await response.clone().text()}`);
      return response.json();
    };
    const fetched = await until("a fetch", () => call("/api/fetch", { method: "POST" }), 30_000);
    assert.deepEqual(fetched, { tenant: "acme", runnerId: "etl", version: "2" });
    assert.equal(await status(`${await sandbox().expose(NAMESPACE, "store", 9000)}/face`), 403);

    assert.match(await (await fetch(`${url}/api/instances`)).text(), /Instance discovery is unavailable.*403/);

    await call("/api/rows", { method: "POST", body: "kept" });
    await kubectl(sandbox(), ["delete", "pod/server", "--grace-period=30"]);
    await apply(sandbox(), ...server);
    await awaitReady(sandbox(), "server");
    assert.deepEqual(await until("the rows", () => call("/api/rows"), 15_000), ["kept"]);
  });

  describe("a second one, in a folder too deep for a socket's path", () => {
    let root: string, stateDir: string, second: Sandbox, url: string;
    const running = () =>
      JSON.parse(readFileSync(join(stateDir, "node/running.json"), "utf8")) as {
        pid: number;
        cgroups: { path: string }[];
      };
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    };

    before(async () => {
      root = mkdtempSync(join(tmpdir(), "face-sandbox-"));
      stateDir = join(root, "a deep folder ".repeat(10));
      [second] = await Promise.all([startSandbox(stateDir), startSandbox(stateDir)]);
      await createNamespace(second);
      const web = container("web", IMAGE_TAGS.frontend, { WEB_DIR: "/data" });
      const write = container("write", IMAGE_TAGS.node, {}, "touch /data/index.html");
      await apply(
        second,
        claim,
        ...workload(8080, "/", web, [write], { persistentVolumeClaim: { claimName: "data" } }),
      );
      await awaitReady(second, "web");
      url = await second.expose(NAMESPACE, "web", 8080);
      await until("the Service", () => status(url), 15_000);
    });
    after(async () => {
      await stopSandbox(stateDir);
      rmSync(root, { recursive: true });
    });

    it("attaches when it runs already", async () => {
      const { pid } = running();
      assert.equal(await (await startSandbox(stateDir)).expose(NAMESPACE, "web", 8080), url);
      assert.equal(running().pid, pid);
      assert.equal(statSync(second.kubeconfig).mode & 0o777, 0o600);
    });

    it("keeps Services exposed while the API server is down", async () => {
      const restart = second.restartApiServer(2000);
      const isDown = () => kubectl(second, ["get", "--raw=/livez"]).then(() => false, Boolean);
      await until("the API server to die", isDown, 5000);
      assert.equal(await status(url), 200);
      await restart;
      assert.equal(await kubectl(second, ["get", "--raw=/readyz"]), "ok");
    });

    it("comes back from a kill with its kubeconfig, its volumes and its pods", async () => {
      const kubeconfig = readFileSync(second.kubeconfig, "utf8");
      await kubectl(second, ["exec", "web", "--", "node", "-e", 'fs.writeFileSync("/data/index.html", "kept")']);
      const { pid, cgroups } = running();
      process.kill(pid, "SIGKILL");
      await until("the supervisor to die", () => status(url).then(() => false, Boolean));

      second = await startSandbox(stateDir);
      assert.equal(readFileSync(second.kubeconfig, "utf8"), kubeconfig);
      assert.ok(!cgroups.some(({ path }) => existsSync(path)));
      assert.equal(await field(second, "pod/web", ".status.containerStatuses[0].restartCount"), "1");
      assert.equal(await second.expose(NAMESPACE, "web", 8080), url);
      const page = async () => (await fetch(url, { signal: AbortSignal.timeout(2000) })).text();
      assert.equal(await until("the page", page, 15_000), "kept");
    });

    it("leaves no cgroup, mount or port when stopped", async () => {
      const { cgroups } = running();
      await stopSandbox(stateDir);
      assert.deepEqual(
        cgroups.filter(({ path }) => existsSync(path)),
        [],
      );
      assert.ok(!readFileSync("/proc/self/mountinfo", "utf8").includes(root));
      await assert.rejects(status(url));
    });
  });
});
