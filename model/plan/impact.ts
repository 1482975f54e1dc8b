/** Works out, from the Plan before and the Plan after, what an update does to the running pods. */
import { covers } from "../kube/covers.ts";
import { keyOf, type Manifest } from "../kube/manifest.ts";
import { replicasOf, SECRETS_ANNOTATION, templateOf } from "../pod/inspect.ts";
import { PROGRAM_VOLUME } from "../pod/program.ts";
import { readSidecarsMark, withSidecarsOf } from "../pod/sidecars.ts";
import { differences } from "../values/differences.ts";
import { canonicalJson } from "../values/digest.ts";
import { valueAt } from "../values/problem.ts";
import { namespaceOf } from "./plan.ts";
import type { Plan, SecretChanges } from "./types.ts";

export interface Impact {
  workload: string;
  namespace: string;
  /**
   * `held` means that its controller will refuse the change, so that the update fails. `waits` means that only this
   * project's sidecars change, and that the pod gets them at its next restart.
   */
  effect: "restarts" | "starts" | "stops" | "held" | "waits";
  /** Each is a field of the pod, a Secret, or a new version of this project. None holds a value of `env`. */
  causes: string[];
  /** Whether its Service has no pod to send to for a while, or from then on. */
  downtime: boolean;
}

type Workload = Plan["pods"][number];

const NEW_VERSION = "a new version of face-infra";

function workloadsOf({ pods }: Plan): Map<string, Workload> {
  const workloads = pods.filter(({ object }) => object.kind !== "CronJob");
  return new Map(workloads.map((workload) => [keyOf(workload.object), workload]));
}

export function impactOf(before: Plan, after: Plan, secrets: SecretChanges): Impact[] {
  const was = workloadsOf(before);
  const will = workloadsOf(after);
  const services = before.entries.map(({ object }) => object).filter(({ kind }) => kind === "Service");
  const keys = new Set([...will.keys(), ...was.keys()]);
  return [...keys].flatMap((key): Impact[] => {
    const old = was.get(key);
    const next = will.get(key);
    const change = changeOf(old, next, after, secrets);
    const object = (next ?? old)?.object;
    if (!change || !object) return [];
    const isRecreated = valueAt(object, ["spec", "strategy", "type"]) === "Recreate";
    const goesDown = change.effect === "stops" || (change.effect === "restarts" && isRecreated);
    const downtime = goesDown && services.some((service) => selects(service, object));
    return [{ workload: object.metadata.name, namespace: namespaceOf(object), ...change, downtime }];
  });
}

function selects(service: Manifest, workload: Manifest): boolean {
  const selector = valueAt(service, ["spec", "selector"]);
  return (
    selector !== undefined &&
    namespaceOf(service) === namespaceOf(workload) &&
    covers(templateOf(workload)?.metadata?.labels, selector)
  );
}

function changeOf(
  old: Workload | undefined,
  next: Workload | undefined,
  plan: Plan,
  secrets: SecretChanges,
): Pick<Impact, "effect" | "causes"> | undefined {
  const runs = (workload: Workload | undefined): boolean => workload !== undefined && replicasOf(workload.object) > 0;
  if (!next || !runs(next))
    return runs(old) ? { effect: "stops", causes: [next ? "replicas" : "it is removed"] } : undefined;
  if (!old) return { effect: "starts", causes: ["it is new"] };

  const held = plan.systems.map((system) => system.whyHeld?.(old, next, plan)).find(Boolean);
  if (held) return { effect: "held", causes: [held] };
  if (!runs(old)) return { effect: "starts", causes: ["replicas"] };
  const causes = causesOfRestart(old, next, secrets);
  if (causes.length > 0) return { effect: "restarts", causes };
  const [was, will] = [old, next].map(({ object }) => [templateOf(object), readSidecarsMark(object).sidecars]);
  return canonicalJson(was) === canonicalJson(will) ? undefined : { effect: "waits", causes: ["new sidecars"] };
}

function causesOfRestart(old: Workload, next: Workload, secrets: SecretChanges): string[] {
  const steps = differences(templateOf(withSidecarsOf(old.object)), templateOf(withSidecarsOf(next.object)));
  const isSecretsHash = (path: string[]): boolean => path.includes(SECRETS_ANNOTATION);
  const fields = steps.filter((path) => !isSecretsHash(path)).map(describeField);

  // A controller restarts its pods when a Secret changes. A declared pod restarts only if its hash changes.
  const isBuilt = next.object !== next.origin.object;
  const changed = next.secrets.filter(({ name, key, reachesContainer }) => {
    const keys = secrets.get(`${namespaceOf(next.object)}/${name}`);
    return reachesContainer && keys !== undefined && (keys === "all" || key === undefined || keys.includes(key));
  });
  const bySecret = isBuilt || steps.some(isSecretsHash) ? changed.map(({ name }) => `Secret ${name}`) : [];

  // This version expanded both Plans, so only the revision shows that the deployed version built other pods.
  const [revisionBefore, revisionAfter] = [old, next].map(
    ({ revision, origin }) => revision ?? valueAt(origin.object, ["spec", "revision"]),
  );
  const causes = [...new Set([...fields, ...bySecret])];
  return causes.length === 0 && (revisionBefore !== revisionAfter || steps.length > 0) ? [NEW_VERSION] : causes;
}

/** `spec.containers.face-backend.env.PORT.value` becomes `env PORT`: the container rarely matters to a reviewer. */
function describeField([section, field = "pod", name, part, detail]: string[]): string {
  if (section === "metadata") return name === undefined ? `pod ${field}` : `pod ${field.replace(/s$/, "")} ${name}`;
  if (field === "volumes" && name?.endsWith(PROGRAM_VOLUME)) return part === "configMap" ? NEW_VERSION : field;
  if (field !== "containers" && field !== "initContainers") return field;
  if (part === undefined) return `container ${name ?? "order"}`;
  if (part === "env" && detail !== undefined) return `env ${detail}`;
  return part.endsWith("Probe") ? "probes" : part;
}
