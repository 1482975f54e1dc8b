/**
 * A stand-in for a cluster and for the Pulumi engine, in memory, under facectl's own commands and real stack files.
 * An update applies the Plan and gives each workload a pod at once. A pod does not start with the image BROKEN or the
 * variable BREAK.
 */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { LiveInstallation } from "../../cli/cluster/live-installation.ts";
import type { Session } from "../../cli/cluster/session.ts";
import { KubeError } from "../../lib/kube/client.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { keyOf } from "../../model/kube/manifest.ts";
import { buildSecretOutline } from "../../model/kube/objects.ts";
import { judge } from "../../model/plan/judge.ts";
import { isRecordObject, readRecord, releaseDataOf } from "../../model/plan/record.ts";
import { rulesOf } from "../../model/plan/rules/shared.ts";
import { withSidecarsOf } from "../../model/pod/sidecars.ts";
import { merge } from "../../model/stack/layers.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { planStack } from "../../model/stack/stack.ts";
import { canonicalJson, digestOf } from "../../model/values/digest.ts";
import { parse } from "./stacks.ts";

export const imageOf = (name: string, version: number) =>
  `registry.example.com/${name}:${version}@sha256:${String(version).repeat(64)}`;
export const BROKEN = 9;

const pluralOf = (kind: string) => `${kind.toLowerCase()}s`;

export class MemoryStacks {
  readonly directory = mkdtempSync(join(tmpdir(), "face-memory-"));
  said: string[] = [];
  /** What a pod answers through its kubelet. */
  answer: object = { status: 200 };
  /** What the user types, if there is a terminal. */
  typed?: string;
  readonly absentSecrets = new Set<string>();
  readonly #objects = new Map<string, ReturnType<typeof JSON.parse>>();
  readonly #states = new Map<string, { objects: Map<string, object>; last?: object; history: object[] }>();

  /** An error that the stand-in for the program gives in each preview. */
  refusal: string | undefined;

