/** Gives an admitted system's parts their options and order: the namespace comes first, and the record last. */
import { bundleOwnProgram } from "../../lib/programs.ts";
import { buildExternalSecrets } from "../../model/config/external-secrets.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import type { PodSecurity } from "../../model/kube/objects.ts";
import { withHouseRulesOf } from "../../model/plan/house.ts";
import { acceptedDigestsOf, buildRecord, readRecord, recordDataOf, releaseDataOf } from "../../model/plan/record.ts";
import { planStack, releaseOf } from "../../model/stack/stack.ts";
import type { Cluster } from "../cluster.ts";
import type { Crds } from "../crds.ts";
import { FaceNamespace } from "../namespace.ts";
import { protectionOf, type Admission } from "./admission.ts";
import { markApplied } from "./applied.ts";
import { STATE_ANNOTATION } from "./guards.ts";
import { WAIT_ANNOTATION } from "./operated.ts";
import { register, type Owner, type RegisterOptions } from "./register.ts";
import { revisionsOf, type Revisions, type SecretValues } from "./revisions.ts";
import type * as pulumi from "@pulumi/pulumi";
import { letSidecarsWait } from "./waiting-sidecars.ts";

/** The timestamp that the records of all systems share, so that they show as one release. */
const STARTED = new Date();

/** The resources of some parts. A part that is switched off is undefined. */
type Parts = (pulumi.Resource | undefined)[];

export class InstallContext {
  readonly owner: Owner;
  readonly cluster: Cluster;
  /** The secret settings, as they were given. */
  readonly secrets: Admission["secrets"];
  /** The annotations for every Secret that the stack makes. They mark the Secret as this state's own. */
  readonly annotations: Record<string, pulumi.Input<string>>;
  /** The options for a resource that holds keys: it is protected outside dev. */
  readonly protection: { protect?: true };
  readonly #admission: Admission;
  readonly #prerequisites: Parts;
  readonly #applyHouseRules: pulumi.ResourceTransformation = ({ props, opts }) => ({
    props: withHouseRulesOf(props as Manifest, this.#admission.system, this.#admission.config.pods),
    opts,
  });

  constructor(admission: Admission, crds: Crds | undefined) {
    ({ owner: this.owner, cluster: this.cluster, secrets: this.secrets } = admission);
    this.annotations = { [STATE_ANNOTATION]: admission.stateId };
    this.protection = protectionOf(admission.config);
    this.#admission = admission;
    this.#prerequisites = [crds];
  }

  /** Creates the namespace and its ExternalSecrets, which every part then depends on. Call it first. */
  createNamespace(podSecurity: PodSecurity): FaceNamespace {
    const { parent, name } = this.owner;
    const options = { parent, ...this.protection, providers: [this.cluster.provider] };
    const { config, systemNamespace } = this.#admission;
    const args = { name: systemNamespace.namespace, podSecurity, labels: config.namespaceLabels };
    const namespace = new FaceNamespace(name, args, options);
    this.#prerequisites.push(namespace);
    const waiting = {
      annotations: { [WAIT_ANNOTATION]: "condition=Ready" },
      timeoutSeconds: config.readyTimeoutSeconds,
    };
    this.#prerequisites.push(
      ...buildExternalSecrets(systemNamespace.namespace, systemNamespace.externalSecrets).map((object) =>
        register(this.owner, object, { ...this.objectAfter(), ...waiting }),
      ),
    );
    return namespace;
  }

  /** The options of a part that comes after the namespace, the CRDs and `earlier`. */
  after(...earlier: Parts): pulumi.ComponentResourceOptions {
    const dependsOn = [...this.#prerequisites, ...earlier].filter((resource) => resource !== undefined);
    const { found } = this.#admission;
    const transformations = [this.#applyHouseRules, letSidecarsWait(found, STARTED), markApplied(found)];
    return { parent: this.owner.parent, providers: [this.cluster.provider], dependsOn, transformations };
  }

  /** The options of an object outside any part that comes after the namespace, the CRDs and `earlier`. */
  objectAfter(...earlier: Parts): RegisterOptions {
    const { dependsOn, transformations } = this.after(...earlier);
    return { provider: this.cluster.provider, dependsOn, transformations };
  }

  /** Gives the hashes that restart a pod when it changes. `values` are those of the Secrets that the stack makes. */
  revisions(values: SecretValues | Promise<SecretValues>): Revisions {
    const { config, salt } = this.#admission;
    return revisionsOf(planStack(config, { bundle: bundleOwnProgram }), values, salt);
  }

  /** Registers the record. Call it last, with every other part of the system. */
  record(...parts: Parts): void {
    const { systemNamespace, plan, config, found } = this.#admission;
    const { namespace } = systemNamespace;
    const deployed = found?.record && readRecord(found.record);
    const release = releaseDataOf(releaseOf(config), deployed, STARTED);
    const acceptedDigests = acceptedDigestsOf(plan, deployed);
    const record = buildRecord(namespace, { ...recordDataOf(plan, namespace), ...release, acceptedDigests });
    register(this.owner, record, { ...this.objectAfter(...parts), ...this.protection, annotations: this.annotations });
  }
}
