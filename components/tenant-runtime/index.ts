import * as pulumi from "@pulumi/pulumi";
import { messageOf } from "../../lib/process/log.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { buildAnchor } from "../../model/tenant-runtime/anchor.ts";
import type { RuntimeConfig } from "../../model/tenant-runtime/config.ts";
import { NAMES, TOKEN_KEY } from "../../model/tenant-runtime/contract.ts";
import { enabledWorkloads, generatesToken, podSecurityOf, WORKLOADS } from "../../model/tenant-runtime/declare.ts";
import { buildNetworkPolicies } from "../../model/tenant-runtime/network-policies.ts";
import { tenantRuntime } from "../../model/tenant-runtime/system.ts";
import type { Outputs } from "../core/component.ts";
import { Installation, type InstallationArgs } from "../core/installation.ts";
import { refusal } from "../core/refusal.ts";
import { register } from "../core/register.ts";
import { generatePassword, registerSecret } from "../core/secret.ts";
import type { InstallContext } from "../core/install-context.ts";
import { WorkloadComponent } from "../core/workload.ts";
import { adoptTenants } from "./adopt.ts";
import type { TenantRuntimeSettings } from "./args.ts";

/** The keys of the stack config, without `face:`. Any may be an Output. */
export interface TenantRuntimeArgs extends InstallationArgs, TenantRuntimeSettings {}

interface Values {
  namespace: string;
  routerEndpoint: string | undefined;
}

/**
 * The per-tenant runtime: a base server, a controller and routers in one namespace. The tenants' own Deployments are
 * the controller's, and never enter the state. An update that breaks a rule is refused before anything changes.
 */
export class TenantRuntime extends Installation<RuntimeConfig, Values> {
  readonly namespace = this.output("namespace");
  /** `host:port` of the routers inside the cluster; undefined without them. */
  readonly routerEndpoint = this.output("routerEndpoint");

  constructor(name: string, args: TenantRuntimeArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:TenantRuntime", tenantRuntime, name, args, opts);
  }

  protected createParts(context: InstallContext, config: RuntimeConfig): Outputs<Values> {
    const { owner, cluster, annotations } = context;
    const { tenantRuntime: values, readyTimeoutSeconds: timeoutSeconds } = config;
    const { namespace, router } = values;

    const systemNamespace = context.createNamespace(podSecurityOf(values));
    const token = generatesToken(values) ? { [TOKEN_KEY]: generatePassword(owner, NAMES.token) } : undefined;
    const secretOptions = { ...context.objectAfter(), cluster, annotations };
    const secret = token && registerSecret(owner, { name: NAMES.token, namespace, values: token }, secretOptions);
    const revisions = token && context.revisions({ [NAMES.token]: token });
    // The vendor's controller gives its tenants no owner, so some may outlive the stack. Then the policies must too.
    const policies = (values.networkPolicies ? buildNetworkPolicies(namespace) : []).map((policy) =>
      register(owner, policy, { ...context.objectAfter(), retainOnDelete: values.vendorImages }),
    );
    // Deletion goes the other way: the workloads, then the anchor with the tenants, then the policies.
    const anchor = register(owner, buildAnchor(namespace), context.objectAfter(...policies));
    anchor.id.apply(async () => {
      const client = pulumi.runtime.isDryRun() ? undefined : await cluster.read((client) => Promise.resolve(client));
      if (client)
        await adoptTenants(client, namespace).catch((error: unknown) => Promise.reject(refusal(messageOf(error))));
    });
    const workloads = enabledWorkloads(values).map((workload) => {
      const secretsHash = workload === "server" ? undefined : revisions?.ofSecrets(NAMES[workload]);
      const objects = WORKLOADS[workload](config, bundleOwnProgram);
      const args = { objects, prefix: owner.name, timeoutSeconds, secretsHash };
      const options = context.after(secret, anchor, ...policies);
      return new WorkloadComponent("face:index:RuntimeWorkload", `${owner.name}/${workload}`, args, options);
    });
    context.record(secret, anchor, ...policies, ...workloads);

    const endpoint = `${NAMES.router}.${namespace}.svc:${router.config.httpPort}`;
    return { namespace: systemNamespace.name, routerEndpoint: router.enabled ? endpoint : undefined };
  }
}
