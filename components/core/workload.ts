import * as pulumi from "@pulumi/pulumi";
import type { Manifest } from "../../model/kube/manifest.ts";
import { registerWorkload, type WorkloadOptions } from "./register.ts";

interface Args extends WorkloadOptions {
  objects: readonly Manifest[];
  /** The name that the objects' resource names start with, if it is not the component's. */
  prefix?: string;
}

/** A Deployment and the objects that go with it. `type` is part of their URNs, so changing it replaces them. */
export class WorkloadComponent extends pulumi.ComponentResource {
  constructor(type: string, name: string, args: Args, opts: pulumi.ComponentResourceOptions) {
    super(type, name, {}, opts);
    registerWorkload({ parent: this, name: args.prefix ?? name }, args.objects, args);
    this.registerOutputs();
  }
}
