import * as pulumi from "@pulumi/pulumi";
import type { InstallationArgs } from "../installation.ts";

export type TenantRuntimeArgs = InstallationArgs;

export class TenantRuntime extends pulumi.ComponentResource {
  readonly outputs: pulumi.Inputs = {};

  constructor(name: string, _args: TenantRuntimeArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:TenantRuntime", name, {}, opts);
    throw new Error("The tenant runtime is not supported yet.");
  }
}
