/** A stack that is about to be deployed, perhaps with another release than its file has. */
import { mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withRelease } from "../../model/config/edit.ts";
import { formatProblem } from "../../model/problem.ts";
import type { Release } from "../../model/release.ts";
import type { StackConfig } from "../../model/systems.ts";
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

  constructor(directory: string, name: string) {
    this.name = name;
    this.file = findStackFile(directory, name);
    this.config = requireConfig(directory, name);
    this.#path = join(directory, this.file);
    this.#original = this.#wanted = readFileSync(this.#path);
  }

  get isEdited(): boolean {
    return !this.#wanted.equals(this.#original);
  }

  /** Changes nothing on disk yet. */
  setRelease(release: Release): void {
    const text = this.#original.toString();
    if (!Buffer.from(text).equals(this.#original))
      throw new Failure(EXIT.finding, `${this.file} is not UTF-8. Save it as UTF-8.`);
    const edit = withRelease(text, release);
    if ("problem" in edit) throw new Failure(EXIT.finding, `${this.file}: ${formatProblem(edit.problem)}`);
    this.#wanted = Buffer.from(edit.text);
    this.config = { ...this.config, images: { ...this.config.images, ...release } };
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
