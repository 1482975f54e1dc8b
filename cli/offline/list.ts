/** `facectl stacks`: the stacks in the order of their deploys, or only those that a change touches. */
import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { decode, findProject, pathIn, type Project } from "../../lib/project.ts";
import { valuesOf } from "../../model/stack/edit.ts";
import { inWaves } from "../../model/stack/order.ts";
import { ENCRYPTED } from "../../model/stack/parse.ts";
import { ownName } from "../../model/stack/stack-file.ts";
import { digestOf } from "../../model/values/digest.ts";
import { formatTable } from "../output/table.ts";
import { EXIT, Failure, type ExitCode } from "../output/failure.ts";
import { findStackFile, loadAllStacks, openProject, type Stack } from "../project/stacks.ts";

export interface ListOptions {
  cwd: string;
  changedSince?: string;
  json?: boolean;
}

/** Matches the paths of files that may be a part of the program or of its rules. */
const CODE = /^(?!(\.github|test|docs|bench)\/)(.*\.([cm]?[jt]s|json)|Pulumi\.ya?ml)$/;

export async function list(names: readonly string[], { cwd, changedSince, json }: ListOptions): Promise<ExitCode> {
  const all = new Map((await loadAllStacks(cwd)).map((stack) => [stack.name, stack]));
  for (const name of names) if (!all.has(name)) findStackFile(cwd, name);
  const named = [...all.values()].filter(({ name, isAsShipped }) =>
    names.length > 0 ? names.includes(name) : !isAsShipped,
  );
  const chosen = changedSince === undefined ? named : await changedAmong(named, cwd, changedSince);
  const waves = inWaves(
    chosen.map(({ name }) => name),
    (name) => all.get(name)?.config,
  );
  const stacks = waves.flatMap((wave, index) =>
    wave.map((stack) => {
      const { config, layers } = all.get(stack) ?? {};
      const { from, wave: waveNumber, frozen } = config?.promotion ?? {};
      return {
        stack,
        stage: index + 1,
        environment: config?.environment,
        from,
        wave: waveNumber,
        frozen,
        hasBackups: "backup" in (layers?.raw ?? {}),
      };
    }),
  );
  const rows = stacks.map(({ stack, stage, environment = "(has errors)", from = "", wave = "", frozen = "" }) =>
    [stage, stack, environment, from, wave, frozen].map(String),
  );
  console.log(
    json
      ? JSON.stringify({ stacks }, undefined, 2)
      : formatTable([["STAGE", "STACK", "ENVIRONMENT", "FROM", "WAVE", "FROZEN"], ...rows]),
  );
  return EXIT.ok;
}

/** Gives the stacks whose code or settings differ from those at `commit`. A Plan depends on nothing else. */
async function changedAmong(stacks: readonly Stack[], directory: string, commit: string): Promise<Stack[]> {
  const project = findProject(directory);
  const git = (...args: string[]): Buffer =>
    execFileSync("git", args, { cwd: project.root, stdio: "pipe", maxBuffer: Infinity });
  let changed: string[];
  try {
    changed = String(
      git("diff", "--name-only", "--no-renames", "--relative", "-z", "--end-of-options", commit, "--"),
    ).split("\0");
  } catch (error) {
    const why = String((error as { stderr?: Buffer }).stderr ?? "Install git.").split("\n", 1)[0] ?? "";
    throw new Failure(EXIT.couldNotRun, `The project cannot be compared with ${commit}. ${why}`);
  }
  const settings = new Set(
    stacks.flatMap(({ layers }) => layers?.files.filter((file) => file !== project.project) ?? []),
  );
  if (changed.some((file) => CODE.test(file) && !settings.has(file))) return [...stacks];

  const texts = new Map<string, string>();
  const readEarlier = (file: string): string =>
    texts.get(file) ?? texts.set(file, decode(git("show", `${commit}:./${file}`))).get(file) ?? "";
  const loadEarlier = await openProject(directory, readEarlier);
  const areChanged = stacks.map(async (stack) => {
    const file = pathIn(project, resolve(directory, stack.file));
    const now = fingerprintOf(stack, file, project.read);
    const then = fingerprintOf(await loadEarlier(stack.name, stack.file), file, readEarlier);
    return now === undefined || now !== then;
  });
  const verdicts = await Promise.all(areChanged);
  return stacks.filter((_stack, index) => verdicts[index]);
}

/** Hashes all that an update depends on: the parsed settings, the secrets, and other programs' config keys. */
function fingerprintOf({ config, layers }: Stack, file: string, read: Project["read"]): string | undefined {
  if (!config || !layers) return undefined;
  const { systems, ownRules, promotion, ...settings } = config;
  const { config: written = {}, ...rest } = valuesOf(read(file));
  const isBeyond = (key: string): boolean => ownName(key).every((name) => layers.raw[name] === ENCRYPTED);
  const plainSecrets = config.givenSecrets.map((key) => layers.raw[key]);
  return digestOf([
    { ...settings, givenSecrets: undefined },
    plainSecrets,
    rest,
    Object.fromEntries(Object.entries(written as object).filter(([key]) => isBeyond(key))),
  ]);
}
