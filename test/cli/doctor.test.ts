import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { isOlder } from "../../cli/doctor/check.ts";
import { checkCapacity, checkQuota } from "../../cli/doctor/room.ts";
import { BOOT_ERRORS } from "../../model/face/backend/boot-errors.ts";
import { planOf } from "../support/plans.ts";

/** A stack with nothing deployed, on a stand-in for a cluster that has only `lists`. */
function contextWith(settings: Record<string, unknown>, lists: Record<string, object[]>) {
  const plan = planOf("dev", settings);
  return {
    plan,
    workloads: plan.pods.map(({ object }) => ({ ...object.metadata, pods: [] })),
    objects: plan.entries.map(({ object: { kind, metadata } }) => ({
      resource: `${kind}/${metadata.name}`,
      ...metadata,
      state: "Missing",
    })),
    installation: { namespaces: ["face-dev"], list: async ({ plural }) => lists[plural] ?? [] },
  } as never;
}
const said = async (results) => (await results).map(({ what }) => what).join("\n");

describe("facectl doctor", () => {
  it("compares versions as clusters spell them", () =>
    assert.deepEqual(
      ["v1.29.14-eks-1", "v1.9.0", "v1.30.0+k3s1", "v1.100.2", "unknown"].map((version) => isOlder(version, "1.30")),
      [true, true, false, false, false],
    ));

  const node = (name: string, cpu: string, spec = {}) => ({
    metadata: { name, labels: {} },
    spec,
    status: { allocatable: { cpu, memory: "64Gi", pods: "110" } },
  });
  const big = { resources: { requests: { cpu: "3" }, limits: { cpu: "3" } } };
  const taint = (value: string) => ({ taints: [{ key: "core.runink.org/dedicated", value, effect: "NoSchedule" }] });
  const busy = { spec: { nodeName: "b", containers: [big] } };
  for (const [what, nodes, pods, expected] of [
    ["two nodes for two large pods", [node("a", "4"), node("b", "4")], [], /^$/],
    [
      "one node for both",
      [node("a", "4")],
      [],
      /^No node has room for face-runner-etl, which requests 3\d{3}m of cpu\.$/,
    ],
    ["a node that others fill", [node("a", "4"), node("b", "4")], [busy], /^No node has room for face-runner-etl/],
    ["a cordoned node", [node("a", "4"), node("b", "4", { unschedulable: true })], [], /^No node has room/],
    ["a taint that FACE tolerates", [node("a", "4"), node("b", "4", taint("face"))], [], /^$/],
    ["only a taint that it does not", [node("b", "9", taint("other"))], [], /^No node takes face-objectd/],
  ] as const) {
    it(`judges the capacity of ${what}`, async () => {
      const context = contextWith({ controlPlane: big, runners: { etl: big } }, { nodes: [...nodes], pods: [...pods] });
      assert.match(await said(checkCapacity(context)), expected);
    });
  }

  it("adds up what the whole stack needs of each quota", async () => {
    const hard = { pods: "6", "count/deployments.apps": "4", services: "9", "requests.storage": "1Gi" };
    const resourcequotas = [{ metadata: { name: "q" }, spec: { hard }, status: { used: { pods: "2" } } }];
    assert.deepEqual(
      (await said(checkQuota(contextWith({ objectStore: { size: "2Gi" } }, { resourcequotas })))).split("\n"),
      [
        "ResourceQuota q has 4 of pods left, and the stack needs 5 more.",
        "ResourceQuota q has 4 of count/deployments.apps left, and the stack needs 5 more.",
        "ResourceQuota q has 1024Mi of requests.storage left, and the stack needs 2048Mi more.",
      ],
    );
  });

  it("counts an object only against the quotas of its kind", async () => {
    const names = ["services.loadbalancers", "services.nodeports", "count/networkpolicies.networking.k8s.io"];
    const hard = Object.fromEntries(names.map((name) => [name, "0"]));
    const resourcequotas = [{ metadata: { name: "q" }, spec: { hard } }];
    assert.match(
      await said(checkQuota(contextWith({ networkPolicies: {} }, { resourcequotas }))),
      /^ResourceQuota q has 0 of count\/networkpolicies\S+ left, and the stack needs \d+ more\.$/,
    );
  });

  it("finds the precise cause in each boot error that FACE documents, in both of its builds", () => {
    for (const [line, cause] of [
      ["❌ refusing to serve: no session key (AUTH_JWT_SECRET unset)", /session key/],
      ["mesh identity unavailable, refusing to start: MESH_CA_CERT", /mesh CA/],
      ["no inference endpoint configured: INFERENCE_REMOTE_URL is unset or blank", /model server/],
      [
        "FACE appfs root: approot: object store configured but unavailable: at-rest KEK unavailable: TIDE_ENVELOPE_KEK",
        /later build/,
      ],
      ["cp: cannot stat '': No such file or directory", /later build/],
      ["cp: can't stat '/app/litestream.yml': No such file or directory", /later build/],
      ["object store configured but unavailable: at-rest KEK unavailable: CORE_ENVELOPE_KEK", /earlier build/],
      ["at-rest KEK unavailable: CORE_ENVELOPE_KEK is not valid base64", /malformed/],
      ["object store configured but unavailable: endpoint set without credentials", /no keys/],
      ["object store configured but unavailable: refusing to dial in cleartext", /without TLS/],
      ["object store configured but unavailable: connection refused", /cannot use its object store/],
      ["control-plane state table: timeout", /metadata/],
      ["litestream restore failed", /replica/],
      ["raft orchestrator failed to start: timeout", /Raft/],
      ["SQLITE_PATH must be an absolute path", /SQLITE_PATH/],
      ["Failed to init IdentityService", /services/],
    ] as const)
      assert.match(BOOT_ERRORS.find(({ pattern }) => pattern.test(line))?.cause ?? "", cause, line);
  });
});
