import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readWorkloads } from "../../cli/cluster/workloads.ts";
import { dryRun } from "../../cli/preview/dry-run.ts";
import { KubeError } from "../../lib/kube/client.ts";
import { LEDGER_ANNOTATION } from "../../model/face/database/ledger.ts";
import { impactOf } from "../../model/plan/impact.ts";
import { objectIn, planOf } from "../support/plans.ts";

const NAME = "face-control-plane";
const LAG = { reason: "StoreUnavailable", message: "The store does not answer." };
const POD = { kind: "Pod", metadata: { name: "serving", uid: "run", labels: { "app.kubernetes.io/instance": NAME } } };

const claim = (storage: string, metadata = {}) => ({
  kind: "PersistentVolumeClaim",
  metadata: { name: `${NAME}-state`, ...metadata },
  spec: { volumeName: "pv-1", storageClassName: "fast", resources: { requests: { storage } } },
});
const lease = (name: string, ledger: object) => ({
  kind: "Lease",
  metadata: { name, annotations: { [LEDGER_ANNOTATION]: JSON.stringify({ current: "here", places: {}, ...ledger }) } },
});
const behind = (volume: string) => lease(NAME, { places: { here: { run: "run", hasData: true, volume, lag: LAG } } });

/** A cluster that has `objects`, and answers every dry run with `refusal`. */
const clusterWith = (objects: { kind: string }[], refusal?: KubeError) =>
  ({
    list: async ({ plural }) => [POD, ...objects].filter(({ kind }) => `${kind.toLowerCase()}s` === plural),
    get: async () => undefined,
    dryRun: async () => refusal && Promise.reject(refusal),
  }) as never;

describe("what a preview learns from the cluster", () => {
  const size = (quantity: string, more = {}) => ({ storage: { size: quantity, ...more } });
  const restart = { ...size("2Gi"), podAnnotations: { note: "new" } };
  const denied = new KubeError(403, 'User "previewer" cannot create resource "pods"');
  // prettier-ignore
  const cases: [string, controlPlane: object, cluster: unknown, RegExp][] = [
    ["a smaller claim", size("1Gi"), clusterWith([claim("2Gi")]), /^held .* cannot shrink from 2Gi to 1Gi/],
    ["a smaller claim, with no cluster to ask", size("1Gi"), undefined, /^held .* cannot shrink .* was not asked/],
    ["a size taken back that the claim never had", size("1Gi"), clusterWith([claim("1Gi")]), /^$/],
    ["a size that an admin has passed already", size("3Gi"), clusterWith([claim("9Gi")], new KubeError(422, "less")), /^$/],
    ["a class that does not expand", size("3Gi"), clusterWith([claim("2Gi")], new KubeError(403, "no resize")), /^held .* cannot grow: no resize/],
    ["another class", size("2Gi", { storageClassName: "slow" }), clusterWith([claim("2Gi")]), /^held .* cannot change its class/],
    ["a restart on a claim that is being deleted", restart, clusterWith([claim("2Gi", { deletionTimestamp: "now" })]), /^held .* is being deleted/],
    ["a restart of the only copy", restart, clusterWith([behind("emptyDir")]), /^held .* rows that only it holds/],
    ["a ConfigMap that does not exist", { ...restart, env: [{ name: "A", valueFrom: { configMapKeyRef: { name: "absent", key: "a" } } }] }, clusterWith([]), /^held ConfigMap absent does not exist/],
    ["a pod that admission refuses", restart, clusterWith([], new KubeError(403, "too large")), /^held .* would refuse the new pod: too large/],
    ["a dry run that the caller may not make", restart, clusterWith([], denied), /^restarts .* you may not create pods/],
  ];
  for (const [what, controlPlane, cluster, expected] of cases) {
    it(`is right for ${what}`, async () => {
      const [before, after] = [size("2Gi"), controlPlane].map((section) =>
        planOf("dev", { runners: {}, controlPlane: section }),
      );
      const update = { before, after, steps: [], impact: impactOf(before!, after!, new Map()) };
      const { impact, unchecked } = await dryRun(update as never, cluster as never);
      assert.match([...impact.flatMap(({ effect, causes }) => [effect, ...causes]), ...unchecked].join(" "), expected);
    });
  }
});

describe("what a preview learns of a move to the later build", () => {
  const backup = { url: "https://s3.example.com", bucket: "backups" };
  const tide = { build: "tide", images: { backend: "face:tide", frontend: "sleeve:1" } };
  for (const [what, settings, expected] of [
    ["goes ahead with checkpoints", { backup }, /^restarts/],
    ["is held without", {}, /^held .* Only a checkpoint can undo the move/],
  ] as const)
    it(`is that it ${what}`, async () => {
      const [before, after] = [{}, tide].map((build) => planOf("dev", { runners: {}, ...settings, ...build }));
      const cluster = clusterWith([objectIn(before!, `Deployment/${NAME}`), lease(NAME, { places: { here: {} } })]);
      const { impact } = await dryRun(
        { before, after, steps: [], impact: impactOf(before!, after!, new Map()) } as never,
        cluster,
      );
      const { effect, causes } = impact.find(({ workload }) => workload === NAME)!;
      assert.match([effect, ...causes].join(" "), expected);
    });
});

describe("what facectl status learns from the ledgers", () => {
  it("is that a replica is behind, though no operator has said so", async () => {
    const workloads = await readWorkloads(clusterWith([behind("claim")]), planOf("dev"));
    assert.deepEqual(
      workloads.flatMap(({ name, remarks }) => remarks.map((remark) => ({ name, ...remark }))),
      [{ name: NAME, ...LAG, isFault: true }],
    );
  });
});
