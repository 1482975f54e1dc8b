/** Rules that hold for the objects of any system. */
import type { V1Container, V1IngressSpec, V1PodSpec, V1PolicyRule } from "@kubernetes/client-node";
import { idOf, UNKNOWN, type Manifest } from "../../kube/manifest.ts";
import { isPinned, parseImage } from "../../pod/image.ts";
import { containersOf } from "../../pod/inspect.ts";
import { findTinyMemory } from "../../pod/successor.ts";
import { valueAt } from "../../values/problem.ts";
import { namespaceOf } from "../plan.ts";
import { ALWAYS, known, OUTSIDE_DEV, OWN_RULES_FILE, WARN_IN_DEV } from "../rule.ts";
import type { Rule, System } from "../types.ts";
import { objectsAcceptable } from "./acceptable.ts";
import { requiredSecretsExist, resourcesValid } from "./completeness.ts";

const imagesPinned: Rule = {
  id: "images-pinned",
  summary: "Every image is pinned by digest.",
  levels: OUTSIDE_DEV,
  *check(plan) {
    for (const { origin, pod } of plan.pods) {
      for (const { image = "", command } of containersOf(pod)) {
        const runsBundle = command?.[0] === "node";
        if (isPinned(known(image, `the image of ${idOf(origin.object)}`))) continue;
        yield {
          origin,
          field: ["image"],
          inheritedFrom: [runsBundle ? "nodeImage" : "images"],
          what: `${image} is a tag, so a restart may run other code than was reviewed`,
          fix: `Add its digest${runsBundle ? " in face:nodeImage" : ""}, with facectl images pin.`,
        };
      }
    }
  },
};

const imagesSigned: Rule = {
  id: "images-signed",
  summary: "If the stack sets face:signatures, that names a signer for every image.",
  levels: ALWAYS,
  *check({ pods, signedImages }) {
    for (const { object, origin, pod } of pods) {
      const covered = signedImages?.[namespaceOf(object)];
      if (!covered) continue;
      // An image that a preview cannot know is judged in the update.
      for (const { image = "" } of containersOf(pod).filter((container) => container.image !== UNKNOWN)) {
        if (covered.includes(image)) continue;
        const what = `nothing says who must have signed ${image}`;
        yield { origin, field: ["image"], inheritedFrom: ["signatures"], what, fix: "Add it to face:signatures." };
      }
    }
  },
};

const noStandIns: Rule = {
  id: "no-stand-ins",
  summary: "No stand-in image runs, and nothing else that is fit only for development, such as the bundled store.",
  levels: OUTSIDE_DEV,
  *check(plan) {
    for (const { object, origin, pod } of plan.pods) {
      yield* plan.systems.flatMap((system) => system.devOnly?.(object) ?? []).map((fault) => ({ origin, ...fault }));
      for (const { image = "" } of containersOf(pod)) {
        const { repository } = parseImage(known(image, `the image of ${idOf(origin.object)}`));
        if (!repository.endsWith("-stand-in")) continue;
        const what = `${repository} is a stand-in, not the real program`;
        yield { origin, field: ["image"], inheritedFrom: ["images"], what, fix: "Use the vendor's image." };
      }
    }
  },
};

/** The only capabilities that a step needs to change a directory's owner. */
const OWNERSHIP_CAPABILITIES = ["CHOWN", "FOWNER"];

function weaknessesOf(container: V1Container, pod: V1PodSpec): string[] {
  const context = container.securityContext ?? {};
  const security = { ...pod.securityContext, ...context };
  const added = context.capabilities?.add ?? [];
  const runsOnce = (pod.initContainers ?? []).includes(container) && container.restartPolicy !== "Always";
  const isOwnershipStep = runsOnce && added.length > 0 && added.every((name) => OWNERSHIP_CAPABILITIES.includes(name));
  const { requests, limits } = container.resources ?? {};
  const checks: [holds: unknown, weakness: string][] = [
    [!context.privileged && context.allowPrivilegeEscalation === false, "can gain privileges"],
    [context.capabilities?.drop?.includes("ALL") && (added.length === 0 || isOwnershipStep), "keeps capabilities"],
    [(security.runAsNonRoot === true && security.runAsUser !== 0) || isOwnershipStep, "may run as root"],
    [["RuntimeDefault", "Localhost"].includes(security.seccompProfile?.type ?? ""), "has no seccomp profile"],
    [requests?.cpu && requests.memory && limits?.memory, "lacks requests or a memory limit"],
  ];
  return checks.flatMap(([holds, weakness]) => (holds ? [] : [weakness]));
}

