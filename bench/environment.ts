/** A sandbox of its own for one contest, with projects to run on it. */
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { parseDocument } from "yaml";
import type { Manifest } from "../model/kube/manifest.ts";
import { CHECKOUT, FACECTL } from "../sandbox/project.ts";
import { startSandbox, stopSandbox, type Sandbox } from "../sandbox/sandbox.ts";
import { run } from "../sandbox/tools/programs.mjs";

/** The shipped dev stack, with top-level settings replaced. */
export function devStack(settings: Record<string, unknown> = {}): string {
  const document = parseDocument(readFileSync(join(CHECKOUT, "Pulumi.dev.yaml"), "utf8"));
  for (const [key, value] of Object.entries(settings)) document.setIn(["config", `face:${key}`], value);
  return document.toString();
}

/** The settings of a stack with this many runners. */
export function withRunners(count: number): Record<string, unknown> {
  const runners = Array.from(
    { length: count },
    (_entry, index) => [`r${index}`, { computeUnits: 1 + (index % 4) }] as const,
  );
  return { runners: Object.fromEntries(runners), controlPlane: { managedRunnerEndpoint: "face-runner-r0:7102" } };
}

export function makeFolder(): string {
  return mkdtempSync(join(tmpdir(), "face-bench-"));
}

/** Compiles the package, and gives `folder` what an install of it and `facectl init` would. */
export async function installInto(folder: string): Promise<string> {
  await run("npm", ["run", "prepare"], { cwd: CHECKOUT });
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  symlinkSync(CHECKOUT, join(folder, "node_modules", "face-infra"));
  symlinkSync(join(CHECKOUT, "node_modules", "@pulumi"), join(folder, "node_modules", "@pulumi"));
  writeFileSync(join(folder, "package.json"), "{}");
  const facectl = join(folder, "node_modules", "face-infra", "dist", "facectl.cjs");
  await run(process.execPath, [facectl, "init"], { cwd: folder });
  return facectl;
}

export class BenchEnvironment {
  /** A sandbox outlives its process, so a run has to close these however it ends. */
  static readonly unclosed = new Set<BenchEnvironment>();
  readonly folder: string;
  /** The folder for the project that is measured. A row makes it. */
  readonly project: string;
  readonly sandbox: Sandbox;
  /** With no compile cache, as on a fresh CI runner. */
  readonly env: NodeJS.ProcessEnv;

  private constructor(folder: string, sandbox: Sandbox) {
    this.folder = folder;
    this.project = join(folder, "ours");
    this.sandbox = sandbox;
    this.env = { ...process.env, ...sandbox.env, NODE_COMPILE_CACHE: undefined };
  }

  static async open(): Promise<BenchEnvironment> {
    for (const earlier of BenchEnvironment.unclosed) await earlier.close();
    const folder = makeFolder();
    const environment = new BenchEnvironment(folder, await startSandbox(join(folder, "sandbox")));
    BenchEnvironment.unclosed.add(environment);
    return environment;
  }

  pulumi(project: string, ...args: string[]): Promise<string> {
    return run("pulumi", [...args, "--non-interactive"], { cwd: project, env: this.env });
  }

  facectl(...args: string[]): Promise<string> {
    return run(process.execPath, [FACECTL, ...args], { cwd: this.project, env: this.env });
  }

  /** Makes and selects a stack of FACE, with a mesh CA. */
  async addStack(name: string, settings: Record<string, unknown> = {}): Promise<void> {
    writeFileSync(join(this.project, `Pulumi.${name}.yaml`), devStack({ namespace: name, ...settings }));
    await this.pulumi(this.project, "stack", "init", name);
    await this.facectl("mesh-ca", "--stack", name);
  }

  kubectl(args: string[], input?: string): Promise<string> {
    const options = { env: this.env, input: input === undefined ? undefined : Readable.from(input) };
    return run("kubectl", ["--kubeconfig", this.sandbox.kubeconfig, ...args], options);
  }

  kubectlIn(namespace: string, ...args: string[]): Promise<string> {
    return this.kubectl(["--namespace", namespace, ...args]);
  }

  apply(items: readonly Manifest[]): Promise<string> {
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    return this.kubectl(["apply", "--server-side", "--force-conflicts", "--filename=-"], list);
  }

  async close(): Promise<void> {
    BenchEnvironment.unclosed.delete(this);
    await stopSandbox(join(this.folder, "sandbox"));
    rmSync(this.folder, { recursive: true });
  }
}
