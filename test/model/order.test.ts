import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { describeWaveConflict, inWaves } from "../../model/stack/order.ts";
import { SEEDED } from "../support/plans.ts";

describe("the order of a fleet", () => {
  const promotion = fc.record({ source: fc.option(fc.nat()), wave: fc.option(fc.nat(4), { freq: 2, nil: undefined }) });

  it("has each stack after its source and after every lower wave, or names why it cannot", async () => {
    const seen = new Set<boolean>();
    const property = fc.property(fc.array(promotion, { maxLength: 7 }), (drawn) => {
      const fleet = drawn.map(({ source, wave }, index) => ({
        wave,
        from: source === null || index === 0 ? undefined : String(source % index),
      }));
      const names = fleet.map((_stack, index) => String(index));
      const configOf = (name: string) => ({ promotion: fleet[name] });
      const hasConflict = names.some((name) => describeWaveConflict(name, configOf));
      const stages = inWaves(names.toReversed(), configOf);
      const stageOf = (name: string) => stages.findIndex((stage) => stage.includes(name));
      const isKept = names.every((name) => {
        const { from, wave } = fleet[name];
        const before = names.filter((other) => other === from || fleet[other].wave < wave);
        return before.every((other) => stageOf(other) < stageOf(name));
      });
      assert.equal(isKept, !hasConflict);
      seen.add(isKept);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 500 });
    assert.equal(seen.size, 2);
  });
});
