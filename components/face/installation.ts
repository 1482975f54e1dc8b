import * as pulumi from "@pulumi/pulumi";
import * as random from "@pulumi/random";
import type * as z from "zod";
import { bundleOwnProgram } from "../lib/programs.ts";
import type { baseSettings } from "../model/config/base.ts";
import { ENCRYPTED, SECRET_SETTINGS } from "../model/config/parse.ts";
import { digestOf } from "../model/digest.ts";
import type { faceSettings } from "../model/face/config.ts";
import { adminSecretName } from "../model/face/contract.ts";
import { buildNetworkPolicies } from "../model/face/network-policies.ts";
import { partsOf } from "../model/face/parts.ts";
import { chooseSecretSources } from "../model/face/secrets.ts";
import { UNKNOWN } from "../model/manifest.ts";
import type { Plan } from "../model/plan.ts";
import { buildRecord, readRecord, recordDataOf, releaseDataOf } from "../model/record.ts";
import { planStack, type StackConfig } from "../model/systems.ts";
import {
  enforceRules,
  enforceSecretsAreSafe,
  existingSecretsOf,
  observe,
  STATE_ANNOTATION,
  type Observed,
} from "./admission.ts";
import type { Cluster } from "./cluster.ts";
import type { FaceCrds } from "./crds.ts";
import { valueIfKnown } from "./engine.ts";
import { FaceNamespace } from "./namespace.ts";
import { FaceNetworkPolicies } from "./network-policies.ts";
import { register } from "./register.ts";
import { revisionsOf } from "./revisions.ts";
import { FaceSecrets, type SecretInputs } from "./secrets.ts";
import { parseOrRefuse } from "./stack-config.ts";
import { createWorkloads, type Images } from "./workloads.ts";

type Settings = z.input<z.ZodObject<typeof baseSettings & typeof faceSettings>>;

/** The keys of the stack config, without `face:`. Images and secrets may be Outputs. */
export interface FaceInstallationArgs extends Omit<Settings, "cluster" | "crds" | "images">, SecretInputs {
  cluster: Cluster;
  /** Leave it out when another stack owns the CRDs. */
  crds?: FaceCrds;
  images: Images;
}

/**
 * One FACE installation: a namespace, a tenant, a control plane and its runners. It checks its arguments and the rules
 * itself, and an update that breaks one is refused before anything changes.
 */
export class FaceInstallation extends pulumi.ComponentResource {
  readonly namespace: pulumi.Output<string>;
  /** The edge's address or, without an edge, the sleeve's inside the cluster. */
  readonly url: pulumi.Output<string>;
  readonly controlPlaneEndpoint: pulumi.Output<string>;
  readonly runnerEndpoints: pulumi.Output<string[]>;
  /** The name of the Secret that holds the admin's `email` and `password`. */
  readonly adminSecret: pulumi.Output<string>;

  constructor(name: string, args: FaceInstallationArgs, opts?: pulumi.ComponentResourceOptions) {
    const config = configOf(args);
    super("face:index:FaceInstallation", name, {}, opts);
    const { cluster, images } = args;
    const parts = partsOf(config);
    const protection = config.environment === "dev" ? {} : { protect: true };
    const guarded = { parent: this, providers: [cluster.provider], ...protection };

    const managed = Object.keys(chooseSecretSources(parts.secrets));
    const observed = observe(cluster, config.namespace, [...managed, ...config.existingSecrets]);
    const lawful = Promise.all([observed, valueIfKnown(images.backend), valueIfKnown(images.frontend)]).then(
      async ([found, backend = UNKNOWN, frontend = UNKNOWN]): Promise<Plan> => {
        const existingSecrets = existingSecretsOf(config, found);
        const plan = planStack({ ...config, images: { backend, frontend } }, { existingSecrets });
        await enforceRules(plan);
        return plan;
      },
    );
    const after = (gate: Promise<unknown>): Promise<pulumi.Resource[]> => gate.then(() => []);
    // The providers wait for `admitted`, so neither this component nor the salt may name them.
    const salt = new random.RandomBytes(
      `${name}/salt`,
      { length: 32 },
      { parent: this, ...protection, dependsOn: after(lawful) },
    ).hex;
    const stateId = pulumi.unsecret(salt.apply((value) => digestOf(value)));
    const admitted = Promise.all([observed, valueIfKnown(stateId), lawful]).then(([found, id]) => {
      if (found) enforceSecretsAreSafe(config, managed, found, id);
    });
    cluster.holdUntil(admitted);

    const annotations = { [STATE_ANNOTATION]: stateId };
    const namespaceArgs = { name: config.namespace, podSecurity: parts.podSecurity };
    const namespace = new FaceNamespace(name, namespaceArgs, { ...guarded, dependsOn: after(admitted) });
    const values = Object.fromEntries(Object.entries(args).filter(([key]) => config.givenSecrets.includes(key)));
    const secretArgs = { ...parts.secrets, cluster, namespace: config.namespace, values, annotations };
    const secrets = new FaceSecrets(name, secretArgs, { ...guarded, dependsOn: namespace });

    const revisions = revisionsOf(planStack(config, { bundle: bundleOwnProgram }), secrets.values, salt);
    const policies = config.networkPolicies && buildNetworkPolicies(config.namespace, config.networkPolicies, parts);
    const network =
      policies &&
      new FaceNetworkPolicies(
        name,
        { policies },
        { parent: this, providers: [cluster.provider], dependsOn: namespace },
      );
    const first = [namespace, secrets, network, args.crds].filter((resource) => resource !== undefined);
    const workloads = createWorkloads(
      { parent: this, name },
      { config, parts, images, revisions, provider: cluster.provider, dependsOn: first },
    );

    const record = buildRecord(config.namespace, recordInputs(lawful, observed, images));
    register({ parent: this, name }, record, {
      ...protection,
      provider: cluster.provider,
      annotations,
      dependsOn: [...first, ...workloads.all],
    });

    this.namespace = namespace.name;
    this.url = workloads.url;
    this.controlPlaneEndpoint = workloads.controlPlaneEndpoint;
    this.runnerEndpoints = workloads.runnerEndpoints;
    this.adminSecret = pulumi.output(adminSecretName(parts.controlPlane.name));
    const { url, controlPlaneEndpoint, runnerEndpoints, adminSecret } = this;
    this.registerOutputs({ namespace: this.namespace, url, controlPlaneEndpoint, runnerEndpoints, adminSecret });
  }
}

/** Checks the arguments as the stack config is checked. */
function configOf({ cluster, crds, images, ...settings }: FaceInstallationArgs): StackConfig {
  const plain = (image: unknown): unknown => (typeof image === "object" ? UNKNOWN : image);
  const masked = Object.entries<unknown>(settings)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]): [string, unknown] => [key, SECRET_SETTINGS.has(key) ? ENCRYPTED : value]);
  return parseOrRefuse({
    ...Object.fromEntries(masked),
    cluster: cluster.config,
    crds: crds !== undefined,
    images: Object.fromEntries(Object.entries(images).map(([key, image]) => [key, plain(image)])),
  });
}

/** Only what follows from the images can be unknown in a preview, so the policy pack can always read the rest. */
async function recordInputs(
  plan: Promise<Plan>,
  observed: Promise<Observed | undefined>,
  images: Images,
): Promise<object> {
  const { record } = (await observed) ?? {};
  const own = pulumi
    .output(images)
    .apply((release) => releaseDataOf({ ...release }, record && readRecord(record), new Date()));
  return { ...recordDataOf(await plan), release: own.release, since: own.since, previousRelease: own.previousRelease };
}
