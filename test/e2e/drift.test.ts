import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { succeeds } from "../support/command.ts";
import { controlPlane, CP, NO_STORE, prepare, runner, writesOf } from "./harness/by-hand.ts";
import { Namespace } from "./harness/namespace.ts";

const DEPLOYMENT = "deployment/face-control-plane";
const SERVICE = "service/face-control-plane";
const BACKEND = "/spec/template/spec/containers/0";

describe("the operator and hand edits", () => {
  const space = new Namespace("drift");
  let original: object;

  async function snapshot() {
    const deployment = await space.get(DEPLOYMENT);
    const service = await space.get(SERVICE);
    const { labels, annotations, ownerReferences } = deployment.metadata;
    const notes = Object.keys(annotations).sort();
    return {
      labels,
      notes,
      ownerReferences,
      spec: deployment.spec,
      service: { ...service.spec, clusterIP: "", clusterIPs: [] },
    };
  }

  const isRestored = () =>
    until("the edit to be undone", async () => (assert.deepEqual(await snapshot(), original), true), 15_000);

  const applyAs = (manager: string, spec: object) => {
    const object = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "face-control-plane" }, spec };
    const args = ["apply", "--server-side", "--force-conflicts", `--field-manager=${manager}`, "--filename=-"];
    return succeeds(space.tryKubectl(args, JSON.stringify(object)));
  };

  before(async () => {
    await prepare(space);
    // Amounts that the API server respells must not look like an edit.
    const resources = { requests: { cpu: "0.02", memory: "0.125Gi" }, limits: { cpu: "1000m" } };
    await space.apply(controlPlane({ ...NO_STORE, resources, env: [{ name: "EMPTY", value: "" }] }));
    await space.ready(CP);
    original = await snapshot();
  });
  after(() => space.remove());

  const extra = { name: "extra", image: "face.test/pause:1" };
  const edits: Record<string, () => Promise<unknown>> = {
    "an added variable": () => space.kubectl("set", "env", DEPLOYMENT, "ADDED=1"),
    "a changed variable": () => space.kubectl("set", "env", DEPLOYMENT, "FACE_ADMIT_MAX=9"),
    "a removed variable": () => space.kubectl("set", "env", DEPLOYMENT, "FACE_ADMIT_MAX-"),
    "a repeated variable": () =>
      space.patch(DEPLOYMENT, [{ op: "add", path: `${BACKEND}/env/-`, value: { name: "PORT", value: "1" } }]),
    "value turned into valueFrom": () =>
      space.patch(DEPLOYMENT, [
        {
          op: "replace",
          path: `${BACKEND}/env/0`,
          value: { name: "SERVICE_ROLE", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
        },
      ]),
    "an added container": () =>
      space.patch(DEPLOYMENT, [{ op: "add", path: "/spec/template/spec/containers/-", value: extra }]),
    "a container applied by another program": () => applyAs("other", { template: { spec: { containers: [extra] } } }),
    "added arguments and a node selector": () =>
      space.patch(DEPLOYMENT, [
        { op: "add", path: `${BACKEND}/args`, value: ["--debug"] },
        { op: "add", path: "/spec/template/spec/nodeSelector", value: { disk: "ssd" } },
      ]),
    "a changed default": () => space.patch(DEPLOYMENT, { spec: { revisionHistoryLimit: 1, paused: true } }),
    "a scale": () => space.kubectl("scale", DEPLOYMENT, "--replicas=0"),
    "a rolling strategy": () => space.patch(DEPLOYMENT, { spec: { strategy: { type: "RollingUpdate" } } }),
    "a rolling strategy applied by another program": () => applyAs("other", { strategy: { type: "RollingUpdate" } }),
    "labels, annotations and a removed owner": () =>
      space.patch(DEPLOYMENT, {
        metadata: {
          ownerReferences: null,
          annotations: { note: "x" },
          labels: { added: "x", "app.kubernetes.io/managed-by": null },
        },
      }),
    "a Service's type, selector and ports": () =>
      space.patch(SERVICE, {
        spec: { type: "NodePort", selector: { other: "x" }, ports: [{ name: "web", port: 80 }] },
      }),
    "a deleted Service": () => space.kubectl("delete", SERVICE),
    "a deleted Deployment": () => space.kubectl("delete", DEPLOYMENT),
  };
  for (const [what, edit] of Object.entries(edits)) {
    it(`undoes ${what}`, async () => {
      const writes = await writesOf(space);
      await edit();
      await isRestored();
      assert.ok((await writesOf(space)) > writes);
    });
  }

  it("makes no write afterwards, nor after a restart", async () => {
    await space.ready(CP);
    await sleep(1000);
    const writes = await writesOf(space);
    await space.putSecret("unrelated", { wakes: "every resource" });
    await sleep(4000);
    assert.equal(await writesOf(space), writes);

    await space.kubectl("delete", "pod", "--selector=app.kubernetes.io/name=face-operator");
    await space.kubectl(
      "wait",
      "--for=condition=Ready",
      "pod",
      "--selector=app.kubernetes.io/name=face-operator",
      "--timeout=60s",
    );
    await sleep(1500);
    assert.equal(await writesOf(space), 0);
  });

  it("still removes a field that leaves the spec", async () => {
    await space.patch(CP, {
      spec: { embeddingUrl: "http://embeddings", nodeSelector: { "kubernetes.io/os": "linux" } },
    });
    await space.ready(CP);
    await space.patch(CP, { spec: { embeddingUrl: null, nodeSelector: null } });
    await isRestored();
  });

  it("leaves one resource alone while it is paused", async () => {
    await space.kubectl("annotate", CP, "runink.org/paused=true");
    await space.kubectl("wait", "--for=condition=Paused", CP);
    await space.kubectl("scale", DEPLOYMENT, "--replicas=0");
    await space.apply(runner("other", { suspend: true }));
    await space.reaches("fi/other", "Suspended");
    assert.equal((await space.get(DEPLOYMENT)).spec.replicas, 0);

    await space.kubectl("annotate", CP, "runink.org/paused-");
    await isRestored();
    await space.ready(CP);
    assert.ok(!(await space.get(CP)).status.conditions.some(({ type }) => type === "Paused"));
  });

  it("never takes over an object that it does not own", async () => {
    await space.kubectl("create", "service", "clusterip", "face-runner-taken", "--tcp=80");
    const before = await space.get("service/face-runner-taken");
    await space.apply(runner("taken", { suspend: true }));
    assert.match(
      (await space.reaches("fi/taken", "NameTaken")).message,
      /Service\/face-runner-taken exists and was not made by this operator/,
    );
    assert.deepEqual(await space.get("service/face-runner-taken"), before);
    assert.equal(await space.get("deployment/face-runner-taken"), undefined);

    await space.kubectl("delete", "service/face-runner-taken");
    await space.reaches("fi/taken", "Suspended", 10_000);
  });
});
