import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import type { V1PodSpec } from "@kubernetes/client-node";
import { findFilesNode, requireNode } from "../../model/face/database/files-node.ts";
import { placeIdOf, replicaLocationOf } from "../../model/face/database/data-location.ts";
import { LEDGER_ANNOTATION } from "../../model/face/database/ledger.ts";
import { runTask } from "../../services/backup/helper.ts";
import { chooseFallback, choosePlacement } from "../../services/backup/placement.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { buildHelper, NOT_PREPARED } from "../../model/face/backup/helper.ts";
import { objectIn, planOf, podIn } from "../support/plans.ts";

const podWith = (volume: object) => ({
  containers: [{ name: "face-backend", volumeMounts: [{ name: "data", mountPath: "/data" }] }],
  volumes: [{ name: "data", ...volume }],
});
const HOST_PATH = podWith({ hostPath: { path: "/var/lib/face" } });
const CLAIM = podWith({ persistentVolumeClaim: { claimName: "data" } });

describe("the node of a backup's helper", () => {
  const writerOf = (pod: object, nodes: string[], volume: string) =>
    ({
      name: "etl",
      pod,
      pods: nodes.map((nodeName) => ({ spec: { nodeName } })),
      place: { node: "old", volume },
    }) as never;

  for (const [what, writer, expected] of [
    [
      "host paths, while a newer pod waits elsewhere",
      writerOf(HOST_PATH, ["new"], "hostPath"),
      { node: "old", isPrepared: true },
    ],
    ["host paths of a suspended workload", writerOf(HOST_PATH, [], "hostPath"), { node: "old", isPrepared: true }],
    ["a claim that has moved with its pod", writerOf(CLAIM, ["new"], "claim"), { node: "new", isPrepared: true }],
    ["the claim of a suspended workload", writerOf(CLAIM, [], "claim"), { node: undefined, isPrepared: false }],
  ] as const)
    it(`is ${expected.node ?? "the scheduler's choice"} for ${what}`, () =>
      assert.deepEqual(choosePlacement(writer), expected));

  const fallback = (task: string, refusal: string, tried = {}) =>
    chooseFallback(writerOf(HOST_PATH, [], "hostPath"), { do: task } as never, { node: "old", ...tried }, refusal);

  it("stays the same if that is full, and the helper then asks for nothing", () => {
    assert.deepEqual(fallback("save", "1 Insufficient cpu"), { node: "old", hasNoRequests: true });
    assert.equal(fallback("save", "1 Insufficient cpu", { hasNoRequests: true }), undefined);
  });

  it("saves nothing if its host paths are not those that the workload ran on", async () => {
    const context = {
      vault: { keyring: { fingerprints: [] } },
      escrowTo: [],
      volumeRoot: folderWith(),
      databasePath: "/data/face.db",
    };
    const place = { volume: "hostPath", node: "old", file: "own", run: "pod-1", hasData: true };
    const task = { do: "save", workload: "etl", keys: [], place, isStrict: true };
    await assert.rejects(runTask(context as never, task as never), /Node old no longer has the files/);
    const withoutDatabase = { ...task, buckets: ["core"], place: { ...place, hasData: false } };
    await assert.rejects(runTask(context as never, withoutDatabase as never), /Node old no longer has the files/);
  });

  it("restores nothing if it cannot write to one of its folders, and says so to its Job", async () => {
    const volumeRoot = folderWith();
    // Root may write to any folder, but not through a link that leads nowhere.
    symlinkSync("nowhere", join(volumeRoot, "connections"));
    const task = { do: "restore", workload: "etl" };
    await assert.rejects(runTask({ volumeRoot } as never, task as never), { cause: NOT_PREPARED });
  });

  function helperFor(task: string, placement: object) {
    const plan = planOf("dev", { backup: { url: "https://s3.example.com", bucket: "backups" } });
    const { template } = objectIn(plan, "CronJob/face-backup").spec.jobTemplate.spec;
    return buildHelper(template, podIn(plan, "face-control-plane"), { do: task } as never, {}, placement)
      .spec as V1PodSpec;
  }

  it("keeps no pod of the workload from being scheduled", () => {
    for (const task of ["standby", "save", "restore"])
      assert.doesNotMatch(JSON.stringify(helperFor(task, { node: "old" })), /podAntiAffinity/);
  });

  it("gets one step as root for all its folders, and none if they are prepared", () => {
    const stepsAsRoot = (placement: object) =>
      helperFor("restore", placement).initContainers!.filter((step) => step.securityContext?.runAsUser === 0);
    const [step, ...others] = stepsAsRoot({});
    const folders = ["/data", "/connections", "/raft"];
    assert.deepEqual(step!.command!.at(-1)!.match(/(?<=chown 1000:1000 )\S+/g), folders);
    assert.deepEqual(
      step!.volumeMounts!.map(({ mountPath }) => mountPath),
      folders,
    );
    assert.deepEqual([others, stepsAsRoot({ isPrepared: true })], [[], []]);
  });

  it("is another only for a restore, if that is down", () => {
    assert.deepEqual(fallback("restore", "1 node(s) had untolerated taint"), {});
    assert.throws(() => fallback("save", "1 node(s) had untolerated taint"), /files of etl are on node old/);
  });
});

describe("the node of a control plane on host paths", () => {
  const id = placeIdOf(replicaLocationOf([]));
  const ledger = JSON.stringify({ current: id, places: { [id]: { node: "old", run: "pod-1" } } });
  const lease = { metadata: { annotations: { [LEDGER_ANNOTATION]: ledger } } };
  const held = { hold: { reason: "FilesOnOtherNode" } };
  const find = (facts: object, spec = {}) =>
    findFilesNode({ role: "server", spec } as never, HOST_PATH, { lease, ...facts } as never);

  it("is left to the scheduler until a pod is held on another node, and then stays set", () => {
    assert.equal(find({}), undefined);
    assert.equal(find(held)?.node, "old");
    assert.equal(find({ livePod: { affinity: requireNode("other") } })?.node, "old");
  });

  it("is left to the scheduler again once its files are given up, or it has a claim", () => {
    assert.equal(find(held, { acknowledge: { lostRows: find(held)!.token } }), undefined);
    assert.equal(find(held, { acknowledge: { lostRows: "rows-of-another-loss" } })?.node, "old");
    assert.equal(find(held, { storage: { size: "1Gi" } }), undefined);
  });
});
