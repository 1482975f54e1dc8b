/** `npm run bench -- [--rounds N] [--verbose] [row...]`: measures each row beside its baseline, and prints a Markdown table. */
import { parseArgs } from "node:util";
import { backupRow, checkpointRow, largeBackupRow, restoreRow, unchangedBackupRow } from "./backup.ts";
import { checkRow, checkScaleRow } from "./check.ts";
import { downtimeRow, pauseRow } from "./downtime.ts";
import { pinRow } from "./images.ts";
import { median } from "./measure.ts";
import { createRow, editRow, restRow } from "./operator.ts";
import { installedPreviewRow, previewRow, previewScaleRow } from "./preview.ts";
import { routerRow } from "./router.ts";
import type { Row, Sample } from "./row.ts";
import { checkHundredRow, checkThousandRow, statusRow } from "./stacks.ts";
import { upRow } from "./up.ts";
import { BenchEnvironment } from "./environment.ts";

const ROWS = [
  previewRow,
  installedPreviewRow,
  upRow,
  downtimeRow,
  pauseRow,
  backupRow,
  checkpointRow,
  restoreRow,
  unchangedBackupRow,
  largeBackupRow,
  checkRow,
  checkScaleRow,
  checkHundredRow,
  checkThousandRow,
  statusRow,
  pinRow,
  previewScaleRow,
  routerRow,
  createRow,
  restRow,
  editRow,
];
const MIB = 2 ** 20;

async function measure(row: Row): Promise<[ours: Sample, baseline?: Sample]> {
  const { ours, baseline, close } = await row.open();
  const sides = (baseline ? [ours, baseline] : [ours]).map((run) => ({ run, samples: [] as Sample[] }));
  try {
    for (let round = 0; round < row.rounds; round++) {
      for (const { run, samples } of round % 2 ? sides.toReversed() : sides) {
        samples.push(await run());
        if (values.verbose) console.error(row.id, run === ours ? "ours" : "baseline", samples.at(-1)?.value.toFixed(0));
      }
    }
  } finally {
    await close?.();
  }
  return sides.map(({ samples }) => ({
    value: median(samples.map(({ value }) => value)),
    peakBytes: Math.max(...samples.map(({ peakBytes = 0 }) => peakBytes)),
  })) as [Sample, Sample?];
}

function describe({ work, unit, goal, memoryGoal }: Row, ours: Sample, baseline?: Sample): string[] {
  const show = ({ value, peakBytes }: Sample): string =>
    `${value.toFixed(value < 100 && unit === "ms" ? 1 : 0)} ${unit}${peakBytes ? `, ${(peakBytes / MIB).toFixed(0)} MiB` : ""}`;
  const ratio = ours.value / (baseline?.value ?? 1);
  const times = baseline ? "×" : "";
  const { peakBytes = Infinity } = ours;
  const goals: [string, boolean][] = [];
  if (goal && "atMost" in goal) goals.push([`≤ ${goal.atMost}${times}`, ratio <= goal.atMost]);
  else if (goal && "addsAtMost" in goal)
    goals.push([`≤ ${goal.addsAtMost} ${unit} more`, ours.value - (baseline?.value ?? 0) <= goal.addsAtMost]);
  else if (goal && "underMs" in goal) goals.push([`≤ ${goal.underMs} ms`, ours.value <= goal.underMs]);
  else if (goal) goals.push([`≥ ${goal.atLeast}${times}`, ratio >= goal.atLeast]);
  if (memoryGoal && "underBytes" in memoryGoal) {
    goals.push([`< ${memoryGoal.underBytes / MIB} MiB`, peakBytes < memoryGoal.underBytes]);
  } else if (memoryGoal) {
    goals.push([`memory ≤ ${memoryGoal.atMost}×`, peakBytes <= memoryGoal.atMost * (baseline?.peakBytes ?? 0)]);
  }
  const verdicts = goals.map(([bound, holds]) => `${bound}: ${holds ? "met" : "**missed**"}`);
  return [
    work,
    show(ours),
    baseline ? show(baseline) : "",
    baseline ? `${ratio.toFixed(2)}×` : "",
    verdicts.join("; "),
  ];
}

const { positionals: chosen, values } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string" }, verbose: { type: "boolean" } },
});
const unknown = chosen.filter((id) => !ROWS.some((row) => row.id === id));
if (unknown.length > 0 || !/^[1-9]\d*$/.test(values.rounds ?? "1")) {
  console.error(`Give --rounds a whole number, and name any of these rows: ${ROWS.map(({ id }) => id).join(", ")}.`);
  process.exit(2);
}
console.log("| Work | Median, peak | Baseline | Ratio | Goal |\n|---|---|---|---|---|");
async function end(code: number): Promise<never> {
  for (const environment of BenchEnvironment.unclosed) await environment.close();
  process.exit(code);
}

process.once("uncaughtException", (error) => {
  console.error(error);
  void end(1);
});
process.once("SIGINT", () => void end(130)).once("SIGTERM", () => void end(143));
for (const row of ROWS.filter(({ id }) => chosen.length === 0 || chosen.includes(id))) {
  const samples = await measure({ ...row, rounds: Number(values.rounds ?? row.rounds) });
  console.log(`| ${describe(row, ...samples).join(" | ")} |`);
}
await end(0);
