/** The one way in which a command changes a file of the user's, or lets Pulumi near one. */
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { encodingOf } from "../../lib/project.ts";
import { withEdits, type Edit } from "../../model/stack/edit.ts";
import { StackFileError } from "../../model/stack/stack-file.ts";
import { EXIT, Failure } from "../output/failure.ts";
import { decode } from "./stacks.ts";

export class UserFile {
  /** Both are with the edits. */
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

  /** Changes nothing on disk yet. */
  edit(edits: readonly Edit[]): void {
    try {
      this.replace(withEdits(this.text, edits));
    } catch (error) {
      throw error instanceof StackFileError ? failureIn(basename(this.#path), error) : error;
    }
  }

  /** Changes nothing on disk yet. */
  replace(text: string): void {
    this.text = text;
    this.bytes = encodeLike(this.#original, text);
  }

  save(): void {
    if (!fs.readFileSync(this.#path).equals(this.#original)) {
      const what = "has changed since it was checked, so nothing was done. Run the command again.";
      throw new Failure(EXIT.finding, `${basename(this.#path)} ${what}`);
    }
    if (this.isEdited) replaceFile(this.#path, this.bytes);
  }

  /** Takes `save` back, unless someone has edited the file since. */
  restore(): void {
    if (this.isEdited && fs.readFileSync(this.#path).equals(this.bytes)) replaceFile(this.#path, this.#original);
  }
}

export function failureIn(file: string, { position, message }: StackFileError): Failure {
  return new Failure(EXIT.finding, `${file}:${position.line}:${position.column}: ${message}`);
}

/** Replaces what `path` leads to in one step, with the same mode and owner. An interruption leaves the old or the new. */
export function replaceFile(path: string, content: Buffer | string): void {
  const real = fs.realpathSync(path);
  const { mode, uid, gid, nlink } = fs.statSync(real);
  const refusal = (why: string): Failure => new Failure(EXIT.finding, `${basename(path)} is unchanged: ${why}`);
  if (nlink > 1) {
    throw refusal(
      `it has ${nlink} hard links, which replacing it would part. Make the others symbolic links or copies.`,
    );
  }
  const draft = join(dirname(real), `.${basename(real)}.${process.pid}.draft`);
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush: true });
    fs.chownSync(draft, uid, gid);
    fs.chmodSync(draft, mode);
    fs.renameSync(draft, real);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    const fix = `Run this as its owner, with room and the right to write in ${dirname(real)}.`;
    throw refusal(`it cannot be replaced with the same owner and mode (${(error as Error).message}). ${fix}`);
  }
}

/** Pulumi writes a stack file anew whenever it adds to it, and respells its values. So it only ever gets a copy. */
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
