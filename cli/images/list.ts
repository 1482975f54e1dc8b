/** `facectl images list` and `facectl images outdated`. */
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { findDigest, listTags, QUERIES_AT_ONCE } from "../../lib/registry.ts";
import { parseImage } from "../../model/pod/image.ts";
import { valueAt } from "../../model/values/problem.ts";
import { newerTags } from "../../model/values/versions.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { abridge } from "../output/list.ts";
import { printResult } from "../output/result.ts";
import { formatTable } from "../output/table.ts";
import { askedFor, findImageUses, settingOf, showImage, type ImagesOptions } from "./uses.ts";

const NAMES_SHOWN = 3;

export async function list(names: readonly string[], options: ImagesOptions): Promise<ExitCode> {
  const images = (await findImageUses(options.cwd, names)).map((use) => {
    const { stack, path, written, pulled } = use;
    const { file, line } = stack.layers.locate([path]);
    const place = valueAt(stack.layers.raw, path) === undefined ? {} : { file, line };
    return { stack: stack.name, setting: settingOf(use), image: written, pulled, ...place };
  });
  const rows = images.map(({ stack, setting, file, line, image, pulled }) => [
    stack,
    setting,
    file ? `${file}:${line}` : "(default)",
    showImage(pulled === image ? image : `${image}, pulled as ${pulled}`, options),
  ]);
  printResult(options, { images }, formatTable([["STACK", "SETTING", "FROM", "IMAGE"], ...rows], options));
  return EXIT.ok;
}

interface Comparison {
  newer?: string[];
  /** The digest that the tag names now, if that is not the pinned one. It is null if the tag is gone. */
  movedTo?: string | null;
  error?: string;
}

export async function outdated(names: readonly string[], options: ImagesOptions): Promise<ExitCode> {
  const uses = Map.groupBy(await findImageUses(options.cwd, names), (use) => askedFor(use, options));
  const listings = new Map<string, Promise<string[]>>();
  const compare = async (image: string): Promise<Comparison> => {
    const { repository, tag, digest } = parseImage(image);
    if (tag === undefined) return {};
    const listing = listings.get(repository) ?? listTags(repository);
    listings.set(repository, listing);
    const newer = newerTags(tag, await listing);
    const current = digest && (await findDigest(`${repository}:${tag}`));
    return { newer, movedTo: current === digest ? undefined : (current ?? null) };
  };
  const images = await inParallel([...uses], QUERIES_AT_ONCE, async ([image, ofImage]) => ({
    image,
    stacks: [...new Set(ofImage.map(({ stack }) => stack.name))],
    ...(await compare(image).catch((error: unknown): Comparison => ({ error: messageOf(error) }))),
  }));

  const rows = images.map(({ image, stacks, ...comparison }) => [
    showImage(image, options),
    abridge(stacks, NAMES_SHOWN),
    describe(comparison),
  ]);
  printResult(options, { images }, formatTable([["IMAGE", "STACKS", "STATE"], ...rows], options));
  if (images.some(({ error }) => error)) return EXIT.couldNotRun;
  return images.some(({ newer = [], movedTo }) => newer.length > 0 || movedTo !== undefined) ? EXIT.finding : EXIT.ok;
}

function describe({ newer, movedTo, error }: Comparison): string {
  if (error) return `not checked: ${error}`;
  if (!newer) return "not checked: it has no tag";
  const notes = [
    newer.length > 0 && `newer: ${abridge(newer, NAMES_SHOWN)}`,
    movedTo && `its tag has moved to ${movedTo.slice(0, 19)}`,
    movedTo === null && "its tag is gone",
  ];
  return notes.filter(Boolean).join("; ") || "no newer tag of this form";
}
