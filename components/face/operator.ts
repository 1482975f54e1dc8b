import type * as pulumi from "@pulumi/pulumi";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { NAMES } from "../../model/face/contract.ts";
import { buildOperator, type OperatorOptions } from "../../model/face/operator.ts";
import { DEFAULT_NODE_IMAGE } from "../../model/pod/program.ts";
import { Component } from "../core/component.ts";
import { registerWorkload, type Owner, type WorkloadOptions } from "../core/register.ts";
import type { FaceSettings, OperatorArgs } from "./args.ts";
import type { WorkloadArgs } from "./part-args.ts";

export interface FaceOperatorArgs
  extends WorkloadArgs, Pick<FaceSettings, "inferenceUrl">, Omit<OperatorArgs, "ambassador" | "install" | "image"> {
  /** A stock Node image or, with `prebuilt`, one made from the Dockerfile. If unset, the default of `nodeImage`. */
  image?: pulumi.Input<string>;
  /** Whether `image` holds the operator, which then needs no bundle. */
  prebuilt?: pulumi.Input<boolean>;
  /** The Node image to run this project's ambassador on. If it is set, the operator adds that ambassador to pods. */
  ambassadorNodeImage?: pulumi.Input<string>;
  /** Lets the keepers list pods, which `fence: keeper` needs. */
  keeperFence?: pulumi.Input<boolean>;
}

type Args = Omit<OperatorOptions, "image"> & WorkloadOptions & { image?: string };

/** The operator of one namespace, with its Role and that of the pods it builds. */
export class FaceOperator extends Component<Args, { deploymentName: string }> {
  readonly deploymentName = this.output("deploymentName");

  constructor(name: string, args: FaceOperatorArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FaceOperator", name, args, opts);
  }

  protected create(args: Args, owner: Owner): { deploymentName: string } {
    const image = args.image ?? DEFAULT_NODE_IMAGE;
    registerWorkload(owner, buildOperator({ ...args, image }, bundleOwnProgram), args);
    return { deploymentName: NAMES.operator };
  }
}
