#!/usr/bin/env node
/** The command line. Each command's module is loaded only when it runs. */
import { Argument, Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { VERSION } from "../model/plan/version.ts";
import { splitList } from "../model/values/pattern.ts";
import { showActivity } from "./output/activity.ts";
import { isTerminal } from "./output/terminal.ts";
import {
  collect,
  inTurn,
  optionsOf,
  parseCount,
  parseDuration,
  parseTime,
  requireStack,
  takingStack,
  takingStacks,
  type Named,
} from "./project/arguments.ts";
import type { CheckOptions } from "./offline/check.ts";
import { OVERRIDABLE_GATES } from "./deploy/gate-names.ts";
import type { Overrides } from "./deploy/gates.ts";
import { EXIT, reportFailure, type ExitCode } from "./output/failure.ts";
import type { AddOptions } from "./fleet/add.ts";
import type { ListOptions } from "./fleet/list.ts";
import type { UpCommandOptions } from "./fleet/up-command.ts";
import type { InitOptions } from "./offline/init.ts";
import type { SummaryOptions } from "./preview/summary.ts";
import type { LogsOptions } from "./status/logs.ts";
import type { WaveOptions } from "./fleet/waves.ts";
import type { MeshCaOptions } from "./keys/mesh-ca.ts";
import type { PreviewOptions } from "./preview/command.ts";
import type { RehearseOptions } from "./rehearse/rehearse.ts";

const program = new Command("facectl")
  .description("Checks, previews, deploys and promotes the stacks of a FACE project.")
  .option("-C, --cwd <folder>", "the project's folder", ".")
  .option("--wide", "give tables every column, however wide they get")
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

/** Whether the command that runs is to print JSON. */
let isJson = false;
/** Whether it goes on until it is interrupted. */
let isEndless = false;
program.hook("preAction", (_program, running) => {
  const { json = false, follow, watch } = optionsOf<{ json?: boolean; follow?: boolean; watch?: boolean }>(running);
  isJson = json;
  isEndless = follow ?? watch ?? false;
  if (isTerminal(process.stderr) && process.env.TERM !== "dumb") showActivity();
});

/** Declares a command. Each has a result, and so has `--json`. */
function command(name: string, description: string, example: string, parent = program): Command {
  return parent
    .command(name)
    .description(description)
    .option("--json", "print the result as JSON, and nothing else on standard output")
    .addHelpText("after", `\nExample:\n  facectl ${example}`);
}

const formatOption = (...formats: string[]): Option =>
  new Option("--format <format>", "how to print the result").choices(formats).default(formats[0]);

const yesOption = (): Option => new Option("-y, --yes", "do not ask");

const changedSinceOption = (): Option =>
  new Option("--changed-since <commit>", "only the stacks that may deploy something else than at this commit");

const timeoutOption = (): Option =>
  new Option("--timeout <seconds>", "how long a cluster may take to answer; 5 for several stacks").argParser(
    parseCount,
  );

const reasonOption = (): Option =>
  new Option("--reason <text>", "why; it goes into the history").argParser((text) => {
    if (text.length > 500) throw new InvalidArgumentError("Keep it to 500 characters.");
    return text;
  });

function withPending(parent: Command): Command {
  return parent
    .addOption(changedSinceOption().conflicts("pending"))
    .option("--pending", "only the stacks whose last deploy was of other files than this branch has now")
    .addOption(
      new Option("--unattended", "the same, but repeat no failed deploy, and leave a closed gate alone").implies({
        pending: true,
      }),
    );
}

function withOverrides(parent: Command): Command {
  const collectGates = (list: string, earlier: string[] = []): string[] => {
    const gates = splitList(list);
    if (gates.every((gate) => OVERRIDABLE_GATES.some((name) => name === gate))) return [...earlier, ...gates];
    throw new InvalidArgumentError(`Only these gates have an override: ${OVERRIDABLE_GATES.join(", ")}.`);
  };
  const help = `let a failed gate through (${OVERRIDABLE_GATES.join(", ")}); may be repeated`;
  return parent
    .option("--override <gate>", help, collectGates)
    .addOption(reasonOption())
    .hook("preAction", () => {
      const { override, reason } = parent.opts<Overrides>();
      if (override?.length && !reason?.trim()) parent.error("error: --override needs a --reason.");
    });
}

command(
  "init",
  "Write a project: a program, three stacks, a policy pack and a pipeline.",
  "init --tenant acme --ci gitlab",
)
  .option("--registry <host/folder>", "where face-backend and face-frontend are; by default, the sandbox's stand-ins")
  .option("--tag <tag>", "the release of those images")
  .option("--context <name>", "the kubeconfig context of dev; by default, the sandbox")
  .option("--tenant <name>", "the tenant that the three stacks serve")
  .addOption(new Option("--ci <system>", "the pipeline to write").choices(["github", "gitlab", "none"]))
  .addOption(yesOption())
  .action(async (_options, subcommand: Command) => {
    process.exitCode = await (await import("./offline/init.ts")).init(optionsOf<InitOptions>(subcommand));
  });

const ALL = "by default, all but those that are still as shipped";

/** Has a command that is for one stack take several, one after the other. */
function forEach<Options extends Named>(
  run: (options: Options) => Promise<ExitCode>,
  choose?: (directory: string) => Promise<readonly string[]>,
): (stacks: string[], options: Options & { json?: boolean }) => Promise<ExitCode> {
  return async (stacks, options) =>
    inTurn(choose && stacks.length === 0 ? await choose(options.cwd) : stacks, options, (stack) =>
      run({ ...options, stack }),
    );
}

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
  "Make a stack that is ready to deploy, from shared files and the values that are its own.",
  "add prod-acme --extends shared/prod.yaml tenant=acme",
)
  .argument("<name>", "the new stack")
  .argument("[key=value...]", "its own settings, such as edge.host=acme.example.com")
  .requiredOption("--extends <file>", "a shared file; may be repeated", collect)
  .option("--secret <setting>", "a secret to ask for; may be repeated", collect)
  .option("--secret-file <setting=file>", "a secret to read from a file; may be repeated", collect)
  .option("--secret-env <setting=variable>", "a secret to read from a variable; may be repeated", collect)
  .option("--secrets-provider <url>", "as for pulumi stack init")
  .addOption(yesOption())
  .action(async (name: string, assignments: string[], _options, subcommand: Command) => {
    process.exitCode = await (await import("./fleet/add.ts")).add(name, assignments, optionsOf<AddOptions>(subcommand));
  });

