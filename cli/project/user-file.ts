/** A file of the user's. Every command that edits one, or passes one to Pulumi, does so through this module. */
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { encodingOf } from "../../lib/project.ts";
import { withEdits, type Edit } from "../../model/stack/edit.ts";
import { StackFileError } from "../../model/stack/stack-file.ts";
import { EXIT, Failure, refuse } from "../output/failure.ts";
import { decode } from "./stacks.ts";

export class UserFile {
  /** The file's content with the edits so far, as text and as bytes. */
  text: string;
  bytes: Buffer;
  readonly #path: string;
  readonly #original: Buffer;

  constructor(path: string) {
    this.#path = path;
    this.#original = this.bytes = fs.readFileSync(path);
    this.text = decode(this.bytes);
  }

  get isEdited(): boolean {
    return !this.bytes.equals(this.#original);
  }

  /** Applies the edits in memory. `save` writes them to the file. */
  edit(edits: readonly Edit[]): void {
    try {
      this.replace(withEdits(this.text, edits));
    } catch (error) {
      throw error instanceof StackFileError ? failureIn(basename(this.#path), error) : error;
    }
  }

  /** Replaces the content in memory. `save` writes it to the file. */
  replace(text: string): void {
    this.text = text;
    this.bytes = encodeLike(this.#original, text);
  }

  save(): void {
    if (!fs.readFileSync(this.#path).equals(this.#original))
      refuse(`${basename(this.#path)} has changed since it was checked, so nothing was done. Run the command again.`);
    if (this.isEdited) replaceFile(this.#path, this.bytes);
  }

  /** Undoes `save`, unless someone has edited the file since. */
  restore(): void {
    if (this.isEdited && fs.readFileSync(this.#path).equals(this.bytes)) replaceFile(this.#path, this.#original);
  }
}

export function failureIn(file: string, { position, message }: StackFileError): Failure {
  return new Failure(EXIT.finding, `${file}:${position.line}:${position.column}: ${message}`);
}

/** Replaces the file at `path` atomically, following symbolic links and keeping its mode and owner. */
export function replaceFile(path: string, content: Buffer | string): void {
  const real = fs.realpathSync(path);
  const { mode, uid, gid, nlink } = fs.statSync(real);
  const unchanged = `${basename(path)} is unchanged`;
  if (nlink > 1)
    refuse(
      `${unchanged}: it has ${nlink} hard links, which replacing it would part. Make the others symbolic links or copies.`,
    );
  const draft = join(dirname(real), `.${basename(real)}.${process.pid}.draft`);
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush: true });
    fs.chownSync(draft, uid, gid);
    fs.chmodSync(draft, mode);
    fs.renameSync(draft, real);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    const fix = `Run this as its owner, with room and the right to write in ${dirname(real)}.`;
    refuse(`${unchanged}: it cannot be replaced with the same owner and mode (${(error as Error).message}). ${fix}`);
  }
}

/** Calls `use` with a temporary copy of a stack file, since Pulumi reformats any file that it adds to. */
export async function withScratchStackFile<T>(
  content: Buffer | string,
  use: (path: string) => T | Promise<T>,
): Promise<T> {
  const folder = fs.mkdtempSync(join(tmpdir(), "facectl-"));
  try {
    const path = join(folder, "stack.yaml");
    fs.writeFileSync(path, content);
    return await use(path);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

function encodeLike(original: Buffer, text: string): Buffer {
  const encoding = encodingOf(original);
  const mark = encoding !== "utf-8" || original.toString("hex", 0, 3) === "efbbbf" ? "\ufeff" : "";
  const bytes = Buffer.from(mark + text, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}
