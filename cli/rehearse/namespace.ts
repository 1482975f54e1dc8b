/**
 * The namespace of a rehearsal. One Job owns all that holds data, and this process keeps extending its deadline. So
 * Kubernetes removes the copy however the command ends.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { V1HostAlias } from "@kubernetes/client-node";
import { hasStatus, unlessAbsent, type Collection, type KubeObject } from "../../lib/kube/client.ts";
import { retryOnConflict } from "../../lib/kube/conflict.ts";
import { NAMESPACES, PODS } from "../../lib/kube/types.ts";
import { JOBS } from "../../model/face/backup/objects.ts";
import { NAMES } from "../../model/face/contract.ts";
import {
  buildOwner,
  buildIsolationPolicies,
  hostAliasOf,
  withoutResolver,
} from "../../model/face/rehearsal/isolation.ts";
import { idOf, type Manifest } from "../../model/kube/manifest.ts";
import { buildNamespace } from "../../model/kube/objects.ts";
import { valueAt } from "../../model/values/problem.ts";
import type { BackedUp } from "../backup/job.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import { refuse } from "../output/failure.ts";

/** A label whose value is the namespace that this one may hold a copy of. */
const OF_LABEL = "runink.org/rehearsal-of";
/** A label that marks a namespace which a rehearsal has created, and so removes. */
const TEMPORARY_LABEL = "runink.org/temporary";

const LEASE_SECONDS = 90;
const RENEW_MS = 15_000;
const REMOVAL_MS = 180_000;

const POLICIES = { apiVersion: "networking.k8s.io/v1", plural: "networkpolicies" };

export class RehearsalNamespace {
  readonly namespace: string;
  /** The installation that has the copy's config. */
  readonly installation: LiveInstallation;
  readonly #config: BackedUp;
  readonly #jobs: Collection;
  /** The addresses of the Services so far. A pod knows only those that were put before it. */
  readonly #hostAliases = new Map<string, V1HostAlias>();
  #job?: KubeObject;
  #madeAt = 0;
  #renewal?: NodeJS.Timeout;
  #renewing: Promise<unknown> = Promise.resolve();

  constructor(installation: LiveInstallation) {
    this.installation = installation;
    this.#config = installation.config as BackedUp;
    this.namespace = this.#config.namespace;
    this.#jobs = { ...JOBS, namespace: this.namespace };
  }

  /** The command that removes a copy at once. */
  get removal(): string {
    return `kubectl --context ${this.#config.cluster.context} -n ${this.namespace} delete job ${NAMES.rehearsal}`;
  }

