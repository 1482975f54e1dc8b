import * as pulumi from "@pulumi/pulumi";
import { DEFAULT_DENY } from "../../model/face/network-policies.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import { register } from "../core/register.ts";

/** An installation's NetworkPolicies. They depend on all its parts, so only the installation creates them. */
export class FaceNetworkPolicies extends pulumi.ComponentResource {
  constructor(name: string, { policies }: { policies: readonly Manifest[] }, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FaceNetworkPolicies", name, {}, opts);
    // The default deny is created last and deleted first, so that no traffic is cut while the others change.
    const selectsAll = ({ metadata }: Manifest): boolean => metadata.name === DEFAULT_DENY;
    const owner = { parent: this, name };
    const dependsOn = policies.filter((policy) => !selectsAll(policy)).map((policy) => register(owner, policy));
    for (const policy of policies.filter(selectsAll)) register(owner, policy, { dependsOn });
    this.registerOutputs({ names: policies.map(({ metadata }) => metadata.name) });
  }
}
