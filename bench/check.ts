/** `facectl check`, as installed. */
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { measureCommand } from "./measure.ts";
import type { Contest, Row, Sample } from "./row.ts";
import { devStack, installInto, makeFolder, withRunners } from "./environment.ts";

type Check = (stacks: Record<string, Record<string, unknown>>) => () => Promise<Sample>;

async function contest(sides: (check: Check) => Pick<Contest, "ours" | "baseline">): Promise<Contest> {
  const cwd = makeFolder();
  const facectl = await installInto(cwd);
  const check: Check = (stacks) => () => {
    for (const [name, settings] of Object.entries(stacks)) {
      writeFileSync(join(cwd, `Pulumi.${name}.yaml`), devStack({ namespace: name, crds: name === "dev", ...settings }));
    }
    return measureCommand([process.execPath, facectl, "check", ...Object.keys(stacks)], { cwd });
  };
  return { ...sides(check), close: () => rmSync(cwd, { recursive: true }) };
}

export const checkRow: Row = {
  id: "check",
  work: "`facectl check` of three stacks, installed",
  unit: "ms",
  goal: { atMost: 2.3 },
  rounds: 21,
  open: () =>
    contest((check) => ({
      ours: check({ dev: {}, staging: withRunners(2), prod: withRunners(4) }),
      baseline: () => measureCommand([process.execPath, "-e", ""], {}),
    })),
};

export const checkScaleRow: Row = {
  id: "check-scale",
  work: "`facectl check` at 500 runners",
  unit: "ms",
  goal: { atMost: 10 },
  memoryGoal: { atMost: 10 },
  rounds: 7,
  open: () =>
    contest((check) => ({ ours: check({ dev: withRunners(500) }), baseline: check({ dev: withRunners(50) }) })),
};