takingStack(
  command(
    "config",
    "Print a stack's settings, each with the file and the line that it comes from.",
    "config prod-acme",
  ),
  async (options) => (await import("./offline/config.ts")).config(options),
);

takingStacks<ListOptions>(
  withPending(command("stacks", "List stacks in the order of their deploys.", "stacks --changed-since main")).addOption(
    formatOption("text", "json", "github"),
  ),
  async (stacks, options) => (await import("./fleet/list.ts")).list(stacks, options),
  ALL,
);

takingStack(
  command("render", "Print a stack's objects as YAML, offline and without Secrets.", "render dev --pods").option(
    "--pods",
    "add what the operator will build",
  ),
  async (options) => (await import("./offline/render.ts")).render(options),
);

const preview = command(
  "preview",
  "Preview stacks under the policy pack, and report what will change.",
  "preview prod --diff",
)
  .addOption(formatOption("text", "markdown", "json"))
  .option("--diff", "add a diff of each pod that changes")
  .option("--refresh", "compare with the cluster instead of the state")
  .option("--removed", "for a stack whose file is removed: fail while it is still deployed")
  .addOption(changedSinceOption())
  .option("--reports <folder>", "also write each stack's JSON report there");
takingStacks<PreviewOptions>(
  preview,
  async (stacks, options) => {
    if (stacks.length === 0 && options.changedSince === undefined) requireStack(preview);
    return (await import("./preview/command.ts")).preview(stacks, options);
  },
  "with --changed-since, all by default",
);

command("summarize", "Join the JSON reports of previews into one comment in Markdown.", "summarize reports")
  .argument("<report...>", "the JSON reports of facectl preview, or a folder of them")
  .option("--stacks <names>", "the stacks whose reports that folder must have")
  .option("--comment", "in GitHub Actions or GitLab CI, also put it on the pull request or the merge request")
  .action(async (files: string[], _options, subcommand: Command) => {
    const { summarize } = await import("./preview/summary.ts");
    process.exitCode = await summarize(files, optionsOf<SummaryOptions>(subcommand));
  });

const up = withPending(
  withOverrides(command("up", "Preview stacks under the policy pack, update them, and verify them.", "up dev")),
)
  .alias("deploy")
  .option("--refresh", "also undo hand edits and restore what was deleted")
  .option("--gates", "if the release is new to a stack, pass the gates of a promotion first")
  .option("--expect <digest>", "refuse unless the changes are those of this preview; or the file of its JSON report")
  .option("--reviewed", "in GitHub Actions or GitLab CI, expect the preview of the request that was merged")
  .option("--settings-only", "refuse if the release is new to a stack")
  .option("--parallel <count>", "how many stacks of a stage at once", parseCount, 1)
  .addOption(yesOption());
takingStacks<UpCommandOptions>(
  up,
  async (stacks, options) => {
    if (stacks.length === 0 && options.changedSince === undefined && !options.pending) requireStack(up);
    return (await import("./fleet/up-command.ts")).up(stacks, options);
  },
  "with --changed-since or --pending, all by default",
);

