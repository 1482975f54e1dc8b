import * as pulumi from "@pulumi/pulumi";
import { buildValkey, type ValkeyOptions } from "../../model/frontier/valkey.ts";
import { registerWorkload, type WorkloadOptions } from "../core/register.ts";

export type FrontierValkeyArgs = ValkeyOptions & WorkloadOptions;

/** The bundled Redis. Its claim is deleted with it, since it holds only who is connected where. */
export class FrontierValkey extends pulumi.ComponentResource {
  constructor(name: string, args: FrontierValkeyArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FrontierValkey", name, {}, opts);
    registerWorkload({ parent: this, name }, buildValkey(args), args);
    this.registerOutputs();
  }
}
