/** A stand-in for the API server, in memory, with its resource versions and its label selectors. */
import { KubeError, type KubeClient } from "../../../lib/kube/client.ts";

export class MemoryApi {
  readonly #objects = new Map<string, Map<string, ReturnType<typeof JSON.parse>>>();
  #serial = 0;
  onEvict: (pod) => Promise<void> = async () => {};

  all(plural: string) {
    return this.#objects.get(plural) ?? this.#objects.set(plural, new Map()).get(plural)!;
  }

  put(plural: string, object) {
    const { name } = object.metadata;
    const { uid = `uid-${++this.#serial}` } = this.all(plural).get(name)?.metadata ?? object.metadata;
    const metadata = { ...object.metadata, uid, resourceVersion: String(++this.#serial) };
    return this.all(plural)
      .set(name, JSON.parse(JSON.stringify({ ...object, metadata })))
      .get(name);
  }

  /** `request` is awaited before each request, and rejects to fail it. */
  connect(request: () => Promise<unknown> = async () => {}) {
    const refuseStale = (plural: string, { name, resourceVersion }) => {
      if (resourceVersion && this.all(plural).get(name)?.metadata.resourceVersion !== resourceVersion)
        throw new KubeError(409, "the object has been modified");
    };
    const calls = {
      get: ({ plural }, name: string) => this.all(plural).get(name),
      list: ({ plural }, { labelSelector = "" } = {}) => {
        const [label = "", value] = labelSelector.split("=");
        return { items: [...this.all(plural).values()].filter(({ metadata }) => metadata.labels?.[label] === value) };
      },
      create: ({ plural }, object) => this.put(plural, object),
      delete: ({ plural }, { metadata }) => this.all(plural).delete(metadata.name),
      evict: (pod) => this.onEvict(pod),
      apply: ({ plural }, name: string, object) => {
        refuseStale(plural, object.metadata);
        const annotations = { ...this.all(plural).get(name)?.metadata.annotations, ...object.metadata.annotations };
        return this.put(plural, { ...object, metadata: { ...object.metadata, annotations } });
      },
      replaceFields: ({ plural }, object, fields) => {
        refuseStale(plural, object.metadata);
        const metadata = { ...object.metadata, annotations: fields["/metadata/annotations"] };
        return this.put(plural, { ...object, metadata, spec: fields["/spec"] ?? object.spec });
      },
    };
    const gated = Object.entries(calls).map(([name, call]) => [
      name,
      (...args) => request().then(() => (call as (...args) => unknown)(...args)),
    ]);
    return Object.fromEntries(gated) as KubeClient;
  }
}
