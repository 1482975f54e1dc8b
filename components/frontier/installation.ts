import * as pulumi from "@pulumi/pulumi";
import { bundleOwnProgram } from "../../lib/programs.ts";
import type { FrontierConfig } from "../../model/frontier/config.ts";
import { TIERS, workloadName } from "../../model/frontier/contract.ts";
import { REVISION_SEPARATOR } from "../../model/frontier/kind.ts";
import { buildFrontierOperator } from "../../model/frontier/operator.ts";
import { buildOptions } from "../../model/frontier/options.ts";
import { partsOf } from "../../model/frontier/parts.ts";
import { resolveCluster, type Listener, type ResolvedService } from "../../model/frontier/resolve.ts";
import { frontier } from "../../model/frontier/system.ts";
import { buildValkey, PASSWORD_KEY } from "../../model/frontier/valkey.ts";
import type { Outputs } from "../core/component.ts";
import { Installation, type InstallationArgs } from "../core/installation.ts";
import { registerOperated } from "../core/operated.ts";
import { register } from "../core/register.ts";
import type { SecretValues } from "../core/revisions.ts";
import { generatePassword, registerSecret } from "../core/secret.ts";
import type { InstallContext } from "../core/install-context.ts";
import { WorkloadComponent } from "../core/workload.ts";
import type { FrontierSettings } from "./args.ts";

/** The default progress deadline of a Deployment, for each of the two tiers in turn. */
const DEFAULT_TIMEOUT_SECONDS = 2 * 600;

/** The keys of the stack config, without `face:`. Any may be an Output. */
export interface FrontierInstallationArgs extends InstallationArgs, FrontierSettings {}

type Values = Record<"namespace" | `${"servicebound" | "edgebound" | "controlPlane"}Endpoint`, string>;

/**
 * One Frontier: a namespace, a controller, a FrontierCluster and its Redis. It checks its arguments and the rules itself,
 * and an update returns once the resource is Running.
 */
export class FrontierInstallation extends Installation<FrontierConfig, Values> {
  readonly namespace = this.output("namespace");
  /** The three endpoints are `host:port` inside the cluster. */
  readonly serviceboundEndpoint = this.output("serviceboundEndpoint");
  readonly edgeboundEndpoint = this.output("edgeboundEndpoint");
  readonly controlPlaneEndpoint = this.output("controlPlaneEndpoint");

  constructor(name: string, args: FrontierInstallationArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FrontierInstallation", frontier, name, args, opts);
  }

  protected createParts(context: InstallContext, config: FrontierConfig): Outputs<Values> {
    const { owner, cluster, annotations } = context;
    const { name } = owner;
    const { frontier: section, readyTimeoutSeconds: timeoutSeconds } = config;
    const { namespace } = section;
    const parts = partsOf(config);

    const systemNamespace = context.createNamespace(parts.podSecurity);
    const generated: SecretValues = parts.generatedSecret
      ? { [parts.generatedSecret]: { [PASSWORD_KEY]: generatePassword(owner, "redis-password") } }
      : {};
    const secrets = Object.entries(generated).map(([secret, values]) =>
      registerSecret(owner, { name: secret, namespace, values }, { ...context.objectAfter(), cluster, annotations }),
    );
    const revisions = context.revisions(generated);
    // The bundled Redis's claim is deleted with it, since it holds only who is connected where.
    const valkey =
      parts.valkey &&
      new WorkloadComponent(
        "face:index:FrontierValkey",
        name,
        { objects: buildValkey(parts.valkey), timeoutSeconds, secretsHash: revisions.ofSecrets(parts.valkey.name) },
        context.after(...secrets),
      );
    const operatorArgs = { objects: buildFrontierOperator(parts.operator, bundleOwnProgram), timeoutSeconds };
    const operator = new WorkloadComponent("face:index:FrontierOperator", name, operatorArgs, context.after());
    const resource = registerOperated(owner, parts.resource, {
      ...context.objectAfter(valkey, operator),
      phase: "Running",
      revision: pulumi
        .all(TIERS.map((tier) => revisions.ofPod(workloadName(section.name, tier))))
        .apply((both) => both.join(REVISION_SEPARATOR)),
      timeoutSeconds: timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS,
    });
    // Before the resource, an autoscaler would have no target.
    const options = Object.values(buildOptions(section))
      .flat()
      .map((object) => register(owner, object, context.objectAfter(resource)));
    context.record(...secrets, valkey, operator, resource, ...options);

    const { services, ports } = resolveCluster(parts.resource);
    const endpointOf = (service: ResolvedService, listener: Listener): string =>
      `${service.name}.${namespace}:${ports[listener]}`;
    return {
      namespace: systemNamespace.name,
      serviceboundEndpoint: endpointOf(services.servicebound, "servicebound"),
      edgeboundEndpoint: endpointOf(services.edgebound, "edgebound"),
      controlPlaneEndpoint: endpointOf(services.frontlas, "controlplane"),
    };
  }
}
