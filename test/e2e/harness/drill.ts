/**
 * The fault drill: a client writes while faults are applied. Its one property is that each acknowledged row stays
 * readable, unless the status refused to go on and named a way out, and that way out works.
 */
import * as fc from "fast-check";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../../sandbox/images/tags.ts";
import { CP } from "./by-hand.ts";
import { DAMAGE, WORKLOAD, type Subject } from "./subject.ts";
import { startWriter } from "./writer.ts";

const spec = async (subject: Subject) => (await subject.get(CP)).spec;
const killing = (container: string) => async (subject: Subject) => subject.kill(await subject.pod(), [container]);

/** By kind, what each fault does. */
const FAULTS = {
  Restarts: {
    "delete the pod": (subject: Subject) => subject.restart(),
    "evict the pod": (subject: Subject) => subject.evict(),
  },
  Kills: {
    "kill the pod": (subject: Subject) => subject.killPod(),
    "kill FACE": killing("face-backend"),
    "kill Litestream": killing("litestream"),
    "kill the keeper": killing("keeper"),
  },
  "Store outages": {
    // It lasts until the end of its round.
    "stop the store": (subject: Subject) => subject.scaleStore(0).then(() => sleep(2000)),
  },
  "Replica damage": Object.fromEntries(
    Object.entries(DAMAGE).map(([what, choose]) => [`lose ${what}`, (subject: Subject) => subject.damage(choose)]),
  ),
  "Operator kills": {
    "kill the operator": async (subject: Subject) => subject.kill(await subject.podOf("face-operator")),
  },
  "Spec changes": {
    "change the image": async (subject: Subject) => {
      const { backend, backendNext } = IMAGE_TAGS;
      await subject.change({ image: (await spec(subject)).image === backend ? backendNext : backend });
    },
    "name an absent image, and take it back": async (subject: Subject) => {
      const { image } = await spec(subject);
      await subject.change({ image: "face.test/absent:1" });
      await sleep(4000);
      await subject.change({ image });
    },
    "scale to zero and back": async (subject: Subject) => {
      await subject.change({ replicas: 0 });
      await sleep(3000);
      await subject.change({ replicas: 1 });
    },
  },
  "Moves to another node": {
    "move the pod": (subject: Subject) => subject.move(() => subject.restart()),
    "kill the pod, and move it": (subject: Subject) => subject.move(() => subject.killPod()),
  },
  "Losses of a real node": {
    "cut the node's power for a moment": async ({ nodes }: Subject) => {
      await nodes!.cluster().powerSecondNode(false);
      await nodes!.bringBack();
    },
    "lose the node until its pods have been moved": async ({ nodes }: Subject) => {
      await nodes!.lose();
      await nodes!.declareOff();
      await sleep(40_000);
      await nodes!.bringBack();
    },
  },
};

type Kind = keyof typeof FAULTS;
const KINDS = Object.keys(FAULTS) as Kind[];
const kindOf = (fault: string) => KINDS.find((kind) => fault in FAULTS[kind]) ?? assert.fail(`no fault "${fault}"`);

/** Faults that follow each other at once. The control plane may recover only after the last. */
export type Round = string[];

const OF_NODES: Kind[] = ["Moves to another node", "Losses of a real node"];

/** Of the kinds that need host paths or a second node, it draws only `ofNodes`. */
export async function drawRounds(seed: number, faults: number, ofNodes?: Kind): Promise<Round[]> {
  const kinds = KINDS.filter((kind) => kind === ofNodes || !OF_NODES.includes(kind));
  const fault = fc.constantFrom(...kinds).chain((kind) => fc.constantFrom(...Object.keys(FAULTS[kind])));
  const drawn = await fc.sample(fc.uniqueArray(fault, { minLength: 1, maxLength: 4 }), {
    seed,
    numRuns: faults,
    unbiased: true,
  });
  // The store can be damaged only while it is up.
  const inOrder = (round: Round) =>
    round.filter(
      (fault, index) => !(kindOf(fault) === "Replica damage" && round.slice(0, index).includes("stop the store")),
    );
  let count = 0;
  return drawn.map(inOrder).filter((round) => (count += round.length) - round.length < faults);
}

export interface Tally {
  faults: Partial<Record<Kind, number>>;
  acknowledged: number;
  /** How often the status refused to go on, by the way out that was then taken. */
  refusals: { volumeBroughtBack: number; lossAcknowledged: number };
  /** Rows that went with an acknowledged loss. */
  givenUp: number;
  /** Rows that went with an emptyDir in an abrupt stop, which the status reported. */
  reported: number;
}

