import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fc from "fast-check";
import stringWidth from "string-width";
import { formatTable } from "../../cli/output/table.ts";
import { formatStatus } from "../../cli/status/status-table.ts";
import { SEEDED } from "../support/plans.ts";

describe("a table", () => {
  it("fits 100 columns and loses no character, whatever its cells", async () => {
    const cell = fc.string({ unit: fc.constantFrom("a", "b", " ", "語", "@", "-"), maxLength: 200, size: "max" });
    const tables = fc
      .integer({ min: 1, max: 8 })
      .chain((columns) =>
        fc.array(fc.array(cell, { minLength: columns, maxLength: columns }), { minLength: 1, maxLength: 4 }),
      );
    const letters = (text: string) => [...text.replace(/\s/g, "")].sort().join("");
    const property = fc.property(tables, (rows) => {
      const table = formatTable(rows);
      for (const line of table.split("\n")) assert.ok(stringWidth(line) <= 100, line);
      assert.equal(letters(table), letters(rows.flat().join("")));
      assert.equal(formatTable(rows, { wide: true }).split("\n").length, rows.length);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 40 });
  });
});

describe("the status of a fleet", () => {
  it("has a line for each stack, what needs attention first, and each reason once", () => {
    const hoursAgo = (hours: number) => new Date(Date.now() - hours * 3_600_000).toISOString();
    const release = { backend: "r/backend:1.4.2", frontend: "r/frontend:1.4.2" };
    const well = { health: "Healthy", exitCode: 0, release, version: "0.3.0", workloads: [], objects: [] };
    const down = { health: "Unreachable", exitCode: 2, error: "No answer.", workloads: [], objects: [] };
    const crashing = { name: "face-control-plane", phase: "Degraded", message: "It exits. ".repeat(9), remarks: [] };
    const stacks = [
      { ...well, stack: "a", wave: 1, frozen: "audit", backup: { lastGoodAt: hoursAgo(5), isLate: false } },
      { ...down, stack: "b" },
      { ...well, stack: "c", health: "Unhealthy", exitCode: 1, workloads: [crashing], backup: { isLate: true } },
      { ...down, stack: "d" },
    ];
    assert.equal(
      formatStatus(stacks as never),
      `STACK  HEALTH       RELEASE  WAVE  FROZEN  BACKUP  FACE-INFRA
c      Unhealthy    1.4.2    -     -       none    0.3.0
b      Unreachable  -        -     -       -       -
d      Unreachable  -        -     -       -       -
a      Healthy      1.4.2    1     yes     5h      0.3.0

c: face-control-plane is Degraded. It exits. It exits. It exits. It exits. It exits. It exits. It
  exits. It exits. It exits.
b, d: No answer.
For all that is known of one stack: facectl status c`,
    );
  });
});
