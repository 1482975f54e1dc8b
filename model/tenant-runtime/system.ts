import type { Unshared, System } from "../plan/types.ts";
import { SECRET_INVALID } from "../pod/secret-faults.ts";
import { crossCheckRuntime, runtimeImages, runtimeSettings, SECTION, type RuntimeConfig } from "./config.ts";
import { DEPENDENCIES_PATH, NAMES, PORTS, TOKEN_KEY } from "./contract.ts";
import { declareRuntime } from "./declare.ts";
import { expandRuntime } from "./expand.ts";
import { imageOverrides } from "./images.ts";
import { RUNTIME_RULES } from "./rules.ts";
import { TOKEN_FORM } from "./variables.ts";

const CLUSTER_ROLE: Unshared = {
  name: `the ClusterRole ${NAMES.controller}`,
  scope: "cluster",
  path: [SECTION, "vendorImages"],
  fix: "Run the vendor's controller once in each cluster, or use this project's.",
};

export const tenantRuntime: System<RuntimeConfig> = {
  settings: runtimeSettings,
  images: runtimeImages,
  section: [SECTION],
  kinds: [],
  rules: RUNTIME_RULES,
  crossCheck: crossCheckRuntime,
  declare: declareRuntime,
  expand: expandRuntime,
  imageOverrides,
  judgeSecrets({ secrets }, read) {
    const token = secrets.some(({ name }) => name === NAMES.token) ? read(NAMES.token, TOKEN_KEY) : undefined;
    if (token === undefined || TOKEN_FORM.pattern.test(token)) return [];
    const what = `is not ${TOKEN_FORM.description}`;
    return [{ reason: SECRET_INVALID, secret: NAMES.token, key: TOKEN_KEY, what, fix: "Replace it." }];
  },
  unshared: ({ tenantRuntime: { vendorImages, controller } }) =>
    vendorImages && controller.enabled ? [CLUSTER_ROLE] : [],
  smokeTest: ({ tenantRuntime: { vendorImages, controller, router } }) =>
    !vendorImages && [controller, router].every(({ enabled, replicas }) => enabled && replicas > 0)
      ? { workload: NAMES.router, port: PORTS.health, path: DEPENDENCIES_PATH }
      : undefined,
};
