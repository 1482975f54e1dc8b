import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { cached } from "../tools/cache.mjs";

/** An executable copied from the host, a text file, a symbolic link or a folder. */
export type Entry =
  | { readonly copy: string }
  | { readonly text: string; readonly mode?: number }
  | { readonly link: string }
  | { readonly folderMode: number; readonly owner?: number };

/** Entries by their absolute path in the image. Parent folders are implied. */
export type Files = Readonly<Record<string, Entry>>;

/** An uncompressed tar file in the cache. */
export interface Layer {
  readonly file: string;
  readonly digest: string;
  readonly size: number;
}

const BLOCK = 512;

/** Equal files give an equal digest: a layer holds no dates, and its entries are sorted. */
export async function ensureLayer(name: string, files: Files): Promise<Layer> {
  const copied = Object.values(files).flatMap((entry) => ("copy" in entry ? [stat(entry.copy)] : []));
  const stamps = (await Promise.all(copied)).map(({ size, mtimeMs }) => [size, mtimeMs]);
  const folder = await cached(`layer-${name}`, [files, stamps], async (draft) => {
    const hash = createHash("sha256");
    await mkdir(draft);
    await pipeline(
      async function* () {
        for await (const chunk of tarChunks(files)) {
          hash.update(chunk);
          yield chunk;
        }
      },
      createWriteStream(join(draft, "layer.tar")),
    );
    await writeFile(join(draft, "digest"), `sha256:${hash.digest("hex")}`);
  });
  const file = join(folder, "layer.tar");
  return { file, digest: await readFile(join(folder, "digest"), "utf8"), size: (await stat(file)).size };
}

async function* tarChunks(files: Files): AsyncGenerator<Buffer> {
  const entries = new Map(Object.entries(files));
  // A Map's iterator also visits what is added on the way, and so reaches every ancestor.
  for (const path of entries.keys()) if (!entries.has(dirname(path))) entries.set(dirname(path), { folderMode: 0o755 });
  entries.delete("/");

  for (const [path, entry] of [...entries].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const name = path.slice(1);
    if ("link" in entry) yield header({ name, type: "2", mode: 0o777, link: entry.link });
    else if ("folderMode" in entry) yield header({ name, type: "5", mode: entry.folderMode, owner: entry.owner });
    else {
      const body = "copy" in entry ? await readFile(entry.copy) : Buffer.from(entry.text);
      yield header({ name, type: "0", mode: "copy" in entry ? 0o755 : (entry.mode ?? 0o644), size: body.length });
      yield* [body, Buffer.alloc((BLOCK - (body.length % BLOCK)) % BLOCK)];
    }
  }
  yield Buffer.alloc(2 * BLOCK);
}

interface Header {
  readonly name: string;
  readonly type: string;
  readonly mode: number;
  readonly owner?: number;
  readonly size?: number;
  readonly link?: string;
}

/** A POSIX ustar header. */
function header({ name, type, mode, owner = 0, size = 0, link = "" }: Header): Buffer {
  if ([name, link].some((path) => Buffer.byteLength(path) > 100)) throw new Error(`${name}: too long for a tar header`);
  const block = Buffer.alloc(BLOCK);
  const octal = (value: number, offset: number, width: number): number =>
    block.write(value.toString(8).padStart(width - 1, "0"), offset);
  block.write(name, 0);
  octal(mode, 100, 8);
  octal(owner, 108, 8);
  octal(owner, 116, 8);
  octal(size, 124, 12);
  octal(0, 136, 12);
  block.write(" ".repeat(8), 148); // the checksum counts its own field as blanks
  block.write(type + link, 156);
  block.write("ustar\u000000", 257);
  const checksum = block.reduce((sum, byte) => sum + byte, 0);
  octal(checksum, 148, 8);
  return block;
}
