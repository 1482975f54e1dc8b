/** `facectl check`: checks the stack files against the schema and the rules, offline, and looks for keys in git. */
import { basename, join, relative } from "node:path";
import { lastsOverAYear } from "../../model/config/exceptions.ts";
import { suggest } from "../../model/config/wording.ts";
import { judge } from "../../model/plan/judge.ts";
import { EXCEPTIONS_ID } from "../../model/plan/rule.ts";
import { rulesOf } from "../../model/plan/rules/shared.ts";
import { collisionsAmong, type PlannedStack } from "../../model/stack/collisions.ts";
import { describeWaveConflict, sourcesOf } from "../../model/stack/order.ts";
import { MOST_PROBLEMS } from "../../model/stack/parse.ts";
import { planStack, type StackConfig } from "../../model/stack/stack.ts";
import { formatProblem, type Path, type Problem } from "../../model/values/problem.ts";
import { colourLines } from "../output/colour.ts";
import { formatAnnotation, formatLine, oneLine, type Diagnostic } from "../output/diagnostics.ts";
import { cannotRun, EXIT, type ExitCode } from "../output/failure.ts";
import { abridge } from "../output/list.ts";
import { findStackFile, loadAllStacks, type Stack } from "../project/stacks.ts";
import { findTrackedKeys } from "./tracked-keys.ts";

export interface StackResult {
  stack: string;
  status: "passed" | "failed" | "skipped";
  diagnostics: Diagnostic[];
}

export interface CheckOptions {
  cwd: string;
  format: "text" | "json" | "github";
}

/** Matches `prod`, `acme-production` and `prod2`, but not `product`, `preprod` or `non-prod`. */
const NAMED_FOR_PROD = /(?<![a-z]|(non|pre)[-_.])(prod|prd|production)(?![a-z])/i;

const STACKS_NAMED = 10;

const MISLABELLED = [
  "the stack is named for production, but says dev, so the rules are lenient and no key is protected",
  "Set it to prod, or rename the stack.",
] as const;
const TOO_LONG = ["it is more than a year away", "Choose an earlier day, so that someone looks at it again."] as const;

export async function check(names: readonly string[], { cwd, format }: CheckOptions): Promise<ExitCode> {
  // Git searches while the stacks are judged.
  const searching = findTrackedKeys(cwd);
  // An editor or GitHub resolves a path from where the command was run.
  const fromHere = (diagnostic: Diagnostic): Diagnostic => ({
    ...diagnostic,
    file: relative(".", join(cwd, diagnostic.file)),
  });
  const results = (await checkStacks(cwd, names, new Date())).map((result) => ({
    ...result,
    diagnostics: result.diagnostics.map(fromHere),
  }));
  const trackedKeys = (await searching).map(fromHere);
  const passed = trackedKeys.length === 0 && results.every(({ status }) => status !== "failed");
  const describe = format === "github" ? formatAnnotation : formatLine;
  // A mistake in a shared file shows in every stack, but is printed once.
  const affected = Map.groupBy(
    results.flatMap(({ stack, diagnostics }) => diagnostics.map((diagnostic) => ({ stack, diagnostic }))),
    ({ diagnostic }) => formatLine(diagnostic),
  );
  const withStacksNamed = (diagnostic: Diagnostic): Diagnostic => {
    const stacks = [...new Set(affected.get(formatLine(diagnostic))?.map(({ stack }) => stack))];
    if (stacks.some((stack) => basename(diagnostic.file).startsWith(`Pulumi.${stack}.`)) && stacks.length === 1)
      return diagnostic;
    return { ...diagnostic, message: `${diagnostic.message} (in ${abridge(stacks, STACKS_NAMED)})` };
  };
  const said = new Set<string>();
  const lines = results.flatMap((result) => [
    ...firstOf(result.diagnostics)
      .map((diagnostic) => describe(withStacksNamed(diagnostic)))
      .filter((line) => said.size < said.add(line).size),
    summarize(result),
  ]);
  console.log(
    format === "json"
      ? JSON.stringify({ passed, stacks: results, trackedKeys }, undefined, 2)
      : colourLines([...lines, ...trackedKeys.map(describe)].join("\n")),
  );
  return passed ? EXIT.ok : EXIT.finding;
}

/** Checks the named stacks. With no names it checks every stack, and skips those that are still as shipped. */
export async function checkStacks(directory: string, names: readonly string[], now: Date): Promise<StackResult[]> {
  const stacks = await loadAllStacks(directory);
  if (stacks.length === 0) cannotRun(`There is no Pulumi.<stack>.yaml in ${directory}. Use --cwd.`);
  const byName = new Map(stacks.map((stack) => [stack.name, stack.file]));
  const files = new Set(names.map((name) => byName.get(name) ?? findStackFile(directory, name)));
  const check = checkerOf(stacks, now);
  return stacks
    .filter(({ file }) => names.length === 0 || files.has(file))
    .map((stack) =>
      stack.isAsShipped && names.length === 0
        ? { stack: stack.name, status: "skipped", diagnostics: [] }
        : check(stack),
    );
}

