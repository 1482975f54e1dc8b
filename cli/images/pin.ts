/** `facectl images pin`: writes each image's digest beside its tag. */
import { join, resolve } from "node:path";
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { findProject } from "../../lib/project.ts";
import { QUERIES_AT_ONCE, resolveDigest } from "../../lib/registry.ts";
import { isPinned, parseImage } from "../../model/pod/image.ts";
import { keysOfSetting, valuesOf } from "../../model/stack/edit.ts";
import { valueAt } from "../../model/values/problem.ts";
import { cannotRun, EXIT, refuse, type ExitCode } from "../output/failure.ts";
import { printResult } from "../output/result.ts";
import { formatTable } from "../output/table.ts";
import { UserFile } from "../project/user-file.ts";
import { askedFor, findImageUses, settingOf, showImage, type ImagesOptions, type ImageUse } from "./uses.ts";

/** A setting that is to be pinned. Its images have their new tag already. */
interface Pin extends ImageUse {
  /** The file to edit, from the folder that the command works in. */
  file: string;
}

/** Each of `words` is a stack's name, or an assignment such as `backend=1.4.2`. */
export async function pin(words: readonly string[], options: ImagesOptions): Promise<ExitCode> {
  const { cwd } = options;
  const names = words.filter((word) => !word.includes("="));
  if (names.length === 0) cannotRun("Name a stack, as in: facectl images pin dev");
  const uses = await findImageUses(cwd, names);
  const assignments = words.filter((word) => word.includes("="));
  const tags = readAssignments(assignments, uses);
  const pins = uses.flatMap((use): Pin[] => {
    const tag = tags.get(settingOf(use));
    if (tag === undefined)
      return isPinned(use.written) ? [] : [{ ...use, file: use.stack.layers.locate([use.path]).file }];
    // A new tag in a shared file would also be a new release for the stacks that were not named.
    const [written = "", pulled = ""] = [use.written, use.pulled].map(
      (image) => `${parseImage(image).repository}:${tag}`,
    );
    return [{ ...use, written, pulled, file: use.stack.file }];
  });
  const digests = await resolveAll(pins.map((each) => askedFor(each, options)));

  const { root, project = "" } = findProject(cwd);
  const files = new Map<string, UserFile>();
  const bySetting = Map.groupBy(pins, (each) => `${each.file} ${settingOf(each)}`);
  const pinned = [...bySetting.values()].map((same) => {
    const [first] = same as [Pin];
    const [digest = "", other] = new Set(same.map((each) => digests.get(askedFor(each, options))));
    if (other) refuse(`Nothing was changed: ${first.written} has two digests in the stacks' mirrors. Add --upstream.`);
    const file = files.get(first.file) ?? new UserFile(join(cwd, first.file));
    files.set(first.file, file);
    const image = `${first.written}@${digest}`;
    edit(file, first, image, resolve(cwd, first.file) === join(root, project));
    return { file: first.file, setting: settingOf(first), image };
  });
  saveAll([...files.values()]);

  const rows = pinned.map(({ file, setting, image }) => [file, setting, showImage(image, options)]);
  const text =
    rows.length > 0 ? formatTable([["FILE", "SETTING", "IMAGE"], ...rows], options) : "Every image is pinned already.";
  printResult(options, { pinned }, text);
  return EXIT.ok;
}

/** Gives the new tag of each setting that is assigned one. */
function readAssignments(assignments: readonly string[], uses: readonly ImageUse[]): Map<string, string> {
  const settings = new Set(uses.map(settingOf));
  const tags = assignments.map((assignment) => {
    const [, name = "", tag] = /^([^=]*)=(\w[-\w.]{0,127})?$/.exec(assignment) ?? [];
    const setting = [`images.${name}`, name].find((candidate) => settings.has(candidate));
    if (tag === undefined) cannotRun(`${assignment}: give only a tag, as in backend=1.4.2.`);
    if (setting === undefined)
      cannotRun(`${assignment}: there is no such image. Use one of ${[...settings].join(", ")}.`);
    return [setting, tag] as const;
  });
  return new Map(tags);
}

/** Asks once for each distinct image, and fails unless every one has an answer. */
async function resolveAll(images: readonly string[]): Promise<Map<string, string>> {
  const digests = new Map<string, string>();
  const faults = await inParallel([...new Set(images)], QUERIES_AT_ONCE, (image) =>
    resolveDigest(image).then(
      (digest) => void digests.set(image, digest),
      (error: unknown) => `\n  ${image}: ${messageOf(error)}`,
    ),
  );
  if (faults.some(Boolean)) cannotRun(`Nothing was changed:${faults.join("")}`);
  return digests;
}

function edit(file: UserFile, { path, isTag, stack }: Pin, image: string, isProjectFile: boolean): void {
  const [name = "", ...rest] = path.map(String);
  if (!isProjectFile && stack.layers.defaults.includes(name))
    refuse(
      `Nothing was changed. ${stack.file} takes all of face:${name} from the project's file, so copy it there first.`,
    );
  const keys = keysOfSetting(file.text, name);
  // The project's file may have a setting under one of these two keys.
  const wrappers = ["value", "default"].filter((key) => isProjectFile && valueAt(valuesOf(file.text), [...keys, key]));
  const set = isTag ? image.slice(parseImage(image).repository.length + 1) : image;
  file.edit([{ keys: [...keys, ...wrappers, ...rest], set }]);
}

function saveAll(files: readonly UserFile[]): void {
  try {
    for (const file of files) file.save();
  } catch (error) {
    for (const file of files) file.restore();
    throw error;
  }
}