/** Throws, with the round at fault, if the property does not hold. */
export async function drill(subject: Subject, rounds: Round[], say: (line: string) => void = () => {}): Promise<Tally> {
  const url = await subject.cluster().expose(subject.name, WORKLOAD, 7100);
  const writer = startWriter(url, "drill", { intervalMs: 100, limitMs: rounds.length * 600_000 });
  const refusals = { volumeBroughtBack: 0, lossAcknowledged: 0 };
  const tally: Tally = { faults: {}, acknowledged: 0, refusals, givenUp: 0, reported: 0 };
  const gone = new Set<string>();
  const { ephemeralDatabase, storage } = await spec(subject);

  /** Follows the status until the control plane serves, and then reads every row. */
  async function recover(round: Round) {
    const taken = new Set<string>();
    let isAcknowledged = false;
    const look = async () => {
      await sleep(1000);
      const all = await subject.list("cp,pods");
      const { metadata, status } = all.find(({ kind }) => kind === "ControlPlane");
      const pods = all.filter((pod) => pod.metadata.labels?.["app.kubernetes.io/instance"] === WORKLOAD);
      const { reason, message } = status.conditions.find(({ type }) => type === "Ready");
      // A real node is always brought back, so nothing is given up for it.
      const token = /files are on node/.test(message) ? undefined : /lostRows to (\S+)$/.exec(message)?.[1];
      const isServing =
        pods.length === 1 && !pods[0].metadata.deletionTimestamp && pods[0].status.containerStatuses?.[0].ready;
      // While a pod is kept, the refusal has to clear by itself.
      if (
        token &&
        !pods.some((pod) => pod.status.containerStatuses?.[0].started) &&
        !/is kept|not stopped/.test(message)
      ) {
        const canBringBack = !storage && !ephemeralDatabase && message.includes("Bring back the volume");
        if (!taken.has(token))
          say(`refused with ${reason}; ${canBringBack ? "bringing the volume back" : "acknowledging"}`);
        if (!taken.has(token) && canBringBack) {
          await subject.move(() => subject.restart());
          refusals.volumeBroughtBack++;
        } else if (!taken.has(token)) {
          await subject.change({ acknowledge: { lostRows: token } });
          isAcknowledged = true;
          refusals.lossAcknowledged++;
        }
        taken.add(token);
      }
      if (status.observedGeneration !== metadata.generation || reason !== "Available" || !isServing)
        throw new Error(`${reason}: ${message}`);
      const expected = writer.acknowledged.map(({ row }) => row);
      const response = await fetch(`${url}/api/rows`, {
        headers: { connection: "close" },
        signal: AbortSignal.timeout(20_000),
      });
      const rows = new Set((await response.json()) as string[]);
      return { lost: expected.filter((row) => !rows.has(row) && !gone.has(row)) };
    };
    const { lost } = await until(`the control plane to recover from ${round.join(", ")}`, look, 420_000);
    for (const row of lost) gone.add(row);
    if (isAcknowledged) tally.givenUp += lost.length;
    else if (lost.length > 0 && ephemeralDatabase && round.includes("kill the pod")) {
      assert.equal((await subject.condition("DatabaseReplaced")).reason, "AbruptStop");
      tally.reported += lost.length;
    } else assert.equal(lost.length, 0, `${lost.length} rows were lost in silence after: ${round.join(", ")}`);
    const goal = writer.acknowledged.length + 10;
    await until("the next rows to be taken", () => writer.acknowledged.length >= goal);
  }

  try {
    await recover([]);
    for (const round of rounds) {
      say(round.join(", "));
      for (const fault of round) {
        const kind = kindOf(fault);
        await FAULTS[kind][fault](subject);
        tally.faults[kind] = (tally.faults[kind] ?? 0) + 1;
        await sleep(700);
      }
      if (round.includes("stop the store")) await sleep(5000).then(() => subject.scaleStore(1));
      await recover(round);
    }
    // The replica must have been mended too: the last pod starts on nothing else.
    await subject.change(ephemeralDatabase ? { podAnnotations: { drill: "last" } } : { ephemeralDatabase: true });
    await recover(["a start from the replica alone"]);
  } finally {
    await writer.stop();
  }
  return { ...tally, acknowledged: writer.acknowledged.length };
}