interface Fleet {
  configs: ReadonlyMap<string, StackConfig | undefined>;
  collisionsOf: (stack: PlannedStack) => Problem[];
}

/** Gives a function that checks one of `stacks`, including its conflicts with the others. */
export function checkerOf(stacks: readonly Stack[], now: Date): (stack: Stack) => StackResult {
  const planned = new Map(
    stacks.flatMap(({ name, config }) => (config ? [[name, { name, config, plan: planStack(config) }] as const] : [])),
  );
  const fleet = {
    configs: new Map(stacks.map(({ name, config }) => [name, config])),
    collisionsOf: collisionsAmong([...planned.values()]),
  };
  return (stack) => {
    const plannedStack = planned.get(stack.name);
    const diagnostics = plannedStack ? diagnose(stack, plannedStack, fleet, now) : stack.errors;
    const status = diagnostics.some(({ severity }) => severity === "error") ? "failed" : "passed";
    const inOrder = diagnostics.toSorted((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
    return { stack: stack.name, status, diagnostics: inOrder };
  };
}

function diagnose(
  { file, layers }: Stack,
  planned: PlannedStack,
  { configs, collisionsOf }: Fleet,
  now: Date,
): Diagnostic[] {
  const at = (paths: Path[], severity: Diagnostic["severity"], id: string, message: string): Diagnostic => ({
    file,
    line: 1,
    column: 1,
    ...layers?.locate(paths),
    severity,
    id,
    message,
  });
  const { findings, exceptions } = judge(planned.plan, rulesOf(planned.plan.systems, planned.config.ownRules), now);
  const from = planned.config.promotion?.from;
  const setting = (path: Path, severity: Diagnostic["severity"], what: string, fix: string): Diagnostic =>
    at([path], severity, "config", formatProblem({ path, what, fix }));
  const promotion = setting.bind(undefined, ["promotion", "from"]);
  const conflict = describeWaveConflict(planned.name, (name) => configs.get(name));
  const isMislabelled = planned.config.environment === "dev" && NAMED_FOR_PROD.test(planned.name);
  return [
    ...findings.map(({ paths, level, excepted, rule, message }) =>
      excepted
        ? at(paths, "notice", rule, `Excepted: ${message}`)
        : at(paths, level === "mandatory" ? "error" : "warning", rule, message),
    ),
    ...exceptions.map(({ state, message }, index) =>
      at([["policyExceptions", index]], state === "applies" ? "notice" : "warning", EXCEPTIONS_ID, message),
    ),
    ...planned.config.policyExceptions.flatMap((exception, index) =>
      lastsOverAYear(exception, now) ? setting(["policyExceptions", index, "expires"], "warning", ...TOO_LONG) : [],
    ),
    ...(isMislabelled ? [setting(["environment"], "warning", ...MISLABELLED)] : []),
    ...(from === planned.name ? [promotion("error", "it names this stack itself", "Name the one before it.")] : []),
    ...(from !== planned.name && sourcesOf(planned.name, (name) => configs.get(name)).includes(planned.name)
      ? [promotion("error", "its releases would come from itself, by way of others", "Begin the chain somewhere.")]
      : []),
    ...(from && !configs.has(from)
      ? [promotion("warning", `no stack file is named for ${from}`, suggest(from, [...configs.keys()]))]
      : []),
    ...(conflict ? [setting(["promotion", "wave"], "error", conflict, "Change the wave of one of the two.")] : []),
    ...collisionsOf(planned).map((problem) => at([problem.path], "error", "collision", formatProblem(problem))),
  ];
}

/** Keeps at most `MOST_PROBLEMS` diagnostics, preferring errors, in their original order. */
function firstOf(diagnostics: Diagnostic[]): Diagnostic[] {
  const errorsFirst = diagnostics.toSorted((a, b) => Number(b.severity === "error") - Number(a.severity === "error"));
  const shown = new Set(errorsFirst.slice(0, MOST_PROBLEMS));
  return diagnostics.filter((diagnostic) => shown.has(diagnostic));
}

function summarize({ stack, status, diagnostics }: StackResult): string {
  if (status === "skipped")
    return oneLine(`Stack ${stack}: skipped, as it is still as shipped. To list its blanks: facectl check ${stack}`);
  const counts = (["error", "warning"] as const).flatMap((severity) => {
    const count = diagnostics.filter((diagnostic) => diagnostic.severity === severity).length;
    return count === 0 ? [] : [`${count} ${severity}${count === 1 ? "" : "s"}`];
  });
  const cut = diagnostics.length > MOST_PROBLEMS ? ` or more; only ${MOST_PROBLEMS} are shown` : "";
  return oneLine(`Stack ${stack}: ${[status, ...counts].join(", ")}${cut}`);
}