const hardenedPods: Rule = {
  id: "hardened-pods",
  summary: "Pods run as non-root, without capabilities or host namespaces, with seccomp, requests and limits.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { origin, pod } of plan.pods) {
      if ([pod.hostNetwork, pod.hostPID, pod.hostIPC].some(Boolean)) {
        yield { origin, what: "its pod shares the node's namespaces", fix: "Remove hostNetwork, hostPID and hostIPC." };
      }
      for (const container of containersOf(pod)) {
        const weaknesses = weaknessesOf(container, pod);
        if (weaknesses.length === 0) continue;
        const fix = "Meet Pod Security restricted, and set requests and limits.";
        yield { origin, what: `container ${container.name} ${weaknesses.join(", ")}`, fix };
      }
    }
  },
};

const memoryUsable: Rule = {
  id: "memory-usable",
  summary: "No container has less memory than it takes to start one.",
  levels: ALWAYS,
  acceptsNoException: true,
  *check(plan) {
    for (const { origin, pod } of plan.pods) {
      const fault = findTinyMemory(pod);
      if (fault) yield { origin, field: ["resources"], ...fault };
    }
  },
};

const noWildcardRbac: Rule = {
  id: "no-wildcard-rbac",
  summary: "No role grants *, and nothing is bound to cluster-admin.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { object, origin } of plan.entries) {
      if (!object.apiVersion.startsWith("rbac.authorization.k8s.io/")) continue;
      const granted = ((object.rules ?? []) as V1PolicyRule[]).flatMap((rule) =>
        [rule.apiGroups, rule.resources, rule.verbs, rule.nonResourceURLs].flat(),
      );
      const role = known(valueAt(object, ["roleRef", "name"]), `the role of ${idOf(object)}`);
      if (role !== "cluster-admin" && !granted.some((name) => known(name, `a rule of ${idOf(object)}`)?.includes("*")))
        continue;
      yield { origin, what: "it grants a wildcard", fix: "Name each API group, resource and verb that is used." };
    }
  },
};

function isOfGatewayApi({ apiVersion, kind }: Manifest, wanted: string): boolean {
  return kind === wanted && apiVersion.startsWith("gateway.networking.k8s.io/");
}

const edgeTls: Rule = {
  id: "edge-tls",
  summary: "Every host of an Ingress or a Gateway has TLS, and a route to another's Gateway names its listener.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { object, origin } of plan.entries.filter((entry) => entry.object.kind === "Ingress")) {
      const { rules = [{}], tls = [] } = object.spec as V1IngressSpec;
      const secured = tls.flatMap(({ hosts = [] }) => hosts);
      for (const { host } of rules) {
        const names = [known(host, `a host of ${idOf(object)}`), host?.replace(/^[^.]+/, "*")];
        if (host === undefined ? tls.length > 0 : secured.some((name) => names.includes(name))) continue;
        const what = `${host ?? "its default host"} is served without TLS, so passwords and sessions travel in clear`;
        yield { origin, field: ["tlsSecret"], what, fix: "Set tlsSecret." };
      }
    }
    const gateways = plan.entries.filter(({ object }) => isOfGatewayApi(object, "Gateway"));
    for (const { object, origin } of gateways) {
      const listeners = valueAt(object, ["spec", "listeners"]) as { protocol: string }[];
      if (listeners.some(({ protocol }) => protocol === "HTTPS")) continue;
      const what = "it has no HTTPS listener, so passwords and sessions travel in clear";
      yield { origin, field: ["tlsSecret"], what, fix: "Set tlsSecret." };
    }
    for (const { object, origin } of plan.entries.filter((entry) => isOfGatewayApi(entry.object, "HTTPRoute"))) {
      const parents = (valueAt(object, ["spec", "parentRefs"]) ?? []) as { name: string; sectionName?: string }[];
      const isOurs = (name: string): boolean => gateways.some((gateway) => gateway.object.metadata.name === name);
      if (parents.every(({ name, sectionName }) => sectionName ?? isOurs(name))) continue;
      const what = "it attaches to every listener of its Gateway, those without TLS too";
      yield { origin, field: ["gateway"], what, fix: "Name the HTTPS one in gateway.listener." };
    }
  },
};

const SHARED_RULES = [
  requiredSecretsExist,
  resourcesValid,
  objectsAcceptable,
  imagesPinned,
  imagesSigned,
  noStandIns,
  hardenedPods,
  memoryUsable,
  noWildcardRbac,
  edgeTls,
];

export function rulesOf(systems: readonly System[], ownRules: readonly Rule[] = []): Rule[] {
  const rules = [...SHARED_RULES, ...systems.flatMap((system) => system.rules), ...ownRules];
  const twice = ownRules.find((rule) => rules.filter(({ id }) => id === rule.id).length > 1);
  if (twice) throw new Error(`${OWN_RULES_FILE}: another rule has the id ${twice.id}. Choose another.`);
  return rules;
}
