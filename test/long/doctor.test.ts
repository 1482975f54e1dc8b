import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { grantLeastAccess } from "../e2e/harness/access.ts";
import { CP, putMeshCa, QUICK } from "../e2e/harness/by-hand.ts";
import { Namespace, SMALL } from "../e2e/harness/namespace.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { fails, succeeds } from "../support/command.ts";

const edge = { host: "face.example.com", tlsSecret: "tls" };

describe("facectl doctor's first finding", () => {
  const stack = new Stack("doctor");
  /** A namespace with a stand-in for the model server: anything that answers HTTP. */
  const models = new Namespace("models");

  const names = (cause: RegExp, ms = 100) =>
    until(
      `the doctor to name ${cause}`,
      async () => {
        const { code, stdout, output } = await stack.facectl("doctor", "--json");
        const [first] = JSON.parse(stdout).stacks[0].findings;
        assert.match(first?.what ?? "nothing", cause, output);
        assert.equal(code, 1);
        console.log(`      [${first.check}] ${first.what}${first.fix ? ` Fix: ${first.fix}` : ""}`);
        return true;
      },
      ms,
    );
  const isWell = () => until("the doctor to find nothing", () => succeeds(stack.facectl("doctor")), 240_000);

  before(async () => {
    await models.create();
    const serve = "http.createServer((_request, response) => response.end()).listen(8080)";
    await models.kubectl(
      "run",
      "models",
      `--image=${IMAGE_TAGS.node}`,
      "--port=8080",
      "--expose",
      "--",
      "node",
      "-e",
      serve,
    );
    await models.kubectl("wait", "--for=condition=Ready", "pod/models", "--timeout=120s");
    const controlPlane = { terminationGracePeriodSeconds: QUICK.terminationGracePeriodSeconds, resources: SMALL };
    await stack.init({
      controlPlane,
      runners: undefined,
      networkPolicies: {},
      inferenceUrl: `http://models.${models.name}:8080`,
    });
  });
  after(() => Promise.all([stack.remove(), models.remove()]));

  describe("before a first deploy", () => {
    it("is none for a sound stack, and no namespace is left behind", async () => {
      await isWell();
      assert.equal(await stack.get(`namespace/${stack.name}`), undefined);
      const scratch = await stack.list("namespaces", "--selector=runink.org/errand");
      assert.ok(scratch.every(({ metadata }) => metadata.deletionTimestamp));
    });

    for (const [what, settings, cause] of [
      ["a misspelled key", { tenatn: "acme" }, /Pulumi\..*yaml:\d+:\d+: error .*face:tenatn/],
      ["a context that does not exist", { "cluster.context": "nowhere" }, /context nowhere cannot be reached/],
      ["another cluster", { "cluster.id": "00000000-0000-0000-0000-000000000000" }, /leads to cluster .*, not to 0000/],
      [
        "an absent add-on",
        {
          externalSecrets: { license: { secretStoreRef: { name: "vault" }, dataFrom: [{ extract: { key: "face" } }] } },
        },
        /no CRD for ExternalSecret/,
      ],
      [
        "an absent storage class",
        { "controlPlane.storage": { size: "1Gi", storageClassName: "fast" } },
        /no StorageClass fast/,
      ],
      ["an absent ingress class", { edge: { ...edge, ingressClassName: "nginx" } }, /no IngressClass nginx/],
      ["an absent priority class", { "controlPlane.priorityClassName": "urgent" }, /no PriorityClass urgent/],
      [
        "an absent Secret",
        { imagePullSecrets: ["registry"], existingSecrets: ["registry"] },
        /Secret registry does not exist/,
      ],
      [
        "too little memory",
        { "controlPlane.resources": { requests: { memory: "900Gi" }, limits: { memory: "900Gi" } } },
        /No node has room for face-control-plane.* memory/,
      ],
      ["no node with the label", { "controlPlane.nodeSelector": { disk: "none" } }, /No node takes face-control-plane/],
      [
        "a model server on another port",
        () => ({ inferenceUrl: `http://models.${models.name}:9` }),
        /The model server at .*:9 does not answer/,
      ],
    ] as const)
      it(`names ${what}`, () => stack.with(typeof settings === "function" ? settings() : settings, () => names(cause)));

    it("names a store that does not answer", () =>
      stack.with({ "objectStore.endpoint": `no-store.${models.name}:9000` }, async () => {
        await stack.setStoreKeys();
        await names(/The object store at http:\/\/no-store.* does not answer/);
      }));

    it("names a login that may not deploy", async () => {
      stack.env = (await grantLeastAccess(stack)).previewer;
      await names(/Your login lacks rights that a deploy needs/).finally(() => (stack.env = {}));
    });

    it("names a quota that is too small", async () => {
      await stack.kubectl("create", "quota", "small", "--hard=pods=2");
      await names(/ResourceQuota small has 2 of pods left, and the stack needs 4 more/);
      await stack.kubectl("delete", "quota/small");
    });

    it("names an absent CA bundle", () =>
      stack.with({ pods: { caBundle: { configMap: "company" } } }, () => names(/ConfigMap company does not exist/)));
  });

  describe("after one", () => {
    before(async () => {
      await succeeds(stack.facectl("up"));
      await isWell();
    });

    const byHand: [string, () => Promise<unknown>, RegExp][] = [
      [
        "a deleted Service",
        () => stack.kubectl("delete", "service/face-frontend"),
        /Service\/face-frontend does not exist/,
      ],
      [
        "a deleted Secret",
        () => stack.kubectl("delete", "secret/face-session"),
        /Secret face-session .*does not exist/,
      ],
      ["an expired mesh CA", () => putMeshCa(stack, 1 / 86_400), /MESH_CA_CERT of Secret core-mesh-ca expired/],
      [
        "a stopped store",
        () => stack.kubectl("scale", "deployment/face-objectd", "--replicas=0"),
        /face-objectd: Edited by hand: spec\.replicas is 0/,
      ],
      [
        "a stopped operator",
        () => stack.kubectl("scale", "deployment/face-operator", "--replicas=0"),
        /face-operator: Edited by hand: spec\.replicas is 0/,
      ],
      [
        "a deleted RoleBinding",
        () => stack.kubectl("delete", "rolebinding/face-operator"),
        /RoleBinding\/face-operator does not exist/,
      ],
      [
        "an edited policy",
        () => stack.patch("networkpolicy/face-frontend", { spec: { egress: [{ ports: [{ port: 1 }] }] } }),
        /NetworkPolicy\/face-frontend: Edited by hand: spec\.egress/,
      ],
    ];
    for (const [what, damage, cause] of byHand) {
      it(`names ${what}, which its fix mends`, async () => {
        await damage();
        await names(cause, 30_000);
        await succeeds(stack.facectl("up", "--refresh"));
        await isWell();
      });
    }

    it("names a model server that has gone", async () => {
      await models.patch("service/models", { spec: { selector: { gone: "yes" } } });
      await names(/The model server at .* does not answer a pod like face-control-plane/, 30_000);
      await models.patch("service/models", { spec: { selector: { gone: null } } });
    });

    it("names a paused resource", async () => {
      await stack.kubectl("annotate", CP, "runink.org/paused=true");
      await names(/face-control-plane is Paused/, 30_000);
      await stack.kubectl("annotate", CP, "runink.org/paused-");
    });

    const env = (name: string, value: string) => ({ "controlPlane.env": [{ name, value }] });
    for (const [what, settings, cause] of [
      [
        "an image that cannot be pulled",
        { "images.frontend": "face.test/absent:1" },
        /face-frontend .*face\.test\/absent:1 cannot be pulled/,
      ],
      [
        "a probe with a wrong path",
        { "controlPlane.probes": { readinessPath: "/ready" } },
        /ProbeFailing.*Readiness probe failed.*404/,
      ],
      ["a boot error", env("RAFT_PEERS", "nobody"), /face-control-plane does not boot: Raft's state does not open/],
      ["FACE's later build", env("STAND_IN_BUILD", "tide"), /does not boot: the image is FACE's later build, tide/],
      ["an image without Litestream", { "images.backend": IMAGE_TAGS.node }, /lacks a shell, Litestream or its config/],
    ] as const) {
      it(`names ${what}, and the status says how to go back`, async () => {
        await stack.with({ ...settings, readyTimeoutSeconds: 60 }, async () => {
          await fails(stack.facectl("up"));
          await names(cause, 60_000);
          await fails(
            stack.facectl("status"),
            /: Deploy \d+, of .* failed\. \S/,
            /Its Ready pods run/,
            /To go back: facectl rollback/,
          );
        });
        await succeeds(stack.facectl("up"));
        await isWell();
      });
    }

    it("also tells of a replica that is behind, and a restart is refused meanwhile", async () => {
      await stack.kubectl("scale", "deployment/face-objectd", "--replicas=0");
      await stack.addRow("not yet in the replica");
      await until("the replica's lag", () => fails(stack.facectl("doctor"), /\[data\] face-control-plane \(/), 120_000);
      const pods = await stack.podIds();
      await fails(stack.facectl("restart", "face-control-plane"), /was not restarted\. .*store/i);
      assert.deepEqual(await stack.podIds(), pods);
    });
  });
});
