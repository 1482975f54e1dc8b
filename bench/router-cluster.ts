/** Tenants in memory, in place of the API server and DNS, so that a real router can run on loopback. */
import type { LookupFunction } from "node:net";
import { KubeError, type Collection, type KubeClient, type KubeObject } from "../lib/kube/client.ts";
import type { LiveDeployment } from "../lib/kube/rollout.ts";
import { DEPLOYMENTS } from "../lib/kube/types.ts";
import { WatchCache } from "../lib/kube/watch-cache.ts";
import { LAST_SEEN_AT } from "../model/tenant-runtime/contract.ts";
import { buildTenantDeployment, buildTenantService, type Tenant } from "../model/tenant-runtime/tenant.ts";
import { readTenantPod } from "../model/tenant-runtime/variables.ts";
import { Directory, type Fields } from "../services/tenant-controller/directory.ts";

export const LOOPBACK = "127.0.0.1";

export class MemoryCluster {
  readonly directory: Directory;
  readonly deployments = new Map<string, LiveDeployment>();
  readonly services = new Map<string, object>();
  /** It is never started, and only takes in what it is given. */
  readonly #cache = new WatchCache<LiveDeployment>({} as KubeClient, DEPLOYMENTS, { watchSeconds: 1, onError() {} });
  #version = 0;

  constructor(now: () => number = Date.now) {
    this.directory = new Directory(this, this.#cache, now);
  }

  readonly lookup: LookupFunction = (_host, { all }, answer) =>
    setImmediate(answer, null, all ? [{ address: LOOPBACK, family: 4 }] : LOOPBACK, 4);

  /** Unless `watched`, the directory does not hear of it. */
  put(tenant: Tenant, { replicas = 1, seen = this.directory.now(), watched = true } = {}): void {
    const pod = readTenantPod({});
    const { metadata, spec, ...type } = buildTenantDeployment(tenant, pod);
    const annotations = { ...metadata.annotations, [LAST_SEEN_AT]: new Date(seen).toISOString() };
    const deployment = this.#store({
      ...type,
      metadata: { ...metadata, annotations, uid: tenant.id, resourceVersion: "" },
      spec: { ...spec, replicas },
      status: { readyReplicas: replicas },
    });
    this.services.set(metadata.name, { ...buildTenantService(tenant, pod), spec: { clusterIPs: [LOOPBACK] } });
    if (watched) this.#cache.note(deployment);
  }

  get<T>({ plural }: Collection, name: string): Promise<T | undefined> {
    return Promise.resolve((plural === "services" ? this.services : this.deployments).get(name) as T | undefined);
  }

  /** It sets annotations, which is all that a router writes. */
  replaceFields(_collection: Collection, { metadata }: KubeObject, fields: Fields): Promise<KubeObject> {
    const live = this.deployments.get(metadata.name);
    if (live?.metadata.resourceVersion !== metadata.resourceVersion) return Promise.reject(new KubeError(409, "stale"));
    const annotations = { ...metadata.annotations };
    for (const [path, value] of Object.entries(fields))
      annotations[path.replace("/metadata/annotations/", "").replaceAll("~1", "/")] = value as string;
    return Promise.resolve(this.#store({ ...live, metadata: { ...metadata, annotations } }));
  }

  #store(deployment: LiveDeployment): LiveDeployment {
    const stored = { ...deployment, metadata: { ...deployment.metadata, resourceVersion: String(++this.#version) } };
    this.deployments.set(stored.metadata.name, stored);
    return stored;
  }
}
