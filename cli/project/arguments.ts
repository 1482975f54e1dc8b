/** How commands take their stacks, as arguments or with `--stack`, and the values of their options. */
import { InvalidArgumentError, Option, type Command } from "commander";
import { EXIT, reportFailure, type ExitCode } from "../output/failure.ts";

export interface Named {
  cwd: string;
  stack: string;
}

/** The argument that follows a command's stack. */
interface NextArgument {
  name: string;
  description: string;
  isOptional?: boolean;
}

/** Gives a command one stack, and after it the argument `next`, if it has one. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- it is a cast: commander does not type options
export function takingStack<Options extends Named>(
  command: Command,
  run: (options: Options, argument: string) => Promise<ExitCode>,
  next?: NextArgument,
): void {
  command.argument("[stack]", "the stack").addOption(stackOption("the stack, instead of the argument"));
  const usage = next && (next.isOptional ? `[${next.name}]` : `<${next.name}>`);
  if (next) command.argument(`[${next.name}]`, next.description);
  command.usage(["[options] <stack>", usage].filter(Boolean).join(" ")).action(async () => {
    const options = optionsOf<{ stack?: string[] }>(command);
    const words = [...(options.stack ?? []), ...command.args];
    const [stack = "", argument = ""] = words;
    const isComplete = words.length === (next ? 2 : 1) || (next?.isOptional === true && words.length === 1);
    if (!isComplete || (options.stack?.length ?? 0) > 1 || stack.includes("*"))
      command.error(
        `error: name one stack, as an argument or with --stack${next ? `, and then the ${next.name}` : ""}.`,
      );
    process.exitCode = await run({ ...options, stack } as Options, argument);
  });
}

/** Gives a command any number of stacks. With `unlessNamed`, the help text for naming none, they are optional. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- commander does not type options
export function takingStacks<Options extends { cwd: string }>(
  command: Command,
  run: (stacks: string[], options: Options) => Promise<ExitCode>,
  unlessNamed?: string,
): void {
  const earlier = command.registeredArguments.length;
  command
    .argument("[stack...]", `the stacks, or patterns such as 'prod-*'${unlessNamed ? `; ${unlessNamed}` : ""}`)
    .addOption(stackOption("the same; may be repeated"))
    .action(async () => {
      const options = optionsOf<Options & { stack?: string[] }>(command);
      const given = [...command.args.slice(earlier), ...(options.stack ?? [])];
      const names = (await import("./stacks.ts")).expandStacks(options.cwd, given);
      if (names.length === 0 && !unlessNamed) requireStack(command);
      process.exitCode = await run(names, options);
    });
}

export function requireStack(command: Command): never {
  return command.error("error: name a stack, as an argument or with --stack.");
}

/** Gives a command's options. `--json` and `--format json` mean the same, so each sets the other. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- commander does not type options
export function optionsOf<Options>(command: Command): Options & { json?: boolean } {
  const options = command.optsWithGlobals<{ json?: boolean; format?: string }>();
  const formats = command.options.find((option) => option.name() === "format")?.argChoices ?? [];
  const isJson = formats.includes("json") && (options.json === true || options.format === "json");
  return { ...options, ...(isJson && { json: true, format: "json" }) } as Options & { json?: boolean };
}

/** Runs a command on each stack in turn. One that fails does not stop the rest, and the worst exit code counts. */
export async function inTurn(
  stacks: readonly string[],
  { json }: { json?: boolean },
  run: (stack: string) => Promise<ExitCode>,
): Promise<ExitCode> {
  const codes: ExitCode[] = [];
  for (const stack of stacks) {
    if (codes.length > 0) console.log();
    const report = (error: unknown): ExitCode => {
      if (stacks.length > 1) process.stderr.write(`${stack}: `);
      return reportFailure(error, { json, stack });
    };
    codes.push(await run(stack).catch(report));
  }
  return Math.max(EXIT.ok, ...codes) as ExitCode;
}

function stackOption(description: string): Option {
  return new Option("-s, --stack <name>", description).argParser(collect);
}

/** Collects the values of an option that may be given more than once. */
export function collect(value: string, earlier?: string[]): string[] {
  return [...(earlier ?? []), value];
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d{0,4}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 99999.");
  return Number(text);
}

/** Parses a time in the past. It needs a zone, or it would mean another moment on each machine. */
export function parseTime(text: string): string {
  const [, day] = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)$/.exec(text) ?? [];
  const time = new Date(text);
  if (day && time.getTime() <= Date.now() && new Date(day).toISOString().startsWith(day)) return time.toISOString();
  throw new InvalidArgumentError("Give a time in the past, with its zone, such as 2027-01-31T10:00:00Z.");
}

/** Parses a duration such as `30m`, and gives it in seconds. */
export function parseDuration(text: string): number {
  const [, count, unit = ""] = /^([1-9]\d*)([mhd])$/.exec(text) ?? [];
  const seconds = Number(count) * ({ m: 60, h: 3600, d: 86_400 }[unit] ?? NaN);
  if (seconds <= 7 * 86_400) return seconds;
  throw new InvalidArgumentError("Give minutes, hours or days, such as 30m or 2h, and at most 7d.");
}
