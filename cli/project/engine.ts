/** The Pulumi engine for one stack, through the CLI's JSON output. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { EngineEvent } from "@pulumi/pulumi/automation/index.js";
import { messageOf } from "../../lib/process/log.ts";
import { findProject, POLICY_PACK, STACK_FILE_VARIABLE } from "../../lib/project.ts";
import { PROJECT } from "../../model/values/problem.ts";
import { cannotRun, refuse } from "../output/failure.ts";
import { runPulumi, type PulumiOptions } from "./pulumi.ts";
import { listStackFiles, shortNameOf } from "./stacks.ts";
import { messagesOf } from "./steps.ts";
import { withScratchStackFile } from "./user-file.ts";

/** A preview, an update or a destroy that the engine has begun. */
export interface Run {
  ok: boolean;
  events: EngineEvent[];
  /** A hash of the settings that go into Secrets, with each secret as its ciphertext. Only a preview has it. */
  secrets?: string;
}

export interface RunOptions {
  refresh?: boolean;
  /** The content to use instead of that of the stack's own file. */
  stackFile?: Buffer;
  message?: string;
  /** The URNs of the resources to replace. */
  replace?: readonly string[];
  signal?: AbortSignal;
  onEvent?: (event: EngineEvent) => void;
}

export interface StateResource {
  urn: string;
  type: string;
  parent?: string;
  protect?: boolean;
  delete?: boolean;
  inputs?: Record<string, unknown>;
  outputs?: Record<string, unknown>;
}

export interface State {
  resources?: StateResource[];
  pending_operations?: unknown[];
}

export interface Update {
  kind: string;
  result: string;
  startTime: string;
  message: string;
}

export class Engine {
  readonly #stack: string;
  readonly #options: PulumiOptions;

  /** Every call names its stack. Selecting it would point the user's next bare `pulumi up` at it. */
  constructor(directory: string, stack: string, env: Record<string, string> = {}) {
    this.#stack = stack;
    this.#options = { cwd: findProject(directory).root, env: { ...env, PULUMI_ENABLE_STREAMING_JSON_PREVIEW: "true" } };
  }

  preview(options: RunOptions = {}): Promise<Run> {
    return this.#run(["preview", this.#pack], options);
  }

  /** Updates without a preview. Call `preview` first, since in an update a stack policy runs only after the changes. */
  up(options: RunOptions): Promise<Run> {
    return this.#run(["up", this.#pack, "--yes", "--skip-preview"], options);
  }

  /** Destroys the stack. With `previewOnly`, it deletes nothing. */
  destroy({ previewOnly, ...options }: RunOptions & { previewOnly?: boolean }): Promise<Run> {
    return this.#run(["destroy", ...(previewOnly ? ["--preview-only"] : ["--yes", "--skip-preview"])], options);
  }

  /** Gives the latest update or destroy in Pulumi's history, which leaves out a run that was killed. */
  async lastUpdate(): Promise<Update | undefined> {
    return (await this.history(50)).find(({ kind }) => kind === "update" || kind === "destroy");
  }

  /** Gives the newest `count` entries of Pulumi's history, newest first. A count of 0 gives all. */
  async history(count = 0): Promise<Update[]> {
    return JSON.parse(await this.#call(["stack", "history", "--json", `--page-size=${count}`])) as Update[];
  }

  /** Adds a message to Pulumi's history, by refreshing only the resource that stands for the stack itself. */
  async annotate(message: string): Promise<void> {
    const flags = ["--yes", "--skip-preview", "--target=**::pulumi:pulumi:Stack::**", `--message=${message}`];
    await this.#callOnCopy(undefined, ["refresh", ...flags]);
  }

  /** Exports the state. Its secrets stay encrypted unless `showSecrets` is set. */
  async state({ showSecrets = false } = {}): Promise<State> {
    const exported = await this.#call(["stack", "export", ...(showSecrets ? ["--show-secrets"] : [])]);
    return (JSON.parse(exported) as { deployment: State }).deployment;
  }

  /** The value of a setting, decrypted. */
  async setting(name: string): Promise<string> {
    return (await this.#callOnCopy(undefined, ["config", "get", `${PROJECT}:${name}`])).trim();
  }

  get #pack(): string {
    const folder = join(this.#options.cwd, POLICY_PACK);
    if (!existsSync(folder)) cannotRun(`There is no policy pack in ${folder}. Use --cwd.`);
    return `--policy-pack=${POLICY_PACK}`;
  }

  #call(args: readonly string[], options: Partial<PulumiOptions> = {}): Promise<string> {
    return runPulumi([...args, `--stack=${this.#stack}`], { ...this.#options, ...options });
  }

  /** Runs on a copy of the stack file, if there is one. */
  #callOnCopy(
    content: Buffer | undefined,
    args: readonly string[],
    options: Partial<PulumiOptions> = {},
  ): Promise<string> {
    const { cwd } = this.#options;
    const file = listStackFiles(cwd).get(shortNameOf(this.#stack));
    const bytes = content ?? (file && readFileSync(join(cwd, file)));
    if (!bytes) return this.#call(args, options);
    return withScratchStackFile(bytes, (copy) => {
      const env = { ...this.#options.env, [STACK_FILE_VARIABLE]: copy };
      return this.#call([...args, `--config-file=${copy}`], { ...options, env });
    });
  }

  async #run(command: readonly string[], options: RunOptions): Promise<Run> {
    const { refresh, stackFile, message, replace = [], signal, onEvent } = options;
    const flags = [
      ...(refresh ? ["--refresh"] : []),
      ...(message ? [`--message=${message}`] : []),
      ...replace.map((urn) => `--replace=${urn}`),
    ];
    const events: EngineEvent[] = [];
    const onLine = (line: string): boolean => {
      // The last line of a Pulumi that was killed may be cut off.
      if (!line.startsWith('{"sequence":') || !line.endsWith("}")) return false;
      const event = JSON.parse(line) as EngineEvent;
      events.push(event);
      onEvent?.(event);
      return true;
    };
    try {
      await this.#callOnCopy(stackFile, [...command, "--json", ...flags], { signal, onLine });
      return { ok: true, events };
    } catch (error) {
      if (signal?.aborted || events.some(({ preludeEvent }) => preludeEvent)) return { ok: false, events };
      const detail = [...messagesOf(events, "error"), messageOf(error)].join("\n");
      if (!/currently locked|Another update is currently/.test(detail)) cannotRun(detail);
      const locked = `Another update of ${this.#stack} is under way, so nothing was changed. Try again when it has ended.`;
      refuse(`${locked}\n${detail}`);
    }
  }
}
