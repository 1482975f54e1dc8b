import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { spansAfterStart, type Ledger, type Place } from "../../model/face/database/ledger.ts";
import { chainOf, SNAPSHOT_LEVEL } from "../../services/keeper/chain.ts";
import { prune } from "../../services/keeper/history.ts";
import { choosePoint, type DatedFile, type Source } from "../../services/keeper/point-in-time.ts";
import type { Replica } from "../../services/keeper/replica.ts";
import { SEEDED } from "../support/plans.ts";

const at = (second: number) => new Date(second * 1000);
const file = (level: number, min: number, max: number, second: number): DatedFile => ({
  level,
  min,
  max,
  moment: at(second),
});
const NOW = at(1_000_000);

/** Runs of transactions, each of which Litestream has merged into one file, and some of which end in a snapshot. */
const histories = fc
  .array(
    fc.record({
      pauses: fc.array(fc.constantFrom(2, 4, 1000), { minLength: 1, maxLength: 3 }),
      hasSnapshot: fc.boolean(),
      isNoted: fc.boolean(),
    }),
    { minLength: 1, maxLength: 8 },
  )
  .map((runs) => {
    const times: number[] = [];
    const files: DatedFile[] = [];
    const beginnings: DatedFile[] = [];
    for (const { pauses, hasSnapshot, isNoted } of runs) {
      const first = times.length + 1;
      for (const pause of pauses) times.push((times.at(-1) ?? 0) + pause);
      files.push(file(1, first, times.length, times.at(-1)!));
      if (hasSnapshot) files.push(file(SNAPSHOT_LEVEL, 1, times.length, times.at(-1)! + 1));
      if (isNoted && first > 1) beginnings.push(file(0xffff, first, first, times[first - 1]!));
    }
    const seconds = times.flatMap((time) => [time - 1, time, time + 1]);
    return { times, seconds, source: { bucket: "old", files, beginnings, isBehind: false } };
  });

async function pruned(source: Source, since: Date): Promise<Source> {
  const gone = new Set<object>();
  const replica = { momentOf: async ({ moment }) => moment, delete: async (deleted) => void gone.add(deleted) };
  await prune(replica as unknown as Replica, { files: [...source.files], beginnings: [...source.beginnings] }, since);
  const left = (some: readonly DatedFile[]) => some.filter((each) => !gone.has(each));
  return { ...source, files: left(source.files), beginnings: left(source.beginnings) };
}

function outcomeOf(source: Source, second: number) {
  const point = choosePoint(source, at(second).toISOString(), NOW);
  return point.hold ? point.hold.message : point.txid;
}

describe("a restore to a time", () => {
  const files = [file(SNAPSHOT_LEVEL, 1, 3, 10), file(1, 4, 6, 500)];
  const source = { bucket: "old", files, beginnings: [], isBehind: false };
  const noted = { ...source, beginnings: [file(0xffff, 4, 4, 400)] };
  const cases: [string, Source, number, number | RegExp][] = [
    ["before the first state", source, 9, /nothing from before 1970-01-01T00:00:10/],
    ["at a state", source, 10, 3],
    ["in an idle spell", noted, 399, 3],
    ["among merged writes", noted, 400, /merged .* Ask for \S+00:00:10.000Z or \S+00:08:20.000Z/],
    ["before merged writes whose beginning is not known", source, 399, /merged/],
    ["before a transaction that is still apart", { ...source, files: [...files, file(0, 4, 4, 400)] }, 399, 3],
    ["after the last write", source, 900, 6],
    ["after the last write that a lagging replica got", { ...source, isBehind: true }, 900, /lacks writes/],
    ["after a gap", { ...source, files: [...files, file(1, 9, 10, 600)] }, 900, /lacks writes/],
    ["in the future", source, 2_000_000, /in the past/],
  ];
  for (const [when, given, second, expected] of cases) {
    it(`${typeof expected === "number" ? "is made" : "is refused"} ${when}`, () => {
      if (typeof expected === "number") assert.equal(outcomeOf(given, second), expected);
      else assert.match(String(outcomeOf(given, second)), expected);
    });
  }

  it("gives the transaction of that time, or names times that it gives, however much has been pruned", async () => {
    await fc.assert(
      fc.asyncProperty(histories, fc.nat(), async ({ times, seconds, source: whole }, index) => {
        const left = await pruned(whole, at(seconds[index % seconds.length]!));
        for (const second of seconds) {
          const outcome = outcomeOf(left, second);
          if (typeof outcome === "number") assert.equal(outcome, times.filter((time) => time <= second).length);
          for (const advised of String(outcome).match(/1970\S+Z/g) ?? [])
            assert.equal(choosePoint(left, advised, NOW).hold, undefined);
        }
      }),
      { ...SEEDED, numRuns: 300 },
    );
  });
});

describe("pruning a replica", () => {
  it("changes no restore to a time that it is to keep, and leaves one snapshot from before", async () => {
    await fc.assert(
      fc.asyncProperty(histories, fc.nat(), async ({ seconds, source }, index) => {
        const since = seconds[index % seconds.length]!;
        const left = await pruned(source, at(since));
        for (const second of seconds.filter((each) => each >= since))
          assert.equal(outcomeOf(left, second), outcomeOf(source, second));
        assert.deepEqual(chainOf(left.files), chainOf(source.files));
        const [base, ...more] = left.files.filter(
          ({ level, moment }) => level === SNAPSHOT_LEVEL && moment <= at(since),
        );
        const below = [...left.files, ...left.beginnings].filter(({ max }) => max < (base?.max ?? 0));
        assert.deepEqual([...more, ...below], []);
      }),
      { ...SEEDED, numRuns: 300 },
    );
  });

  it("leaves level 0, and the file of each level from which Litestream merges onward", async () => {
    const kept = [file(0, 1, 1, 1), file(0, 5, 5, 5), file(2, 3, 4, 4), file(SNAPSHOT_LEVEL, 1, 5, 6)];
    const source = { bucket: "old", files: [file(2, 1, 2, 2), ...kept], beginnings: [], isBehind: false };
    assert.deepEqual((await pruned(source, NOW)).files, kept);
  });
});

describe("the spans of a workload's replicas", () => {
  function after(ledger: Ledger, ...starts: string[]) {
    for (const [second, place] of starts.entries()) {
      const replicas = spansAfterStart(ledger, { place }, at(second));
      ledger = { places: { ...ledger.places, [place]: {} as Place }, replicas };
    }
    return ledger.replicas!.map(({ place, from }) => `${place} ${from ? Date.parse(from) / 1000 : "always"}`);
  }

  it("begin with each move, also one back, and not with a restart", () =>
    assert.deepEqual(after({ places: {} }, "a", "a", "b", "b", "a"), ["a always", "b 2", "a 4"]));

  it("claim the time before the list only for a workload's only place", () => {
    const place = {} as Place;
    assert.deepEqual(after({ places: { a: place } }, "a"), ["a always"]);
    assert.deepEqual(after({ places: { a: place, b: place } }, "b"), ["b 0"]);
  });
});
