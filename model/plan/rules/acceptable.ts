/** The rule that the API server would accept each whole pod and object, which no single setting shows. */
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { strictType } from "../../config/kube-types.ts";
import { describeIssue } from "../../config/wording.ts";
import type { Manifest } from "../../kube/manifest.ts";
import { PATCHED_ANNOTATION } from "../../pod/house-rules.ts";
import { containersOf, templateOf } from "../../pod/inspect.ts";
import { parseQuantity } from "../../values/quantity.ts";
import { ALWAYS } from "../rule.ts";
import type { Rule, Violation } from "../types.ts";

/** etcd accepts 1.5 MiB, and the API server needs the rest for the metadata that it adds. */
const MOST_BYTES = 1024 * 1024;

type Fault = Omit<Violation, "origin">;

const repeated = (values: readonly string[]): string | undefined => {
  const seen = new Set<string>();
  return values.find((value) => seen.size === seen.add(value).size);
};

function* findHookFaults(container: V1Container, { terminationGracePeriodSeconds = 30 }: V1PodSpec): Iterable<Fault> {
  const { name, livenessProbe, startupProbe, readinessProbe, lifecycle } = container;
  if ([livenessProbe, startupProbe].some((probe) => (probe?.successThreshold ?? 1) > 1))
    yield { what: `a probe that restarts container ${name} has a successThreshold`, fix: "Remove it." };
  if (readinessProbe?.terminationGracePeriodSeconds !== undefined)
    yield { what: `the readiness probe of container ${name} has a grace period`, fix: "Remove it." };
  if (
    [lifecycle?.preStop, lifecycle?.postStart].some(
      (hook) => (hook?.sleep?.seconds ?? 0) > terminationGracePeriodSeconds,
    )
  )
    yield { what: `container ${name} sleeps longer than its pod's grace period`, fix: "Shorten the sleep." };
}

function* findPodFaults(pod: V1PodSpec): Iterable<Fault> {
  const volumes = (pod.volumes ?? []).map(({ name }) => name);
  const ofVolumes = { inheritedFrom: ["pods"], fix: "Correct it in face:pods." };
  const twice = repeated(volumes);
  if (twice) yield { ...ofVolumes, what: `its pod has two volumes named ${twice}` };
  const spread = repeated(
    (pod.topologySpreadConstraints ?? []).map(
      (constraint) => `${constraint.topologyKey} ${constraint.whenUnsatisfiable}`,
    ),
  );
  if (spread) yield { what: `its pod spreads twice by ${spread}`, fix: "Keep one of the two." };
  for (const container of containersOf(pod)) {
    const { name, volumeMounts = [], resources: { requests = {}, limits = {} } = {} } = container;
    yield* findHookFaults(container, pod);
    const path = repeated(volumeMounts.map(({ mountPath }) => mountPath));
    if (path) yield { ...ofVolumes, what: `container ${name} has two mounts at ${path}` };
    const stray = volumeMounts.find((mount) => !volumes.includes(mount.name));
    if (stray) yield { ...ofVolumes, what: `container ${name} mounts ${stray.name}, which is no volume of its pod` };
    for (const [resource, request] of Object.entries(requests)) {
      const excess = parseQuantity(request) - parseQuantity(limits[resource] ?? "");
      const field = ["resources", "requests", resource];
      if (excess > 0)
        yield { field, what: `container ${name} requests more ${resource} than its limit`, fix: "Raise the limit." };
      else if (/\/|^hugepages-/.test(resource) && excess !== 0)
        yield {
          field,
          what: `container ${name} requests ${resource}, which cannot be shared`,
          fix: "Set an equal limit.",
        };
    }
  }
}

function* findPatchFaults(workload: Manifest): Iterable<Fault> {
  const template = templateOf(workload);
  if (!template?.metadata?.annotations?.[PATCHED_ANNOTATION]) return;
  for (const issue of strictType("PodTemplateSpec").safeParse(template).error?.issues ?? []) {
    const { path, what, fix } = describeIssue(issue, template);
    yield { inheritedFrom: ["pods", "patches"], what: `at ${path.join(".")} of its patched pod, ${what}`, fix };
  }
}

function sizeOf(object: Manifest): number {
  // A ConfigMap is measured by its values, since JSON's escapes would inflate the size of a bundle.
  const text = object.kind === "ConfigMap" ? Object.values(object.data ?? {}).join("") : JSON.stringify(object);
  return Buffer.byteLength(text);
}

export const objectsAcceptable: Rule = {
  id: "objects-acceptable",
  summary: "No object is over 1 MiB, and each pod's volumes, amounts, probes and patches fit together.",
  levels: ALWAYS,
  acceptsNoException: true,
  *check(plan) {
    for (const { object, origin, pod } of plan.pods)
      for (const fault of [...findPodFaults(pod), ...findPatchFaults(object)]) yield { origin, ...fault };
    for (const { object, origin } of plan.entries) {
      if (object.kind === "CustomResourceDefinition" || sizeOf(object) <= MOST_BYTES) continue;
      yield {
        origin,
        what: `its ${object.kind} is over 1 MiB, too large for the API server`,
        fix: "Move long values to a ConfigMap.",
      };
    }
  },
};