  async open(of: string, signal: AbortSignal): Promise<void> {
    const { client } = this.installation;
    await this.#makeNamespace(of, signal);
    await this.#awaitTurn(signal);
    const { job, service } = buildOwner(this.#config, LEASE_SECONDS);
    this.#job = await client.create(this.#jobs, job).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
      refuse(`Another rehearsal is under way in ${this.namespace}.`);
    });
    this.#madeAt = Date.now();
    this.#renewal = setInterval(() => {
      this.#renewing = this.#endIn(LEASE_SECONDS).catch(() => undefined);
    }, RENEW_MS);
    // The policies have no owner, or they would be deleted while FACE's pods are still stopping.
    for (const policy of buildIsolationPolicies(this.#config)) await this.#apply(policy);
    await this.put([service]);
  }

  owned(object: Manifest): Manifest {
    const { name, uid } = this.#job?.metadata ?? {};
    const ownerReferences = [{ apiVersion: JOBS.apiVersion, kind: "Job", name, uid, blockOwnerDeletion: true }];
    const metadata = { ...object.metadata, namespace: this.namespace, ownerReferences };
    return withoutResolver({ ...object, metadata }, [...this.#hostAliases.values()]);
  }

  async put(objects: readonly Manifest[]): Promise<void> {
    for (const object of objects) {
      const applied = await this.#apply(this.owned(object));
      if (object.kind === "Service") this.#hostAliases.set(object.metadata.name, hostAliasOf(applied));
    }
  }

  /** Refuses if another NetworkPolicy allows egress. Policies add up, and some clusters add one to each namespace. */
  async refuseOtherPolicies(): Promise<void> {
    const ours = buildIsolationPolicies(this.#config).map(idOf);
    const { items } = await this.installation.client.list({ ...POLICIES, namespace: this.namespace });
    const other = items.find((policy) => !ours.includes(idOf(policy)) && valueAt(policy, ["spec", "egress", 0]));
    if (other)
      refuse(`${idOf(other)} in ${this.namespace} may let the copy reach others. Keep it out of that namespace.`);
  }

  async keep(seconds: number): Promise<void> {
    clearInterval(this.#renewal);
    await this.#renewing;
    await this.#endIn(seconds);
  }

  /** Removes this run's copy, and waits until it is gone. It leaves the copy of another run alone. */
  async remove(): Promise<void> {
    if (!this.#job) return;
    const { client } = this.installation;
    const end = Date.now() + REMOVAL_MS;
    await this.keep(-Infinity);
    const isLeft = async (): Promise<boolean> => {
      const job = await client.get(this.#jobs, NAMES.rehearsal);
      if (job) return job.metadata.uid === this.#job?.metadata.uid;
      return (await client.list({ ...PODS, namespace: this.namespace })).items.length > 0;
    };
    while (await isLeft()) {
      if (Date.now() > end) throw new Error("it has not gone in three minutes");
      await sleep(500);
    }
    const namespace = await client.get(NAMESPACES, this.namespace);
    if (namespace?.metadata.labels?.[TEMPORARY_LABEL] && !(await client.get(this.#jobs, NAMES.rehearsal)))
      await client.delete(NAMESPACES, namespace);
  }

  async #apply(object: Manifest): Promise<KubeObject> {
    const type = await this.installation.typeOf(object.apiVersion, object.kind);
    if (!type) throw new Error(`The cluster does not serve ${object.kind}.`);
    return this.installation.client.apply({ ...type, namespace: this.namespace }, object.metadata.name, object);
  }

  async #endIn(seconds: number): Promise<void> {
    const { client } = this.installation;
    const deadline = Math.max(1, Math.ceil((Date.now() - this.#madeAt) / 1000 + seconds));
    await retryOnConflict(async () => {
      const job = await client.get(this.#jobs, NAMES.rehearsal);
      if (job && job.metadata.uid === this.#job?.metadata.uid)
        await client.replaceFields(this.#jobs, job, { "/spec/activeDeadlineSeconds": deadline });
    }).catch(unlessAbsent);
  }

  async #makeNamespace(of: string, signal: AbortSignal): Promise<void> {
    const { client } = this.installation;
    for (const end = Date.now() + REMOVAL_MS; Date.now() < end;) {
      const found = await client.get(NAMESPACES, this.namespace);
      if (found && found.metadata.labels?.[OF_LABEL] !== of)
        refuse(`The namespace ${this.namespace} is someone else's: it lacks the label ${OF_LABEL}=${of}.`);
      if (found?.metadata.deletionTimestamp) {
        await sleep(1000, undefined, { signal });
        continue;
      }
      const labels = { ...this.#config.namespaceLabels, [OF_LABEL]: of, [TEMPORARY_LABEL]: "true" };
      if (!found) await client.create(NAMESPACES, buildNamespace(this.namespace, "restricted", labels));
      return;
    }
    refuse(`The namespace ${this.namespace} of an earlier rehearsal is still being deleted.`);
  }

  /** Waits for a killed command's copy to expire. It refuses if a copy is kept, or is in use by another run. */
  async #awaitTurn(signal: AbortSignal): Promise<void> {
    for (let first: number | undefined, end = Date.now() + 2 * REMOVAL_MS; ;) {
      const job = await this.installation.get(this.#jobs, NAMES.rehearsal);
      if (!job) return;
      const seconds = Number(valueAt(job, ["spec", "activeDeadlineSeconds"]));
      const endsAt = new Date(Date.parse(job.metadata.creationTimestamp ?? "") + seconds * 1000);
      const isKept = endsAt.getTime() > Date.now() + 2 * LEASE_SECONDS * 1000 && !job.metadata.deletionTimestamp;
      if (isKept) refuse(`An earlier copy is kept until ${endsAt.toISOString()}. To remove it now: ${this.removal}`);
      if (seconds > (first ??= seconds)) refuse(`Another rehearsal is under way in ${this.namespace}.`);
      if (Date.now() > end) refuse(`An earlier copy in ${this.namespace} does not go. See whether its node is down.`);
      await sleep(1000, undefined, { signal });
    }
  }
}
