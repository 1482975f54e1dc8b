/** `facectl stacks`: the stacks in the order of their deploys, or only those that a change touches. */
import { EXIT, type ExitCode } from "../output/failure.ts";
import { formatTable } from "../output/table.ts";
import { findStackFile, inStages, loadAllStacks } from "../project/stacks.ts";
import { findChanges } from "./changes.ts";

export interface ListOptions {
  cwd: string;
  changedSince?: string;
  json?: boolean;
}

export async function list(names: readonly string[], { cwd, changedSince, json }: ListOptions): Promise<ExitCode> {
  const all = new Map((await loadAllStacks(cwd)).map((stack) => [stack.name, stack]));
  for (const name of names) if (!all.has(name)) findStackFile(cwd, name);
  const named = [...all.values()].filter(({ name, isAsShipped }) =>
    names.length > 0 ? names.includes(name) : !isAsShipped,
  );
  const { touched, removed } =
    changedSince === undefined ? { touched: named, removed: [] } : await findChanges(named, cwd, changedSince);
  const stages = inStages(
    touched.map(({ name }) => name),
    [...all.values()],
  );
  const stacks = stages.flatMap((stage, index) =>
    stage.map((stack) => {
      const { config, layers } = all.get(stack) ?? {};
      const { from, wave, frozen } = config?.promotion ?? {};
      const hasBackups = "backup" in (layers?.raw ?? {});
      return { stack, stage: index + 1, environment: config?.environment, from, wave, frozen, hasBackups };
    }),
  );
  const rows = [
    ...stacks.map(({ stack, stage, environment = "(has errors)", from = "", wave = "", frozen = "" }) =>
      [stage, stack, environment, from, wave, frozen].map(String),
    ),
    ...removed.map((stack) => ["-", stack, "(its file is removed)"]),
  ];
  const table = formatTable([["STAGE", "STACK", "ENVIRONMENT", "FROM", "WAVE", "FROZEN"], ...rows]);
  console.log(json ? JSON.stringify({ stacks, removed }, undefined, 2) : table);
  return EXIT.ok;
}
