/** cert-manager and the External Secrets Operator, built from their Go modules and run beside the node. */
import { join } from "node:path";
import type { Sandbox } from "../sandbox.ts";
import { run } from "../tools/programs.mjs";
import { ensureOverlaidGoProgram, type OverlaidGoProgram } from "../tools/source-build.ts";
import { startOnNode, type Extra } from "./node-network.ts";

interface Controller extends Omit<OverlaidGoProgram, "overlay"> {
  /** The folder or the files of its CRDs, within its module. */
  crds: string;
  flags: string[];
}

export const CERT_MANAGER: Controller = {
  name: "cert-manager",
  upstream: "github.com/cert-manager/cert-manager@v1.21.3",
  sum: "h1:s5xNJPfWSiBWLAxMmXw8runfcXMVVWM4kcMpZ1OODbY=",
  main: "./cmd/sandbox",
  crds: "deploy/crds",
  flags: [],
};

/** Its only provider is `kubernetes`, which reads the Secrets of another namespace. */
export const EXTERNAL_SECRETS: Controller = {
  name: "external-secrets",
  upstream: "github.com/external-secrets/external-secrets@v0.16.2",
  sum: "h1:iNY+gIgSyL5higXTfnz+hdPCaiB/43UiHLqE7HBpj68=",
  main: ".",
  crds: "deploy/crds",
  flags: ["--metrics-addr=0"],
};

/** Installs its CRDs and starts it. It runs without its admission webhook. */
export async function startController(sandbox: Sandbox, controller: Controller): Promise<Extra> {
  const overlay = join(import.meta.dirname, controller.name);
  const { program, source } = await ensureOverlaidGoProgram({ ...controller, overlay });
  const kubectl = (...args: string[]): Promise<string> =>
    run("kubectl", ["--kubeconfig", sandbox.kubeconfig, ...args, "--filename", join(source, controller.crds)], {
      env: { ...process.env, ...sandbox.env },
    });
  await kubectl("apply", "--server-side", "--force-conflicts");
  await kubectl("wait", "--for=condition=Established");
  return startOnNode(sandbox, [program, ...controller.flags]);
}
