/** `facectl backup create`, `list`, `verify` and `delete`. */
import { abridgeRelease, describeRelease } from "../../model/config/release.ts";
import { belongsTo } from "../../model/face/backup/installation.ts";
import { timeOfId, totalOf, type Backup } from "../../model/face/backup/manifest.ts";
import { describeBytes } from "../../model/values/quantity.ts";
import { describeAge } from "../output/age.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import { confirmByName, inSession, type Session, type StackOptions } from "../cluster/session.ts";
import { formatTable, type TableOptions } from "../output/table.ts";
import { refuse, type ExitCode } from "../output/failure.ts";
import { loadStacks, requireConfig } from "../project/stacks.ts";
import { readInstallation } from "./choose.ts";
import { ask, hasBackups, requireBackups, type BackedUp } from "./job.ts";

function withBackups(
  options: StackOptions,
  run: (session: Session, installation: LiveInstallation) => Promise<{ ok: boolean }>,
): Promise<ExitCode> {
  const { cwd, stack } = options;
  return inSession(options, async (session) => {
    const installation = await session.connect(requireBackups(stack, await requireConfig(cwd, stack)));
    return { stack, ...(await run(session, installation)) };
  });
}

/** The stacks that `backup list` takes if none is named. */
export async function listBackedUpStacks(directory: string): Promise<string[]> {
  const names = (await loadStacks(directory, [])).flatMap(({ name, config }) =>
    config && !hasBackups(config) ? [] : name,
  );
  return names.length > 0 ? names : refuse("No stack has face:backup. docs/backups.md says how to set it.");
}

export function create(options: StackOptions): Promise<ExitCode> {
  return withBackups(options, async (session, installation) => {
    const { backup, pruned, locked } = await ask(session, installation, { do: "create" });
    const [bytes, copied] = (["bytes", "copiedBytes"] as const).map((amount) => describeBytes(totalOf(backup, amount)));
    session.say(
      `Backup ${backup.id} of ${options.stack} is good: ${totalOf(backup, "objects")} objects and ${bytes}, of which ${copied} had to be copied.`,
    );
    return { ok: true, backup, pruned, locked };
  });
}

type Listed = Backup & { isForeign: boolean };

/** Lists the backups, newest first. */
async function readBackups(session: Session, installation: LiveInstallation): Promise<Listed[]> {
  const { backups } = await ask(session, installation, { do: "list" });
  const { namespace } = installation.config as BackedUp;
  const identity = await readInstallation({ client: installation.client, namespace });
  return backups.map((backup) => ({ ...backup, isForeign: !belongsTo(backup, identity) })).reverse();
}

export function list(options: StackOptions): Promise<ExitCode> {
  return withBackups(options, async (session, installation) => {
    const backups = await readBackups(session, installation);
    const table = `Backups of ${options.stack}\n${formatBackups(backups, options)}`;
    session.print(backups.length > 0 ? table : `${options.stack} has no backup yet.`);
    return { ok: true, backups };
  });
}

function formatBackups(backups: readonly Listed[], options: TableOptions): string {
  const headings = ["BACKUP", "AGE", "STATE", "KIND", "RELEASE", "OBJECTS", "SIZE", "NOTES"];
  const rows = backups.map((backup) => rowOf(backup, options));
  return formatTable([headings, ...rows], { ...options, onlyWide: ["OBJECTS"] });
}

function rowOf({ id, state, installation, manifest, problems, isForeign }: Listed, { wide }: TableOptions): string[] {
  const first = [id, describeAge(Date.now() - timeOfId(id)), state];
  const maker = (installation ?? manifest) ? "Of another installation." : "Of an unknown installation.";
  const notes = [
    isForeign && maker,
    problems[0],
    manifest?.writersStopped && "Writers stopped.",
    manifest?.escrow && "Has the keys.",
  ];
  const last = notes.filter(Boolean).join(" ");
  if (!manifest) return [...first, "", "", "", "", last];
  const sizes = [String(totalOf(manifest, "objects")), describeBytes(totalOf(manifest, "bytes"))];
  return [...first, manifest.kind, (wide ? describeRelease : abridgeRelease)(manifest.release ?? {}), ...sizes, last];
}

export function remove(options: StackOptions & { backup: string[]; yes?: boolean }): Promise<ExitCode> {
  return withBackups(options, async (session, installation) => {
    const ids = [...new Set(options.backup)];
    const all = await readBackups(session, installation);
    const unknown = ids.find((id) => !all.some((backup) => backup.id === id));
    if (unknown) refuse(`There is no backup ${unknown}, so nothing was deleted. See facectl backup list.`);
    const chosen = all.filter(({ id }) => ids.includes(id));
    session.print(formatBackups(chosen, options));
    const isLeft = ({ id, state, isForeign }: Listed): boolean => state === "good" && !isForeign && !ids.includes(id);
    session.say(
      `This deletes ${ids.length > 1 ? "those backups" : "that backup"} for good.${all.some(isLeft) ? "" : ` ${options.stack} will have no good backup of its own.`}`,
    );
    await confirmByName(session, options, "Nothing was deleted.");
    const { removed, locked } = await ask(session, installation, { do: "delete", ids });
    if (removed.length > 0) session.say(`Deleted ${removed.join(", ")}.`);
    for (const { id, why } of locked) session.say(`Backup ${id} was not deleted, since ${why}.`);
    return { ok: locked.length === 0, deleted: removed, locked };
  });
}

export function verify(options: StackOptions & { backup?: string }): Promise<ExitCode> {
  return withBackups(options, async (session, installation) => {
    const { backup } = await ask(session, installation, { do: "verify", id: options.backup });
    const ok = backup.state === "good";
    session.say(`Backup ${backup.id} is ${ok ? "good: every object was read, and has its hash" : backup.state}.`);
    for (const problem of backup.problems) session.say(`  ${problem}`);
    return { ok, backup };
  });
}
