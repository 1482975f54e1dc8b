/** The operator among 1,000 suspended runners. */
import { setTimeout as sleep } from "node:timers/promises";
import { inParallel } from "../lib/parallel.ts";
import { expandFace } from "../model/face/expand.ts";
import type { Manifest } from "../model/kube/manifest.ts";
import { until } from "../sandbox/cluster/until.ts";
import { CONNECTIONS, CONTROL_PLANE, Fleet, INSTANCES, pathTo, SIZE, type RunningOperator } from "./fleet.ts";
import { timed } from "./measure.ts";
import type { Row, Sample } from "./row.ts";

const UNOWNED = "unowned";
const [INSTANCE] = INSTANCES as [Manifest];
const BUILT = Map.groupBy(expandFace([CONTROL_PLANE, ...INSTANCES]), ({ from }) => from);
const DEPLOYMENT = BUILT.get(INSTANCE)?.find(({ object }) => object.kind === "Deployment")?.object as Manifest;

/** The time from the start of `work` until a watch has seen every status. */
async function untilAllSuspended(fleet: Fleet, work: () => Promise<unknown>): Promise<Sample> {
  const { seen } = await fleet.watchFor(INSTANCE, SIZE, (line) => line.includes('"phase":"Suspended"'));
  return timed(() => Promise.all([seen, work()]));
}

async function populate(fleet: Fleet): Promise<Sample & { operator: RunningOperator }> {
  const started: RunningOperator[] = [];
  const sample = await untilAllSuspended(fleet, async () => started.push(await fleet.startOperator()));
  return { ...sample, operator: started[0] as RunningOperator };
}

async function sendByHand(fleet: Fleet, instance: Manifest): Promise<void> {
  const apply = (object: Manifest, path: string): Promise<string> =>
    fleet.send("PATCH", pathTo(object, path, { fieldManager: "bench" }), object, "apply-patch+yaml");
  for (const { object } of BUILT.get(instance) ?? []) await apply(object, object.metadata.name);
  const lastTransitionTime = "2027-01-01T00:00:00Z";
  const conditions = ["Ready", "Degraded", "ImageMutable"].map((type) => ({
    type,
    status: "False",
    reason: "Suspended",
    message: "It is scaled to zero, as its spec asks.",
    lastTransitionTime,
  }));
  await apply(
    { ...instance, spec: undefined, status: { phase: "Suspended", observedGeneration: 1, conditions } },
    `${instance.metadata.name}/status`,
  );
}

/** Each run has a new cluster, since the last one's controllers stay busy for minutes. */
const onNewFleet = (work: (fleet: Fleet) => Promise<Sample>) => async (): Promise<Sample> => {
  const fleet = await Fleet.open();
  return work(fleet).finally(() => fleet.close());
};

export const createRow: Row = {
  id: "operator",
  work: "Operator: 1,000 suspended runners, until all is written",
  unit: "ms",
  goal: { atMost: 1.25 },
  memoryGoal: { underBytes: 128 * 2 ** 20 },
  rounds: 3,
  open: () =>
    Promise.resolve({
      ours: onNewFleet(async (fleet) => {
        const { value, operator } = await populate(fleet);
        return { value, peakBytes: await operator.stop() };
      }),
      baseline: onNewFleet((fleet) =>
        untilAllSuspended(fleet, () => inParallel(INSTANCES, CONNECTIONS, (instance) => sendByHand(fleet, instance))),
      ),
    }),
};

let settled: Promise<Fleet> | undefined;

/** One populated fleet for the last two rows, with a Deployment that the operator does not own. It lasts to the end. */
function settledFleet(): Promise<Fleet> {
  return (settled ??= Fleet.open().then(async (fleet) => {
    await (await populate(fleet)).operator.stop();
    const original = JSON.stringify({ ...DEPLOYMENT, metadata: { name: UNOWNED } });
    const copy = original.replaceAll(DEPLOYMENT.metadata.name, UNOWNED);
    await fleet.send("POST", pathTo(DEPLOYMENT), JSON.parse(copy) as object);
    const isSettled = async (): Promise<boolean> => {
      await sleep(5000);
      return (await fleet.send("GET", pathTo(DEPLOYMENT))).split('"NewReplicaSetAvailable"').length > SIZE + 2;
    };
    await until("the cluster's own controllers to finish", isSettled, 600_000);
    return fleet;
  }));
}

async function countWrites(operator: RunningOperator): Promise<number> {
  const requests = (await operator.metrics())
    .split("\n")
    .filter((line) => line.startsWith("rest_client_requests_total{"));
  if (requests.length === 0) throw new Error("The operator counts no requests at all.");
  const writes = requests.filter((line) => !line.includes('method="GET"'));
  return writes.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

export const restRow: Row = {
  id: "operator-rest",
  work: "Operator: a restart over those, and 60 s at rest",
  unit: "writes",
  goal: { atMost: 0 },
  rounds: 1,
  async open() {
    const fleet = await settledFleet();
    return {
      async ours() {
        const operator = await fleet.startOperator();
        await operator.idle();
        await sleep(60_000);
        await operator.idle();
        return { value: await countWrites(operator), peakBytes: await operator.stop() };
      },
    };
  },
};

export const editRow: Row = {
  id: "operator-edit",
  work: "Operator: one edit among those, until its Deployment changes",
  unit: "ms",
  goal: { atMost: 5 },
  rounds: 41,
  async open() {
    const fleet = await settledFleet();
    const operator = await fleet.startOperator();
    await operator.idle();
    let edits = 0;
    const patch = (object: Manifest, name: string, spec: object): Promise<string> =>
      fleet.send("PATCH", pathTo(object, name), { spec }, "merge-patch+json");
    return {
      async ours() {
        const name = `r${++edits}`;
        const edit = `edit-${edits}`;
        const { seen } = await fleet.watchFor(DEPLOYMENT, 1, (line) => line.includes(`"${edit}"`), {
          fieldSelector: `metadata.name=face-runner-${name}`,
        });
        await sleep(200);
        return timed(() => Promise.all([seen, patch(INSTANCE, name, { podAnnotations: { edit } })]));
      },
      async baseline() {
        await sleep(200);
        return timed(() =>
          patch(DEPLOYMENT, UNOWNED, { template: { metadata: { annotations: { edit: `edit-${++edits}` } } } }),
        );
      },
      async close() {
        await operator.stop();
      },
    };
  },
};
