import type * as pulumi from "@pulumi/pulumi";
import { meshPortOf } from "../../model/face/backend/ambassador.ts";
import { rolloutSecondsOf } from "../../model/face/backend/objects.ts";
import { NAMES, PORTS, runnerName } from "../../model/face/contract.ts";
import { FACE_INSTANCE, type ControlPlane } from "../../model/face/kinds.ts";
import { faceInstanceSpec, type FaceInstanceSpec } from "../../model/face/specs.ts";
import { buildStaticRunner } from "../../model/face/backend/static-runner.ts";
import type { NamespaceFacts } from "../../model/face/backend/workload.ts";
import { buildResource } from "../../model/kube/crd.ts";
import { Component, withDefaults } from "../core/component.ts";
import { registerWorkload, type Owner, type WorkloadOptions } from "../core/register.ts";
import type { FaceInstanceSpecArgs } from "./args.ts";
import { registerBackend, type Backend } from "./backend.ts";
import { HASHES, type InNamespace, type OperatedArgs, type SecretsHashArgs } from "./part-args.ts";

export interface RunnerArgs extends OperatedArgs {
  /** The rest of the FaceInstance's spec. */
  spec: pulumi.Input<Omit<FaceInstanceSpecArgs, "image" | "revision">>;
}

/** The arguments of the static runner. No operator builds it, so it is given its control plane and its namespace. */
export interface StaticRunnerArgs extends Omit<RunnerArgs, "revision">, SecretsHashArgs {
  /** The ControlPlane whose store and mesh it shares. */
  controlPlane: pulumi.Input<ControlPlane>;
  /** What else is in the namespace. */
  namespaceFacts: NamespaceFacts;
}

export interface FaceRunnersArgs extends InNamespace {
  /** A FaceInstance for each name. */
  instances?: pulumi.Input<Record<string, pulumi.Input<RunnerArgs>>>;
  /** Deploys `face-runner`, which no operator watches. */
  staticRunner?: StaticRunnerArgs;
}

interface Args {
  namespace: string;
  instances?: Record<string, Backend>;
  staticRunner?: Backend & WorkloadOptions & { controlPlane: ControlPlane; namespaceFacts: NamespaceFacts };
}

/** The fetch runners. An update waits until each is ready, or suspended. */
export class FaceRunners extends Component<Args, { endpoints: string[] }> {
  /** The addresses of the runners' Services, as `host:port`. */
  readonly endpoints = this.output("endpoints");

  constructor(name: string, args: FaceRunnersArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FaceRunners", name, args, opts, HASHES);
  }

  protected create({ namespace, instances = {}, staticRunner }: Args, owner: Owner): { endpoints: string[] } {
    const endpoints: string[] = [];
    const complete = (service: string, { spec: given, image }: Backend): FaceInstanceSpec => {
      const spec = withDefaults(faceInstanceSpec, { ...given, image });
      endpoints.push(`${service}.${namespace}.svc:${meshPortOf(spec) ?? PORTS.runner}`);
      return spec;
    };
    for (const [name, runner] of Object.entries(instances)) {
      const spec = complete(runnerName(name), runner);
      registerBackend(owner, buildResource(FACE_INSTANCE, { name, namespace }, spec), spec.suspend, runner);
    }
    if (staticRunner) {
      const spec = complete(NAMES.staticRunner, staticRunner);
      const { controlPlane, namespaceFacts, secretsHash, timeoutSeconds = rolloutSecondsOf(spec) } = staticRunner;
      const objects = buildStaticRunner(spec, controlPlane, namespaceFacts);
      registerWorkload(owner, objects, { secretsHash, timeoutSeconds, retainClaims: true });
    }
    return { endpoints };
  }
}
