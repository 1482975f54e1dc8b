import * as pulumi from "@pulumi/pulumi";
import { buildCrd } from "../model/crd.ts";
import { FACE_KINDS } from "../model/face/kinds.ts";
import type { Cluster } from "./cluster.ts";
import { register } from "./register.ts";

export interface FaceCrdsArgs {
  cluster: Cluster;
}

/** FACE's CRDs. One stack in each cluster owns them, and never deletes them: other stacks' resources would go too. */
export class FaceCrds extends pulumi.ComponentResource {
  readonly names: pulumi.Output<string[]>;

  constructor(name: string, { cluster }: FaceCrdsArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FaceCrds", name, {}, opts);
    const crds = FACE_KINDS.map(buildCrd);
    for (const crd of crds) register({ parent: this, name }, crd, { provider: cluster.provider, retainOnDelete: true });
    this.names = pulumi.output(crds.map(({ metadata }) => metadata.name));
    this.registerOutputs({ names: this.names });
  }
}
