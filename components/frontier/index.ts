import * as pulumi from "@pulumi/pulumi";
import { frontier } from "../../model/frontier/system.ts";
import { Crds, type CrdsArgs } from "../crds.ts";
import type { InstallationArgs } from "../installation.ts";

export type FrontierInstallationArgs = InstallationArgs;

export class FrontierCrds extends Crds {
  constructor(name: string, args: CrdsArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FrontierCrds", frontier.kinds, name, args, opts);
  }
}

export class FrontierInstallation extends pulumi.ComponentResource {
  readonly outputs: pulumi.Inputs = {};

  constructor(name: string, _args: FrontierInstallationArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FrontierInstallation", name, {}, opts);
    throw new Error("Frontier is not supported yet.");
  }
}
