/** The Deployment that a controller will give each tenant, read from the variables that its pod will have. */
import type { Manifest } from "../kube/manifest.ts";
import { APP_LABEL } from "../kube/objects.ts";
import { namespaceOf } from "../plan/plan.ts";
import type { Built } from "../plan/types.ts";
import { literalOf } from "../pod/env.ts";
import { podOf } from "../pod/inspect.ts";
import { NAMES } from "./contract.ts";
import { buildTenantDeployment } from "./tenant.ts";
import { readTenantPod, type Variables } from "./variables.ts";

const ANY_TENANT = { id: "00000000-0000-0000-0000-000000000000", short: "*" };

export function isWorkload(object: Manifest, ...names: string[]): boolean {
  return object.kind === "Deployment" && names.includes(object.metadata.labels?.[APP_LABEL] ?? "");
}

export function variablesOf(workload: Manifest, objects: readonly Manifest[]): Variables {
  const { env = [], envFrom = [] } = podOf(workload)?.containers[0] ?? {};
  const maps = objects.filter((object) => object.kind === "ConfigMap" && namespaceOf(object) === namespaceOf(workload));
  const data = envFrom.map(
    ({ configMapRef }) => maps.find(({ metadata }) => metadata.name === configMapRef?.name)?.data,
  );
  const variables = Object.fromEntries(env.map(({ name }) => [name, literalOf(env, name)]));
  return Object.assign({}, ...data, variables) as Variables;
}

export function expandRuntime(objects: readonly Manifest[]): Built[] {
  return objects
    .filter((object) => isWorkload(object, NAMES.controller))
    .flatMap((from): Built[] => {
      try {
        const pod = readTenantPod(variablesOf(from, objects));
        return [{ object: buildTenantDeployment(ANY_TENANT, pod), from, pattern: true }];
      } catch {
        // A controller with bad variables exits and builds nothing. The rule runtime-variables-valid says why.
        return [];
      }
    });
}
