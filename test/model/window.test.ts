import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { checkTiming } from "../../cli/deploy/timing.ts";
import { formatProblems, parseStack } from "../../model/stack/parse.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { SEEDED } from "../support/plans.ts";
import { shipped } from "../support/stacks.ts";

const at = async (window: object, time: number | string) =>
  (await checkTiming("prod", { promotion: { window } } as never, new Date(time)))[0]!;

describe("a window for releases", function () {
  this.timeout(20_000);

  it("opens and closes to the second, in its own zone, and says when it next opens", async () => {
    const window = { opens: "0 22 * * mon-thu", minutes: 180, timeZone: "America/New_York" };
    const times = ["2027-01-08T02:59:59Z", "2027-01-08T03:00:00Z", "2027-01-08T05:59:59Z", "2027-01-08T06:00:00Z"];
    const gates = await Promise.all(times.map((time) => at(window, time)));
    assert.deepEqual(
      gates.map(({ passes }) => passes),
      [false, true, true, false],
    );
    assert.match(gates[3]!.reason, /opens at 2027-01-11 22:00 in America\/New_York/);
  });

  it("is open only if its time has struck within its length, also when the clocks change", async () => {
    const clock = new Intl.DateTimeFormat("sv", { timeZone: "Europe/Paris", timeStyle: "short" });
    // The hour from 02:00 is skipped at the first of these, and comes twice at the second.
    const change = fc.constantFrom(Date.parse("2027-03-28T01:00Z"), Date.parse("2027-10-31T01:00Z"));
    const quarters = (min: number, max: number) => fc.integer({ min, max }).map((count) => count * 15);
    await fc.assert(
      fc.asyncProperty(
        change,
        quarters(-8, 16),
        fc.integer({ min: 1, max: 4 }),
        quarters(1, 8),
        async (when, offset, hour, minutes) => {
          const now = when + offset * 60_000;
          const shown = Array.from({ length: minutes / 15 }, (_own, index) => clock.format(now - index * 900_000));
          const { passes } = await at({ opens: `30 ${hour} * * *`, minutes, timeZone: "Europe/Paris" }, now);
          if (hour !== 2) assert.equal(passes, shown.includes(`0${hour}:30`));
          else if (passes) assert.ok(shown.includes("02:30") || shown.includes("03:00"));
        },
      ),
      { ...SEEDED, numRuns: 400 },
    );
  });

  const window = { opens: "0 22 * * *", minutes: 60, timeZone: "UTC" };
  const slips: [object, RegExp][] = [
    [{ window: { ...window, timeZone: "Paris" } }, /window\.timeZone: there is no such zone/],
    [{ window: { ...window, opens: "0 25 * * *" } }, /window\.opens: it is no cron/],
    [{ window: { ...window, opens: "0 0 31 2 *" } }, /window\.opens: no day fits/],
    [{ window: { ...window, opens: "0 0 22 * * *" } }, /five cron fields/],
    [{ frozen: false }, /to end the freeze, remove the key/],
    [{ rehearse: true }, /Set face:backup/],
  ];
  for (const [promotion, expected] of slips) {
    it(`refuses ${JSON.stringify(promotion)}`, async () => {
      const parsed = await parseStack({ ...readStackFile(shipped("dev")).raw, promotion });
      assert.match(parsed.ok ? "" : formatProblems(parsed.problems), expected);
    });
  }
});