  readonly session = {
    directory: this.directory,
    say: (text) => void this.said.push(text),
    print: (text) => void this.said.push(text),
    notices: [],
    interrupted: new AbortController().signal,
    ask: async () => this.typed,
    pause: async () => {},
    connect: async (config) =>
      Object.assign(new LiveInstallation(config, this.#client as never), { ask: async () => this.answer }),
    engine: (stack) => ({
      preview: async ({ stackFile }) => this.#preview(stack, String(stackFile)),
      up: async ({ onEvent, message }) => {
        onEvent({});
        const run = this.update(stack);
        this.#log(stack, "update", run.ok, message);
        return run;
      },
      annotate: async (message) => this.#log(stack, "refresh", true, message),
      history: async () => this.#stateOf(stack).history,
      lastUpdate: async () => this.#stateOf(stack).last,
      state: async () => ({}),
    }),
  } as unknown as Session;

  readonly #client = {
    connection: {},
    get: async ({ plural, namespace }, name: string) => this.get(plural, namespace, name),
    listIfServed: async ({ plural, namespace }) => this.all(plural, namespace),
    list: async ({ plural, namespace }, { labelSelector }) => ({
      items: this.all(plural, namespace).filter(({ metadata }) => metadata.labels?.[labelSelector]),
    }),
    create: async ({ plural, namespace }, object, query?) => {
      if (query?.dryRun) return object;
      if (this.get(plural, namespace, object.metadata.name)) throw new KubeError(409, "it exists");
      return this.put({ ...object, kind: "ConfigMap", metadata: { ...object.metadata, namespace } });
    },
    apply: async (_collection, _name, object) => object,
    delete: async (_collection, object) => this.delete(object),
    replaceFields: async (_collection, { metadata }, fields) =>
      (metadata.annotations = fields["/metadata/annotations"]),
    // A custom kind is served only once an update has made the first of it.
    discover: async (apiVersion: string) => {
      const isServed =
        !apiVersion.includes("runink") ||
        [...this.#objects.values()].some((object) => object.apiVersion === apiVersion);
      return { get: (kind: string) => (isServed ? pluralOf(kind) : undefined) };
    },
    async *lines() {},
    close() {},
  };

  /** A stack of FACE in the namespace of its name. */
  add(stack: string, settings: object = {}) {
    const all = {
      environment: "dev",
      cluster: { context: "memory" },
      namespace: stack,
      tenant: "acme",
      crds: false,
      images: { backend: imageOf("backend", 1), frontend: imageOf("frontend", 1) },
      inferenceUrl: "http://models",
      existingSecrets: ["core-mesh-ca"],
      runners: { etl: {} },
      ...settings,
    };
    const config = Object.entries(all).flatMap(([key, value]) => (value === undefined ? [] : [[`face:${key}`, value]]));
    this.write(stack, stringify({ config: Object.fromEntries(config) }, { lineWidth: 0 }));
  }

  read = (stack: string) => readFileSync(join(this.directory, `Pulumi.${stack}.yaml`), "utf8");
  write = (stack: string, text: string) => writeFileSync(join(this.directory, `Pulumi.${stack}.yaml`), text);
  configOf = (stack: string, text = this.read(stack)) => {
    const { extends: files = [], ...settings } = readStackFile(text).raw;
    const shared = (files as string[]).map(
      (file) => readStackFile(readFileSync(join(this.directory, file), "utf8")).raw,
    );
    return parse([...shared, settings].reduce(merge)).config;
  };
  remove = () => rmSync(this.directory, { recursive: true });

  get = (plural: string, namespace: string, name: string) => this.#objects.get(`${plural}/${namespace}/${name}`);
  all = (plural: string, namespace: string) =>
    [...this.#objects].flatMap(([key, object]) => (key.startsWith(`${plural}/${namespace}/`) ? [object] : []));
  delete = ({ kind, metadata }) => this.#objects.delete(`${pluralOf(kind)}/${metadata.namespace}/${metadata.name}`);

  put(object) {
    const { kind, metadata } = object;
    const managedFields = [{ manager: "pulumi-kubernetes" }];
    const stored = JSON.parse(
      JSON.stringify({ ...object, metadata: { uid: keyOf(object), managedFields, ...metadata } }),
    );
    this.#objects.set(`${pluralOf(kind)}/${metadata.namespace}/${metadata.name}`, stored);
    return stored;
  }

  /** Gives a Deployment its ReplicaSet and its pod, which stays if its template does. Says whether that is Ready. */
  run(desired): boolean {
    // As the operator does, it keeps a pod that would get only new sidecars.
    const live = this.get("deployments", desired.metadata.namespace, desired.metadata.name)?.spec;
    const kept = withSidecarsOf(desired, live?.template.spec);
    const deployment = live?.replicas && canonicalJson(kept.spec) === canonicalJson(live) ? kept : desired;
    const { metadata, spec } = deployment;
    const { name, namespace } = metadata;
    const text = canonicalJson(spec.template);
    // The operator copies the programs that its pods mount.
    for (const { configMap } of spec.template.spec.volumes ?? [])
      if (configMap && !this.get("configmaps", namespace, configMap.name))
        this.put({ kind: "ConfigMap", metadata: { name: configMap.name, namespace } });
    const isReady = !text.includes(`:${BROKEN}@`) && !text.includes('"BREAK"');
    const annotations = { "deployment.kubernetes.io/revision": digestOf(text) };
    const counts = {
      replicas: spec.replicas,
      updatedReplicas: spec.replicas,
      availableReplicas: isReady ? spec.replicas : 0,
    };
    const { uid } = this.put({ ...deployment, metadata: { ...metadata, annotations }, status: counts }).metadata;
    const set = { name, namespace, uid: `${uid}/${digestOf(text)}`, annotations, ownerReferences: [{ uid }] };
    this.put({ kind: "ReplicaSet", metadata: set });

    const podName = (index: number) => `${name}-${digestOf(text)}-${index}`;
    const wanted = Array.from({ length: spec.replicas }, (_own, index) => podName(index));
    for (const pod of this.all("pods", namespace))
      if (pod.metadata.ownerReferences[0].uid.startsWith(uid + "/") && !wanted.includes(pod.metadata.name))
        this.delete(pod);
    const conditions = [{ type: "Ready", status: isReady ? "True" : "False", lastTransitionTime: new Date() }];
    const state = isReady ? {} : { waiting: { reason: "ImagePullBackOff" } };
    const containerStatuses = spec.template.spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: image,
      state,
    }));
    for (const podName of wanted.filter((candidate) => !this.get("pods", namespace, candidate))) {
      const metadata = { ...spec.template.metadata, name: podName, namespace, ownerReferences: [{ uid: set.uid }] };
      this.put({ kind: "Pod", metadata, spec: spec.template.spec, status: { conditions, containerStatuses } });
    }
    return isReady || spec.replicas === 0;
  }

