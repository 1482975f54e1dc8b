#!/usr/bin/env node
/** The command line. Each command's module is loaded only when it runs. */
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../lib/process/log.ts";
import type { CheckOptions } from "./check.ts";
import { EXIT, Failure } from "./failure.ts";
import type { MeshCaOptions } from "./mesh-ca.ts";

const program = new Command("facectl")
  .description("Checks, renders and previews the stacks of a FACE project.")
  .option("-C, --cwd <folder>", "the project's folder", ".")
  .configureHelp({ showGlobalOptions: true })
  .addHelpText("afterAll", "\nExit codes: 0 all is well; 1 a finding or a config error; 2 it could not run.")
  .exitOverride();

function command(name: string, description: string, example: string): Command {
  return program.command(name).description(description).addHelpText("after", `\nExample:\n  facectl ${example}`);
}

const stackOption = (): Option => new Option("-s, --stack <name>", "the stack").makeOptionMandatory();
const formatOption = (...formats: string[]): Option =>
  new Option("--format <format>", "how to print the result").choices(formats).default(formats[0]);

function parseDays(text: string): number {
  if (!/^[1-9]\d{0,4}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 99999.");
  return Number(text);
}

command("check", "Check stack files against the schema and the rules, offline.", "check prod --format github")
  .argument("[stack...]", "the stacks; by default, all that have no blanks left")
  .addOption(formatOption("text", "json", "github"))
  .action(async (stacks: string[], _options, own: Command) => {
    process.exitCode = (await import("./check.ts")).check(stacks, own.optsWithGlobals<CheckOptions>());
  });

command("render", "Print a stack's objects as YAML, offline and without Secrets.", "render --stack dev --pods")
  .addOption(stackOption())
  .option("--pods", "add what the operator will build")
  .action(async (_options, own: Command) => {
    process.exitCode = (await import("./render.ts")).render(own.optsWithGlobals());
  });

command("mesh-ca", "Make a mesh CA and store it in a stack's encrypted config.", "mesh-ca --stack dev")
  .addOption(stackOption())
  .option("--days <days>", "how long it is valid", parseDays, 3650)
  .option("--replace", "replace the CA that the stack has")
  .action(async (_options, own: Command) => {
    process.exitCode = await (await import("./mesh-ca.ts")).meshCa(own.optsWithGlobals<MeshCaOptions>());
  });

// A reader such as `head` may close the pipe early.
process.stdout.on("error", () => process.exit());

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.couldNotRun;
  else {
    console.error(messageOf(error));
    process.exitCode = error instanceof Failure ? error.exitCode : EXIT.couldNotRun;
  }
}
