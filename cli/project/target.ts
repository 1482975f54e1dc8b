/** A stack that is about to be deployed, perhaps with another release than its file has. Only its own file is edited. */
import { join } from "node:path";
import { findProject } from "../../lib/project.ts";
import type { Release } from "../../model/config/release.ts";
import { editsBetween, keysOfSetting } from "../../model/stack/edit.ts";
import { overlay } from "../../model/stack/layers.ts";
import { settingsIn, type Settings } from "../../model/stack/settings.ts";
import { releaseOf, type StackConfig } from "../../model/stack/stack.ts";
import { digestOf } from "../../model/values/digest.ts";
import { valueAt } from "../../model/values/problem.ts";
import { formatLine } from "../output/diagnostics.ts";
import type { Engine, Run } from "./engine.ts";
import { refuse } from "../output/failure.ts";
import { loadStack, requireValid, type ValidStack } from "./stacks.ts";
import { UserFile } from "./user-file.ts";

export class Target extends UserFile {
  readonly name: string;
  readonly file: string;
  readonly #directory: string;
  /** The stack as parsed with the edits so far. */
  #stack: ValidStack;
  /** The texts of the stack's shared files, as they were when it was opened. */
  readonly #others: Map<string, string>;

  constructor(directory: string, stack: ValidStack) {
    super(join(directory, stack.file));
    this.name = stack.name;
    this.file = stack.file;
    this.#directory = directory;
    this.#stack = stack;
    const { read } = findProject(directory);
    this.#others = new Map(stack.layers.files.slice(0, -1).map((file) => [file, read(file)]));
  }

  static async open(directory: string, name: string): Promise<Target> {
    return new Target(directory, requireValid(await loadStack(directory, name)));
  }

  /** The config with the edits so far, including the release that is to be deployed. */
  get config(): StackConfig {
    return this.#stack.config;
  }

  /** Sets the images and their build in memory. `save` writes them to the file. */
  async setRelease(release: Release): Promise<void> {
    if (this.config.systems.some((system) => "buildOf" in system) && release.build !== releaseOf(this.config).build) {
      const { build, ...others } = this.settings;
      await this.setSettings(release.build ? { ...others, build: release.build } : others);
    }
    const { images } = this.config;
    // An image that has its default is not in the file, and one of a system that is gone has no place there.
    const changed = Object.entries(release).filter(([key, image]) => (images[key] ?? image) !== image);
    if (changed.length === 0) return;
    const kept = this.#stack.layers.defaults.includes("images") ? Object.entries(images) : [];
    this.edit(
      [...new Map([...kept, ...changed])].map(([key, set]) => ({ keys: keysOfSetting(this.text, "images", key), set })),
    );
    await this.#readAgain();
  }

  get settings(): Settings {
    return settingsIn(this.#stack.layers.raw, this.text, this.config.systems);
  }

  /** Sets the settings in memory. Where a shared file says otherwise, the stack's own file overrides it. */
  async setSettings(settings: Settings): Promise<void> {
    const { shared } = this.#stack.layers;
    const below = settingsIn(shared ?? {}, "", this.config.systems);
    const [before, after] = [this.settings, settings].map((version) => overlay(below, version) ?? {});
    this.edit(editsBetween(this.text, before, after));
    await this.#readAgain();
    const left = this.#stack.layers.defaults.find(
      (key) => settings[key] === undefined && this.settings[key] !== undefined,
    );
    if (left !== undefined)
      refuse(`${this.file} cannot take back face:${left}, which the project's file sets. Edit it there.`);
  }

  /** Previews the release that is to be deployed, whether or not it is saved. */
  async preview(engine: Engine, options: { refresh?: boolean; signal?: AbortSignal }): Promise<Run> {
    const { settings } = this;
    const { raw } = this.#stack.layers;
    const given = this.config.givenSecrets.map((key) => [key, settings[key] ?? raw[key]]);
    const secrets = digestOf({
      ...Object.fromEntries(given),
      adminEmail: settings.adminEmail,
      envelopeKey: valueAt(settings, ["envelopeKey", "generation"]),
    });
    return { ...(await engine.preview({ ...options, stackFile: this.bytes })), secrets };
  }

  override save(): void {
    const { read } = findProject(this.#directory);
    for (const [file, text] of this.#others)
      if (read(file) !== text)
        refuse(`${file} has changed since it was checked, so nothing was done. Run the command again.`);
    super.save();
  }

  async #readAgain(): Promise<void> {
    const stack = await loadStack(this.#directory, this.name, this.text);
    if (!stack.config) refuse([`${this.file} cannot take those settings.`, ...stack.errors.map(formatLine)].join("\n"));
    this.#stack = requireValid(stack);
  }
}
