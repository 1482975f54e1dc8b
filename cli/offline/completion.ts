/** Shell completion. Each shell's script asks `facectl complete`, which reads the commands' own definitions. */
import type { Command } from "commander";
import { listStackFiles } from "../project/stacks.ts";

export const SCRIPTS: Record<string, string> = {
  bash: `_facectl() { local IFS=$'\\n'; COMPREPLY=($(facectl complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2> /dev/null)); }
complete -o default -F _facectl facectl`,
  zsh: `_facectl() { local -a own; own=(\${(f)"$(facectl complete -- "\${(@)words[2,CURRENT]}" 2> /dev/null)"}); compadd -a own || _files; }
compdef _facectl facectl`,
  fish: `complete -c facectl -f -a '(facectl complete -- (commandline -opc)[2..] (commandline -ct | string collect -a) 2> /dev/null)'`,
};

const STACK_NAMES = ["stack", "from", "to"];

/** The candidates for the last of `words`, which may be empty. */
export function complete(program: Command, words: readonly string[]): string[] {
  let command = program;
  let position = 0;
  let directory = ".";
  const optionOf = (word = ""): Command["options"][number] | undefined =>
    [...command.options, ...program.options].find(({ short, long }) => word === short || word === long);
  const typed = words.slice(0, -1).filter((word) => word !== "=");
  for (const [index, word] of typed.entries()) {
    const before = optionOf(typed[index - 1]);
    if (before?.name() === "cwd") directory = word;
    if (word.startsWith("-") || before?.required) continue;
    const next = command.commands.find((subcommand) => subcommand.name() === word);
    if (next) command = next;
    else position++;
  }

  const current = words.at(-1) ?? "";
  const option = optionOf(typed.at(-1));
  const stacks = (): string[] => [...listStackFiles(directory).keys()];
  const candidates = (): readonly string[] => {
    if (option?.required)
      return /<stack/.test(option.flags) || option.name() === "stack" ? stacks() : (option.argChoices ?? []);
    const help = command.createHelp();
    if (current.startsWith("-"))
      return [...help.visibleOptions(command), ...program.options].flatMap(({ long }) => long ?? []);
    if (command.commands.length > 0) return help.visibleCommands(command).map((subcommand) => subcommand.name());
    const { registeredArguments: all } = command;
    const argument = all[position] ?? all.find(({ variadic }) => variadic);
    return STACK_NAMES.includes(argument?.name() ?? "") ? stacks() : (argument?.argChoices ?? []);
  };
  return [...new Set(candidates())].filter((candidate) => candidate.startsWith(current));
}
