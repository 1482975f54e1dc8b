/** How commands take their stacks, as arguments or with `--stack`, and the values of their options. */
import { InvalidArgumentError, Option, type Command } from "commander";
import type { ExitCode } from "../output/failure.ts";

export interface Named {
  cwd: string;
  stack: string;
}

/** Gives a command one stack, and after it the argument `then`, if it has one. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- it is a cast: commander does not type options
export function takingStack<Options extends Named>(
  command: Command,
  run: (options: Options, argument: string) => Promise<ExitCode>,
  then?: [name: string, description: string],
): void {
  command.argument("[stack]", "the stack").addOption(stackOption("the stack, instead of the argument"));
  if (then) command.argument(`[${then[0]}]`, then[1]).usage(`[options] <stack> <${then[0]}>`);
  else command.usage("[options] <stack>");
  command.action(async () => {
    const options = command.optsWithGlobals<{ stack?: string[] }>();
    const words = [...(options.stack ?? []), ...command.args];
    const [stack = "", argument = ""] = words;
    if (words.length !== (then ? 2 : 1) || (options.stack?.length ?? 0) > 1 || stack.includes("*"))
      command.error(`error: name one stack, as an argument or with --stack${then ? `, and then the ${then[0]}` : ""}.`);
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
      const options = command.optsWithGlobals<Options & { stack?: string[] }>();
      const names = [...command.args.slice(earlier), ...(options.stack ?? [])];
      if (names.length === 0 && !unlessNamed) command.error("error: name a stack, as an argument or with --stack.");
      process.exitCode = await run((await import("./stacks.ts")).expandStacks(options.cwd, names), options);
    });
}

/** Runs a command on each stack in turn. One that fails does not stop the rest, and the worst exit code counts. */
export function inTurn<Options extends Named>(
  run: (options: Options) => Promise<ExitCode>,
  onError: (error: unknown) => ExitCode,
): (stacks: string[], options: Options) => Promise<ExitCode> {
  return async (stacks, options) => {
    const codes: ExitCode[] = [];
    for (const stack of stacks) {
      if (codes.length > 0) console.log();
      codes.push(await run({ ...options, stack }).catch(onError));
    }
    return Math.max(...codes) as ExitCode;
  };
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
