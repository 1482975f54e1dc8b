import { after, describe, it } from "mocha";
import assert from "node:assert/strict";
import { SandboxWorld } from "../e2e/harness/recovery-world.ts";
import { Drill } from "../support/recovery/drill.ts";
import { drawSequences, FAULTS } from "../support/recovery/sequences.ts";

const SEQUENCES = Number(process.env.FACE_DRILL_SEQUENCES ?? 50);
const SEED = Number(process.env.FACE_DRILL_SEED ?? 1);

describe("the recovery drill, on the cluster", () => {
  // Each of two installations takes half of the sequences, one after the other, so that its history grows long.
  const worlds = [new SandboxWorld(), new SandboxWorld()];
  after(() => Promise.all(worlds.map((world) => world.remove())));

  it(`finds no broken promise in ${SEQUENCES} sequences`, async () => {
    // Here an upload is lost between two commands, and not during one.
    const faults = FAULTS.filter((fault) => fault !== "upload lost");
    const sequences = (await drawSequences(SEQUENCES, SEED, 3, ["suspended"], faults)).entries();
    const counts: Record<string, number> = {};
    const runs = worlds.map(async (world) => {
      await world.install();
      const drill = new Drill(world, counts);
      await drill.prepare();
      for (let next = sequences.next(); !next.done; next = sequences.next()) {
        const [index, steps] = next.value;
        await drill.run(steps).catch((error) => {
          console.log(`      Sequence ${index} fails in ${world.name}: ${error.message}`);
          throw error;
        });
        console.log(
          `      ${index}: ${steps.map((step) => [step.do, step.fault?.kind].filter(Boolean).join(", ")).join("; ")}`,
        );
      }
    });
    const failure = (await Promise.allSettled(runs)).find((run) => run.status === "rejected");
    console.log(counts, ...worlds.map(({ struck }) => struck));
    if (failure) throw failure.reason;
    for (const what of ["backups", "restores", "rollbacks", "releases"])
      assert.ok(counts[what]! >= SEQUENCES / 25, what);
  });
});
