/** `facectl stacks`: the stacks in the order of their deploys, or only those that a pipeline has work for. */
import { inSession, type CommonOptions } from "../cluster/session.ts";
import type { ExitCode } from "../output/failure.ts";
import { formatTable, type TableOptions } from "../output/table.ts";
import type { Stack } from "../project/stacks.ts";
import { chooseStages, type Choice } from "./stages.ts";

export interface ListOptions extends CommonOptions, Choice {
  format: "text" | "json" | "github";
}

export function list(names: readonly string[], options: ListOptions): Promise<ExitCode> {
  const { format } = options;
  return inSession({ ...options, json: false, isQuiet: true }, async (session) => {
    const chosen = await chooseStages(session, names, options);
    const stages = chosen.stages.map((stage) => stage.map(({ stack }) => stack));
    const formatter = { text: formatText, json: formatJson, github: formatOutputs }[format];
    console.log(formatter(stages, chosen.removed, options));
    return { ok: true };
  });
}

function hasBackups({ layers }: Stack): boolean {
  return "backup" in (layers?.raw ?? {});
}

function formatText(stages: readonly Stack[][], removed: readonly Stack[], options: TableOptions): string {
  const rows = stages.flatMap((stage, index) =>
    stage.map(({ name, config }) => {
      const { from = "", wave = "", frozen = "" } = config?.promotion ?? {};
      return [index + 1, name, config?.environment ?? "(has errors)", from, wave, frozen].map(String);
    }),
  );
  const headings = ["STAGE", "STACK", "ENVIRONMENT", "FROM", "WAVE", "FROZEN"];
  return formatTable([headings, ...rows, ...removed.map(({ name }) => ["-", name, "(its file is removed)"])], options);
}

function formatJson(stages: readonly Stack[][], removed: readonly Stack[]): string {
  const stacks = stages.flatMap((stage, index) =>
    stage.map((stack) => {
      const { name, config } = stack;
      const { from, wave, frozen } = config?.promotion ?? {};
      const { environment } = config ?? {};
      return { stack: name, stage: index + 1, environment, from, wave, frozen, hasBackups: hasBackups(stack) };
    }),
  );
  return JSON.stringify({ stacks, removed: removed.map(({ name }) => name) }, undefined, 2);
}

/** Gives the lines for `GITHUB_OUTPUT`. Each list but `names` is a job's matrix. */
function formatOutputs(stages: readonly Stack[][], removed: readonly Stack[]): string {
  const jobOf = (stack: Stack): object => ({
    stack: stack.name,
    environment: stack.config?.promotion?.ciEnvironment ?? stack.name,
    removed: removed.includes(stack),
  });
  const all = [...stages.flat(), ...removed];
  const outputs = {
    names: all.map(({ name }) => name),
    all: all.map(jobOf),
    stages: stages.map((stage) => stage.map(jobOf)),
    "backed-up": stages.flat().filter(hasBackups).map(jobOf),
  };
  return Object.entries(outputs)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join("\n");
}
