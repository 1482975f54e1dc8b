import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { Drill } from "../support/recovery/drill.ts";
import { MemoryWorld } from "../support/recovery/memory-world.ts";
import { drawSequences, FAULTS } from "../support/recovery/sequences.ts";

const SEED = Number(process.env.FACE_DRILL_SEED ?? 1);

describe("the recovery drill, over a cluster in memory", () => {
  async function drill(count: number) {
    const counts: Record<string, number> = {};
    const sequences = await drawSequences(count, SEED, 6, [
      "replica lags",
      "replica emptied",
      "wrong key",
      "ledger deleted",
      "release crashes",
      "suspended",
      "cluster lost",
      "upload rots",
    ]);
    for (const [index, steps] of sequences.entries()) {
      const world = await new MemoryWorld(1 + (index % 2)).install();
      const running = new Drill(world, counts);
      await running.prepare();
      await running
        .run(steps)
        .catch((error) => assert.fail(`Sequence ${index}: ${error.stack}\n${error.message}`))
        .finally(() => world.remove());
    }
    if (process.env.FACE_SHOW_OUTPUT) console.log(counts);
    const expected = [
      "restores",
      "rollbacks",
      "releases",
      "prunings",
      "restores of what is whole",
      "restores that went on by advice",
    ];
    for (const what of [...expected, ...FAULTS.map((fault) => `failures under ${fault}`)])
      assert.ok(counts[what]! >= count / 200, `${what}: ${counts[what]}`);
  }

  const many = Number(process.env.FACE_DRILL_SEQUENCES ?? 2000);
  it("finds no broken promise in 400 sequences", () => drill(400)).timeout(2_400_000);
  it(`finds no broken promise in ${many} sequences @long`, () => drill(many)).timeout(2_400_000);
});
