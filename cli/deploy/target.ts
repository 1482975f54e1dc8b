/** A stack that is about to be deployed, perhaps with another release than its file has. */
import { mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withRelease } from "../../model/config/edit.ts";
import { formatProblem } from "../../model/problem.ts";
import type { Release } from "../../model/release.ts";
import type { StackConfig } from "../../model/stack.ts";
import type { Engine, Run } from "../engine.ts";
import { EXIT, Failure } from "../failure.ts";
import { findStackFile, requireConfig } from "../stacks.ts";

export class Target {
  readonly name: string;
  readonly file: string;
  /** With the release that is to be deployed. */
  config: StackConfig;
  readonly #path: string;
  readonly #original: Buffer;
  #wanted: Buffer;

  private constructor(directory: string, name: string, config: StackConfig) {
    this.name = name;
    this.file = findStackFile(directory, name);
    this.config = config;
    this.#path = join(directory, this.file);
    this.#original = this.#wanted = readFileSync(this.#path);
  }

  static async open(directory: string, name: string): Promise<Target> {
    return new Target(directory, name, await requireConfig(directory, name));
  }

  get isEdited(): boolean {
    return !this.#wanted.equals(this.#original);
  }

  /** Changes nothing on disk yet. */
  setRelease(release: Release): void {
    const text = this.#original.toString();
    if (!Buffer.from(text).equals(this.#original))
      throw new Failure(EXIT.finding, `${this.file} is not UTF-8. Save it as UTF-8.`);
    // An image that has its default is not in the file, and one of a system that is gone has no place there.
    const changed = Object.entries(release).filter(([key, image]) => (this.config.images[key] ?? image) !== image);
    const edit = withRelease(text, Object.fromEntries(changed));
    if ("problem" in edit) throw new Failure(EXIT.finding, `${this.file}: ${formatProblem(edit.problem)}`);
    this.#wanted = Buffer.from(edit.text);
    this.config = { ...this.config, images: { ...this.config.images, ...Object.fromEntries(changed) } };
  }

  /** Previews from a copy, so that the stack's own file is untouched whatever happens. */
  async preview(engine: Engine, options: { refresh?: boolean; signal: AbortSignal }): Promise<Run> {
    const folder = mkdtempSync(join(tmpdir(), "facectl-"));
    try {
      const configFile = join(folder, this.file);
      writeFileSync(configFile, this.#wanted);
      return await engine.preview({ ...options, configFile });
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  save(): void {
    if (!readFileSync(this.#path).equals(this.#original)) {
      throw new Failure(
        EXIT.finding,
        `${this.file} has changed since it was checked, so nothing was done. Run the command again.`,
      );
    }
    if (this.isEdited) this.#write(this.#wanted);
  }

  restore(): void {
    if (this.isEdited) this.#write(this.#original);
  }

  #write(bytes: Buffer): void {
    const draft = `${this.#path}.${process.pid}`;
    writeFileSync(draft, bytes, { mode: statSync(this.#path).mode });
    renameSync(draft, this.#path);
  }
}
