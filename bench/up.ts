/** From an empty namespace to Ready. */
import { randomBytes } from "node:crypto";
import { requireConfig } from "../cli/project/stacks.ts";
import { createCa } from "../lib/pki/certificates.ts";
import { bundleOwnProgram } from "../lib/programs.ts";
import { SECRETS } from "../model/face/contract.ts";
import type { Manifest } from "../model/kube/manifest.ts";
import { secretKeysOf } from "../model/kube/objects.ts";
import type { Entry } from "../model/plan/types.ts";
import { planStack } from "../model/stack/stack.ts";
import { createProject } from "../sandbox/project.ts";
import { measureCommand, timed } from "./measure.ts";
import type { Row, Sample } from "./row.ts";
import { BenchEnvironment } from "./environment.ts";

/** By the config keys that they come from, what waits for what in `pulumi up`. All else goes first. */
const STEPS = [["objectStore", "operator"], ["controlPlane"], ["runners", "sleeve"]];
const WORKLOADS = "controlplanes,faceinstances,deployments,replicasets,pods";

/** The objects of `facectl render --pods`, with values in the Secrets and without the resources that the pods stand for. */
async function stepsOf(project: string, stack: string): Promise<Manifest[][]> {
  const ca = await createCa({ commonName: stack, days: 1 });
  const given: Record<string, string> = {
    [SECRETS.meshCa.cert]: ca.cert,
    [SECRETS.meshCa.key]: ca.key,
    email: "admin@example.com",
  };
  const valueOf = (key: string): string =>
    given[key] ?? randomBytes(32).toString(key === SECRETS.envelope.key ? "base64" : "hex");
  const fill = (object: Manifest): Manifest =>
    object.kind === "Secret"
      ? { ...object, data: Object.fromEntries(secretKeysOf(object).map((key) => [key, btoa(valueOf(key))])) }
      : object;
  const stepOf = ({ origin }: Entry): number =>
    1 + STEPS.findIndex((keys) => keys.includes(String(origin.source?.[0])));

  const { entries } = planStack(await requireConfig(project, stack), { bundle: bundleOwnProgram });
  const applied = entries.filter(({ object }) => !object.apiVersion.startsWith("runink.org/"));
  return [0, 1, 2, 3].map((step) =>
    applied.filter((entry) => stepOf(entry) === step).map(({ object }) => fill(object)),
  );
}

export const upRow: Row = {
  id: "up",
  work: "`pulumi up` from an empty namespace to Ready",
  unit: "ms",
  goal: { atMost: 1.3 },
  rounds: 3,
  async open() {
    const environment = await BenchEnvironment.open();
    const cwd = environment.project;
    createProject(cwd);
    const inNewStack = (deploy: (stack: string) => Promise<Sample>) => async (): Promise<Sample> => {
      const stack = `up-${randomBytes(2).toString("hex")}`;
      await environment.addStack(stack);
      const sample = await deploy(stack);
      await environment.kubectlIn(stack, "delete", WORKLOADS, "--all", "--force");
      return sample;
    };
    const withKubectl = async (stack: string): Promise<Sample> => {
      const steps = await stepsOf(cwd, stack);
      return timed(async () => {
        for (const objects of steps) {
          await environment.apply(objects);
          if (!objects.some(({ kind }) => kind === "Deployment")) continue;
          await environment.kubectlIn(stack, "rollout", "status", "deployment", "--timeout=300s");
        }
      });
    };
    const line = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive"];
    return {
      ours: inNewStack(() => measureCommand(line, { cwd, env: environment.env })),
      baseline: inNewStack(withKubectl),
      close: () => environment.close(),
    };
  },
};
