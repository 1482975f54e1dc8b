/** `facectl images mirror`: copies images, with their platforms and signatures, to where the stacks pull them. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { messageOf } from "../../lib/process/log.ts";
import { findDigest, listAttachments, resolveDigest, setTag, transfer } from "../../lib/registry.ts";
import { isSameImage } from "../../model/config/release.ts";
import { parseImage, type ImageParts } from "../../model/pod/image.ts";
import type { StackImage } from "../../model/stack/stack.ts";
import type { CommonOptions, Say } from "../cluster/session.ts";
import { cannotRun, EXIT, refuse, type ExitCode } from "../output/failure.ts";
import { download, layoutOf, readArchive, writeArchive, type Content } from "./archive.ts";
import { findImageUses } from "./uses.ts";

export interface MirrorOptions extends CommonOptions {
  toFile?: string;
  fromFile?: string;
}

/** Sends the manifest with this digest, and all that it names, to a reference in the mirror. */
type Send = (digest: string, to: string) => Promise<void>;

export async function mirror(
  names: readonly string[],
  { cwd, toFile, fromFile, json }: MirrorOptions,
): Promise<ExitCode> {
  const say: Say = json ? console.error : console.log;
  const uses = await findImageUses(cwd, names);
  const all = [...new Map(uses.map((use) => [`${use.written} ${use.pulled}`, use])).values()];
  const images = all.filter(({ written, pulled }) => written !== pulled);
  if (images.length === 0) refuse("No image of these stacks is pulled from a mirror. Set face:pods.registryMirror.");
  const leftOut = all.filter((image) => !images.includes(image)).map(({ written }) => written);
  for (const written of leftOut) say(`${written} is left out: face:pods.registryMirror has no entry for it.`);

  if (toFile !== undefined) await copyToFile(say, images, resolve(toFile));
  else if (fromFile !== undefined) await copyFromFile(say, images, resolve(fromFile));
  else
    await withProgress(say, images, async ({ written, pulled }) => {
      const { repository } = parseImage(written);
      return upload(await inspect(written), parseImage(pulled), (digest, to) =>
        transfer("copy", `${repository}@${digest}`, to),
      );
    });
  const copied = images.map(({ written, pulled }) => ({ image: written, to: toFile ?? pulled }));
  if (json) console.log(JSON.stringify({ ok: true, copied, leftOut }, undefined, 2));
  return EXIT.ok;
}

/** Takes the images in turn, and prints what `copy` says of each. One that fails does not stop the rest. */
async function withProgress(
  say: Say,
  images: readonly StackImage[],
  copy: (image: StackImage) => Promise<string>,
): Promise<void> {
  let failures = 0;
  for (const [index, image] of images.entries()) {
    say(`[${index + 1}/${images.length}] ${image.written}`);
    try {
      say(`  ${await copy(image)}`);
    } catch (error) {
      failures++;
      say(`  failed: ${messageOf(error)}`);
    }
  }
  if (failures > 0) cannotRun(`${failures} of ${images.length} images were not copied. Run this again to go on.`);
}

async function inspect(image: string): Promise<Content> {
  const { repository, digest = await resolveDigest(image) } = parseImage(image);
  return { image, digest, attachments: await listAttachments(repository, digest) };
}

/** Sends what the mirror lacks. The tag comes last, so that it never names an image without its signatures. */
async function upload({ digest, attachments }: Content, target: ImageParts, send: Send): Promise<string> {
  const { repository, tag = target.digest ? undefined : "latest" } = target;
  const isThere = (await findDigest(`${repository}@${digest}`)) !== undefined;
  if (!isThere) await send(digest, `${repository}@${digest}`);

  // One tag holds all the signatures of its kind, so replacing it would delete those that were added in the mirror.
  const had = await listAttachments(repository, digest);
  const lacking = attachments.filter(
    (one) => !had.some((other) => (one.tag ? other.tag === one.tag : other.digest === one.digest)),
  );
  for (const one of lacking)
    await send(one.digest, one.tag ? `${repository}:${one.tag}` : `${repository}@${one.digest}`);
  const has = lacking.length > 0 ? await listAttachments(repository, digest) : had;
  const absent = attachments.filter((one) => !has.some((other) => other.digest === one.digest));
  const lost = absent.find((one) => lacking.includes(one));
  if (lost) throw new Error(`The mirror does not list the signature ${lost.digest}. Delete it there, and try again.`);

  // A pinned image does not move a tag, which another stack may pull.
  const tagged = tag && (await findDigest(`${repository}:${tag}`));
  if (tag && (!tagged || (tagged !== digest && !target.digest))) await setTag(`${repository}@${digest}`, tag);
  const kept = absent.map((one) => ` The mirror keeps its own ${one.tag ?? ""}, which differs.`);
  const outcome = isThere && lacking.length === 0 ? "already in" : "copied to";
  return `${outcome} ${repository}, with ${countOf(attachments.length - absent.length)}.${kept.join("")}`;
}

function countOf(attachments: number): string {
  if (attachments === 0) return "no signature";
  return attachments === 1 ? "1 signature or attestation" : `${attachments} signatures or attestations`;
}

async function copyToFile(say: Say, images: readonly StackImage[], file: string): Promise<void> {
  // The folder stays after a failure, so that the next run downloads only the rest.
  const folder = `${file}.parts`;
  const contents: Content[] = [];
  await withProgress(say, [...new Map(images.map((image) => [image.written, image])).values()], async ({ written }) => {
    const content = await inspect(written);
    for (const { digest } of [content, ...content.attachments])
      await download(parseImage(written).repository, digest, folder);
    contents.push(content);
    return `downloaded, with ${countOf(content.attachments.length)}.`;
  });
  await writeArchive(folder, contents, file);
  rmSync(folder, { recursive: true });
  say(`Wrote ${file}.`);
}

async function copyFromFile(say: Say, images: readonly StackImage[], file: string): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "facectl-images-"));
  const clean = (): void => rmSync(folder, { recursive: true, force: true });
  const interrupt = (): void => {
    clean();
    process.exit(EXIT.couldNotRun);
  };
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  try {
    const contents = await readArchive(file, folder);
    const contentOf = (written: string): Content =>
      contents.find(({ image, digest }) => isSameImage(written, `${image.replace(/@.*/, "")}@${digest}`)) ??
      refuse(`Nothing was copied, since ${file} lacks ${written}. Make it again from these stack files.`);
    for (const { written } of images) contentOf(written);
    await withProgress(say, images, ({ written, pulled }) =>
      upload(contentOf(written), parseImage(pulled), (digest, to) => transfer("push", layoutOf(folder, digest), to)),
    );
  } finally {
    clean();
  }
}
