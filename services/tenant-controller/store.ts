/** Writes a tenant's Deployment and Service. Its callers see to it that one tenant has one writer at a time. */
import { status } from "@grpc/grpc-js";
import { StatusError } from "../../lib/grpc/service.ts";
import { hasStatus, type Collection, type KubeClient } from "../../lib/kube/client.ts";
import { readRollout, TEMPLATE_ANNOTATION, type LiveDeployment, type LivePod } from "../../lib/kube/rollout.ts";
import { CONFIG_MAPS, DEPLOYMENTS, PODS, SERVICES } from "../../lib/kube/types.ts";
import { covers } from "../../model/kube/covers.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import { adoptionOf, referenceTo } from "../../model/tenant-runtime/anchor.ts";
import { LAST_SEEN_AT, NAMES, TENANT_ID } from "../../model/tenant-runtime/contract.ts";
import type { ControllerSettings } from "../../model/tenant-runtime/variables.ts";
import { digestOf } from "../../model/values/digest.ts";
import type { Directory, Fields, Listing } from "./directory.ts";
import { KeyedMutex } from "./turns.ts";
import * as model from "../../model/tenant-runtime/tenant.ts";

export class Store {
  readonly #client: KubeClient;
  readonly #directory: Directory;
  readonly #settings: ControllerSettings;
  readonly #deployments: Collection;
  readonly #services: Collection;
  readonly #turns = new KeyedMutex();

  constructor(client: KubeClient, directory: Directory, settings: ControllerSettings) {
    this.#client = client;
    this.#directory = directory;
    this.#settings = settings;
    this.#deployments = { ...DEPLOYMENTS, namespace: settings.namespace };
    this.#services = { ...SERVICES, namespace: settings.namespace };
  }

  /** Creating the Deployment is what claims a name. Tenants are created one at a time, so that the cap is exact. */
  create(id: string): Promise<Listing> {
    return this.#turns.take("create", async () => {
      const listings = this.#directory.all();
      const { maxTenants } = this.#settings;
      if (listings.length >= maxTenants) {
        const message = `There are ${listings.length} tenants, and the cap is ${maxTenants}. Raise lifecycle.maxTenants.`;
        throw new StatusError(status.RESOURCE_EXHAUSTED, message);
      }
      const taken = new Set(listings.map(({ short }) => short));
      const shortIds = model.shortIdsFor(id);
      for (;;) {
        const short = shortIds.next().value;
        const listing = taken.has(short) ? undefined : await this.#claim({ id, short });
        if (listing) return listing;
      }
    });
  }

  /** Makes the anchor the owner of a tenant that something else has created. */
  async adopt({ id, deployment }: Listing): Promise<void> {
    if (deployment.metadata.ownerReferences?.some(({ name }) => name === NAMES.anchor)) return;
    const reference = await this.#anchor();
    await this.#directory.change(id, (current) => adoptionOf(current.deployment, reference));
  }

  /** The fields that bring a tenant's pod up to the current settings, or undefined if it has them. */
  templateUpdate(listing: Listing): Fields | undefined {
    const { metadata, spec } = this.#build(listing).spec.template;
    const { template, selector } = listing.deployment.spec;
    const current = template.metadata?.annotations?.[TEMPLATE_ANNOTATION];
    if (current === metadata.annotations?.[TEMPLATE_ANNOTATION]) return undefined;
    // A selector cannot change, and another controller may have made this one.
    const labels = { ...metadata.labels, ...selector.matchLabels };
    return { "/spec/template": { metadata: { ...metadata, labels }, spec } };
  }

  /** The Deployment owns the Service, so that deleting a tenant by hand takes one command. */
  async ensureService(listing: Listing): Promise<void> {
    const { id, name, deployment } = listing;
    const service = model.buildTenantService(listing, this.#settings.pod);
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "Deployment", name, uid: deployment.metadata.uid }];
    const wanted = { ...service, metadata: { ...service.metadata, ownerReferences } };
    const live = await this.#client.get(this.#services, name);
    if (live && model.tenantOf(live.metadata)?.id !== id)
      throw new StatusError(status.FAILED_PRECONDITION, `The Service ${name} is not this tenant's. Delete it.`);
    if (!covers(live, wanted)) await this.#client.apply(this.#services, name, wanted);
  }

  /** The Service goes first, so that a name is never free while something still answers to it. */
  async remove({ id, name, deployment }: Listing): Promise<void> {
    const service = await this.#client.get(this.#services, name);
    if (service && model.tenantOf(service.metadata)?.id === id) await this.#client.delete(this.#services, service);
    await this.#client.delete(this.#deployments, deployment);
  }

  /** What keeps a tenant's pod from being ready. */
  async diagnose({ id, deployment }: Listing): Promise<string> {
    const pods = { ...PODS, namespace: this.#settings.namespace };
    const { items } = await this.#client.list<LivePod>(pods, { labelSelector: `${TENANT_ID}=${id}` });
    const rollout = readRollout(deployment, items, new Date(this.#directory.now()));
    return rollout.state === "complete" ? "" : rollout.message;
  }

  /** Creates the tenant's Deployment. It gives undefined if another object has the name. */
  async #claim(tenant: model.Tenant): Promise<Listing | undefined> {
    const name = model.tenantName(tenant.short);
    const service = await this.#client.get(this.#services, name);
    if (service && model.tenantOf(service.metadata)?.id !== tenant.id) return undefined;
    const wanted = this.#build(tenant);
    const annotations = {
      ...wanted.metadata.annotations,
      [LAST_SEEN_AT]: new Date(this.#directory.now()).toISOString(),
    };
    const ownerReferences = [await this.#anchor()];
    const live = await this.#client
      .create(this.#deployments, { ...wanted, metadata: { ...wanted.metadata, annotations, ownerReferences } })
      .catch((error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
        // The Deployment may be this tenant's own, from a write whose answer was lost.
        return this.#client.get(this.#deployments, name);
      });
    return this.#directory.note(tenant.id, live as LiveDeployment | undefined);
  }

  /** The anchor is read afresh, so that no tenant starts while the runtime is being deleted. */
  async #anchor(): Promise<{ uid: string }> {
    return referenceTo(await this.#client.get({ ...CONFIG_MAPS, namespace: this.#settings.namespace }, NAMES.anchor));
  }

  #build(tenant: model.Tenant): Deployment {
    const deployment = model.buildTenantDeployment(tenant, this.#settings.pod);
    const { template } = deployment.spec;
    template.metadata.annotations = { ...template.metadata.annotations, [TEMPLATE_ANNOTATION]: digestOf(template) };
    return deployment;
  }
}
