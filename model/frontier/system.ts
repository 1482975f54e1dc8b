import type { System } from "../system.ts";

export const frontier: System = {
  settings: {},
  images: {},
  section: ["frontier"],
  kinds: [],
  rules: [],
  crossCheck: () => [{ path: ["frontier"], what: "Frontier is not supported yet", fix: "Remove it." }],
  declare: () => [],
  expand: () => [],
  imageOverrides: () => [],
  smokeTest: () => undefined,
};
