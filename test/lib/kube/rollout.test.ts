import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readRollout, TEMPLATE_ANNOTATION } from "../../../lib/kube/rollout.ts";

const NOW = new Date("2027-01-01T12:00:00Z");
const spec = (image = "new") => ({ containers: [{ name: "app", image }] });
const READY = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
const pod = (status = {}, metadata = {}, image?: string) => ({
  metadata: { name: "pod", annotations: image ? { [TEMPLATE_ANNOTATION]: image } : {}, ...metadata },
  spec: spec(image),
  status,
});
const container = (status: object) => ({
  containerStatuses: [{ name: "app", ready: false, restartCount: 0, ...status }],
});
const unschedulable = (message: string) => ({ conditions: [{ reason: "Unschedulable", message }] });
const crashing = container({
  restartCount: 3,
  state: { waiting: { reason: "CrashLoopBackOff" } },
  lastState: { terminated: { exitCode: 137, reason: "OOMKilled" } },
});

describe("reading a rollout", () => {
  for (const [what, status, pods, expected] of [
    ["ready pods of this generation", READY, [pod()], /^complete/],
    ["the counts of the generation before", { ...READY, observedGeneration: 1 }, [pod()], /^waiting WaitingForPod/],
    [
      "counts that a deleted pod has not reached yet",
      READY,
      [pod({}, { deletionTimestamp: NOW.toISOString() })],
      /^waiting WaitingForPreviousPod/,
    ],
    ["an evicted pod that is left over", READY, [pod(), pod({ phase: "Failed" })], /^complete/],
    ["a crash loop of the template before", {}, [pod(crashing, {}, "old")], /^waiting WaitingForPreviousPod/],
    ["a container out of memory", {}, [pod(crashing)], /^failing CrashLoop .* raise its limit/],
    [
      "one restart",
      {},
      [pod(container({ restartCount: 1, state: { running: {} }, lastState: { terminated: { exitCode: 1 } } }))],
      /^waiting/,
    ],
    ["the fence against a second writer", {}, [pod(unschedulable("didn't match pod anti-affinity rules"))], /^waiting/],
    [
      "a full cluster",
      {},
      [pod(unschedulable("Insufficient cpu. preemption: none"))],
      /^failing Unschedulable .*Insufficient cpu\. Add capacity/,
    ],
    [
      "a cordoned node",
      {},
      [pod(unschedulable("1 node(s) were unschedulable, 1 node(s) had volume node affinity conflict."))],
      /^failing Unschedulable .*kubectl uncordon/,
    ],
    [
      "a pod whose node has fallen silent",
      {},
      [
        pod({
          conditions: [
            { type: "Ready", status: "False" },
            { type: "ContainersReady", status: "True" },
          ],
        }),
      ],
      /^failing NodeLost .*out-of-service/,
    ],
    [
      "a pod on a dead node",
      {},
      [pod({}, { deletionTimestamp: "2027-01-01T11:58:00Z" })],
      /^failing PreviousPodStuck .* --force/,
    ],
    [
      "a quota",
      { observedGeneration: 2, conditions: [{ type: "ReplicaFailure", status: "True", message: "exceeded quota" }] },
      [],
      /^failing PodRefused .*quota/,
    ],
    [
      "a deadline",
      { observedGeneration: 2, conditions: [{ reason: "ProgressDeadlineExceeded" }] },
      [pod()],
      /^failing RolloutTimedOut/,
    ],
  ] as const) {
    it(`knows ${what}`, () => {
      const deployment = {
        metadata: { name: "app", generation: 2 },
        spec: { selector: { matchLabels: { app: "web" } }, replicas: 1, template: { spec: spec() } },
        status,
      };
      assert.match(Object.values(readRollout(deployment as never, pods as never, NOW)).join(" "), expected);
    });
  }

  it("takes a Deployment of no replicas for complete once no pod is left, observed or not", () => {
    const deployment = { metadata: { name: "app", generation: 2 }, spec: { replicas: 0, template: { spec: spec() } } };
    const stateWith = (status: object, ...pods: object[]) =>
      readRollout({ ...deployment, status } as never, pods as never, NOW).state;
    assert.deepEqual(
      [stateWith({}), stateWith({}, pod()), stateWith({ replicas: 1 })],
      ["complete", "waiting", "waiting"],
    );
  });
});
