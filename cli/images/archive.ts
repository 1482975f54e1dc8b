/** The file that carries images across an air gap: a tar of `images.json`, and of an OCI layout for each digest. */
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import * as z from "zod";
import { messageOf } from "../../lib/process/log.ts";
import { transfer } from "../../lib/registry.ts";
import { cannotRun } from "../output/failure.ts";

const INDEX = "images.json";

const digest = z.string().regex(/^sha256:[0-9a-f]{64}$/);
const signatureTag = z.string().regex(/^sha256-[0-9a-f]{64}\.\w+$/);

const index = z.object({
  format: z.literal("1"),
  images: z.array(
    z.object({ image: z.string(), digest, attachments: z.array(z.object({ digest, tag: signatureTag.optional() })) }),
  ),
});

/** An image as a stack file writes it, with its digest and its signatures. */
export type Content = z.output<typeof index>["images"][number];

const tar = (...args: string[]): Promise<unknown> => promisify(execFile)("tar", args);

export function layoutOf(folder: string, manifestDigest: string): string {
  return join(folder, manifestDigest.replace(":", "-"));
}

/** Downloads one manifest with its blobs, unless an earlier run has. A layout gets its name only once it is whole. */
export async function download(repository: string, manifestDigest: string, folder: string): Promise<void> {
  if (existsSync(layoutOf(folder, manifestDigest))) return;
  const draft = join(folder, "draft");
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  await transfer("pull", `${repository}@${manifestDigest}`, draft);
  renameSync(draft, layoutOf(folder, manifestDigest));
}

export async function writeArchive(folder: string, images: readonly Content[], file: string): Promise<void> {
  writeFileSync(join(folder, INDEX), JSON.stringify({ format: "1", images }));
  const manifests = images.flatMap((image) => [image, ...image.attachments]);
  const layouts = new Set(manifests.map((manifest) => layoutOf(".", manifest.digest)));
  const draft = join(folder, "draft.tar");
  await tar("-cf", draft, "-C", folder, INDEX, ...layouts);
  renameSync(draft, file);
}

/** Unpacks `file` into `folder`, and gives what it holds. */
export async function readArchive(file: string, folder: string): Promise<Content[]> {
  try {
    await tar("-xf", file, "-C", folder);
    return index.parse(JSON.parse(readFileSync(join(folder, INDEX), "utf8"))).images;
  } catch (error) {
    const cause = /^tar: (.*)/m.exec(messageOf(error))?.[1] ?? "it has no valid list of images";
    const fix = "Make it with facectl images mirror --to-file, and copy all of it.";
    cannotRun(`Nothing was copied, since ${file} cannot be read: ${cause}. ${fix}`);
  }
}
