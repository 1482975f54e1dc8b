import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { blocks } from "../../model/plan/judge.ts";
import { mirrored } from "../../model/pod/image.ts";
import { containersOf, templateOf } from "../../model/pod/inspect.ts";
import { parseStack } from "../../model/stack/parse.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { formatProblem } from "../../model/values/problem.ts";
import { asDeclared, previewFace, withoutCluster } from "../support/mocks.ts";
import { envOf, findingsOf, objectIn, planOf, podIn } from "../support/plans.ts";
import { shipped } from "../support/stacks.ts";

const ALL = {
  frontier: {},
  tenantRuntime: {},
  staticRunner: {},
  controlPlane: { storage: {}, ambassador: { enabled: true } },
};
const SPOT = { key: "spot", operator: "Exists" };
const RULES = {
  labels: { team: "data" },
  annotations: { owner: "ops" },
  nodeSelector: { pool: "apps" },
  tolerations: [SPOT],
  priorityClassName: "house",
  assignedUser: true,
  serviceAccountAnnotations: { role: "face" },
  caBundle: { configMap: "corp-ca" },
  proxy: { url: "http://proxy.example.com:3128", noProxy: [".corp"] },
  registryMirror: { "docker.io": "mirror.test/hub", "face.test": "mirror.test/face", "ghcr.io": "mirror.test/gh" },
  volumes: [{ name: "extra", configMap: { name: "extra" } }],
  volumeMounts: [{ name: "extra", mountPath: "/extra" }],
};
const patched = (patches: object) => planOf("dev", { pods: { patches } });

