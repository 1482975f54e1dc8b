/** The real controllers of cert-manager and External Secrets fill the Secrets of a stack. */
import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes, X509Certificate } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { createCa } from "../../lib/pki/certificates.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { CERT_MANAGER, EXTERNAL_SECRETS, startController } from "../../sandbox/extras/controllers.ts";
import type { Extra } from "../../sandbox/extras/node-network.ts";
import { CP } from "../e2e/harness/by-hand.ts";
import { Namespace, restartedBetween } from "../e2e/harness/namespace.ts";
import { sandbox } from "../e2e/harness/sandbox.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { EDGE_HOST, throughTraefik } from "../e2e/harness/traefik.ts";
import { fails, succeeds } from "../support/command.ts";

const ENVELOPE = "core-envelope-kek";
const newKey = () => randomBytes(32).toString("base64");

describe("Secrets that controllers fill", function () {
  this.bail(true);
  const stack = new Stack("controllers");
  /** The company's secret store is the Secrets of this namespace. */
  const source = new Namespace("source");
  const controllers: Extra[] = [];
  const firstKey = newKey();
  let ca: Awaited<ReturnType<typeof createCa>>;

  const fromSource = (key: string) => ({
    secretStoreRef: { name: source.name, kind: "ClusterSecretStore" },
    dataFrom: [{ extract: { key } }],
    refreshInterval: "2s",
  });
  const slowly = (what: string, check: () => Promise<unknown>) =>
    until(what, async () => (await check()) || sleep(1000, false), 120_000);
  const tokenInPod = () =>
    stack.kubectl("exec", "deployment/face-control-plane", "-c", "face-backend", "--", "sh", "-c", "echo $TOKEN");

  before(async () => {
    for (const controller of [CERT_MANAGER, EXTERNAL_SECRETS])
      controllers.push(await startController(sandbox(), controller));
    await Promise.all([source.create(), stack.create()]);
    const reader = { kind: "ServiceAccount", name: "default", namespace: source.name };
    await source.kubectl(
      "create",
      "rolebinding",
      "reader",
      "--clusterrole=admin",
      `--serviceaccount=${source.name}:default`,
    );
    const caProvider = { type: "ConfigMap", name: "kube-root-ca.crt", key: "ca.crt", namespace: source.name };
    const kubernetes = {
      remoteNamespace: source.name,
      server: { url: "https://127.0.0.1:6443", caProvider },
      auth: { serviceAccount: { name: reader.name, namespace: reader.namespace } },
    };
    const externalSecrets = { apiVersion: "external-secrets.io/v1" };
    await source.apply({
      ...externalSecrets,
      kind: "ClusterSecretStore",
      metadata: { name: source.name },
      spec: { provider: { kubernetes } },
    });

    // The stack refuses to take the envelope key from a store, but nothing keeps its owner from doing so.
    await source.putSecret("envelope", { CORE_ENVELOPE_KEK: firstKey });
    ca = await createCa({ commonName: "edge", days: 365 });
    await stack.putSecret("edge-ca", { "tls.crt": ca.cert, "tls.key": ca.key });
    await stack.apply(
      { ...externalSecrets, kind: "ExternalSecret", metadata: { name: ENVELOPE }, spec: fromSource("envelope") },
      {
        apiVersion: "cert-manager.io/v1",
        kind: "Issuer",
        metadata: { name: "edge" },
        spec: { ca: { secretName: "edge-ca" } },
      },
    );
    await slowly("the envelope key", () => stack.secret(ENVELOPE));
    await stack.init({
      runners: undefined,
      existingSecrets: [ENVELOPE],
      externalSecrets: { connector: fromSource("connector") },
      "controlPlane.env": [{ name: "TOKEN", valueFrom: { secretKeyRef: { name: "connector", key: "token" } } }],
      edge: { ...EDGE_HOST, certificate: { issuer: "edge", kind: "Issuer" } },
    });
  });
  after(async function () {
    if (this.currentTest?.state === "failed") for (const { log } of controllers) console.log(log().slice(-3000));
    await Promise.all([stack.remove(), source.remove()]);
    await source.tryKubectl(["delete", "clustersecretstore", source.name]);
    await Promise.all(controllers.map((controller) => controller.stop()));
  });

  it("stop a first deploy, with the cause, while the store lacks the value", async () => {
    await stack.with({ readyTimeoutSeconds: 30 }, () =>
      fails(stack.facectl("up"), /failed\. ExternalSecret\/connector is not Ready: could not get secret data/),
    );
    assert.deepEqual(await stack.list("pods"), []);
  });

  it("let a first deploy succeed, though neither exists before it", async () => {
    await source.putSecret("connector", { token: "the-first-token" });
    assert.match((await succeeds(stack.facectl("up"))).output, /: verified\./);
    assert.equal(await tokenInPod(), "the-first-token\n");
    await stack.addRow("before any rotation");
    await succeeds(stack.facectl("drift"));
  });

  it("are served by the edge after a renewal, which restarts nothing", async () => {
    const pods = await stack.podIds();
    const serialInSecret = async () =>
      new X509Certificate((await stack.secret(EDGE_HOST.tlsSecret))!["tls.crt"]!).serialNumber;
    await throughTraefik(
      stack,
      ["--providers.kubernetesingress", "--entrypoints.websecure.http.tls"],
      async (call) => {
        const first = await serialInSecret();
        assert.equal((await call("GET", "/")).serialNumber, first);
        // This is what `cmctl renew` writes.
        const issuing = { type: "Issuing", status: "True", reason: "ManuallyTriggered", message: "A test asks for it" };
        const patch = JSON.stringify([{ op: "add", path: "/status/conditions/-", value: issuing }]);
        const [{ metadata }] = await stack.list("certificates");
        await stack.kubectl(
          "patch",
          "certificate",
          metadata.name,
          "--subresource=status",
          "--type=json",
          `--patch=${patch}`,
        );
        await slowly("the renewal", async () => (await call("GET", "/")).serialNumber !== first);
        assert.equal((await call("GET", "/")).serialNumber, await serialInSecret());
      },
      ca,
    );
    assert.deepEqual(restartedBetween(pods, await stack.podIds()), []);
    await succeeds(stack.pulumi("preview", "--refresh", "--expect-no-changes"));
  });

  it("reach the pod when they are rotated at the source", async () => {
    await source.putSecret("connector", { token: "the-second-token" });
    await slowly("the new token", async () => (await tokenInPod()) === "the-second-token\n");
    await stack.ready(CP);
    assert.deepEqual(await stack.rows(), ["before any rotation"]);
  });

  it("stay when the source loses them", async () => {
    await source.kubectl("delete", "secret/connector");
    await stack.kubectl("wait", "--for=condition=Ready=false", "externalsecret/connector");
    assert.deepEqual(await stack.secret("connector"), { token: "the-second-token" });
    await fails(stack.facectl("status"), /ExternalSecret\/connector/);
    await source.putSecret("connector", { token: "the-second-token" });
    await stack.kubectl("annotate", "externalsecret/connector", "force-sync=now");
    await stack.kubectl("wait", "--for=condition=Ready", "externalsecret/connector");
  });

  it("do not start FACE on another envelope key, even in a new pod", async () => {
    const pods = await stack.podIds();
    await source.putSecret("envelope", { CORE_ENVELOPE_KEK: newKey() });
    await stack.reaches(CP, "EnvelopeKeyChanged");
    await fails(stack.facectl("status"), /CORE_ENVELOPE_KEK_RETIRED/);
    assert.deepEqual(restartedBetween(pods, await stack.podIds()), []);

    await stack.kubectl("delete", "pod", "--selector=app.kubernetes.io/instance=face-control-plane");
    await sleep(30_000);
    assert.equal((await stack.podOf("face-control-plane")).status.containerStatuses?.[0].state.running, undefined);
  });

  it("rotate the envelope key if the old one stays listed", async () => {
    await source.putSecret("envelope", { CORE_ENVELOPE_KEK: newKey(), CORE_ENVELOPE_KEK_RETIRED: firstKey });
    await stack.ready(CP);
    assert.deepEqual(await stack.rows(), ["before any rotation"]);
  });
});