  /** What `pulumi up` does. */
  update(stack: string) {
    const plan = this.#planOf(stack, this.read(stack));
    const state = this.#stateOf(stack);
    const startTime = new Date().toISOString();
    const end = (ok: boolean) => {
      state.last = { kind: "update", result: ok ? "succeeded" : "failed", startTime };
      return { ok, events: [] };
    };
    for (const { object } of plan.declared) {
      state.objects.set(keyOf(object), object);
      for (const { namespace, name, keys } of plan.existingSecrets) this.put(buildSecretOutline(name, namespace, keys));
      const built = plan.entries.filter((entry) => entry.origin.object === object && !entry.pattern);
      const areReady = built.map((entry) =>
        entry.object.kind === "Deployment" ? this.run(entry.object) : this.#apply(entry.object),
      );
      if (areReady.includes(false)) return end(false);
    }
    return end(true);
  }

  #apply(object) {
    if (!isRecordObject(object)) return this.put({ ...object, status: { phase: "Ready" } });
    const old = this.get("configmaps", object.metadata.namespace, object.metadata.name);
    const data = {
      ...object.data,
      ...releaseDataOf(JSON.parse(object.data.release), old && readRecord(old), new Date()),
    };
    return this.put({ ...object, metadata: { ...object.metadata, annotations: old?.metadata.annotations }, data });
  }

  #log(stack: string, kind: string, ok: boolean, message: string) {
    this.#stateOf(stack).history.unshift({
      kind,
      result: ok ? "succeeded" : "failed",
      startTime: new Date().toISOString(),
      message,
    });
  }

  #stateOf(stack: string) {
    return this.#states.get(stack) ?? this.#states.set(stack, { objects: new Map(), history: [] }).get(stack)!;
  }

  #planOf(stack: string, text: string) {
    const config = this.configOf(stack, text);
    const existingSecrets = config.existingSecrets?.map((name) => ({
      name,
      namespace: stack,
      absent: this.absentSecrets.has(name),
    }));
    return planStack(config, { bundle: bundleOwnProgram, existingSecrets });
  }

  #preview(stack: string, text: string) {
    if (this.refusal) return { ok: false, events: [{ diagnosticEvent: { severity: "error", message: this.refusal } }] };
    const plan = this.#planOf(stack, text);
    const { objects } = this.#stateOf(stack);
    const steps = plan.declared.map(({ object }) => {
      const urn = `urn::${keyOf(object)}`;
      const type = `kubernetes:${object.apiVersion}:${object.kind}`;
      const [old, next] = [objects.get(keyOf(object)), object].map(
        (inputs) => inputs && { urn, type, inputs, custom: true },
      );
      const op = !old ? "create" : canonicalJson(old) === canonicalJson(next) ? "same" : "update";
      return { resourcePreEvent: { metadata: { op, urn, type, old, new: next, diffs: old && ["spec"] } } };
    });
    const { findings } = judge(plan, rulesOf(plan.systems), new Date());
    const said = findings.map(({ rule, level, message }) => ({
      policyEvent: { policyName: rule, enforcementLevel: level, message },
    }));
    return { ok: findings.every(({ level }) => level !== "mandatory"), events: [...steps, ...said] };
  }
}
