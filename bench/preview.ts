/** `pulumi preview` under a policy pack. */
import { cpSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, createProject } from "../sandbox/project.ts";
import { measureCommand } from "./measure.ts";
import type { Contest, Row, Sample } from "./row.ts";
import { installInto, withRunners, BenchEnvironment } from "./environment.ts";

function previewOf({ env }: BenchEnvironment, cwd: string, stack: string, ...flags: string[]): () => Promise<Sample> {
  const line = ["pulumi", "preview", "--non-interactive", "--policy-pack", "policies", "--stack", stack, ...flags];
  return () => measureCommand(line, { cwd, env }, "cpu");
}

/** The Kubernetes objects in a project's state, as they were declared. The baseline declares the same. */
async function objectsOf(environment: BenchEnvironment, project: string): Promise<unknown[]> {
  const unwrap = (_key: string, value: { plaintext?: string } | null): unknown =>
    value?.plaintext === undefined ? value : JSON.parse(value.plaintext, unwrap);
  const { deployment } = JSON.parse(await environment.pulumi(project, "stack", "export", "--show-secrets"), unwrap) as {
    deployment: { resources: { type: string; inputs: unknown }[] };
  };
  return deployment.resources.flatMap(({ type, inputs }) => (type.startsWith("kubernetes:") ? [inputs] : []));
}

async function unchanged(makeProject: (folder: string) => unknown): Promise<Contest> {
  const environment = await BenchEnvironment.open();
  const ours = environment.project;
  const plain = join(environment.folder, "plain");
  await makeProject(ours);
  await environment.addStack("dev");
  await environment.pulumi(ours, "up", "--yes", "--skip-preview");

  cpSync(join(import.meta.dirname, "plain"), plain, { recursive: true });
  symlinkSync(join(CHECKOUT, "node_modules"), join(plain, "node_modules"));
  writeFileSync(join(plain, "objects.json"), JSON.stringify(await objectsOf(environment, ours)));
  await environment.pulumi(plain, "stack", "init", "dev");
  await environment.pulumi(plain, "up", "--yes", "--skip-preview");
  return {
    ours: previewOf(environment, ours, "dev", "--expect-no-changes"),
    baseline: previewOf(environment, plain, "dev", "--expect-no-changes"),
    close: () => environment.close(),
  };
}

export const previewRow: Row = {
  id: "preview",
  work: "CPU time of a preview of an unchanged dev stack, from a checkout",
  unit: "ms",
  goal: { atMost: 1.2 },
  rounds: 5,
  open: () => unchanged(createProject),
};

export const installedPreviewRow: Row = {
  ...previewRow,
  id: "preview-installed",
  work: "The same, installed",
  goal: { atMost: 1.15 },
  open: () => unchanged(installInto),
};

export const previewScaleRow: Row = {
  id: "preview-scale",
  work: "CPU time of the first preview at 500 runners",
  unit: "ms",
  goal: { atMost: 10 },
  memoryGoal: { atMost: 10 },
  rounds: 3,
  async open() {
    const environment = await BenchEnvironment.open();
    const { project } = environment;
    createProject(project);
    await environment.addStack("many", withRunners(500));
    await environment.addStack("few", withRunners(50));
    return {
      ours: previewOf(environment, project, "many"),
      baseline: previewOf(environment, project, "few"),
      close: () => environment.close(),
    };
  },
};
