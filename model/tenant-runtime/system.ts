import type { System } from "../system.ts";

export const tenantRuntime: System = {
  settings: {},
  images: {},
  section: ["tenantRuntime"],
  kinds: [],
  rules: [],
  crossCheck: () => [{ path: ["tenantRuntime"], what: "The tenant runtime is not supported yet", fix: "Remove it." }],
  declare: () => [],
  expand: () => [],
  imageOverrides: () => [],
  smokeTest: () => undefined,
};
