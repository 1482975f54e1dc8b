import type * as pulumi from "@pulumi/pulumi";
import { FACE_KINDS } from "../../model/face/kinds.ts";
import { Crds, type CrdsArgs } from "../crds.ts";

export type FaceCrdsArgs = CrdsArgs;

export class FaceCrds extends Crds {
  constructor(name: string, args: FaceCrdsArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FaceCrds", FACE_KINDS, name, args, opts);
  }
}
