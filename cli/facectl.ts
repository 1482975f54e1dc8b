#!/usr/bin/env node
/** The command line. Each command's module is loaded only when it runs. */
import { Argument, Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../lib/process/log.ts";
import { VERSION } from "../model/plan/version.ts";
import {
  collect,
  inTurn,
  parseCount,
  parseDuration,
  parseTime,
  takingStack,
  takingStacks,
  type Named,
} from "./project/arguments.ts";
import type { CheckOptions } from "./offline/check.ts";
import { OVERRIDABLE_GATES } from "./deploy/gate-names.ts";
import type { Overrides } from "./deploy/gates.ts";
import { EXIT, exitCodeOf, type ExitCode } from "./output/failure.ts";
import type { AddOptions } from "./fleet/add.ts";
import type { WaveOptions } from "./fleet/waves.ts";
import type { MeshCaOptions } from "./keys/mesh-ca.ts";
import type { PreviewOptions } from "./preview/command.ts";
import type { RehearseOptions } from "./rehearse/rehearse.ts";

const program = new Command("facectl")
  .description("Checks, previews, deploys and promotes the stacks of a FACE project.")
  .option("-C, --cwd <folder>", "the project's folder", ".")
  .option("-V, --version", "print the version")
  .on("option:version", () => {
    console.log(VERSION);
    throw new CommanderError(0, "commander.version", "");
  })
  .configureHelp({ showGlobalOptions: true })
  .addHelpText(
    "afterAll",
    "\nExit codes: 0 all is well; 1 a finding, a config error, or a failed gate or deploy; 2 it could not run.",
  )
  .exitOverride();

function command(name: string, description: string, example: string, parent = program): Command {
  return parent.command(name).description(description).addHelpText("after", `\nExample:\n  facectl ${example}`);
}

const formatOption = (...formats: string[]): Option =>
  new Option("--format <format>", "how to print the result").choices(formats).default(formats[0]);

const jsonOption = (): Option => new Option("--json", "print the result as JSON");

function withOverrides(parent: Command): Command {
  const collect = (gate: string, earlier: string[] = []): string[] => {
    if (OVERRIDABLE_GATES.some((name) => name === gate)) return [...earlier, gate];
    throw new InvalidArgumentError(`Only these gates have an override: ${OVERRIDABLE_GATES.join(", ")}.`);
  };
  return parent
    .option(
      "--override <gate>",
      `let a failed gate through (${OVERRIDABLE_GATES.join(", ")}); may be repeated`,
      collect,
    )
    .option("--reason <text>", "why; it goes into the history")
    .hook("preAction", () => {
      const { override, reason } = parent.opts<Overrides>();
      if (override && !reason?.trim()) parent.error("error: --override needs a --reason.");
      if ((reason?.length ?? 0) > 500) parent.error("error: keep --reason to 500 characters.");
    });
}

command("init", "Write a project: a program, three stacks, a policy pack and workflows.", "init").action(
  async (_options, subcommand: Command) => {
    process.exitCode = (await import("./offline/init.ts")).init(subcommand.optsWithGlobals());
  },
);

const ALL = "by default, all but those that are still as shipped";
const yesOption = (): Option => new Option("--yes", "do not ask first");

takingStacks<CheckOptions>(
  command(
    "check",
    "Check stack files against the schema and the rules, offline.",
    "check 'prod*' --format github",
  ).addOption(formatOption("text", "json", "github")),
  async (stacks, options) => (await import("./offline/check.ts")).check(stacks, options),
  ALL,
);

command(
  "add",
  "Make a stack from shared files and the values that are its own.",
  "add prod-acme --extends shared/prod.yaml tenant=acme",
)
  .argument("<name>", "the new stack")
  .argument("[key=value...]", "its own settings, such as edge.host=acme.example.com")
  .requiredOption("--extends <file>", "a shared file; may be repeated", collect)
  .option("--secrets-provider <url>", "as for pulumi stack init")
  .action(async (name: string, assignments: string[], _options, subcommand: Command) => {
    process.exitCode = await (
      await import("./fleet/add.ts")
    ).add(name, assignments, subcommand.optsWithGlobals<AddOptions>());
  });

takingStack(
  command(
    "config",
    "Print a stack's settings, each with the file and the line that it comes from.",
    "config prod-acme",
  ).addOption(jsonOption()),
  async (options) => (await import("./offline/config.ts")).config(options),
);

takingStacks(
  command("stacks", "List stacks in the order of their deploys.", "stacks --changed-since main")
    .option("--changed-since <commit>", "only those that may deploy something else than at this commit")
    .addOption(jsonOption()),
  async (stacks, options) => (await import("./offline/list.ts")).list(stacks, options),
  ALL,
);

takingStack(
  command("render", "Print a stack's objects as YAML, offline and without Secrets.", "render dev --pods").option(
    "--pods",
    "add what the operator will build",
  ),
  async (options) => (await import("./offline/render.ts")).render(options),
);

takingStacks(
  command("preview", "Preview stacks under the policy pack, and report what will change.", "preview prod --diff")
    .addOption(formatOption("text", "markdown", "json"))
    .option("--diff", "add a diff of each pod that changes")
    .option("--refresh", "compare with the cluster instead of the state")
    .option("--removed", "for a stack whose file is removed: fail while it is still deployed"),
  inTurn<PreviewOptions>(async (options) => (await import("./preview/command.ts")).preview(options), report),
);

command("summarize", "Join the JSON reports of previews into one comment in Markdown.", "summarize reports/*.json")
  .argument("<report...>", "files from facectl preview --format json")
  .action(async (files: string[]) => {
    process.exitCode = (await import("./preview/summary.ts")).summarize(files);
  });

takingStack(
  withOverrides(command("up", "Preview a stack under the policy pack, update it, and verify it.", "up dev"))
    .option("--refresh", "also undo hand edits and restore what was deleted")
    .option("--gates", "if the release is new to this stack, pass the gates of a promotion first")
    .option("--expect <digest>", "refuse unless the changes are those of this preview; or the file of its JSON report")
    .option("--settings-only", "refuse if the release is new to this stack")
    .addOption(jsonOption()),
  async (options) => (await import("./deploy/up.ts")).up(options),
);

const promote = withOverrides(
  command("promote", "Move the release that a stack has deployed to the next stacks.", "promote staging prod --apply"),
)
  .argument("<from>", "the stack that runs the release")
  .option("--to <stack...>", "instead of the arguments, stacks or patterns to go through in waves")
  .option("--parallel <count>", "with --to, how many stacks of a wave at once", parseCount, 4)
  .option("--apply", "deploy it, besides editing the stack file")
  .option("--rollback-on-failure", "go back if the deploy fails; needs --apply")
  .addOption(formatOption("text", "markdown"))
  .addOption(jsonOption());
takingStacks<WaveOptions & { to?: string[] }>(
  promote,
  async (targets, options) => {
    const [from = ""] = promote.args;
    if (targets.length > 0 === (options.to !== undefined))
      promote.error("error: name a stack, either as an argument or with --to.");
    if (options.rollbackOnFailure && !options.apply) promote.error("error: --rollback-on-failure needs --apply.");
    if (options.to) return (await import("./fleet/wave-command.ts")).promoteInWaves(from, options.to, options);
    return (await import("./deploy/promote.ts")).promote(from, targets, options);
  },
  "they are taken in turn",
);

takingStack(
  command("rollback", "Return a stack's cluster and file to a verified deploy.", "rollback prod --to 12")
    .option("--with-data", "also return the data to the checkpoint that was made when that release was left")
    .option("--to <entry>", "an entry of facectl history; by default, the last good one", parseCount)
    .addOption(yesOption())
    .addOption(jsonOption()),
  async (options) => (await import("./deploy/rollback.ts")).rollback(options),
);

takingStack(
  command("destroy", "Delete what a stack has deployed, after checking the cluster's id.", "destroy dev")
    .option("--keys <file>", "a key export that opens the last backup, unless face:backup.escrowTo is set")
    .option("--no-save", "make no last backup")
    .addOption(yesOption())
    .addOption(jsonOption()),
  async (options) => (await import("./deploy/destroy.ts")).destroy(options),
);

takingStacks(
  command("history", "List the releases that stacks have been given.", "history prod").addOption(jsonOption()),
  inTurn<Named>(async (options) => (await import("./status/history.ts")).history(options), report),
);

takingStacks(
  command("status", "Show the release and the health of each stack.", "status staging 'prod-*' --watch")
    .option("-w, --watch", "keep the table up to date until Ctrl-C")
    .addOption(jsonOption()),
  async (stacks, options) => (await import("./status/status.ts")).status(stacks, options),
  ALL,
);

takingStacks(
  command("drift", "List the objects that were edited by hand or are missing.", "drift 'prod-*'").addOption(
    jsonOption(),
  ),
  async (stacks, options) => (await import("./status/drift.ts")).drift(stacks, options),
  ALL,
);

takingStacks(
  command(
    "doctor",
    "Find what stands in a stack's way, before a first deploy or after.",
    "doctor prod --bundle prod.zip",
  )
    .option("--bundle <file>", "also write a zip archive for support, without secrets")
    .addOption(jsonOption()),
  async (stacks, options) => (await import("./doctor/doctor.ts")).doctor(stacks, options),
  ALL,
);

takingStack(
  command("suspend", "Stop a stack's writers: the control plane and every runner.", "suspend prod")
    .addOption(yesOption())
    .addOption(jsonOption()),
  async (options) => (await import("./deploy/suspend.ts")).suspend({ ...options, action: "suspend" }),
);

takingStack(
  command("resume", "Start the writers of a suspended stack.", "resume prod").addOption(jsonOption()),
  async (options) => (await import("./deploy/suspend.ts")).suspend({ ...options, action: "resume" }),
);

takingStack(
  withOverrides(
    command("restart", "Replace a workload's pods, if that is safe.", "restart prod face-control-plane"),
  ).addOption(jsonOption()),
  async (options, workload) => (await import("./deploy/restart.ts")).restart(workload, options),
  ["workload", "its name in facectl status"],
);

takingStack<MeshCaOptions>(
  command("mesh-ca", "Make a mesh CA and store it in a stack's encrypted config.", "mesh-ca dev")
    .option("--days <days>", "how long it is valid", parseCount, 3650)
    .option("--replace", "replace the CA that the stack has"),
  async (options) => (await import("./keys/mesh-ca.ts")).meshCa(options),
);

const images = program.command("images").description("List, pin and mirror the images of stacks.");
const upstreamOption = (): Option => new Option("--upstream", "ask the registry that an image names, not its mirror");

takingStacks(
  command("list", "List every image that stacks can run, and where it is set.", "images list prod", images).addOption(
    jsonOption(),
  ),
  async (stacks, options) => (await import("./images/list.ts")).list(stacks, options),
  ALL,
);

takingStacks(
  command(
    "pin",
    "Write the digest beside each tag, or move an image to another tag.",
    "images pin dev backend=1.4.2",
    images,
  )
    .usage("[options] <stack...> [image=tag...]")
    .addOption(upstreamOption())
    .addOption(jsonOption()),
  async (words, options) => (await import("./images/pin.ts")).pin(words, options),
);

takingStacks(
  command("outdated", "List newer tags, and tags that have moved.", "images outdated dev", images)
    .addOption(upstreamOption())
    .addOption(jsonOption()),
  async (stacks, options) => (await import("./images/list.ts")).outdated(stacks, options),
  ALL,
);

takingStacks(
  command("mirror", "Copy images and their signatures to face:pods.registryMirror.", "images mirror 'prod-*'", images)
    .addOption(new Option("--to-file <file>", "write them to a file instead").conflicts("fromFile"))
    .option("--from-file <file>", "read them from such a file, not from their registries"),
  async (stacks, options) => (await import("./images/mirror.ts")).mirror(stacks, options),
);

const backup = program.command("backup").description("Make, list, verify and delete the backups of a stack.");

takingStacks(
  command(
    "create",
    "Make a backup now, and remove those that are no longer to be kept.",
    "backup create prod",
    backup,
  ).addOption(jsonOption()),
  inTurn<Named>(async (options) => (await import("./backup/commands.ts")).create(options), report),
);

takingStacks(
  command(
    "list",
    "List the backups, and check that the store has each of their objects.",
    "backup list prod",
    backup,
  ).addOption(jsonOption()),
  inTurn<Named>(async (options) => (await import("./backup/commands.ts")).list(options), report),
);

takingStacks(
  command("verify", "Read every object of a backup, and check its hash.", "backup verify prod", backup)
    .option("--backup <id>", "the backup; by default, the newest")
    .addOption(jsonOption()),
  inTurn<Named>(async (options) => (await import("./backup/commands.ts")).verify(options), report),
);

takingStack<Named & { backup: string[] }>(
  command(
    "delete",
    "Delete backups for good, also those of another installation.",
    "backup delete prod --backup 20270131-021700-4be1",
    backup,
  )
    .requiredOption("--backup <id>", "a backup to delete; give it again for more", collect)
    .addOption(yesOption())
    .addOption(jsonOption()),
  async (options) => (await import("./backup/commands.ts")).remove(options),
);

takingStack(
  command("restore", "Replace a stack's data with that of a backup.", "restore prod --time 2027-01-31T10:00:00Z")
    .addOption(new Option("--backup <id>", "the backup; by default, the newest good one").conflicts("time"))
    .option("--time <time>", "take the newest backup from before this time", parseTime)
    .addOption(
      new Option("--database", "instead take only the database back to --time, from its replica").conflicts([
        "backup",
        "identity",
        "keys",
        "skipDamaged",
      ]),
    )
    .option("--identity <file>", "an age key that opens the envelope keys in the backup")
    .option("--keys <file>", "the envelope keys, from facectl key export")
    .option("--skip-damaged", "bring back all that is whole, and list what is not")
    .option("--no-save", "do not back up what is about to be replaced")
    .addOption(yesOption())
    .addOption(jsonOption())
    .hook("preAction", (subcommand) => {
      if (subcommand.getOptionValue("database") && !subcommand.getOptionValue("time"))
        subcommand.error("error: --database needs --time.");
    }),
  async (options) => (await import("./deploy/restore.ts")).restore(options),
);

takingStack<RehearseOptions>(
  command(
    "rehearse",
    "Try a release on an isolated copy of a stack's newest backup.",
    "rehearse prod --release-from staging",
  )
    .option("--release-from <stack>", "the stack that runs the release; by default, the file's own is tried")
    .option("--backup <id>", "the backup; by default, the newest")
    .addOption(
      new Option("--keep [time]", "leave the copy for a time, such as 30m").preset("1h").argParser(parseDuration),
    )
    .addOption(formatOption("text", "markdown"))
    .addOption(jsonOption()),
  async (options) => (await import("./rehearse/rehearse.ts")).rehearse(options),
);

const key = program.command("key").description("Keep a copy of the envelope keys outside the cluster and the state.");

takingStack(
  command("export", "Write the envelope keys to a new file of mode 0600.", "key export prod prod.keys", key).addOption(
    new Option("--from <source>", "where to read the keys").choices(["cluster", "state"]).default("cluster"),
  ),
  async (options, file) => (await import("./keys/key.ts")).exportKeys(file, options),
  ["file", "the file to make"],
);

takingStack(
  command(
    "verify",
    "Check that a file holds every envelope key that the cluster has.",
    "key verify prod prod.keys",
    key,
  ),
  async (options, file) => (await import("./keys/key.ts")).verifyKeys(file, options),
  ["file", "a file from key export"],
);

command("completion", "Print the script that completes commands, options and stacks in a shell.", "completion bash")
  .addArgument(new Argument("<shell>", "the shell").choices(["bash", "zsh", "fish"]))
  .action(async (shell: string) => console.log((await import("./offline/completion.ts")).SCRIPTS[shell]));

program.command("complete [words...]", { hidden: true }).action(async (words: string[]) => {
  for (const word of (await import("./offline/completion.ts")).complete(program, words)) console.log(word);
});

// A reader such as `head` may close the pipe early.
process.stdout.on("error", () => process.exit());

function report(error: unknown): ExitCode {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.couldNotRun;
  console.error(messageOf(error));
  return exitCodeOf(error);
}

program.parseAsync().catch((error: unknown) => (process.exitCode = report(error)));
