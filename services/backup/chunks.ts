/** Reads and writes local files. Node's streams take longer to set up than a small file takes to encrypt, so this uses none. */
import { createHash } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";

const CHUNK_BYTES = 2 ** 20;

/** Gives a file's bytes from `start` up to `end`, or up to the size that the file has when it is opened. */
export async function* readChunks(file: string | Buffer, start = 0, end?: number): AsyncGenerator<Buffer> {
  const descriptor = openSync(file, "r");
  try {
    const size = end ?? fstatSync(descriptor).size;
    for (let position = start; position < size;) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - position));
      const length = readSync(descriptor, chunk, { position });
      if (length === 0) return;
      position += length;
      yield chunk.subarray(0, length);
      await setImmediate();
    }
  } finally {
    closeSync(descriptor);
  }
}

/** Writes what `change` makes of each chunk over the start of `file`. The chunks may come from that same file. */
export async function overwrite(
  file: string,
  chunks: AsyncIterable<Buffer>,
  change: (chunk: Buffer) => Buffer,
): Promise<void> {
  const descriptor = openSync(file, constants.O_WRONLY | constants.O_CREAT);
  try {
    for await (const chunk of chunks) writeFileSync(descriptor, change(chunk));
  } finally {
    closeSync(descriptor);
  }
}

export async function hashFile(algorithm: "md5" | "sha256", file: string | Buffer): Promise<string> {
  const hash = createHash(algorithm);
  for await (const chunk of readChunks(file)) hash.update(chunk);
  return hash.digest("hex");
}
