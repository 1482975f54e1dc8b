/** Checks that the cluster has what a Plan needs: the Kubernetes version, the kinds and the classes. */
import type { KubeObject } from "../../lib/kube/client.ts";
import { idOf, keyOf, type Manifest } from "../../model/kube/manifest.ts";
import type { Plan } from "../../model/plan/types.ts";
import { podOf } from "../../model/pod/inspect.ts";
import { valueAt } from "../../model/values/problem.ts";
import { ifAllowed } from "../cluster/workloads.ts";
import { isOlder, type Check, type Finding, type Unchecked } from "./check.ts";

const LEAST_VERSION = "1.30";

export const checkVersion: Check = async ({ installation }) => {
  const version = await installation.client.version();
  const fix = `Upgrade it to ${LEAST_VERSION} or later.`;
  return isOlder(version, LEAST_VERSION) ? [{ what: `The cluster runs Kubernetes ${version}.`, fix }] : [];
};

export const checkKinds: Check = async ({ installation, plan, deployed }) => {
  const installed = plan.declared.map(({ object }) => valueAt(object, ["spec", "names", "kind"]));
  const knownKinds = plan.systems.flatMap(({ kinds }) => kinds.map(({ kind }) => kind));
  const findings: Finding[] = [];
  for (const { apiVersion, kind } of new Map(plan.declared.map(({ object }) => [object.kind, object])).values()) {
    if ((!deployed && installed.includes(kind)) || (await installation.typeOf(apiVersion, kind))) continue;
    const fix = knownKinds.includes(kind)
      ? "Deploy the stack that owns the CRDs, with --refresh if they were deleted, or set face:crds to true."
      : "Install the add-on that brings it, or take the setting that needs it out of the stack.";
    findings.push({ what: `The cluster has no CRD for ${kind} (${apiVersion}).`, fix });
  }
  return findings;
};

interface ClassKind {
  apiVersion: string;
  kind: string;
  /** Gives the class that an object asks for: undefined for the default class, and null if it needs none. */
  read: (object: Manifest) => unknown;
  defaultAnnotation?: string;
}

const field =
  (kind: string, name: string) =>
  (object: Manifest): unknown =>
    object.kind === kind ? valueAt(object, ["spec", name]) : null;

const CLASSES: ClassKind[] = [
  {
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    read: field("PersistentVolumeClaim", "storageClassName"),
    defaultAnnotation: "storageclass.kubernetes.io/is-default-class",
  },
  {
    apiVersion: "networking.k8s.io/v1",
    kind: "IngressClass",
    read: (object) =>
      object.metadata.annotations?.["kubernetes.io/ingress.class"]
        ? null
        : field("Ingress", "ingressClassName")(object),
    defaultAnnotation: "ingressclass.kubernetes.io/is-default-class",
  },
  { apiVersion: "gateway.networking.k8s.io/v1", kind: "GatewayClass", read: field("Gateway", "gatewayClassName") },
  {
    apiVersion: "scheduling.k8s.io/v1",
    kind: "PriorityClass",
    read: (object) => podOf(object)?.priorityClassName ?? null,
  },
  { apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", read: (object) => podOf(object)?.runtimeClassName ?? null },
];

export const checkClasses: Check = async ({ installation, plan, objects }) => {
  // A claim that has its volume no longer needs a class.
  const bound = objects.flatMap(({ live }) =>
    live && valueAt(live, ["status", "phase"]) === "Bound" ? keyOf(live) : [],
  );
  const entries = plan.entries.filter(({ object }) => !bound.includes(keyOf(object)));
  const results = CLASSES.map(async (classKind): Promise<(Finding | Unchecked)[] | undefined> => {
    const users = entries.filter(({ object }) => classKind.read(object) !== null && classKind.read(object) !== "");
    if (users.length === 0) return undefined;
    const type = await installation.typeOf(classKind.apiVersion, classKind.kind);
    const present = type ? await ifAllowed(installation.list(type)) : [];
    return present
      ? findAbsent(classKind, users, present)
      : [{ unchecked: `You may not list the kind ${classKind.kind}.` }];
  });
  const all = (await Promise.all(results)).filter((result) => result !== undefined);
  return all.length > 0 ? all.flat() : undefined;
};

function findAbsent(
  { kind, read, defaultAnnotation = "" }: ClassKind,
  users: Plan["entries"],
  present: KubeObject[],
): Finding[] {
  const names = present.map(({ metadata }) => metadata.name);
  const hasDefault = present.some(({ metadata }) => metadata.annotations?.[defaultAnnotation] === "true");
  return [...Map.groupBy(users, ({ object }) => read(object) as string | undefined)].flatMap(([name, [user]]) => {
    if (!user || (name === undefined ? hasDefault : names.includes(name))) return [];
    const wanted = name === undefined ? `default ${kind}` : `${kind} ${name}`;
    const fix =
      names.length > 0 ? `Name one that it has: ${names.join(", ")}.` : `It has no ${kind} at all: install one.`;
    return { what: `The cluster has no ${wanted}, which ${idOf(user.object)} needs.`, fix };
  });
}