describe("the house rules", () => {
  withoutCluster();

  it("reach every pod, container and account of every system, and break no rule", () => {
    const plan = planOf("dev", { ...ALL, pods: RULES, namespaceLabels: { team: "data" } });
    assert.equal(plan.pods.length, 14);
    for (const { object, pod } of plan.pods) {
      const { labels, annotations } = templateOf(object)!.metadata!;
      assert.deepEqual(
        [labels!.team, annotations!.owner, pod.nodeSelector, pod.tolerations!.at(-1), pod.priorityClassName],
        ["data", "ops", RULES.nodeSelector, SPOT, "house"],
      );
      assert.doesNotMatch(JSON.stringify(pod), /"(runAsUser|runAsGroup|fsGroup)"/);
      for (const container of containersOf(pod)) {
        const mounts = container.volumeMounts!.map(({ name }) => name);
        assert.match(container.image!, /^mirror\.test\//);
        assert.equal(envOf(container).https_proxy, RULES.proxy.url);
        assert.deepEqual(
          [mounts.includes("ca-bundle"), mounts.includes("extra")],
          [true, pod.containers.includes(container)],
        );
      }
    }
    const metadataOf = (kind: string) =>
      plan.declared.flatMap(({ object }) => (object.kind === kind ? object.metadata : []));
    assert.deepEqual(
      new Set(metadataOf("ServiceAccount").map((metadata) => metadata.annotations?.role)),
      new Set(["face"]),
    );
    assert.deepEqual(
      metadataOf("Namespace").map((metadata) => metadata.labels!.team),
      ["data", "data", "data"],
    );
    assert.deepEqual(findingsOf(plan).filter(blocks), []);
  });

  it("are registered as they were judged", async () => {
    const settings = { pods: RULES, namespaceLabels: { a: "b" }, staticRunner: {}, controlPlane: { storage: {} } };
    const registered = await previewFace("dev", settings);
    const plan = planOf("dev", settings);
    const ids = ["Namespace/face-dev", "ServiceAccount/face-backend", "FaceInstance/etl", "Deployment/face-frontend"];
    for (const id of ids) assert.deepEqual(asDeclared(registered.get(id).inputs), objectIn(plan, id));
    assert.equal(registered.get("Deployment/face-runner").inputs.spec.template.spec.priorityClassName, "house");
  });

  it("give way to a workload's own setting", () => {
    const placement = { nodeSelector: { pool: "big" }, priorityClassName: "own", podAnnotations: { owner: "me" } };
    const controlPlane = { ...placement, storage: {}, env: [{ name: "HTTPS_PROXY", value: "" }] };
    const pods = { ...RULES, labels: { "app.kubernetes.io/name": "other" } };
    const { metadata, spec } = objectIn(planOf("dev", { controlPlane, pods }), "Deployment/face-control-plane").spec
      .template;
    assert.deepEqual(
      [
        spec.nodeSelector.pool,
        spec.priorityClassName,
        metadata.annotations.owner,
        metadata.labels["app.kubernetes.io/name"],
      ],
      ["big", "own", "me", "face-backend"],
    );
    assert.deepEqual([envOf(spec.containers[0]).HTTPS_PROXY, envOf(spec.containers[0]).https_proxy], ["", undefined]);
  });

  it("change nothing while they are empty", () => {
    const objects = (settings: object) => planOf("dev", { ...ALL, ...settings }).entries.map(({ object }) => object);
    const pods = { labels: {}, tolerations: [], annotations: null, assignedUser: false, patches: {}, proxy: null };
    assert.deepEqual(objects({ pods, namespaceLabels: {} }), objects({}));
  });

  it("keep the cluster's own names from the proxy, and open the network to it", () => {
    const plan = planOf("dev", { pods: { proxy: RULES.proxy }, networkPolicies: { dataSources: [] } });
    const direct = envOf(podIn(plan, "face-control-plane").containers[0]).NO_PROXY.split(",");
    for (const name of [
      "face-objectd",
      "face-runner-etl",
      "face-runner",
      ".svc",
      "$(KUBERNETES_SERVICE_HOST)",
      ".corp",
    ])
      assert.ok(direct.includes(name), name);
    assert.match(JSON.stringify(objectIn(plan, "NetworkPolicy/face-runner").spec.egress), /"port":3128/);
  });

  it("do not take a host path of their own for the place of the data", () => {
    const pods = {
      volumes: [{ name: "logs", hostPath: { path: "/var/log" } }],
      volumeMounts: [{ name: "logs", mountPath: "/logs" }],
    };
    assert.deepEqual(findingsOf(planOf("prod", { pods })), []);
  });

  it("mirror an image by the longest prefix of its full name", () => {
    const mirrors = { "docker.io": "m.test/hub", "docker.io/valkey": "m.test/v", "localhost:5000": "m.test" };
    const images = ["node:24", "valkey/valkey:9", "valkeys/a", "localhost:5000/a", "docker.io.evil.test/a"];
    assert.deepEqual(
      images.map((image) => mirrored(image, mirrors)),
      ["m.test/hub/library/node:24", "m.test/v/valkey:9", "m.test/hub/valkeys/a", "m.test/a", "docker.io.evil.test/a"],
    );
  });

  describe("with a patch", () => {
    it("merge it by name, the workload's own last, and keep the labels that select the pod", () => {
      const env = (value: string) => ({
        spec: { containers: [{ name: "face-backend", env: [{ name: "ADMIN_EMAIL", value }] }] },
      });
      const metadata = { labels: { "app.kubernetes.io/instance": "other" } };
      const plan = patched({ "face-runner-etl": { ...env("own"), metadata }, "face-backend": env("all") });
      const emailOf = (name: string) =>
        podIn(plan, name).containers[0].env.find((variable) => variable.name === "ADMIN_EMAIL");
      assert.deepEqual(
        [emailOf("face-control-plane").value, emailOf("face-runner-etl")],
        ["all", { name: "ADMIN_EMAIL", value: "own" }],
      );
      assert.match(
        JSON.stringify(objectIn(plan, "Deployment/face-runner-etl").spec.template.metadata),
        /instance":"face-runner-etl/,
      );
      assert.deepEqual(podIn(plan, "face-frontend"), podIn(planOf("dev"), "face-frontend"));
    });

    for (const [spec, expected] of [
      [{ hostNetwork: true }, /hardened-pods .*node's namespaces/],
      [{ containers: [{ name: "face-backend", env: [{ name: "SQLITE_PATH", value: "/tmp/a" }] }] }, /database-kept/],
      [{ containers: [{ name: "face-bakend", args: ["-v"] }] }, /objects-acceptable .*containers.1 .*correct its name/],
      [
        { containers: [{ name: "face-backend", volumeMounts: [{ name: "none", mountPath: "/a" }] }] },
        /no volume of its pod/,
      ],
    ] as const) {
      it(`are judged like all else: ${expected.source}`, () => {
        const said = findingsOf(patched({ "face-backend": { spec } })).map(({ rule, message }) => `${rule} ${message}`);
        assert.match(said.join("\n"), expected);
      });
    }

    it("refuse one that names no workload", async () => {
      const parsed = await parseStack({
        ...readStackFile(shipped("dev")).raw,
        pods: { patches: { "face-frontent": {} } },
      });
      assert.match(
        parsed.ok ? "" : parsed.problems.map(formatProblem).join(),
        /no such workload. Did you mean face-frontend/,
      );
    });
  });
});

describe("every system's pods", () => {
  const plan = planOf("dev", {
    ...ALL,
    controlPlane: {},
    sleeve: { replicas: 2 },
    frontier: { valkey: { persistence: false } },
  });

  it("name their default images with a registry", () => {
    const plan = planOf("dev", { frontier: {}, tenantRuntime: {}, nodeImage: undefined, objectStore: {} });
    for (const { image } of plan.pods.flatMap(({ pod }) => containersOf(pod))) assert.match(image!, /^[^/]+\.[^/]+\//);
  });

  it("bound their scratch space, and can write to no root but that of a vendor's program", () => {
    const writable = plan.pods.flatMap(({ pod }) =>
      containersOf(pod).filter((container) => !container.securityContext!.readOnlyRootFilesystem),
    );
    assert.deepEqual([...new Set(writable.map(({ name }) => name))].sort(), [
      "ensure-bucket",
      "face-backend",
      "frontier",
      "frontlas",
      "litestream",
      "litestream-restore",
    ]);
    for (const { emptyDir } of plan.pods.flatMap(({ pod }) => pod.volumes ?? []))
      assert.ok(!emptyDir || emptyDir.sizeLimit);
  });

  it("have a token only if they call the API server, and a budget if they are replicated", () => {
    const withToken = plan.pods.filter(({ pod }) => pod.automountServiceAccountToken !== false);
    assert.deepEqual(withToken.map(({ object }) => object.metadata.name).sort(), [
      "face-control-plane",
      "face-operator",
      "frontier-operator",
      "runtime-controller",
      "runtime-router",
    ]);
    const budgets = plan.entries.flatMap(({ object }) =>
      object.kind === "PodDisruptionBudget" ? object.metadata.name : [],
    );
    assert.deepEqual(budgets.sort(), ["face-frontend", "frontier-frontier", "frontier-frontlas", "runtime-router"]);
  });
});
