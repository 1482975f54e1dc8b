import type * as pulumi from "@pulumi/pulumi";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { NAMES } from "../../model/face/contract.ts";
import { buildSleeve, type SleeveOptions } from "../../model/face/sleeve.ts";
import { Component } from "../core/component.ts";
import { registerWorkload, type Owner, type WorkloadOptions } from "../core/register.ts";
import type { ImagesArgs, SleeveArgs } from "./args.ts";
import { HASHES, type SecretsHashArgs, type WorkloadArgs } from "./part-args.ts";

export interface FaceSleeveArgs extends WorkloadArgs, SecretsHashArgs, SleeveArgs {
  /** FACE's frontend image. */
  image: ImagesArgs["frontend"];
  /** The control plane that it forwards to; `face-control-plane` if unset. */
  controlPlaneName?: pulumi.Input<string>;
  /** Set it when the control plane has its ambassador. Without `image`, this project's runs on `nodeImage`. */
  ambassador?: pulumi.Input<SleeveOptions["ambassador"]>;
}

type Args = SleeveOptions & WorkloadOptions;

/** `face-frontend`: serves the cockpit and forwards its calls to the control plane. */
export class FaceSleeve extends Component<Args, { url: string }> {
  /** The sleeve's address inside the cluster. */
  readonly url = this.output("url");

  constructor(name: string, args: FaceSleeveArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FaceSleeve", name, args, opts, HASHES);
  }

  protected create(args: Args, owner: Owner): { url: string } {
    registerWorkload(owner, buildSleeve(args, bundleOwnProgram), args);
    return { url: `http://${NAMES.sleeve}.${args.namespace}.svc` };
  }
}
