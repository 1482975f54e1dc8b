/** FACE's operator over a client that keeps objects in a Map, with a clock that a test moves. It runs no pod. */
import { KubeError } from "../../lib/kube/client.ts";
import { createCa } from "../../lib/pki/certificates.ts";
import { LEDGER_ANNOTATION } from "../../model/face/database/ledger.ts";
import { buildSource } from "../../model/face/backend/sidecar-programs.ts";
import { reconcileControlPlane, reconcileRunner } from "../../operator/face/reconcile.ts";
import { watchNamespace } from "../../operator/face/view.ts";

export const NAME = "face-control-plane";
const ca = await createCa({ commonName: "mesh", days: 30 });

export class MemoryCluster {
  now = Date.now();
  /** Gives the API server's refusal of a write, if it is to refuse. */
  refuse: (plural: string, object, isDryRun: boolean) => KubeError | false | undefined = () => undefined;
  readonly #objects = new Map<string, Map<string, ReturnType<typeof JSON.parse>>>();
  #serial = 0;

  /** What any pod has logged. */
  log: string[] = [];

  readonly #client = {
    lines: () => this.log,
    get: async ({ plural }, name: string) => this.all(plural).get(name),
    list: async ({ plural }, { labelSelector }) => {
      const [label, value] = labelSelector.split("=");
      return { items: [...this.all(plural).values()].filter(({ metadata }) => metadata.labels?.[label] === value) };
    },
    create: async ({ plural }, object, query?) => this.#write(plural, object, Boolean(query?.dryRun)),
    apply: async ({ plural }, _name, object) => this.#write(plural, object, false),
    delete: async ({ plural }, { metadata }) => this.all(plural).delete(metadata.name),
    replaceFields: async ({ plural }, object, fields) =>
      this.put(plural, { ...object, metadata: { ...object.metadata, annotations: fields["/metadata/annotations"] } }),
    replaceStatus: async ({ plural }, object, status) => this.put(plural, { ...object, status }),
  };

  readonly #watch = ({ plural }) => ({
    collection: { plural },
    get: (name: string) => this.all(plural).get(name),
    values: () => [...this.all(plural).values()],
    note: (object) => object,
    refresh: async () => {},
  });

  readonly #view = watchNamespace(
    { client: this.#client, watch: this.#watch, watchKind: this.#watch, log() {} } as never,
    { inferenceUrl: "http://models" },
    () => new Date(this.now),
  );

  /** A control plane with this spec, whose pod serves. */
  static async serving(spec: object = {}) {
    const cluster = new MemoryCluster();
    cluster.put(
      "configmaps",
      buildSource("keeper", "test", "node:24", () => "the keeper"),
    );
    cluster.putSecret("core-mesh-ca", { MESH_CA_CERT: ca.cert, MESH_CA_KEY: ca.key });
    cluster.putSecret("objectstore-creds", { "access-key": "id", "secret-key": "key" });
    cluster.declare(spec);
    await cluster.reconcile();
    const { template } = cluster.deployment.spec;
    const status = { containerStatuses: [{ name: "face-backend", state: { running: {} }, ready: true }] };
    cluster.put("pods", { ...template, metadata: { ...template.metadata, name: "serving" }, status });
    cluster.deployment.status = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
    for (const claim of cluster.all("persistentvolumeclaims").values()) claim.spec.volumeName = "pv-1";
    await cluster.reconcile();
    return cluster;
  }

  all(plural: string) {
    return this.#objects.get(plural) ?? this.#objects.set(plural, new Map()).get(plural)!;
  }

  put(plural: string, given) {
    const object = JSON.parse(JSON.stringify(given));
    const { name = `${object.metadata.generateName}${this.#serial}` } = object.metadata;
    const { uid = `uid-${this.#serial}` } = this.all(plural).get(name)?.metadata ?? {};
    this.#serial++;
    return this.all(plural)
      .set(name, { ...object, metadata: { ...object.metadata, name, uid } })
      .get(name);
  }

  putSecret(name: string, values: Record<string, string>) {
    const data = Object.fromEntries(Object.entries(values).map(([key, text]) => [key, btoa(text)]));
    return this.put("secrets", { metadata: { name }, data });
  }

  /** Makes the resource, or lays `spec` over its spec as a new generation. */
  declare(spec: object) {
    const { metadata = { name: NAME, generation: 0 }, ...rest } = this.all("controlplanes").get(NAME) ?? {};
    this.put("controlplanes", {
      apiVersion: "runink.org/v1alpha1",
      kind: "ControlPlane",
      ...rest,
      metadata: { ...metadata, generation: metadata.generation + 1 },
      spec: { tenant: "acme", image: "face:1", ...rest.spec, ...spec },
    });
  }

  /** Writes the ledger as the serving pod's keeper would. */
  report(place: object, more = {}) {
    const lease = this.all("leases").get(NAME);
    const run = this.all("pods").get("serving")?.metadata.uid;
    const ledger = { places: { here: { run, hasData: true, volume: "claim", ...place } }, current: "here", ...more };
    lease.metadata.annotations[LEDGER_ANNOTATION] = JSON.stringify(ledger);
    lease.spec = { renewTime: new Date(this.now).toISOString() };
  }

  get deployment() {
    return this.all("deployments").get(NAME);
  }

  get trial() {
    return [...this.all("pods").values()].find(({ metadata }) => metadata.name.startsWith("trial-"));
  }

  /** Gives the Ready condition, and the reasons of the others that hold. */
  async reconcile() {
    await reconcileControlPlane(NAME, this.#view);
    const [ready, ...others] = this.all("controlplanes").get(NAME).status.conditions;
    const warnings = others.filter(({ type }) => !["Degraded", "ImageMutable"].includes(type));
    return { ...ready, warnings: warnings.map(({ reason }) => reason) };
  }

  /** Declares a runner, and gives the reason of its Ready condition. */
  async reconcileRunner(spec: object) {
    const { status } = this.all("faceinstances").get("etl") ?? {};
    const instance = { metadata: { name: "etl" }, spec: { tenant: "acme", image: "face:1", ...spec }, status };
    this.put("faceinstances", { apiVersion: "runink.org/v1alpha1", kind: "FaceInstance", ...instance });
    await reconcileRunner("etl", this.#view);
    return this.all("faceinstances").get("etl").status.conditions[0].reason;
  }

  /** Reconciles, lets any trial end with `status`, and reconciles again. */
  async settle(status: object = { containerStatuses: [{ name: "keeper", state: { terminated: { exitCode: 0 } } }] }) {
    await this.reconcile();
    if (this.trial) this.trial.status = status;
    return this.reconcile();
  }

  #write(plural: string, object, isDryRun: boolean) {
    const refusal = this.refuse(plural, object, isDryRun);
    if (refusal) throw refusal;
    if (isDryRun) return object;
    if (object.stringData) return this.putSecret(object.metadata.name, object.stringData);
    // An apply leaves what others own: a status, a claim's volume, the keeper's half of a Lease.
    const live = this.all(plural).get(object.metadata.name);
    const annotations = { ...live?.metadata.annotations, ...object.metadata.annotations };
    const metadata = { ...object.metadata, annotations };
    return this.put(plural, { ...live, ...object, metadata, spec: { ...live?.spec, ...object.spec } });
  }
}