const promote = withOverrides(
  command("promote", "Move the release that a stack has deployed to the next stacks.", "promote staging prod --apply"),
)
  .argument("<from>", "the stack that runs the release")
  .option("--to <stack...>", "instead of the arguments, stacks or patterns to go through in waves")
  .option("--parallel <count>", "with --to, how many stacks of a wave at once", parseCount, 4)
  .option("--apply", "deploy it, besides editing the stack file")
  .addOption(
    new Option("--propose", "with --to, in a pipeline, open a pull request or a merge request").conflicts("apply"),
  )
  .option("--rollback-on-failure", "go back if the deploy fails; needs --apply")
  .addOption(formatOption("text", "markdown"));
takingStacks<WaveOptions & { to?: string[] }>(
  promote,
  async (targets, options) => {
    const [from = ""] = promote.args;
    if (targets.length > 0 === (options.to !== undefined))
      promote.error("error: name a stack, either as an argument or with --to.");
    if (options.rollbackOnFailure && !options.apply) promote.error("error: --rollback-on-failure needs --apply.");
    if (options.propose && !options.to) promote.error("error: --propose needs --to.");
    if (options.to) return (await import("./fleet/wave-command.ts")).promoteInWaves(from, options.to, options);
    return (await import("./deploy/promote.ts")).promote(from, targets, options);
  },
  "they are taken in turn",
);

takingStack(
  command("rollback", "Return a stack's cluster and file to a verified deploy.", "rollback prod --to 12")
    .option("--with-data", "also return the data to the checkpoint that was made when that release was left")
    .option("--to <entry>", "an entry of facectl history; by default, the last good one", parseCount)
    .addOption(reasonOption())
    .addOption(yesOption()),
  async (options) => (await import("./deploy/rollback.ts")).rollback(options),
);

takingStack(
  command("destroy", "Delete what a stack has deployed, after checking the cluster's id.", "destroy dev")
    .option("--keys <file>", "a key export that opens the last backup, unless face:backup.escrowTo is set")
    .option("--no-save", "make no last backup")
    .addOption(reasonOption())
    .addOption(yesOption()),
  async (options) => (await import("./deploy/destroy.ts")).destroy(options),
);

takingStacks(
  command("history", "List who has deployed what, and why.", "history prod --all").option(
    "--all",
    "add Pulumi's own history, which has every deploy and outlasts the namespace",
  ),
  forEach<Named>(
    async (options) => (await import("./status/history.ts")).history(options),
    async (directory) => (await import("./project/stacks.ts")).chooseStacks(directory, []),
  ),
  ALL,
);

takingStack<LogsOptions>(
  command(
    "logs",
    "Print the logs of a stack's containers, with its secrets hidden.",
    "logs prod face-control-plane --follow",
  )
    .option("-f, --follow", "go on until Ctrl-C, also with new pods")
    .addOption(new Option("-p, --previous", "the run before each container's last restart").conflicts("follow"))
    .option("-c, --container <name>", "only this container of each pod")
    .option("--tail <lines>", "how many earlier lines of each container", parseCount, 100),
  async (options, workload) => (await import("./status/logs.ts")).logs(workload || undefined, options),
  { name: "workload", description: "its name in facectl status; by default, all", isOptional: true },
);

takingStacks(
  command("status", "Show the release and the health of each stack.", "status staging 'prod-*' --watch")
    .option("-w, --watch", "keep the table up to date until Ctrl-C")
    .addOption(timeoutOption()),
  async (stacks, options) => (await import("./status/status.ts")).status(stacks, options),
  ALL,
);

takingStacks(
  command("drift", "List the objects that were edited by hand or are missing.", "drift 'prod-*'").addOption(
    timeoutOption(),
  ),
  async (stacks, options) => (await import("./status/drift.ts")).drift(stacks, options),
  ALL,
);

takingStacks(
  command(
    "doctor",
    "Find what stands in a stack's way, before a first deploy or after.",
    "doctor prod --bundle prod.zip",
  ).option("--bundle <file>", "also write a zip archive for support, without secrets"),
  async (stacks, options) => (await import("./doctor/doctor.ts")).doctor(stacks, options),
  ALL,
);

takingStack(
  command("suspend", "Stop a stack's writers: the control plane and every runner.", "suspend prod")
    .addOption(reasonOption())
    .addOption(yesOption()),
  async (options) => (await import("./deploy/suspend.ts")).suspend({ ...options, action: "suspend" }),
);

takingStack(
  command("resume", "Start the writers of a suspended stack.", "resume prod").addOption(reasonOption()),
  async (options) => (await import("./deploy/suspend.ts")).suspend({ ...options, action: "resume" }),
);

