/** Rules that the parts of an installation find and agree with each other. */
import { idOf } from "../../kube/manifest.ts";
import { namespaceOf, resourcesOf } from "../../plan/plan.ts";
import { ADVISORY, ALWAYS, WARN_IN_DEV } from "../../plan/rule.ts";
import type { Plan, Rule } from "../../plan/types.ts";
import { replicasOf } from "../../pod/inspect.ts";
import { qualifyEndpoint } from "../../values/endpoint.ts";
import { DEFAULT_RUNNER_ENDPOINT, DEFAULT_TENANT, NAMES, PORTS } from "../contract.ts";
import { bucketsAt, dataLocationOf } from "../database/data-location.ts";
import { CONTROL_PLANE, FACE_INSTANCE } from "../kinds.ts";
import { DEFAULT_DENY } from "../network-policies.ts";
import { backendsOf, runnersWithControlPlanes, type Backend } from "./backends.ts";

const tenantsMatch: Rule = {
  id: "tenants-match",
  summary: "Each runner has its control plane's tenant.",
  levels: ALWAYS,
  acceptsNoException: true,
  *check(plan) {
    for (const { runner, controlPlane } of runnersWithControlPlanes(plan)) {
      const ours = runner.value("FACE_TENANT") ?? DEFAULT_TENANT;
      const theirs = controlPlane.value("FACE_TENANT") ?? DEFAULT_TENANT;
      if (ours === theirs) continue;
      yield {
        origin: runner.origin,
        field: ["tenant"],
        what: `its tenant is ${ours}, but ${idOf(controlPlane.origin.object)} reads results under ${theirs}`,
        fix: "Give both the same tenant, or put this runner in a stack of its own.",
      };
    }
  },
};

const BUCKET_VARIABLES = ["OBJECTSTORE_BUCKET", "FACE_APPFS_BUCKET", "FACE_DOCUMENTS_BUCKET"];

const recordsShared: Rule = {
  id: "records-shared",
  summary: "Each runner has its control plane's buckets.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { runner, controlPlane } of runnersWithControlPlanes(plan)) {
      const [ours = [], theirs = []] = [runner, controlPlane].map(({ pod }) => bucketsAt(dataLocationOf(pod)));
      const variable = BUCKET_VARIABLES.find((_name, index) => ours[index] !== theirs[index]);
      if (!variable) continue;
      const what = `its ${variable} is not that of ${idOf(controlPlane.origin.object)}, which reads its results`;
      yield { origin: runner.origin, field: ["env"], what, fix: "Give both the same." };
    }
  },
};

const controlPlaneRefResolves: Rule = {
  id: "control-plane-ref-resolves",
  summary: "Each FaceInstance names a ControlPlane of its own namespace.",
  levels: ALWAYS,
  *check(plan) {
    const present = new Set(resourcesOf(plan, CONTROL_PLANE).map((cp) => `${namespaceOf(cp)}/${cp.metadata.name}`));
    for (const instance of resourcesOf(plan, FACE_INSTANCE)) {
      const { name } = instance.spec.controlPlaneRef;
      if (present.has(`${namespaceOf(instance)}/${name}`)) continue;
      const what = `it refers to ControlPlane/${name}, which this stack does not put in its namespace`;
      yield { origin: instance.origin, field: ["controlPlaneRef"], what, fix: "Correct or remove controlPlaneRef." };
    }
  },
};

function endpointOf(controlPlane: Backend): string {
  return controlPlane.value("MANAGED_RUNNER_ENDPOINT") ?? DEFAULT_RUNNER_ENDPOINT;
}

function serviceOf({ object, pod }: Backend): string {
  const sidecar = pod.initContainers?.find(({ name }) => name === NAMES.ambassador);
  return `${object.metadata.name}:${sidecar?.ports?.[0]?.containerPort ?? PORTS.runner}`;
}

function reaches(controlPlane: Backend, runner: Backend): boolean {
  const address = qualifyEndpoint(serviceOf(runner), runner.namespace);
  return qualifyEndpoint(endpointOf(controlPlane), controlPlane.namespace) === address;
}

function runnersOf(plan: Plan, controlPlane: Backend): Backend[] {
  const pairs = runnersWithControlPlanes(plan).filter((pair) => pair.controlPlane.object === controlPlane.object);
  return pairs.map(({ runner }) => runner);
}

const runnerEndpointResolves: Rule = {
  id: "runner-endpoint-resolves",
  summary: "The managed runner endpoint reaches a runner that is not suspended.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const controlPlane of backendsOf(plan).filter(({ isRunner }) => !isRunner)) {
      const runners = runnersOf(plan, controlPlane);
      const target = runners.find((runner) => reaches(controlPlane, runner));
      // A control plane that is stopped forwards nothing.
      if (target && (replicasOf(target.object) > 0 || replicasOf(controlPlane.object) === 0)) continue;
      const running = runners.find(({ object }) => replicasOf(object) > 0);
      yield {
        origin: controlPlane.origin,
        field: ["managedRunnerEndpoint"],
        what: `its managed runner endpoint reaches ${target ? "a suspended" : "no"} runner, so every fetch fails`,
        fix: running
          ? `Set managedRunnerEndpoint, for example to ${serviceOf(running)}.`
          : "Add a runner, or resume one.",
      };
    }
  },
};

const runnersAreReached: Rule = {
  id: "runners-are-reached",
  summary: "No runner runs that its control plane sends nothing to.",
  levels: ADVISORY,
  *check(plan) {
    for (const { runner, controlPlane } of runnersWithControlPlanes(plan)) {
      if (replicasOf(runner.object) === 0 || reaches(controlPlane, runner)) continue;
      const what = "it runs, but the control plane forwards fetches to one endpoint only, and that is another";
      yield { origin: runner.origin, what, fix: "Point managedRunnerEndpoint at it, or suspend it." };
    }
  },
};

const networkIsPoliced: Rule = {
  id: "network-policies",
  summary: "The namespace denies all traffic but FACE's own flows.",
  levels: { ...ADVISORY, dev: "off" },
  *check(plan) {
    const denials = plan.declared.filter(({ object }) => idOf(object) === `NetworkPolicy/${DEFAULT_DENY}`);
    for (const { origin, namespace, isRunner } of backendsOf(plan)) {
      if (isRunner || denials.some(({ object }) => namespaceOf(object) === namespace)) continue;
      const what = "the stack has no network policies, so any pod of the cluster may reach it, and it any address";
      yield {
        origin,
        what,
        fix: "Set face:networkPolicies to {}, or make an exception if you have policies of your own.",
      };
    }
  },
};

export const WIRING_RULES = [
  tenantsMatch,
  recordsShared,
  controlPlaneRefResolves,
  runnerEndpointResolves,
  runnersAreReached,
  networkIsPoliced,
];
