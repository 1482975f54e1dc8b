import { after, describe, it } from "mocha";
import assert from "node:assert/strict";
import { drawRounds, drill } from "../e2e/harness/drill.ts";
import { Subject } from "../e2e/harness/subject.ts";
import { MOVABLE, useTwoNodes } from "../e2e/harness/two-nodes.ts";

const SEED = Number(process.env.FACE_DRILL_SEED ?? 1);
const FAULTS = Number(process.env.FACE_DRILL_FAULTS ?? 200);

const LANES = [
  ["host path", {}],
  ["host path", {}],
  ["claim", { storage: { size: "1Gi" } }],
  ["emptyDir", { ephemeralDatabase: true }],
] as const;

describe(`${FAULTS} random faults from seed ${SEED}`, () => {
  const subjects = LANES.map(() => new Subject("drill"));
  after(async function () {
    // What failed is left for a look.
    if (this.currentTest?.state === "passed") await Promise.all(subjects.map((subject) => subject.remove()));
  });

  it("lose no acknowledged row in silence", async () => {
    const run = async ([volume, spec]: (typeof LANES)[number], lane: number) => {
      const subject = subjects[lane]!;
      const say = (line: string) =>
        console.log(`      ${new Date().toISOString().slice(11, 19)} ${subject.name} (${volume}): ${line}`);
      await subject.deploy(spec);
      const rounds = await drawRounds(
        SEED * LANES.length + lane,
        FAULTS / LANES.length,
        volume === "host path" ? "Moves to another node" : undefined,
      );
      const tally = await drill(subject, rounds, say).catch((error) => {
        say(`FAILED: ${error.message}`);
        throw error;
      });
      say(JSON.stringify(tally));
    };
    const results = await Promise.allSettled(LANES.map(run));
    assert.deepEqual(
      results.flatMap((result) => (result.status === "rejected" ? [result.reason.message] : [])),
      [],
    );
  });
});

describe(`random faults from seed ${SEED}, among them the loss of a real node`, () => {
  const nodes = useTwoNodes();

  it("lose no acknowledged row", async () => {
    const subject = Object.assign(new Subject("drill"), { nodes, cluster: nodes.cluster });
    await subject.deploy(MOVABLE);
    await nodes.openFirst();
    const rounds = [
      ["stop the store", "lose the node until its pods have been moved"],
      ...(await drawRounds(SEED, FAULTS / 20, "Losses of a real node")),
      ["cut the node's power for a moment"],
    ];
    const tally = await drill(subject, rounds, (line) => console.log(`      ${line}`));
    console.log(`      ${JSON.stringify(tally)}`);
    assert.equal(tally.givenUp, 0);
  });
});
