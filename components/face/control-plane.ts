import type * as pulumi from "@pulumi/pulumi";
import { meshPortOf } from "../../model/face/backend/ambassador.ts";
import { NAMES, PORTS } from "../../model/face/contract.ts";
import { buildControlPlane } from "../../model/face/declare.ts";
import { controlPlaneSpec } from "../../model/face/specs.ts";
import { Component, withDefaults } from "../core/component.ts";
import type { Owner } from "../core/register.ts";
import type { ControlPlaneArgs, ControlPlaneSpecArgs } from "./args.ts";
import { registerBackend, type Backend } from "./backend.ts";
import { HASHES, type InNamespace, type OperatedArgs } from "./part-args.ts";

export interface FaceControlPlaneArgs extends InNamespace, OperatedArgs, Pick<ControlPlaneArgs, "name"> {
  /** The fingerprint of the envelope key, once a copy of it is kept elsewhere. */
  escrowedKey?: pulumi.Input<string>;
  /** The rest of the ControlPlane's spec. */
  spec: pulumi.Input<Omit<ControlPlaneSpecArgs, "image" | "revision">>;
}

type Args = Backend & { namespace: string; name?: string; escrowedKey?: string };

/** A ControlPlane whose Secrets come from `FaceSecrets`. An update waits until its pod is ready. */
export class FaceControlPlane extends Component<Args, { endpoint: string }> {
  /** The address of the control plane's Service, as `host:port`. */
  readonly endpoint = this.output("endpoint");

  constructor(name: string, args: FaceControlPlaneArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FaceControlPlane", name, args, opts, HASHES);
  }

  protected create(args: Args, owner: Owner): { endpoint: string } {
    const { namespace, name = NAMES.controlPlane, image, escrowedKey } = args;
    const spec = withDefaults(controlPlaneSpec, { ...args.spec, image });
    registerBackend(owner, buildControlPlane({ name, namespace, spec, escrowedKey }), spec.replicas === 0, args);
    return { endpoint: `${name}.${namespace}.svc:${meshPortOf(spec) ?? PORTS.server}` };
  }
}