takingStack(
  withOverrides(command("restart", "Replace a workload's pods, if that is safe.", "restart prod face-control-plane")),
  async (options, workload) => (await import("./deploy/restart.ts")).restart(workload, options),
  { name: "workload", description: "its name in facectl status" },
);

takingStack<MeshCaOptions>(
  command("mesh-ca", "Make a mesh CA and store it in a stack's encrypted config.", "mesh-ca dev")
    .option("--days <days>", "how long it is valid; ten years by default", parseCount)
    .option("--replace", "replace the CA that the stack has"),
  async (options) => (await import("./keys/mesh-ca.ts")).meshCa(options),
);

const images = program.command("images").description("List, pin and mirror the images of stacks.");
const upstreamOption = (): Option => new Option("--upstream", "ask the registry that an image names, not its mirror");

takingStacks(
  command("list", "List every image that stacks can run, and where it is set.", "images list prod", images),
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
    .addOption(upstreamOption()),
  async (words, options) => (await import("./images/pin.ts")).pin(words, options),
);

takingStacks(
  command("outdated", "List newer tags, and tags that have moved.", "images outdated dev", images).addOption(
    upstreamOption(),
  ),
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
  command("create", "Make a backup now, and remove those that are no longer to be kept.", "backup create prod", backup),
  forEach<Named>(async (options) => (await import("./backup/commands.ts")).create(options)),
);

takingStacks(
  command("list", "List the backups, and check that the store has each of their objects.", "backup list prod", backup),
  forEach<Named>(
    async (options) => (await import("./backup/commands.ts")).list(options),
    async (directory) => (await import("./backup/commands.ts")).listBackedUpStacks(directory),
  ),
  "by default, all that have backups",
);

takingStacks(
  command("verify", "Read every object of a backup, and check its hash.", "backup verify prod", backup).option(
    "--backup <id>",
    "the backup; by default, the newest",
  ),
  forEach<Named>(async (options) => (await import("./backup/commands.ts")).verify(options)),
);

takingStack<Named & { backup: string[] }>(
  command(
    "delete",
    "Delete backups for good, also those of another installation.",
    "backup delete prod --backup 20270131-021700-4be1",
    backup,
  )
    .requiredOption("--backup <id>", "a backup to delete; give it again for more", collect)
    .addOption(yesOption()),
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
    .addOption(reasonOption())
    .addOption(yesOption())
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
    .addOption(formatOption("text", "markdown")),
  async (options) => (await import("./rehearse/rehearse.ts")).rehearse(options),
);

const key = program.command("key").description("Keep a copy of the envelope keys outside the cluster and the state.");

takingStack(
  command("export", "Write the envelope keys to a new file of mode 0600.", "key export prod prod.keys", key).addOption(
    new Option("--from <source>", "where to read the keys").choices(["cluster", "state"]).default("cluster"),
  ),
  async (options, file) => (await import("./keys/key.ts")).exportKeys(file, options),
  { name: "file", description: "the file to make" },
);

takingStack(
  command(
    "verify",
    "Check that a file holds every envelope key that the cluster has.",
    "key verify prod prod.keys",
    key,
  ),
  async (options, file) => (await import("./keys/key.ts")).verifyKeys(file, options),
  { name: "file", description: "a file from key export" },
);

program
  .command("completion")
  .description("Print the script that completes commands, options and stacks in a shell.")
  .addArgument(new Argument("<shell>", "the shell").choices(["bash", "zsh", "fish"]))
  .action(async (shell: string) => console.log((await import("./offline/completion.ts")).SCRIPTS[shell]));

program.command("complete [words...]", { hidden: true }).action(async (words: string[]) => {
  for (const word of (await import("./offline/completion.ts")).complete(program, words)) console.log(word);
});

let isOutputLost = false;
process.on("exit", (code) => (process.exitCode = code === 0 && isOutputLost ? EXIT.couldNotRun : code));

/** A reader such as `head` may close the pipe early, and that must not cut a deploy short or hide its failure. */
function onOutputError({ code }: NodeJS.ErrnoException): void {
  isOutputLost ||= code !== "EPIPE";
  if (isEndless) process.exit();
}
for (const stream of [process.stdout, process.stderr]) stream.on("error", onOutputError);

function report(error: unknown): ExitCode {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.couldNotRun;
  return reportFailure(error, { json: isJson });
}

/** A connection to a server that never answered would keep the process alive, after its output has been written. */
function exitSoon(): void {
  process.stdout.write("", () => setTimeout(() => process.exit(), 100).unref());
}

void program
  .parseAsync()
  .catch((error: unknown) => (process.exitCode = report(error)))
  .finally(exitSoon);
