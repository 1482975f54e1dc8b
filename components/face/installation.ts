import type * as pulumi from "@pulumi/pulumi";
import type { FaceConfig } from "../../model/face/config.ts";
import { adminSecretName } from "../../model/face/contract.ts";
import { buildNetworkPolicies } from "../../model/face/network-policies.ts";
import { partsOf } from "../../model/face/parts.ts";
import { face } from "../../model/face/system.ts";
import { protectionOf, type Admission } from "../core/admission.ts";
import type { Outputs } from "../core/component.ts";
import { Installation, type InstallationArgs } from "../core/installation.ts";
import { register } from "../core/register.ts";
import type { InstallContext } from "../core/install-context.ts";
import type { FaceSecretSettings, FaceSettings } from "./args.ts";
import { FaceBackup } from "./backup.ts";
import { FaceControlPlane } from "./control-plane.ts";
import { FaceEdge } from "./edge.ts";
import { findDroppedKeys, installationKeys } from "./keys.ts";
import { FaceMonitoring } from "./monitoring.ts";
import { FaceNetworkPolicies } from "./network-policies.ts";
import { FaceObjectStore } from "./object-store.ts";
import { FaceOperator } from "./operator.ts";
import { FaceRunners } from "./runners.ts";
import { FaceSecrets } from "./secrets.ts";
import { FaceSleeve } from "./sleeve.ts";
import { workloadArgsOf } from "./workload-args.ts";

/** The keys of the stack config, without `face:`. Any may be an Output. */
export interface FaceInstallationArgs extends InstallationArgs, FaceSettings, FaceSecretSettings {}

interface Values {
  namespace: string;
  url: string;
  controlPlaneEndpoint: string;
  runnerEndpoints: string[];
  adminSecret: string;
}

type Keys = pulumi.Output<string>[];

/**
 * One FACE installation: a namespace, a tenant, a control plane and its runners. It checks its arguments and the rules
 * itself, and an update that breaks one is refused before it changes anything.
 */
export class FaceInstallation extends Installation<FaceConfig, Values, Keys> {
  readonly namespace = this.output("namespace");
  /** The edge's address or, without an edge, the sleeve's inside the cluster. */
  readonly url = this.output("url");
  readonly controlPlaneEndpoint = this.output("controlPlaneEndpoint");
  readonly runnerEndpoints = this.output("runnerEndpoints");
  /** The name of the Secret that holds the admin's `email` and `password`. */
  readonly adminSecret = this.output("adminSecret");

  constructor(name: string, args: FaceInstallationArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:FaceInstallation", face, name, args, opts);
  }

  protected override async judge({ owner, config, found, refuse, secrets }: Admission<FaceConfig>): Promise<Keys> {
    const keys = installationKeys(owner, config, protectionOf(config));
    if (found) refuse(await findDroppedKeys(keys, found, config, secrets.restoredEnvelopeKeys));
    return keys;
  }

  protected createParts(context: InstallContext, config: FaceConfig, keys: Keys): Outputs<Values> {
    const { owner, cluster, annotations } = context;
    const { name } = owner;
    const { namespace, networkPolicies } = config;
    const parts = partsOf(config);

    const systemNamespace = context.createNamespace(parts.podSecurity);
    const secretArgs = { ...parts.secrets, cluster, namespace, values: context.secrets, keys, annotations };
    const secrets = new FaceSecrets(name, secretArgs, { ...context.after(), ...context.protection });
    const policies = buildNetworkPolicies(config, parts);
    const network = networkPolicies && new FaceNetworkPolicies(name, { policies }, context.after());

    const args = workloadArgsOf(config, parts, context.revisions(secrets.values()));
    const after: InstallContext["after"] = (...earlier) => context.after(secrets, network, ...earlier);
    const store = args.store && new FaceObjectStore(name, args.store, after());
    const operator = args.operator && new FaceOperator(name, args.operator, after());
    const client = args.client && register(owner, args.client, context.objectAfter(secrets, network));
    const backup = parts.backup && new FaceBackup(name, parts.backup, after(operator));
    const controlPlane = new FaceControlPlane(name, args.controlPlane, after(store, operator, backup, client));
    const runners = new FaceRunners(name, args.runners, after(controlPlane));
    const sleeve = new FaceSleeve(name, args.sleeve, after(controlPlane));
    const edge = parts.edge && new FaceEdge(name, parts.edge, after(sleeve));
    const monitoring = args.monitoring && new FaceMonitoring(name, args.monitoring, after(operator));
    // These policies come after the clients, so that an ambassador's plain port closes only once nothing dials it.
    const mesh =
      network || policies.length === 0
        ? undefined
        : new FaceNetworkPolicies(name, { policies }, after(runners, sleeve));
    context.record(
      secrets,
      network ?? mesh,
      store,
      operator,
      backup,
      client,
      controlPlane,
      runners,
      sleeve,
      edge,
      monitoring,
    );

    return {
      namespace: systemNamespace.name,
      url: (edge ?? sleeve).url,
      controlPlaneEndpoint: controlPlane.endpoint,
      runnerEndpoints: runners.endpoints,
      adminSecret: adminSecretName(parts.controlPlane.name),
    };
  }
}
